"""A whole release, under plain defaults: rules/contents.toml and the packed catalogue both apply."""

import pytest

from auditor import Options, check
from fixtures.builds import (
    NUGET_ID,
    Build,
    ort_aar,
    ort_archive,
    ort_gpu_meta,
    ort_jar,
    ort_managed,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from fixtures.frameworks import XCFRAMEWORK, xcframework_zip

GPU_PLATFORMS = ("linux-x64", "win-x64")
# What real releases had and the stand-ins have not.
TRUE_LOSSES = {
    *("sm_52", "sm_60", "sm_61", "sm_70", "sm_87"),
    *("3.12", "3.13", "3.13t", "3.14", "3.14t"),
    *(f"net{major}.0-{system}" for major in (8, 9) for system in ("android", "ios", "maccatalyst")),
    *("provider:directml", "provider:webgpu"),
    # The last real GPU jar runs with CUDA 12.
    "CUDA 13",
}
TRUE_PARTS = (
    "subpackage:",
    "header:",
    "import_lib:",
    "build_file:",
    "legal_file:",
    "entry_point:",
    "extra:",
    "function:",
)


def cpu_packages(folder, version, scratch):
    since = Build("linux-x64", version).since
    desktops = ["linux-x64", "linux-arm64", "win-x64", "osx-arm64", *([] if since("1.24") else ["osx-x64"])]
    x86 = [] if since("1.21") else ["win-x86"]
    for platform in desktops + x86 + (["win-arm64"] if since("1.24.2") else []):
        ort_wheel(folder, version, platform, requires_python=">=3.11")
    for platform in desktops:
        ort_archive(folder, version, platform)
    with_pom(ort_jar(folder, version, *desktops), "onnxruntime", version)
    ort_npm(folder, version, *desktops, "win-arm64")
    ort_managed(folder, version)
    android = ort_aar(scratch, version, ("arm64", "arm", "x64", "x86")).read_bytes()
    mobile = {"runtimes/android/native/onnxruntime.aar": android, XCFRAMEWORK: xcframework_zip()}
    managed = {f"{NUGET_ID}.Managed": version}
    ort_nupkg(folder, version, *desktops, *x86, "win-arm64", dependencies=managed, changes=mobile)


def gpu_packages(folder, version, cuda):
    since = Build("linux-x64", version).since
    archives = {"gpu_cuda12": 12, "gpu_cuda13": 13} if since("1.27") else {"gpu": cuda}
    for platform in (*GPU_PLATFORMS, *(["linux-arm64"] if since("1.29") else [])):
        ort_wheel(folder, version, platform, requires_python=">=3.11", cuda=cuda)
    for platform in GPU_PLATFORMS:
        ort_nupkg(folder, version, platform, cuda=cuda)
        for infix, major in archives.items():
            ort_archive(folder, version, platform, infix=infix, cuda=major)
    ort_gpu_meta(folder, version)
    with_pom(ort_jar(folder, version, *GPU_PLATFORMS, cuda=cuda), "onnxruntime_gpu", version)


def with_pom(jar, name, version):
    identity = (
        f"<groupId>com.microsoft.onnxruntime</groupId><artifactId>{name}</artifactId><version>{version}</version>"
    )
    jar.with_suffix(".pom").write_text(
        f"<project>{identity}<name/><description/><url/><licenses/><developers/><scm/></project>"
    )


def is_true_loss(finding):
    others = {each for each in finding.subjects or [""] if not each.startswith(TRUE_PARTS)}
    return finding.rule in ("regression", "platform-gap") and others <= TRUE_LOSSES


@pytest.mark.parametrize(
    ("version", "cuda", "files", "warnings"),
    [
        ("1.17.3", 11, 23, set()),
        ("1.22.0", 12, 22, set()),
        # From 1.27, ORT declares no CUDA major for its GPU jar, so no build of it can be without this warning.
        ("1.32.1rc1", 13, 24, {("undeclared", "com.microsoft.onnxruntime:onnxruntime_gpu")}),
    ],
    ids=["1.17.3", "1.22.0", "1.32.1rc1"],
)
def test_a_healthy_release_has_no_finding_but_true_losses(tmp_path, version, cuda, files, warnings):
    folder = tmp_path / "release"
    cpu_packages(folder, version, tmp_path)
    gpu_packages(folder, version, cuda)
    for report in (check(folder), check(folder, Options(release=version))):
        assert len(report.artifacts) == files and report.compared_with
        faults = [each for each in report.findings if each.severity != "note" and not is_true_loss(each)]
        assert {(each.rule, each.package) for each in faults} == warnings
    # With nothing to compare with, there is not even a note.
    alone = check(folder, Options(release=version, against="none"))
    assert ({(each.rule, each.package) for each in alone.findings}, alone.verdict) == (warnings, "pass")
