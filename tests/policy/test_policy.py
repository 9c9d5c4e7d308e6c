import pytest

from auditor.model.versions import Version
from auditor.policy import load_policy
from auditor.policy.gpus import Gpu, find_gpu

POLICY = load_policy()


@pytest.mark.parametrize(
    ("channel", "package", "version", "majors"),
    [
        ("nuget", "Microsoft.ML.OnnxRuntime.Gpu", "1.12.0", ("11", "8", "8")),
        ("pypi", "onnxruntime_gpu", "1.18.1", ("11", "8", "10")),
        ("pypi", "onnxruntime-gpu", "1.19.0rc1", ("12", "9", "10")),
        ("pypi", "onnxruntime-gpu", "1.32.0", ("13", "9", None)),
        ("pypi", "onnxruntime", "1.22.0", (None, None, None)),
        ("pypi-cuda-12", "onnxruntime-gpu", "1.18.0", ("12", "8", "10")),
        ("pypi-cuda-12", "onnxruntime-gpu", "1.18.1", ("12", "9", "10")),
        ("nuget-nightly", "microsoft.ml.onnxruntime.gpu.linux", "1.27.0-dev-20260410-0920-ce91376b", ("13", "9", "10")),
        ("maven", "com.microsoft.onnxruntime:onnxruntime_gpu", "1.18.0-SNAPSHOT", ("12", "8", "10")),
        ("maven", "com.microsoft.onnxruntime:onnxruntime_gpu", "1.27.0", (None, None, "10")),
        ("github", "onnxruntime-cuda12", "1.17.0", ("12", "8", "8")),
        ("github", "onnxruntime-gpu", "1.26.0", ("12", "9", "10")),
        ("github", "onnxruntime-gpu_cuda13", "1.24.1", ("13", "9", "10")),
    ],
)
def test_declarations(channel, package, version, majors):
    declared = POLICY.declared(channel, package, Version.of(version))
    assert tuple(declared[t].value if t in declared else None for t in ("cuda", "cudnn", "tensorrt")) == majors


def _first_release(row):
    return Version.of(row.since or "1.0")


def test_no_row_is_hidden_by_an_earlier_one():
    for position, row in enumerate(POLICY.declarations):
        for earlier in POLICY.declarations[:position]:
            same_topic = earlier.stated.keys() & row.stated.keys()
            has_channels = not earlier.channels or (row.channels and set(row.channels) <= set(earlier.channels))
            has_packages = not earlier.packages or (row.packages and set(row.packages) <= set(earlier.packages))
            is_left_open = not earlier.before and earlier.covers(_first_release(row))
            assert not (same_topic and has_channels and has_packages and is_left_open), f"{earlier} hides {row}"


@pytest.mark.parametrize(
    ("channel", "package"), [("pypi", "onnxruntime-gpu"), ("nuget", "Microsoft.ML.OnnxRuntime.Gpu")]
)
def test_the_default_gpu_packages_have_a_declaration_for_every_future_release(channel, package):
    assert {"cuda", "cudnn", "glibc", "macos"} <= POLICY.declared(channel, package, Version.of("99.0.0")).keys()


def test_every_row_has_a_source():
    assert all(row.source != type(row).source for row in POLICY.declarations)


@pytest.mark.parametrize(
    ("name", "family", "majors"),
    [
        ("libcufft.so.11", "cuda", {12}),
        ("CUDART64_110.DLL", "cuda", {11}),
        ("libcudart-0a1b2c3d.so.11.0.221", "cuda", {11}),
        ("nvJitLink_130_0.dll", "cuda", {13}),
        ("libcublasLt.so.14", "cuda", {14}),
        ("cudnn_ops64_9.dll", "cudnn", {9}),
        ("nvinfer_plugin.dll", "tensorrt", {8}),
        ("libcuda.so.1", "driver", set()),
    ],
)
def test_nvidia_names(name, family, majors):
    found = POLICY.nvidia.identify(name)
    assert (found.family, found.majors) == (family, majors)


def test_curands_number_is_the_same_in_several_cuda_majors():
    assert POLICY.nvidia.identify("libcurand.so.10").majors >= {10, 11, 12, 13}


@pytest.mark.parametrize(
    ("text", "sm"),
    [("h100", 90), ("NVIDIA A100-SXM4-80GB", 80), ("a10", 86), ("rtx5090", 120), ("sm_86", 86), ("12.0", 120)],
)
def test_gpu_names(text, sm):
    assert find_gpu(POLICY.gpus, text).sm == sm and str(Gpu(sm)) == f"sm_{sm}"
