"""A published release, through each protocol."""

import pytest

from auditor import Options, audit
from fixtures.builds import NUGET_ID, ort_archive, ort_gpu_meta, ort_jar, ort_npm, ort_nupkg, ort_wheel
from tests.support import feeds
from tests.support.judging import audited, config
from tests.support.server import sign_in_page, status

MAKERS = {
    "nuget": lambda folder, version, **gpu: ort_nupkg(folder, version, "win-x64", name=f"{NUGET_ID}.Gpu", **gpu),
    "pypi": ort_wheel,
    "maven": ort_jar,
    "github": ort_archive,
}
GPU_PARTS = [f"{NUGET_ID}.Gpu.Windows", f"{NUGET_ID}.Gpu.Linux"]
# What a release lacks that has only the one GPU file above.
LACKING = {
    "nuget": [
        *({"package": name} for name in (NUGET_ID, f"{NUGET_ID}.Managed", *GPU_PARTS)),
        {"package": f"{NUGET_ID}.Gpu", "parts": GPU_PARTS},
    ],
    "pypi": [{"package": "onnxruntime"}, {"package": "onnxruntime-gpu", "platforms": ["win-x64"]}],
    "maven": [{"package": "onnxruntime"}, {"package": "onnxruntime_gpu", "platforms": ["win-x64"]}],
    "github": [{"package": "onnxruntime"}, {"package": "onnxruntime-gpu", "platforms": ["win-x64"]}],
}
ON_LINUX = {"platforms": ["linux-x64"]}


def options(channel, url, **more):
    return Options(channels=[channel], urls={channel: url}, **more)


@pytest.mark.parametrize("channel", MAKERS)
@pytest.mark.parametrize(("cuda", "verdict"), [(12, "pass"), (11, "fail")])
def test_each_protocol(server, tmp_path, channel, cuda, verdict):
    url = getattr(feeds, channel)(server, [MAKERS[channel](tmp_path, "1.22.0", cuda=cuda)])
    report = audit("v1.22", options(channel, url, against="none", config=config(dropped=LACKING[channel])))
    assert (report.verdict, report.problems, len(report.artifacts)) == (verdict, (), 1)
    assert report.artifacts[0].purl.startswith(f"pkg:{channel.replace('github', 'generic')}/")


def test_npm(server, tmp_path):
    url = feeds.npm(server, [ort_npm(tmp_path, version) for version in ("1.9.0", "1.22.0")])
    report = audit("latest", options("npm", url, **ON_LINUX))
    assert (report.verdict, report.artifacts[0].purl) == ("pass", "pkg:npm/onnxruntime-node@1.22.0")


def test_a_meta_package_brings_its_parts_and_platform_narrows_them(server, tmp_path):
    files = [ort_gpu_meta(tmp_path, "1.22.0"), ort_nupkg(tmp_path, "1.22.0")]
    files += [ort_nupkg(tmp_path, "1.22.0", platform, cuda=12) for platform in ("win-x64", "linux-x64")]
    url = feeds.nuget(server, files)
    report = audit("1.22.0", options("nuget", url, packages=[f"{NUGET_ID}.gpu".lower()], platforms=["Windows"]))
    assert [each.package for each in report.artifacts] == [f"{NUGET_ID}.Gpu", f"{NUGET_ID}.Gpu.Windows"]
    assert report.verdict == "pass" and not server.requests("linux.1.22.0.nupkg")


def test_an_absent_version_names_its_neighbours(server, tmp_path):
    url = feeds.pypi(server, [ort_wheel(tmp_path, version) for version in ("1.17.1", "1.18.0")])
    [problem] = audit("1.17.2", options("pypi", url)).problems
    assert problem.reason == "that version is not there; nearest: 1.17.1, 1.18.0"


@pytest.mark.parametrize("fault", [status(500), status(429), sign_in_page()])
def test_a_channel_that_does_not_answer_leaves_the_others_audited(server, waits, tmp_path, fault):
    wheel = ort_wheel(tmp_path, "1.18.1")
    urls = {"pypi": feeds.pypi(server, [wheel]), "nuget": feeds.nuget(server, [])}
    server.always("/nuget/index.json", fault)
    report = audit("1.18.1", Options(channels=list(urls), urls=urls))
    [problem] = report.problems
    assert (report.exit_code, problem.channel, len(report.artifacts)) == (3, "nuget", 1)
    assert "did not answer" in problem.reason


def test_a_bad_file_stops_no_other_and_a_finding_outranks_it(server, tmp_path):
    wheels = [ort_wheel(tmp_path, "1.22.0", platform, cuda=11) for platform in ("win-x64", "linux-x64")]
    url = feeds.pypi(server, wheels)
    server.file(f"/pypi/files/{wheels[0].name}", bytes(wheels[0].stat().st_size))
    report = audit("1.22.0", options("pypi", url, packages=["onnxruntime-gpu"]))
    assert (report.exit_code, [each.subject for each in report.problems]) == (1, [wheels[0].name])


def test_two_files_of_one_name_in_a_folder_are_both_audited(tmp_path):
    for cuda in (11, 12):
        ort_wheel(tmp_path / str(cuda), "1.22.0", cuda=cuda)
    report = audited("1.22.0", tmp_path, "pypi", packages=["onnxruntime-gpu"], **ON_LINUX)
    assert (report.verdict, len(report.artifacts)) == ("fail", 2)


def test_a_package_that_was_asked_for_must_be_there(tmp_path):
    # A patch may leave a package out.
    ort_wheel(tmp_path, "1.22.1")
    assert audited("1.22.1", tmp_path, "pypi", **ON_LINUX).verdict == "pass"
    both = ["onnxruntime", "onnxruntime-gpu"]
    assert audited("1.22.1", tmp_path, "pypi", packages=both, **ON_LINUX).verdict == "incomplete"


def test_latest_is_stable_except_on_a_nightly_feed(tmp_path):
    for version in ("1.26.0", "1.27.0.dev20260410001"):
        ort_wheel(tmp_path, version, cuda=12)
    lacking = config(dropped=LACKING["pypi"])
    stable, nightly = (
        audited("LATEST", tmp_path, channel, config=lacking, against="none") for channel in ("pypi", "pypi-nightly")
    )
    assert (stable.title, stable.verdict) == ("1.26.0", "pass")
    assert (nightly.title, nightly.findings[0].declared) == ("1.27.0.dev20260410001", "CUDA 13")


def test_all_adds_the_side_feeds_declared_for_the_version(tmp_path):
    ort_wheel(tmp_path / "default", "1.18.1", cuda=11)
    ort_wheel(tmp_path / "side", "1.18.1", cuda=12)
    urls = dict.fromkeys(config().policy().channels, str(tmp_path / "default")) | {
        "pypi-cuda-12": str(tmp_path / "side")
    }
    report = audit("1.18.1", Options(channels=["all"], urls=urls, against="none"))
    assert (report.verdict, {each.channel for each in report.artifacts}) == ("pass", {"pypi", "pypi-cuda-12"})


def test_wait_asks_again_until_the_channel_has_indexed(server, tmp_path, monkeypatch):
    wheels = [ort_wheel(tmp_path, "1.22.0"), ort_wheel(tmp_path, "1.22.0", cuda=12)]
    older = ort_wheel(tmp_path, "1.21.0", cuda=12)
    url, uploads = feeds.pypi(server, []), [[older, wheels[0]], [older, *wheels]]
    monkeypatch.setattr("auditor.pipeline.run.Run.sleep", lambda run, seconds: feeds.pypi(server, uploads.pop(0)))
    report = audit("1.22.0", options("pypi", url, wait_minutes=5, against="none", **ON_LINUX))
    assert (report.verdict, len(report.artifacts), uploads) == ("pass", 2, [])


def test_wait_gives_up(tmp_path):
    # A patch may leave a package out, so only the wait makes this one a problem.
    ort_wheel(tmp_path, "1.22.0", cuda=12)
    ort_wheel(tmp_path, "1.22.1")
    assert audited("1.22.1", tmp_path, "pypi", **ON_LINUX).verdict == "pass"
    assert audited("1.22.1", tmp_path, "pypi", wait_minutes=0.001, **ON_LINUX).verdict == "incomplete"


def test_a_password_reaches_no_output(cli, server, waits, tmp_path):
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0")]).replace("//", "//user:hunter2@")
    server.always(".whl", status(403))
    narrowed = ("--package", "onnxruntime", "--platform", "linux-x64")
    result = cli("1.22.0", "--channel", "pypi", "--url", f"pypi={url}", *narrowed, "--format", "json")
    assert result.code == 3 and "hunter2" not in result.out + result.err
