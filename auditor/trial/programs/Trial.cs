// The trial of a nupkg: dotnet trial.dll [PROVIDER PLUGIN KEY... VALUE...]
using System;
using System.Linq;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

static void Answer(string words) => Console.WriteLine("\nort-audit: " + words);

try
{
    var environment = OrtEnv.Instance();
    // Old releases lack this method.
    Answer("version " + typeof(OrtEnv).GetMethod("GetVersionString")?.Invoke(environment, null));
    using var options = new SessionOptions();
    if (args.Length > 0)
    {
        options.AddSessionConfigEntry("session.disable_cpu_ep_fallback", "1");
#if PLUGIN
        var builtIn = environment.GetEpDevices().Select(device => device.EpName).ToList();
        environment.RegisterExecutionProviderLibrary(args[0], args[1]);
        var devices = environment.GetEpDevices().Where(device => !builtIn.Contains(device.EpName)).Take(1).ToList();
        if (devices.Count == 0)
        {
            Answer("no-device");
            return 0;
        }
        var settings = args.Skip(2).Zip(args.Skip(1 + args.Length / 2)).ToDictionary(pair => pair.First, pair => pair.Second);
        options.AppendExecutionProvider(environment, devices, settings);
#else
        options.AppendExecutionProvider_CUDA();
#endif
    }
    using var session = new InferenceSession("good.onnx", options);
    var input = new DenseTensor<float>(new float[] { 1, 2, 3 }, new[] { 1, 3 });
    using var result = session.Run(new[] { NamedOnnxValue.CreateFromTensor(session.InputMetadata.Keys.First(), input) });
    Answer("numbers " + string.Join(" ", result.First().AsEnumerable<float>()));
    try
    {
        new InferenceSession("bad.onnx").Dispose();
        Answer("accepted");
    }
    catch (OnnxRuntimeException)
    {
        Answer("refused");
    }
    return 0;
}
catch (Exception error)
{
    // A long stack trace would push the message out of the last lines.
    Console.Error.WriteLine($"{error.GetBaseException().GetType()}: {error.GetBaseException().Message}");
    return 1;
}
