"""Packages that look faulty, and are as ORT publishes them."""

import pytest

from auditor import Options, audit
from fixtures.builds import NUGET_ID, ort_gpu_meta, ort_jar, ort_managed, ort_nupkg, ort_props
from fixtures.frameworks import XCFRAMEWORK, xcframework_zip
from fixtures.libraries import elf
from tests.support.judging import checked, config, found

WINDOWS, LINUX = f"{NUGET_ID}.Gpu.Windows", f"{NUGET_ID}.Gpu.Linux"


def test_props_that_copy_for_a_platform_that_the_package_never_had(tmp_path):
    package = ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=11, changes=ort_props(WINDOWS))
    [finding] = found("dangling-reference", package)
    assert (finding.severity, finding.source) == ("warning", "copied where PlatformTarget is arm64 or x86")


def test_props_that_copy_for_a_platform_that_it_has_dropped(tmp_path):
    package = ort_nupkg(tmp_path, "1.23.2", "win-x64", "win-arm64", changes=ort_props(NUGET_ID))
    findings = found("dangling-reference", package, against="none")
    assert {(each.severity, each.subjects) for each in findings} == {
        ("error", ("runtimes/win-x86/native/onnxruntime.dll",))
    }


def test_the_mix_up_is_the_one_error_of_its_release(tmp_path):
    desktops = ("win-x64", "win-x86", "win-arm64", "linux-x64", "linux-arm64", "osx-x64", "osx-arm64", "android-arm64")
    managed = {f"{NUGET_ID}.Managed": "1.18.0"}
    changes = {XCFRAMEWORK: xcframework_zip(), **ort_props(NUGET_ID)}
    ort_nupkg(tmp_path, "1.18.0", *desktops, dependencies=managed, changes=changes)
    ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=12, changes=ort_props(WINDOWS))
    ort_nupkg(tmp_path, "1.18.0", "linux-x64", cuda=11, changes=ort_props(LINUX))
    ort_gpu_meta(tmp_path, "1.18.0")
    ort_managed(tmp_path, "1.18.0")
    report = audit("1.18.0", Options(channels=["nuget"], urls={"nuget": str(tmp_path)}))
    errors = [(each.rule, each.package) for each in report.findings if each.severity == "error"]
    assert (errors, report.problems) == ([("cuda-major", WINDOWS)], ())


@pytest.mark.parametrize(("version", "faults"), [("1.8.0", 0), ("1.8.1", 0), ("1.9.0", 1)])
def test_gpu_jars_have_held_tensorrt_since_1_9(tmp_path, version, faults):
    assert len(found("provider-missing", ort_jar(tmp_path, version, cuda=11, tensorrt=0))) == faults


@pytest.mark.parametrize(("version", "rules"), [("1.7.0", set()), ("1.8.0", {"cuda-in-core", "provider-missing"})])
def test_cuda_was_part_of_the_core_before_1_8(tmp_path, version, rules):
    core = elf("libonnxruntime.so", needed=["libcudart.so.11.0"], exports=["OrtGetApiBase"])
    changes = {"libonnxruntime.so": core, "libonnxruntime_providers_cuda.so": None}
    report = checked(ort_jar(tmp_path, version, cuda=11, tensorrt=0, changes=changes))
    assert {each.rule for each in report.findings} & {"cuda-in-core", "provider-missing"} == rules


@pytest.mark.parametrize(("version", "faults"), [("1.17.3", 0), ("1.18.0", 1)])
def test_qnn_packages_have_held_the_backend_since_1_18(tmp_path, version, faults):
    package = ort_nupkg(tmp_path, version, "win-arm64", name=f"{NUGET_ID}.QNN")
    assert len(found("provider-missing", package)) == faults


@pytest.mark.parametrize(
    ("client", "newest", "levels"), [("7.9", 7, []), ("8.0", 7, ["warning"]), ("9.0", 7, ["error"]), ("9.0", 9, [])]
)
def test_the_newest_nuget_is_data(tmp_path, client, newest, levels):
    fields = "<id>Demo</id><version>1.0.0</version><authors>a</authors><description>d</description>"
    nuspec = f'<package><metadata minClientVersion="{client}">{fields}</metadata></package>'
    package = ort_nupkg(tmp_path, "1.0.0", name="Demo", changes={"Demo.nuspec": nuspec})
    settings = config(systems={"dotnet": {"newest_nuget": newest}})
    assert [each.severity for each in found("invalid-package", package, config=settings)] == levels
