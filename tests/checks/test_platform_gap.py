import pytest

from fixtures.builds import (
    ort_gpu_meta,
    ort_managed,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from tests.support.judging import audited, checked, config, of, skips


def gaps(report):
    return [finding.found for finding in of("platform-gap", report)]


@pytest.mark.parametrize(("version", "expected"), [("1.22.0", ["no wheel for 3.12 on win-x64"]), ("1.20.2", [])])
def test_a_hole_in_the_grid_unless_the_release_is_partial(tmp_path, version, expected):
    for platform, python in [("linux-x64", "3.11"), ("linux-x64", "3.12"), ("linux-x64", "3.13t"), ("win-x64", "3.11")]:
        ort_wheel(tmp_path, version, platform, python)
    assert gaps(checked(tmp_path, against="none")) == expected
    assert gaps(audited(version, tmp_path, "pypi", against="none")) == expected
    assert gaps(audited(version, tmp_path, "pypi", against="none", pythons=["3.11"])) == []


def test_requires_python_admits_a_version_with_no_wheel(tmp_path):
    wheel = ort_wheel(tmp_path, "1.24.1", requires_python=">=3.10")
    assert gaps(audited("1.24.1", tmp_path, "pypi", platforms=["linux-x64"])) == ["no wheel for Python 3.10"]
    assert gaps(checked(wheel)) == []


@pytest.mark.parametrize("against", ["previous", "v1.22.0"])
def test_a_platform_that_is_gone(tmp_path, against):
    ort_npm(tmp_path, "1.22.0", "linux-x64", "osx-x64")
    ort_npm(tmp_path, "1.24.3", "linux-x64")
    assert gaps(audited("1.24.3", tmp_path, "npm", against=against)) == ["no osx-x64"]
    assert gaps(audited("1.24.3", tmp_path, "npm", against=against, platforms=["linux"])) == []


def test_a_release_with_no_known_predecessor_points_to_against(tmp_path):
    ort_npm(tmp_path, "1.15.0")
    assert "--against" in skips("platform-gap", audited("1.15.0", tmp_path, "npm"))[0]


def test_a_framework_that_is_gone(tmp_path):
    old = ort_managed(tmp_path, "1.24.1", ["net8.0", "net9.0-android34.0", "netstandard2.0"])
    new = ort_managed(tmp_path, "1.24.4", ["net8.0", "net9.0-android35.0"])
    assert gaps(checked(new, against=old)) == ["no netstandard2.0"]


def test_natives_that_moved_into_parts_are_not_gone(tmp_path):
    old = ort_nupkg(tmp_path / "old", "1.16.3", "win-x64", "linux-x64", cuda=11)
    ort_gpu_meta(tmp_path / "new", "1.17.0")
    for platform in ("win-x64", "linux-x64"):
        ort_nupkg(tmp_path / "new", "1.17.0", platform, cuda=11)
    assert gaps(checked(tmp_path / "new", against=old)) == []


def test_runtime_folders(tmp_path):
    folders = ("linux-aarch64", "win10-x64", "linux-musl-x64", "ios")
    changes = {f"runtimes/{name}/native/note.txt": "" for name in folders}
    report = checked(ort_nupkg(tmp_path, "1.22.0", changes=changes), against="none")
    assert gaps(report) == ["linux-aarch64", "win10-x64"]


@pytest.mark.parametrize(
    ("version", "expected", "verdict"), [("1.22.0", ["not on maven"], "incomplete"), ("1.18.1", [], "pass")]
)
def test_a_channel_that_lacks_the_release(tmp_path, version, expected, verdict):
    ort_wheel(tmp_path, version, requires_python=">=3.11")
    no_gpu = config(dropped=[{"package": "onnxruntime-gpu"}])
    report = audited(version, tmp_path, "pypi", "maven", platforms=["linux-x64"], config=no_gpu, against="none")
    assert (gaps(report), report.verdict) == (expected, verdict)


@pytest.mark.parametrize(
    ("version", "requires", "expected"),
    [("1.20.1", "", ["no wheel for Python 3.8, 3.9"]), ("1.24.4", ">=3.11", []), ("1.19.2", "", [])],
)
def test_no_requires_python_after_a_python_was_dropped(tmp_path, version, requires, expected):
    assert gaps(checked(ort_wheel(tmp_path, version, requires_python=requires))) == expected
