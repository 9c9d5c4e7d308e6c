// The trial of a jar: java Trial [PROVIDER]
import ai.onnxruntime.OnnxTensor;
import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession;
import java.util.Collections;

public class Trial {
    static void answer(String words) {
        System.out.println("\nort-audit: " + words);
    }

    public static void main(String[] arguments) throws Exception {
        // A long stack trace would push the message out of the last lines.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            for (Throwable each = error; each != null; each = each.getCause()) System.err.println(each);
        });
        OrtEnvironment environment = OrtEnvironment.getEnvironment();
        try {
            answer("version " + OrtEnvironment.class.getMethod("getVersion").invoke(environment));
        } catch (NoSuchMethodException inOldReleases) {
            answer("version");
        }
        try (OrtSession.SessionOptions options = new OrtSession.SessionOptions()) {
            if (arguments.length > 0) {
                options.addConfigEntry("session.disable_cpu_ep_fallback", "1");
                options.addCUDA();
            }
            try (OrtSession session = environment.createSession("good.onnx", options);
                    OnnxTensor input = OnnxTensor.createTensor(environment, new float[][] {{1, 2, 3}});
                    OrtSession.Result result = session.run(Collections.singletonMap("X", input))) {
                session.getInputInfo();
                String numbers = "numbers";
                for (float number : ((float[][]) result.get(0).getValue())[0]) numbers += " " + number;
                answer(numbers);
            }
            try {
                environment.createSession("bad.onnx", options).close();
                answer("accepted");
            } catch (OrtException expected) {
                answer("refused");
            }
        }
    }
}
