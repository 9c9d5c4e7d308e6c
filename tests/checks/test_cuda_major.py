import pytest

from fixtures.builds import (
    ort_archive,
    ort_nupkg,
    ort_wheel,
)
from fixtures.libraries import elf, fatbin
from tests.support.judging import found


def test_the_mix_up_of_1_18_0(tmp_path):
    [finding] = found("cuda-major", ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=12))
    assert (finding.severity, finding.declared, finding.found) == ("error", "CUDA 11", "CUDA 12")
    assert finding.member == "runtimes/win-x64/native/onnxruntime_providers_cuda.dll"
    assert finding.evidence == "cublas64_12.dll, cublasLt64_12.dll, cudart64_12.dll, cufft64_11.dll"
    assert "error 126" in finding.message and "belongs on nuget-cuda-12" in finding.message


def test_the_destination_decides(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0", cuda=13)
    assert not found("cuda-major", wheel)
    [finding] = found("cuda-major", wheel, channels=["pypi-cuda-12"])
    assert finding.message.endswith("belongs on pypi.")


def test_a_wheel_that_agrees_with_itself_is_still_held_to_its_channel(tmp_path):
    [finding] = found("cuda-major", ort_wheel(tmp_path, "1.22.0", cuda=11))
    assert finding.declared == "CUDA 12"


def test_own_claims_are_checked_as_well(tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0", cuda=12, changes={"build_and_package_info.py": "cuda_version = '11.8'"})
    [finding] = found("cuda-major", wheel)
    assert (finding.declared, finding.source) == ("CUDA 11", "onnxruntime/capi/build_and_package_info.py")


def test_an_archive_is_held_to_its_name_even_for_an_unknown_major(tmp_path):
    [finding] = found("cuda-major", ort_archive(tmp_path, "1.40.0", infix="gpu_cuda14", cuda=13))
    assert finding.declared == "CUDA 14"


@pytest.mark.parametrize("flag", [12, "12", "12.4", "v12.4.1", "12.x"])
def test_the_flag_replaces_the_declaration(tmp_path, flag):
    assert not found("cuda-major", ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=12), cuda=flag)


def test_other_packages_and_self_built_ones_are_not_held_to_orts_declarations(tmp_path):
    assert not found("cuda-major", ort_wheel(tmp_path, "1.18.0", name="onnxruntime-genai-cuda", cuda=12))
    assert not found("cuda-major", ort_wheel(tmp_path, "1.18.0", cuda=12), self_built=True)
    assert found("cuda-major", ort_wheel(tmp_path, "1.18.0", cuda=12), self_built=True, cuda=11)


def test_imports_that_only_the_preload_script_shows(tmp_path):
    name = "libonnxruntime_providers_cuda.so"
    changes = {name: elf(name), "onnxruntime/capi/_ld_preload.py": 'from ctypes import CDLL\nCDLL("libcudart.so.12")'}
    [finding] = found("cuda-major", ort_wheel(tmp_path, "1.13.1", cuda=11, tensorrt=0, changes=changes))
    assert finding.evidence == "libcudart.so.12"


def test_a_string_is_no_evidence(tmp_path):
    code = fatbin(["sm_75"], ["sm_75"], payload=b"libcudart.so.12\0")
    assert not found("cuda-major", ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=code))
