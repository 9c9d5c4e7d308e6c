"""Stand-ins for the products beside ORT, held to ORT's real releases in the packed catalogue."""

import pytest

from fixtures import packages
from fixtures.builds import NUGET_ID, Build, ort_wheel
from fixtures.libraries import elf
from tests.support.judging import audited, checked, of

_TAGS = {"linux-x64": "manylinux_2_28_x86_64", "osx-x64": "macosx_14_0_x86_64", "linux-arm64": "manylinux_2_28_aarch64"}


def genai_wheel(folder, requirement, *, cuda=None, platform="linux-x64", python="cp312", tag=None):
    build = Build(platform, "0.13.1")
    name = build.file_name("onnxruntime-genai")
    library = build.library(name, [f"libcublas.so.{cuda}"] if cuda else [])
    members = {"onnxruntime_genai/__init__.py": "", f"onnxruntime_genai/{name}": library}
    package = "onnxruntime-genai-cuda" if cuda else "onnxruntime-genai"
    wheel_tag = f"{python}-{python}-{tag or _TAGS[platform]}"
    return packages.wheel(folder, package, "0.13.1", wheel_tag, members, requires=[requirement])


def misfits(report):
    return [(finding.severity, finding.found) for finding in of("broken-dependency", report)]


def test_pip_takes_the_newest_ort_which_needs_another_cuda(tmp_path):
    [(severity, found)] = misfits(checked(genai_wheel(tmp_path, "onnxruntime-gpu>=1.24.4", cuda=12)))
    assert severity == "warning"
    assert found.startswith("it resolves to onnxruntime-gpu 1.") and found.endswith("which needs CUDA 13")


@pytest.mark.parametrize(
    ("requirement", "cuda"),
    [
        ("onnxruntime-gpu>=1.31.0", 13),
        ("onnxruntime_gpu>=1.24.4,<1.27", 12),
        ("onnxruntime-gpu==1.25.0", 12),
        ('onnxruntime-gpu>=1.24.4; extra == "gpu"', 12),
    ],
)
def test_a_requirement_that_fits(tmp_path, requirement, cuda):
    assert misfits(checked(genai_wheel(tmp_path, requirement, cuda=cuda))) == []


def test_pip_stays_on_the_last_ort_for_that_python(tmp_path):
    assert misfits(checked(genai_wheel(tmp_path, "onnxruntime-gpu>=1.20", cuda=12, python="cp310"))) == []
    [(_, found)] = misfits(checked(genai_wheel(tmp_path, "onnxruntime-gpu>=1.25", cuda=13, python="cp310")))
    assert found.endswith("has no build for Python 3.10 on linux-x64")


def test_a_platform_that_ort_has_lost(tmp_path):
    assert misfits(checked(genai_wheel(tmp_path, "onnxruntime>=1.20.1", platform="osx-x64"))) == []
    [(_, found)] = misfits(checked(genai_wheel(tmp_path, "onnxruntime>=1.24.1", platform="osx-x64")))
    assert found.endswith("has no build for osx-x64")


def test_an_ort_with_a_higher_glibc_floor(tmp_path):
    [(_, found)] = misfits(checked(genai_wheel(tmp_path, "onnxruntime-gpu>=1.29", cuda=13, platform="linux-arm64")))
    assert found.endswith("needs glibc 2.34")


def test_an_ort_that_is_newer_than_the_catalogue_is_unchecked_until_the_channel_is_asked(tmp_path):
    report = checked(genai_wheel(tmp_path, "onnxruntime>=1.90"))
    assert misfits(report) == []
    assert "ort-unknown" in {each.code for each in report.skipped}
    ort_wheel(tmp_path, "1.89.0")
    assert misfits(audited("0.13.1", tmp_path, "pypi", product="genai")) == [
        ("error", "no such release is published; the newest is 1.89.0")
    ]
    ort_wheel(tmp_path, "1.90.0")
    assert misfits(audited("0.13.1", tmp_path, "pypi", product="genai")) == []


def test_a_flavour_that_stopped_before_the_required_release(tmp_path):
    assert misfits(checked(genai_wheel(tmp_path, "onnxruntime-directml>=1.26.0"))) == [
        ("warning", "no such release is known; the newest is 1.24.4")
    ]


@pytest.mark.parametrize(("least", "expected"), [("1.24.4", []), ("1.27.0", ["CUDA 13"])])
def test_nuget_takes_the_lowest_ort(tmp_path, least, expected):
    library = Build("win-x64", "0.13.1").library("onnxruntime-genai-cuda.dll", ["cublas64_12.dll"])
    members = {"runtimes/win-x64/native/onnxruntime-genai-cuda.dll": library}
    nupkg = packages.nupkg(
        tmp_path, f"{NUGET_ID}GenAI.Cuda", "0.13.1", members, dependencies={f"{NUGET_ID}.Gpu": least}
    )
    assert [each.subjects[0] for each in of("broken-dependency", checked(nupkg))] == expected


@pytest.mark.parametrize(("glibc", "expected"), [("2.29", ["glibc 2.29"]), ("2.28", [])])
def test_the_extensions_jar_serves_fewer_systems_than_orts(tmp_path, glibc, expected):
    name = "libonnxruntime_extensions4j_jni.so"
    members = {f"ai/onnxruntime/extensions/native/linux-x64/{name}": elf(name, symbols={f"GLIBC_{glibc}": ["log"]})}
    report = checked(packages.jar(tmp_path, "onnxruntime-extensions", "0.13.0", members))
    assert [each.found for each in of("glibc-floor", report)] == expected
    assert {"no linux-arm64", "no osx-arm64"} <= {each.found for each in of("platform-gap", report)}
    assert report.verdict == "pass"


def test_a_python_newer_than_the_catalogue_knows_is_a_fault_only_under_an_upper_bound(tmp_path):
    assert misfits(checked(genai_wheel(tmp_path, "onnxruntime>=1.31", python="cp330"))) == []
    assert len(misfits(checked(genai_wheel(tmp_path, "onnxruntime==1.31.1", python="cp330")))) == 1
