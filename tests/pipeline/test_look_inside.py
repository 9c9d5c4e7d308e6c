"""Zips of build artifacts, unpacked copies, patterns and --exclude."""

import zipfile

import pytest

from auditor import limits
from fixtures.builds import NUGET_ID, ort_archive, ort_nupkg, ort_wheel
from fixtures.libraries import elf
from fixtures.packages import Link, tar_bytes, tgz_bytes, zip_bytes
from tests.support.judging import checked, of


def bundle(path, members, pack=zip_bytes):
    path.write_bytes(pack(members))
    return path


def summary(report):
    return sorted(artifact.file for artifact in report.artifacts), report.verdict


def test_the_mix_up_is_caught_inside_a_zip(tmp_path):
    inner = ort_nupkg(tmp_path / "built", "1.18.0", "win-x64", cuda=12)
    drop = bundle(tmp_path / "drop.zip", {f"drop/{inner.name}": inner.read_bytes(), "drop/build.log": "ok"})
    report = checked(drop, channels=["nuget"])
    [finding] = of("cuda-major", report)
    assert (finding.package, finding.artifact) == (f"{NUGET_ID}.Gpu.Windows", f"nuget:{inner.name}")
    assert summary(report) == ([inner.name], "fail") and not of("undeclared", report)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("drop.zip", zip_bytes),
        ("DROP (1).ZIP", zip_bytes),
        ("drop.tar.gz", tgz_bytes),
        ("drop.tar", tar_bytes),
        ("artifacts-1.32.0.tgz", tgz_bytes),
        ("download", zip_bytes),
    ],
)
@pytest.mark.parametrize(("channel", "verdict"), [("pypi-cuda-12", "fail"), ("pypi", "pass")])
def test_a_wheel_in_any_kind_of_bundle(tmp_path, name, pack, channel, verdict):
    wheel = ort_wheel(tmp_path / "built", "1.32.0", cuda=13)
    drop = bundle(tmp_path / name, {wheel.name: wheel.read_bytes()}, pack)
    assert summary(checked(drop, channels=[channel], against="none")) == ([wheel.name], verdict)


def test_a_bundle_in_a_bundle_in_a_folder(tmp_path):
    wheel = ort_wheel(tmp_path / "built", "1.32.0")
    (tmp_path / "dist").mkdir()
    bundle(tmp_path / "dist/all.zip", {"linux.tgz": tgz_bytes({wheel.name: wheel.read_bytes()})})
    bundle(tmp_path / "dist/logs.zip", {"build.log": "ok"})
    assert summary(checked(tmp_path / "dist", against="none")) == ([wheel.name], "pass")


def test_a_damaged_package_is_named_by_its_place_in_the_bundle(tmp_path):
    wheel = ort_wheel(tmp_path / "built", "1.32.0")
    report = checked(bundle(tmp_path / "drop.zip", {f"a/{wheel.name}": wheel.read_bytes()[:-30]}))
    assert [problem.subject for problem in report.problems] == [f"{tmp_path / 'drop.zip'}!/a/{wheel.name}"]


def test_loose_libraries_beside_a_package_are_read_too(tmp_path):
    wheel = ort_wheel(tmp_path / "built", "1.32.0")
    members = {wheel.name: wheel.read_bytes(), "lib/liba.so.1": elf("liba.so.1"), "lib/liba.so": Link("liba.so.1")}
    report = checked(bundle(tmp_path / "drop.tgz", {**members, "lib/out": Link("../../../etc/passwd")}, tgz_bytes))
    [loose] = [artifact for artifact in report.artifacts if artifact.file == "drop.tgz"]
    assert [library.path for library in loose.libraries] == ["lib/liba.so.1"]
    assert "lib/out" not in loose.manifest.files


@pytest.mark.parametrize("name", ["../escaped.whl", "/escaped.whl", "C:/escaped.whl", "a/../../escaped.whl"])
def test_no_member_is_written_outside(tmp_path, name):
    report = checked(bundle(tmp_path / "drop.tgz", {name: "x"}, tgz_bytes))
    assert report.verdict == "incomplete" and "cannot be unpacked safely" in report.problems[0].reason


def test_bundles_past_the_limits_are_refused(tmp_path, monkeypatch):
    wheel = ort_wheel(tmp_path / "built", "1.32.0")
    data = zip_bytes({wheel.name: wheel.read_bytes()})
    for _ in range(limits.NESTING):
        data = zip_bytes({"inner.zip": data})
    (tmp_path / "deep.zip").write_bytes(data)
    assert "nested more than" in checked(tmp_path / "deep.zip").problems[0].reason
    monkeypatch.setattr(limits, "MEMBERS", 3)
    many = bundle(tmp_path / "many.zip", {"a.zip": zip_bytes(dict.fromkeys(("a.whl", "b", "c"), "x"))})
    assert "more than 3 members" in checked(many).problems[0].reason


@pytest.mark.parametrize("place", [".", "unpacked"])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_wheel_that_was_unpacked_beside_itself_counts_once(tmp_path, place, zipped):
    staging = tmp_path / "staging"
    wheel = ort_wheel(staging, "1.32.0", "win-x64", cuda=13)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(staging / place)
    if zipped:
        files = {
            each.relative_to(staging).as_posix(): each.read_bytes() for each in staging.rglob("*") if each.is_file()
        }
        staging = bundle(tmp_path / "staging.zip", files)
    report = checked(staging, against="none")
    assert summary(report) == ([wheel.name], "pass") and not of("undeclared", report)
    copies = [each.subject for each in report.skipped if each.reason == f"an unpacked copy from {wheel.name}"]
    assert any(subject.endswith("onnxruntime_providers_cuda.dll") for subject in copies)


def test_another_build_under_the_same_path_is_no_copy(tmp_path):
    wheel = ort_wheel(tmp_path / "staging", "1.32.0")
    other = tmp_path / "staging/onnxruntime/capi/onnxruntime_pybind11_state.so"
    other.parent.mkdir(parents=True)
    other.write_bytes(elf("other.so", needed=["libcudart.so.12"]) + bytes(99))
    assert summary(checked(tmp_path / "staging")) == ([wheel.name, "staging"], "fail")


def test_a_damaged_library_of_the_same_size_is_no_copy(tmp_path):
    wheel = ort_wheel(tmp_path / "staging", "1.32.0", "win-x64")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent)
    library = next(wheel.parent.rglob("*.dll"))
    library.write_bytes(bytes(library.stat().st_size))
    assert checked(wheel.parent, against="none").verdict == "incomplete"


def test_patterns_are_expanded(cli, tmp_path):
    wheels = sorted(ort_wheel(tmp_path / "dist", "1.32.0", platform).name for platform in ("linux-x64", "win-x64"))
    (tmp_path / "dist/build.log").write_text("ok")
    for arguments in (["dist/*.whl"], ["--to", "pypi=dist/*.whl"], ["**/*.whl"]):
        result = cli("check", *arguments, "--against=none", "--format", "json")
        assert (result.code, [artifact["file"] for artifact in result.json["artifacts"]]) == (0, wheels)
    assert cli("check", "dist/*.nupkg").code == 2


@pytest.mark.parametrize(
    "pattern", ["old", "OLD/", "dist/old", "dist\\old\\*", "./dist/old/*.whl", "*1.18.0*", "**/old"]
)
def test_exclude(cli, tmp_path, pattern):
    kept = ort_wheel(tmp_path / "dist", "1.32.0")
    ort_wheel(tmp_path / "dist/old", "1.18.0", cuda=12)
    assert cli("check", "--against=none", "dist").code == 1
    result = cli("check", "--against=none", "dist", "--exclude", pattern, "--exclude", "absent", "--format", "json")
    assert (result.code, [artifact["file"] for artifact in result.json["artifacts"]]) == (0, [kept.name])
    assert "--exclude absent matches no file" in result.json["notices"]


def test_a_release_asset_with_no_version_in_its_name(tmp_path):
    real = ort_archive(tmp_path / "built", "1.32.0", "win-x64")
    logs = bundle(tmp_path / "onnxruntime-linux-aarch64.zip", {"build.log": "ok"})
    nested = bundle(tmp_path / "onnxruntime-win-x64.zip", {real.name: real.read_bytes()})
    report = checked(logs, nested, channels=["github"])
    assert sorted(finding.package for finding in of("invalid-package", report)) == [logs.name, nested.name]
    assert summary(report) == ([real.name], "fail")


def test_a_renamed_download_is_no_stray_asset(tmp_path):
    renamed = ort_archive(tmp_path, "1.32.0", "win-x64").rename(tmp_path / "onnxruntime-win-x64.zip")
    assert summary(checked(renamed)) == ([renamed.name], "pass")
