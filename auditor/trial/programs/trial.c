/* The trial of a release archive: trial [PROVIDER PLUGIN KEY... VALUE...] */
#include <stdio.h>
#include <stdlib.h>

#include "onnxruntime_c_api.h"

static const OrtApi *api;

static void answer(const char *key, const char *value) {
    printf("\nort-audit: %s %s\n", key, value);
    fflush(stdout);
}

static void check(OrtStatus *status) {
    if (status) {
        fprintf(stderr, "%s\n", api->GetErrorMessage(status));
        exit(1);
    }
}

/* From memory, since a path is of another type on Windows. */
static OrtStatus *open_model(OrtEnv *env, const char *name, OrtSessionOptions *options, OrtSession **session) {
    char model[4096];
    FILE *file = fopen(name, "rb");
    size_t size = fread(model, 1, sizeof model, file);
    fclose(file);
    return api->CreateSessionFromArray(env, model, size, options, session);
}

static void add_provider(OrtEnv *env, OrtSessionOptions *options, int count, char **arguments) {
    check(api->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
    if (!arguments[2][0]) {
        OrtCUDAProviderOptionsV2 *cuda;
        check(api->CreateCUDAProviderOptions(&cuda));
        check(api->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda));
        return;
    }
#if ORT_API_VERSION >= 22
    const OrtEpDevice *const *devices;
    size_t built_in, all;
    ORTCHAR_T path[4096] = {0};
    for (size_t i = 0; arguments[2][i] && i < 4095; i++) path[i] = arguments[2][i];
    check(api->GetEpDevices(env, &devices, &built_in));
    check(api->RegisterExecutionProviderLibrary(env, arguments[1], path));
    check(api->GetEpDevices(env, &devices, &all));
    if (all == built_in) {
        answer("no-device", "");
        exit(0);
    }
    const char *const *keys = (const char *const *)arguments + 3;
    size_t pairs = (size_t)(count - 3) / 2;
    check(api->SessionOptionsAppendExecutionProvider_V2(options, env, devices + built_in, 1, keys, keys + pairs, pairs));
#endif
}

int main(int count, char **arguments) {
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!api) return 1;
    OrtEnv *env;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "trial", &env));
    answer("version", OrtGetApiBase()->GetVersionString());

    OrtSessionOptions *options;
    OrtSession *session, *bad;
    check(api->CreateSessionOptions(&options));
    if (count > 2) add_provider(env, options, count, arguments);
    check(open_model(env, "good.onnx", options, &session));

    float x[] = {1, 2, 3}, *y;
    const int64_t shape[] = {1, 3};
    const char *input_name = "X", *output_name = "Y";
    OrtMemoryInfo *memory;
    OrtValue *input, *output = NULL;
    check(api->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(api->CreateTensorWithDataAsOrtValue(memory, x, sizeof x, shape, 2, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
    check(api->Run(session, NULL, &input_name, (const OrtValue *const *)&input, 1, &output_name, 1, &output));
    check(api->GetTensorMutableData(output, (void **)&y));
    char numbers[100];
    snprintf(numbers, sizeof numbers, "%g %g %g %g", y[0], y[1], y[2], y[3]);
    answer("numbers", numbers);

    answer(open_model(env, "bad.onnx", options, &bad) ? "refused" : "accepted", "");
    api->ReleaseValue(output);
    api->ReleaseValue(input);
    api->ReleaseSession(session);
    api->ReleaseSessionOptions(options);
    api->ReleaseEnv(env);
    return 0;
}
