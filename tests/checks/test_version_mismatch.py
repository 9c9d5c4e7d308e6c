import pytest

from fixtures import packages
from fixtures.builds import (
    NUGET_ID,
    Build,
    ort_archive,
    ort_jar,
    ort_nupkg,
    ort_wheel,
)
from fixtures.libraries import pe
from tests.support.judging import found


@pytest.mark.parametrize(("stamp", "fires"), [("1.17.2024.3", True), ("1.18.2024.3", False), (None, False)])
def test_a_version_resource(tmp_path, stamp, fires):
    changes = {
        "onnxruntime.dll": pe("onnxruntime.dll", version=stamp),
        "runtimes/win-x64/native/tbb.dll": pe("tbb.dll", version="2021.1"),
    }
    assert bool(found("version-mismatch", ort_nupkg(tmp_path, "1.18.1", changes=changes))) == fires


def test_a_version_definition(tmp_path):
    stale = {"libonnxruntime.so": Build("linux-x64", "1.21.0").core()}
    [finding] = found("version-mismatch", ort_jar(tmp_path, "1.22.0", changes=stale))
    assert (finding.severity, finding.declared, finding.found) == ("error", "version 1.22", "version 1.21")


def test_metadata(tmp_path):
    assert found("version-mismatch", ort_archive(tmp_path, "1.22.0", changes={"VERSION_NUMBER": "1.21.0\r\n"}))
    wheel = ort_wheel(tmp_path, "1.22.0")
    assert found("version-mismatch", wheel.rename(wheel.with_name(wheel.name.replace("1.22.0", "1.23.0"))))


def test_a_plugin_has_its_own_numbers(tmp_path):
    name = "onnxruntime_providers_webgpu.dll"
    members = {f"runtimes/win-x64/native/{name}": pe(name, version="1.31")}
    assert not found("version-mismatch", packages.nupkg(tmp_path, f"{NUGET_ID}.EP.WebGpu", "0.5.0", members))


@pytest.mark.parametrize(("old", "new"), [("1.22.0", "1.22.1"), ("onnxruntime-", "onnxruntime_gpu-")])
def test_a_wheel_renamed_to_another_patch_or_package(tmp_path, old, new):
    wheel = ort_wheel(tmp_path, "1.22.0")
    [finding] = found("version-mismatch", wheel.rename(wheel.with_name(wheel.name.replace(old, new))))
    assert finding.found == "onnxruntime 1.22.0"
