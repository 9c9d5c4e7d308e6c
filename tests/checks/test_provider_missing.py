import pytest

from fixtures import packages
from fixtures.builds import (
    NUGET_ID,
    ort_archive,
    ort_gpu_meta,
    ort_jar,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from fixtures.libraries import elf, macho, pe
from tests.support.judging import checked, found, of


def missing(path, **options):
    return [finding.found for finding in found("provider-missing", path, **options)]


def test_tensorrt_is_wanted_on_x64_alone(tmp_path):
    assert missing(ort_archive(tmp_path, "1.17.0", infix="cuda12", cuda=12, tensorrt=0)) == ["no TensorRT provider"]
    assert missing(ort_wheel(tmp_path, "1.32.0", "linux-arm64", cuda=13)) == []
    assert missing(ort_wheel(tmp_path, "1.32.0", cuda=13, tensorrt=0), self_built=True) == []


def test_a_cpu_build_under_a_gpu_name(tmp_path):
    assert missing(ort_wheel(tmp_path, "1.22.0", name="onnxruntime-gpu")) == [
        "no CUDA provider and no TensorRT provider"
    ]


def test_only_a_meta_package_may_be_empty(tmp_path):
    assert not missing(ort_gpu_meta(tmp_path, "1.22.0"))
    assert missing(ort_gpu_meta(tmp_path, "1.22.0", dependencies={f"{NUGET_ID}.Managed": "1.22.0"}))
    assert missing(ort_nupkg(tmp_path, "1.22.0", "win-x64", name=f"{NUGET_ID}.Gpu.Linux", cuda=12))


@pytest.mark.parametrize(
    ("gone", "name"),
    [("libonnxruntime.so", "core library"), ("libonnxruntime_providers_shared.so", "providers_shared")],
)
def test_what_a_provider_needs_beside_it(tmp_path, gone, name):
    assert set(missing(ort_nupkg(tmp_path, "1.22.0", "linux-x64", cuda=12, changes={gone: None}))) == {
        f"no {name} beside it"
    }


@pytest.mark.parametrize("provider", ["webgpu", "cuda"])
def test_a_plugin_ships_alone(tmp_path, provider):
    members = {f"runtimes/linux-x64/native/libonnxruntime_providers_{provider}.so": elf(None)}
    assert missing(packages.nupkg(tmp_path, f"{NUGET_ID}.EP.Some", "0.5.0", members)) == []


def test_the_jni_library(tmp_path):
    assert missing(ort_jar(tmp_path, "1.22.0", changes={"libonnxruntime4j_jni.so": None})) == ["no JNI library"]
    members = {"ai/onnxruntime/native/osx-arm64/libonnxruntime4j_jni.dylib": macho("libonnxruntime4j_jni.dylib")}
    assert missing(packages.jar(tmp_path, "onnxruntime", "1.12.0", members)) == [
        "it is in ai/onnxruntime/native/osx-arm64"
    ]


def test_a_corrupt_provider_is_unread_and_not_missing(tmp_path):
    report = checked(ort_wheel(tmp_path, "1.22.0", cuda=12, changes={"libonnxruntime_providers_cuda.so": b"junk"}))
    assert report.verdict == "incomplete" and not of("provider-missing", report)


def test_a_platform_of_the_cpu_package_that_lost_its_core(tmp_path):
    assert missing(ort_nupkg(tmp_path, "1.22.0", changes={"onnxruntime.dll": None})) == ["no core library beside it"]


@pytest.mark.parametrize("place", ["native/libOnnxRuntime_providers_CUDA.so", "libonnxruntime_providers_cuda.so"])
def test_a_provider_that_the_loader_would_not_open(tmp_path, place):
    name = "libonnxruntime_providers_cuda.so"
    changes = {f"runtimes/linux-x64/{place}": elf(name), f"native/{name}": None}
    assert "no CUDA provider" in missing(ort_nupkg(tmp_path, "1.22.0", "linux-x64", cuda=12, changes=changes))


@pytest.mark.parametrize(
    ("dll", "expected"),
    [
        ("python311.dll", []),
        ("python3.dll", []),
        ("python312.dll", ["a module for Python 3.12"]),
        (None, ["no Python module"]),
    ],
)
def test_the_python_module(tmp_path, dll, expected):
    name = "onnxruntime_pybind11_state.pyd"
    changes = {"onnxruntime/capi/_pybind_state.py": "", name: dll and pe(name, imports=[dll])}
    assert missing(ort_wheel(tmp_path, "1.22.0", "win-x64", changes=changes))[:1] == expected


def test_the_node_binding(tmp_path):
    changes = {"dist/binding.js": "", "onnxruntime_binding.node": None}
    assert missing(ort_npm(tmp_path, "1.22.0", changes=changes)) == ["no Node binding"]
