import pytest

from auditor.analysis.dependencies import is_met
from auditor.model.manifest import Dependency
from auditor.model.versions import Version
from fixtures import packages
from fixtures.builds import (
    NUGET_ID,
    Build,
    ort_gpu_meta,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from tests.support.judging import audited, checked, found, of, skips


def test_a_part_that_is_not_published(tmp_path):
    ort_gpu_meta(tmp_path, "1.22.0")
    ort_nupkg(tmp_path, "1.22.0", "win-x64", cuda=12)
    ort_nupkg(tmp_path, "1.23.0", "linux-x64", cuda=12)
    [finding] = of("broken-dependency", audited("1.22.0", tmp_path, "nuget"))
    assert (finding.severity, finding.found) == ("error", f"{NUGET_ID}.Gpu.Linux is not published")


def test_a_side_feed_need_not_hold_the_managed_package(tmp_path):
    ort_nupkg(
        tmp_path, "1.32.0", "win-x64", name=f"{NUGET_ID}.Gpu", cuda=12, dependencies={f"{NUGET_ID}.Managed": "[1.32.0]"}
    )
    assert not of("broken-dependency", audited("1.32.0", tmp_path, "nuget-cuda-12"))
    assert of("broken-dependency", audited("1.32.0", tmp_path, "nuget"))


def test_in_check_only_a_sibling_of_another_version_counts(tmp_path):
    meta = ort_gpu_meta(tmp_path, "1.22.0")
    assert skips("broken-dependency", checked(meta)) and not found("broken-dependency", meta)
    assert not found("broken-dependency", meta, ort_nupkg(tmp_path, "1.22.0", cuda=12))
    [finding] = found("broken-dependency", meta, ort_nupkg(tmp_path, "1.21.0", cuda=12))
    assert "is given as 1.21.0" in finding.found


@pytest.mark.parametrize(
    ("wanted", "fails"),
    [("1.22.0", True), ("file:../common", True), ("~1.22.0", False), ("~1.21.0", True), ("^1.21.0", False)],
)
def test_npm_ranges(tmp_path, wanted, fails):
    ort_npm(tmp_path, "1.22.0", dependencies={"onnxruntime-common": wanted})
    packages.npm(tmp_path, "onnxruntime-common", "1.22.1", {})
    assert bool(of("broken-dependency", audited("1.22.0", tmp_path, "npm"))) == fails


@pytest.mark.parametrize(
    ("cuda", "extra", "why"),
    [
        (13, "nvidia-cuda-runtime-cu13~=13.0", "does not exist"),
        (13, "nvidia-cuda-runtime-cu12~=12.0", "is for CUDA 12"),
        (12, "nvidia-cuda-runtime~=13.0", "does not exist"),
        (13, "nvidia-cufft~=13.0", "pinned"),
        (12, "nvidia-cudnn-cu12~=8.9", "pinned"),
        (13, "nvidia-cuda-runtime>=12,<13", "pinned"),
        (13, "nvidia-cuda-runtime==13.0.96", None),
        (13, "nvidia-cufft~=12.0", None),
        (13, "nvidia_cudnn_cu13~=9.0", None),
    ],
)
def test_nvidia_extras(tmp_path, cuda, extra, why):
    findings = found(
        "broken-dependency", ort_wheel(tmp_path, "1.27.0", cuda=cuda, requires=["numpy", f'{extra}; extra == "cuda"'])
    )
    assert [why in finding.found for finding in findings] == ([True] if why else [])


def broken(path, **options):
    return [(finding.severity, *finding.subjects) for finding in found("broken-dependency", path, **options)]


@pytest.mark.parametrize(
    ("strings", "requirement", "python", "expected"),
    [
        (["numpy.core"], "numpy>=1.21.6", "3.11", [("warning", "numpy")]),
        (["numpy.core"], "numpy>=1.21.6,<2.0", "3.11", []),
        (["numpy.core"], "numpy>=1.21.6", "3.8", []),
        (["numpy.core", "numpy._core"], "numpy>=1.21.6", "3.11", []),
    ],
)
def test_a_build_for_numpy_1(tmp_path, strings, requirement, python, expected):
    name = "onnxruntime_pybind11_state.so"
    changes = {name: Build("linux-x64", "1.18.0").library(name, strings=strings)}
    assert broken(ort_wheel(tmp_path, "1.18.0", python=python, requires=[requirement], changes=changes)) == expected


GUARD = "try:\n    import onnx\nexcept ImportError:\n    onnx = None\nif onnx:\n    "


@pytest.mark.parametrize(
    ("source", "requires", "expected"),
    [
        ("import os, numpy.typing", [], [("error", "numpy")]),
        ("import numpy", ['numpy; extra == "all"'], [("error", "numpy")]),
        ("import numpy, google.protobuf, typing_extensions", ["NumPy", "protobuf", "typing-extensions"], []),
        (GUARD + "import onnx, numpy", [], []),
        (GUARD + "from transformers import AutoTokenizer", [], [("warning", "transformers")]),
        ("def later():\n    import torch", [], []),
    ],
)
def test_what_python_imports_must_be_declared(tmp_path, source, requires, expected):
    members = {"onnxruntime_extensions/__init__.py": "from . import inner", "onnxruntime_extensions/inner.py": source}
    wheel = packages.wheel(tmp_path, "onnxruntime-extensions", "0.14.0", "py3-none-any", members, requires=requires)
    assert broken(wheel) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"devDependencies": {"@scope/zip": "1"}}, [("error", "@scope/zip")]),
        ({"dependencies": {"@scope/zip": "1"}}, []),
        ({"peerDependencies": {"@scope/zip": "1"}}, []),
    ],
)
def test_what_javascript_requires_must_be_declared(tmp_path, fields, expected):
    changes = {"dist/index.js": "require('fs/promises'); require('node:test'); require('@scope/zip/lib');"}
    assert broken(ort_npm(tmp_path, "1.22.0", changes=changes, **fields)) == expected


@pytest.mark.parametrize(
    ("version", "loose"),
    [("latest.integration", True), ("1.+", True), ("1.20.0", True), ("1.24.2", False), ("${ortVersion}", False)],
)
def test_what_gradle_asks_for(tmp_path, version, loose):
    gradle = (
        f'implementation "com.microsoft.onnxruntime:onnxruntime-android:{version}@aar"\n'
        '// implementation "com.microsoft.onnxruntime:onnxruntime-mobile:latest.integration@aar"\n'
        'implementation "com.microsoft.onnxruntime:onnxruntime-extensions-android:latest.integration@aar"\n'
    )
    package = packages.npm(tmp_path, "onnxruntime-react-native", "1.24.3", {"android/build.gradle": gradle})
    assert broken(package) == ([("warning", "com.microsoft.onnxruntime:onnxruntime-android")] if loose else [])


@pytest.mark.parametrize(("rest", "loose"), [("", True), (', "~> 1.0"', True), (', "1.24.3"', False)])
def test_what_a_podspec_asks_for(tmp_path, rest, loose):
    members = {"a.podspec": f'spec.dependency "onnxruntime-c"{rest}\r\n'}
    assert bool(broken(packages.npm(tmp_path, "onnxruntime-react-native", "1.24.3", members))) == loose


def test_orts_module_needs_numpy(tmp_path):
    assert broken(ort_wheel(tmp_path, "1.22.0", requires=[])) == [("error", "numpy")]


@pytest.mark.parametrize(
    ("bounds", "possible"),
    [
        (">=2,<1.22", False),
        (">2,<=2", False),
        ("==1.2,!=1.2", False),
        ("~=1.4,>=2", False),
        (">1.2,<1.2.1", True),
        (">=1.2,!=1.2.*", True),
        ("<2,!=0", True),
        (">2.0rc1,<2.0rc3", True),
    ],
)
def test_bounds_that_admit_nothing(tmp_path, bounds, possible):
    wheel = ort_wheel(tmp_path, "1.22.0", requires=["numpy", f"other{bounds}"])
    assert broken(wheel) == ([] if possible else [("error", "other")])


def test_a_package_for_dotnet_brings_the_managed_one(tmp_path):
    changes = {f"build/netstandard2.0/{NUGET_ID}.props": "<Project />"}
    assert broken(ort_nupkg(tmp_path, "1.22.0", changes=changes)) == [("error", "Managed")]
    assert broken(ort_nupkg(tmp_path, "1.22.0", changes=changes, dependencies={f"{NUGET_ID}.Managed": "1.22.0"})) == []


@pytest.mark.parametrize(
    ("marker", "is_declared"),
    [('sys_platform == "win32"', False), ('platform_system == "Linux"', True), ('python_version < "3.8"', True)],
)
def test_a_dependency_that_is_declared_for_another_system(tmp_path, marker, is_declared):
    wheel = ort_wheel(tmp_path, "1.32.0", requires=[f"numpy; {marker}"])
    assert (found("broken-dependency", wheel) == []) == is_declared


@pytest.mark.parametrize(
    ("requirement", "version", "is_enough"),
    [
        ("^0.5.0", "0.5.3", True),
        ("^0.5.0", "0.9.0", False),
        ("^1.20.0", "1.22.0", True),
        ("~1.20.0", "1.21.0", False),
        (">=1.20.0 <1.22.0", "1.22.0", False),
        ("1.20.0 || 1.22.0", "1.22.0", True),
        ("^1.20.0 nonsense(", "1.19.0", False),
    ],
)
def test_npm_ranges_are_read_as_npm_reads_them(requirement, version, is_enough):
    assert is_met(Dependency("onnxruntime-common", requirement), Version.of(version), "npm") == is_enough
