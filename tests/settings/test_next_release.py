"""A new CUDA, GPU or system needs no new version of ort-audit."""

import os

import pytest

from auditor import UsageError
from auditor.policy import load_policy
from auditor.policy.gpus import find_gpu
from fixtures.builds import HEALTHY_GPU_CODE, ort_wheel
from fixtures.libraries import elf, fatbin
from tests.support.judging import checked, config, of

PROVIDER = "libonnxruntime_providers_cuda.so"


def majors(folder, imports, **options):
    provider = folder / PROVIDER
    provider.write_bytes(elf(PROVIDER, needed=[f"lib{name}" for name in imports], gpu=HEALTHY_GPU_CODE))
    report = checked(provider, **options)
    return [(finding.rule, finding.found) for finding in report.findings if finding.rule.startswith("cuda-")]


CUDA_14 = ["cudart.so.14", "cublas.so.14", "cublasLt.so.14", "curand.so.10", "cufft.so.12"]


def test_an_unknown_major_is_read_from_cudart_and_cublas(tmp_path):
    assert majors(tmp_path, CUDA_14, cuda=14) == []
    assert majors(tmp_path, [*CUDA_14[:3], "curand.so.11", "cufft.so.13"], cuda=14) == []
    assert majors(tmp_path, CUDA_14, cuda=12) == [("cuda-major", "CUDA 14")]


@pytest.mark.parametrize("older", ["cufft.so.11", "nvrtc.so.13"])
def test_a_name_that_ended_before_still_contradicts_it(tmp_path, older):
    assert "cuda-mixed" in dict(majors(tmp_path, ["cudart.so.14", older], cuda=14))


def test_the_configuration_adds_a_cuda_major(tmp_path):
    toolkit = {"least_driver": "620", "libraries": {"cudart": ["14"], "cufft": ["13"]}}
    added = config(nvidia={"cuda": {"14": toolkit}})
    assert majors(tmp_path, ["cufft.so.13"], cuda=13) == []
    assert majors(tmp_path, ["cufft.so.13"], cuda=13, config=added) == [("cuda-major", "CUDA 14")]
    assert majors(tmp_path, ["cudart.so.14", "curand.so.10"], cuda=14, config=added) == []
    assert 14 not in load_policy().nvidia.cuda


def test_the_configuration_adds_a_gpu_and_a_card(tmp_path):
    added = config(gpus=[{"sm": 130, "cards": ["R100"]}, {"sm": 90, "cards": ["H999"]}], require={"gpus": ["r100"]})
    wheel = ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=fatbin(["sm_120"]))
    [finding] = of("gpu-coverage", checked(wheel, config=added))
    assert (finding.severity, finding.declared) == ("error", "runs on R100 (sm_130)")
    assert [find_gpu(added.policy().gpus, name).sm for name in ("h100", "h999")] == [90, 90]


def test_the_configuration_adds_a_system(tmp_path):
    linux = {"name": "Acme Linux", "glibc": "2.50", "glibcxx": "3.4.40", "cxxabi": "1.3.20"}
    systems = config(systems={"distributions": [linux], "external": {"linux": ["libacme.so.1"]}}).policy().systems
    assert systems.distributions[:-1] == load_policy().systems.distributions
    assert systems.provides("linux", "libacme.so.1") and systems.provides("linux", "libc.so.6")


def test_a_misspelt_addition_is_refused():
    with pytest.raises(UsageError, match="nvidia: unknown key 'other'; did you mean 'others'"):
        config(nvidia={"other": ["acme"]}).policy()


@pytest.mark.parametrize(
    ("name", "sm"),
    [
        ("1080ti", 61),
        ("NVIDIA A2", 86),
        ("NVIDIA RTX A3000 Laptop GPU", 86),
        ("RTX A2000", 86),
        ("NVIDIA RTX 4500 Ada Generation", 89),
        ("NVIDIA RTX PRO 2000 Blackwell", 120),
        ("rtx-pro-5000", 120),
        ("Jetson T5000", 110),
        ("jetson t4000", 110),
        ("T400", 75),
    ],
)
def test_cards(name, sm):
    assert find_gpu(load_policy().gpus, name).sm == sm


def test_a_provider_with_no_gpu_code_is_an_error(tmp_path):
    [finding] = of("gpu-coverage", checked(ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=b"")))
    assert (finding.severity, finding.found) == ("error", "no GPU code at all")


def test_the_configuration_sets_a_size_limit(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0", changes={"onnxruntime/data.bin": os.urandom(1_100_000)})
    limited = config(size_limits=[{"channels": ["pypi"], "mib": 1}])
    assert not of("package-size", checked(wheel))
    assert [each.source for each in of("package-size", checked(wheel, config=limited))] == ["the configuration"]


def test_a_configuration_adds_to_the_layouts(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0")
    part = {"what": "licence", "packages": ["onnxruntime"], "files": ["NOTICE.absent"]}
    assert not of("provider-missing", checked(wheel))
    [finding] = of("provider-missing", checked(wheel, config=config(layouts={"parts": [part]})))
    assert finding.found == "no licence"


def test_a_configuration_adds_to_the_entry_points(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0")
    row = {"roles": ["python"], "symbols": ["OrtGetApiBase"], "harm": "Plugins cannot call it."}
    [finding] = of("missing-export", checked(wheel, config=config(exports={"libraries": [row]})))
    assert finding.subjects == ("OrtGetApiBase",)


def test_an_entry_point_that_no_reader_looks_for_is_refused():
    row = {"roles": ["core"], "symbols": ["OrtNeverRead"], "harm": "None."}
    with pytest.raises(UsageError, match="not OrtNeverRead"):
        config(exports={"libraries": [row]}).policy()


def test_a_mistake_in_a_section_that_the_command_does_not_use_is_refused():
    with pytest.raises(UsageError, match="remedies: unknown key 'base_image'; did you mean 'base_images'"):
        config(remedies={"base_image": []}).policy()
