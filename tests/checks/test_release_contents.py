"""What a release should hold, by rules/contents.toml, and flags that name what is not there."""

import pytest

from fixtures.builds import NUGET_ID, ort_archive, ort_gpu_meta, ort_jar, ort_nupkg, ort_wheel
from tests.support.judging import audited, checked, config, of

CPU_WHEELS = ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64")
JAR = ("linux-x64", "linux-arm64", "win-x64", "osx-arm64")


def missing(report):
    return [(each.severity, each.package, each.found) for each in of("artifact-missing", report)]


def pypi_release(folder, version, gpu=("linux-x64", "win-x64")):
    for platform in CPU_WHEELS:
        ort_wheel(folder, version, platform)
    for platform in gpu:
        ort_wheel(folder, version, platform, cuda=12)
    return folder


def test_a_whole_release_passes(tmp_path):
    pypi_release(tmp_path, "1.26.0")
    for report in (
        audited("1.26.0", tmp_path, "pypi", against="none"),
        checked(tmp_path, release="v1.26", against="none"),
    ):
        assert (report.verdict, missing(report)) == ("pass", [])


@pytest.mark.parametrize(("version", "severity", "code"), [("1.26.0", "error", 1), ("1.26.1", "warning", 0)])
def test_a_release_with_no_gpu_package(tmp_path, version, severity, code):
    pypi_release(tmp_path, version, gpu=())
    lacking = ("onnxruntime-gpu", f"not in {version} on pypi")
    published = audited(version, tmp_path, "pypi", against="none")
    assert (missing(published), published.exit_code) == ([(severity, *lacking)], code)
    assert missing(checked(tmp_path, release=version)) == [("error", *lacking)]
    assert missing(checked(tmp_path)) == []


def test_a_release_without_one_platforms_wheel(tmp_path):
    pypi_release(tmp_path, "1.26.0", gpu=["linux-x64"])
    assert missing(audited("1.26.0", tmp_path, "pypi")) == [("error", "onnxruntime-gpu", "no file for win-x64")]
    assert missing(audited("1.26.0", tmp_path, "pypi", platforms=["linux"])) == []
    assert missing(audited("1.26.0", tmp_path, "pypi", packages=["onnxruntime"])) == []


def test_a_release_without_its_windows_archive(tmp_path):
    for platform in ("linux-x64", "linux-arm64", "osx-arm64"):
        ort_archive(tmp_path, "1.26.0", platform)
    for platform in ("linux-x64", "win-x64"):
        ort_archive(tmp_path, "1.26.0", platform, cuda=12)
    for report in (audited("1.26.0", tmp_path, "github"), checked(tmp_path, release="1.26.0")):
        assert missing(report) == [("error", "onnxruntime", "no file for win-x64")]


def test_no_pre_release_or_declared_partial_release_is_promised_whole(tmp_path):
    for version in ("1.26.0rc1", "1.20.2"):
        ort_wheel(tmp_path, version)
        assert missing(audited(version, tmp_path, "pypi")) == []


def test_a_package_that_lacks_a_platform_in_any_run(tmp_path):
    assert missing(checked(ort_jar(tmp_path / "a", "1.26.0", *JAR))) == []
    jar = ort_jar(tmp_path / "b", "1.26.1", *JAR[:-1])
    assert missing(checked(jar)) == [("error", "com.microsoft.onnxruntime:onnxruntime", "no library for osx-arm64")]
    assert missing(checked(jar, platforms=["linux"])) == missing(checked(jar, self_built=True)) == []


def test_the_cpu_nupkg_without_windows(tmp_path):
    platforms = ("win-arm64", "linux-x64", "linux-arm64", "osx-arm64")
    nupkg = ort_nupkg(tmp_path, "1.26.0", *platforms, dependencies={f"{NUGET_ID}.Managed": "1.26.0"})
    [finding] = of("artifact-missing", checked(nupkg))
    assert finding.subjects == ("win-x64", "android", "ios")


def test_a_drop_is_one_row(tmp_path):
    jar = ort_jar(tmp_path, "1.33.0", *JAR[:-1])
    row = {"package": "onnxruntime", "channels": ["maven"], "platforms": ["macos"]}
    assert missing(checked(jar, config=config(dropped=[{**row, "since": "1.33"}]))) == []
    assert missing(checked(jar, config=config(dropped=[{**row, "since": "1.34"}]))) != []


def test_the_configuration_adds_a_package_to_the_release(tmp_path):
    row = {"package": "onnxruntime-directml", "channels": ["pypi"], "platforms": ["win-x64"]}
    report = audited("1.26.0", pypi_release(tmp_path, "1.26.0"), "pypi", config=config(contents=[row]))
    assert missing(report) == [("error", "onnxruntime-directml", "not in 1.26.0 on pypi")]


def test_a_meta_package_that_lacks_a_part(tmp_path):
    meta = ort_gpu_meta(tmp_path, "1.26.0", dependencies={f"{NUGET_ID}.Gpu.Windows": "1.26.0"})
    assert missing(checked(meta)) == [("error", f"{NUGET_ID}.Gpu", f"no dependency on {NUGET_ID}.Gpu.Linux")]


def test_a_file_of_another_release(tmp_path):
    pypi_release(tmp_path, "1.26.0")
    old = ort_wheel(tmp_path, "1.25.1", python="3.12")
    [finding] = of("version-mismatch", checked(tmp_path, release="1.26.0"))
    assert (finding.severity, finding.artifact, finding.source) == ("error", f"pypi:{old.name}", "--release")
    assert not of("version-mismatch", checked(tmp_path))


def test_an_unread_file_is_not_called_missing_too(tmp_path):
    ort_jar(tmp_path, "1.26.0", *JAR)
    gpu = ort_jar(tmp_path, "1.26.0", "linux-x64", "win-x64", cuda=12)
    gpu.write_bytes(gpu.read_bytes()[:-30])
    assert checked(tmp_path, release="1.26.0", against="none").verdict == "incomplete"


@pytest.mark.parametrize(
    ("flag", "values", "absent"),
    [
        ("--platform", "linux,win", "win"),
        ("--python", "3.11,cp312", "cp312"),
        ("--package", "onnxruntime,onnxruntime-gpu", "onnxruntime-gpu"),
        ("--channel", "pypi,nuget", "nuget"),
        ("--product", "genai", "genai"),
    ],
)
def test_a_flag_that_matches_nothing(cli, tmp_path, flag, values, absent):
    result = cli("check", ort_wheel(tmp_path, "1.26.0"), flag, values, "--format", "json")
    assert (result.code, [problem["subject"] for problem in result.json["problems"]]) == (3, [f"{flag} {absent}"])


def test_a_flag_that_matches_nothing_in_a_published_release(tmp_path):
    report = audited("1.26.0", pypi_release(tmp_path, "1.26.0"), "pypi", pythons=["3.11", "3.14"], against="none")
    assert (report.exit_code, [problem.subject for problem in report.problems]) == (3, ["--python 3.14"])
