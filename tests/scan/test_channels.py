"""The channels as they are: they lag, withdraw versions, lack packages, and carry stray and corrupt files."""

import pytest

from fixtures import packages
from fixtures.builds import ort_gpu_meta, ort_nupkg
from tests.support import feeds
from tests.support.github_issues import error
from tests.support.server import status


def findings(result, rule):
    return [each for each in result.json["findings"] if each["rule"] == rule]


@pytest.mark.parametrize("on_npm", [["1.22.0"], ["1.22.0", "1.23.0"]], ids=["lags", "skipped a patch"])
def test_a_channel_that_lacks_a_release_is_a_warning_and_no_issue(scan, shelf, on_npm):
    for version in {"1.22.1", *on_npm}:
        shelf.wheel(version)
    for version in on_npm:
        shelf.npm(version)
    result = scan("--warnings", channel="pypi,npm")
    assert (result.code, result.json["actions"]) == (0, [])
    (lag,) = findings(result, "platform-gap")
    assert (lag["severity"], lag["channel"], lag["version"]) == ("warning", "npm", "1.22.1")


def test_a_repository_that_answers_404_is_red_with_the_way_out(scan, server):
    server.always("", status(404))
    result = scan(channel="github", url=f"{server.url}/repos/example/onnxruntime")
    assert result.code == 3
    assert "leaves this channel out" in result.json["problems"][0]["reason"]


def test_a_yanked_release_is_passed_over(scan, shelf, server):
    for version, cuda in (("1.17.0", 11), ("1.17.1", 11), ("1.18.0", 12)):
        shelf.wheel(version, cuda=cuda)
    result = scan("--last", 2, channel="pypi", url=feeds.pypi(server, shelf.files, withdrawn=["1.18.0"]))
    assert (result.code, result.json["title"], result.json["actions"]) == (0, "1.17.0, 1.17.1", [])
    assert "1.18.0 is withdrawn on pypi, and was passed over" in result.json["notices"]


@pytest.mark.parametrize("channel", ["pypi", "nuget", "npm"])
def test_the_issue_of_a_withdrawn_release_closes_and_reopens_with_it(scan, shelf, server, github, channel):
    shelf.nuget(windows=11, version="1.17.0")
    shelf.nuget()
    shelf.wheel("1.17.0", cuda=11)
    shelf.wheel(cuda=12)
    shelf.npm("1.17.0")
    shelf.npm("1.18.0", changes={"dist/index.js": None})
    ending = {"pypi": ".whl", "nuget": ".nupkg", "npm": ".tgz"}[channel]
    files = [path for path in shelf.files if path.name.endswith(ending)]
    for withdrawn, action in (([], "create"), (["1.18.0"], "close"), ([], "reopen")):
        url = getattr(feeds, channel)(server, files, withdrawn=withdrawn)
        result = scan("--state", "state.json", channel=channel, url=url)
        assert (result.did, findings(result, "artifact-removed")) == ([(action, 1)], [])
        assert ("**Withdrawn.** `1.18.0`" in github.issues[1]["body"]) == bool(withdrawn)


def test_one_package_of_a_release_can_be_yanked(scan, shelf, server):
    shelf.wheel()
    gpu = shelf.wheel(cuda=12)
    url = feeds.pypi(server, shelf.files)
    assert scan(channel="pypi", url=url).did == [("create", 1)]
    both = dict(server.routes)
    feeds.pypi(server, [gpu], withdrawn=["1.18.0"])
    server.routes = both | server.routes
    result = scan(channel="pypi", url=url)
    assert (result.code, result.did, result.reasons) == (0, [("close", 1)], ["its release is withdrawn"])


def test_a_yank_does_not_close_what_an_earlier_release_has_too(scan, shelf, server, github):
    shelf.wheel("1.17.0", cuda=12)
    shelf.wheel("1.18.0", cuda=12)
    scan(channel="pypi", url=feeds.pypi(server, shelf.files))
    assert scan(channel="pypi", url=feeds.pypi(server, shelf.files, withdrawn=["1.18.0"])).did == [("update", 1)]
    assert "1.18.0" not in github.issues[1]["body"]


def test_a_patch_that_repeats_a_yanked_fault_reopens_its_issue(scan, shelf, server, github):
    shelf.wheel("1.17.0", cuda=11)
    shelf.wheel("1.18.0", cuda=12)
    scan(channel="pypi", url=feeds.pypi(server, shelf.files))
    scan(channel="pypi", url=feeds.pypi(server, shelf.files, withdrawn=["1.18.0"]))
    shelf.wheel("1.18.1", cuda=12, cudnn=8)
    assert scan(channel="pypi", url=feeds.pypi(server, shelf.files, withdrawn=["1.18.0"])).did == [("reopen", 1)]
    assert " 1.18.1 " in github.issues[1]["title"]


def test_a_corrupt_upload_gets_an_issue_until_it_is_replaced(scan, shelf, server, github):
    shelf.archives("1.25.0", gpu=12)
    archive = shelf.folder / "onnxruntime-win-x64-1.25.0.zip"
    sound = archive.read_bytes()
    archive.write_bytes(sound[: len(sound) // 2])
    result = scan("--fail-on", "never", channel="github", url=feeds.github(server, shelf.files))
    assert (result.code, result.did) == (0, [("create", 1)])
    assert github.issues[1]["title"].startswith("[invalid-package] win-x64 users of onnxruntime 1.25.0 (github): ")
    assert archive.name in github.issues[1]["body"]
    assert scan(channel="github", url=feeds.github(server, shelf.files)).did == []
    archive.write_bytes(sound)
    assert scan(channel="github", url=feeds.github(server, shelf.files)).did == [("close", 1)]


def test_the_issue_of_a_corrupt_wheel_names_its_file_and_package(scan, shelf, server, github):
    wheel = shelf.wheel(cuda=11)
    wheel.write_bytes(wheel.read_bytes()[:500])
    scan(channel="pypi", url=feeds.pypi(server, shelf.files))
    assert f"\n| `{wheel.name}` |" in github.issues[1]["body"]
    assert "ort-audit 1.18.0 --channel pypi --package onnxruntime-gpu" in github.issues[1]["body"]


def test_what_two_releases_lack_is_two_issues(scan, shelf, github):
    shelf.drop_nothing()
    ort_nupkg(shelf.folder, "1.22.0", "linux-x64", cuda=12)
    ort_gpu_meta(shelf.folder, "1.22.0")
    for platform in ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64"):
        shelf.wheel("1.25.0", platform)
    scan(channel="nuget,pypi")
    titles = [issue["title"] for issue in github.issues.values()]
    assert "[artifact-missing] onnxruntime-gpu 1.25.0 (pypi): the release lacks this package" in titles
    assert any("1.22.0 (nuget): the release lacks" in title for title in titles)


def test_a_backport_with_a_mended_fault_reopens_its_issue(scan, shelf, github):
    shelf.wheel("1.17.0", cuda=12)
    assert scan(channel="pypi").did == [("create", 1)]
    shelf.wheel("1.18.0", cuda=11)
    assert scan(channel="pypi").did == [("close", 1)]
    shelf.wheel("1.17.1", cuda=12)
    assert scan(channel="pypi").did == [("reopen", 1)]
    assert "Last seen in: `1.17.1`" in github.issues[1]["body"]
    assert scan(channel="pypi").did == []
    assert scan("--last", 1, channel="pypi").did == [("close", 1)]
    assert scan(channel="pypi").did == []


def test_latest_says_what_it_passed_over(cli, shelf, server):
    for version in ("1.17.1", "1.18.0"):
        shelf.wheel(version, cuda=11)
    url = feeds.pypi(server, shelf.files, withdrawn=["1.18.0"])
    result = cli("latest", "--channel=pypi", f"--url=pypi={url}", "--format=json")
    assert "1.18.0 is withdrawn on pypi, and was passed over" in result.json["notices"]


@pytest.mark.parametrize(("version", "hinted"), [("0.18.0", True), ("1.19.0", False)])
def test_a_version_of_another_major_points_to_the_products(cli, shelf, version, hinted):
    shelf.wheel(cuda=11)
    result = cli(version, "--channel=pypi", f"--url=pypi={shelf.folder}")
    assert (result.code, "--product" in result.out) == (3, hinted)


def test_a_corrupt_wheel_does_not_pass_for_a_mended_one(scan, shelf, server):
    bad = shelf.wheel(cuda=12)
    shelf.wheel(python="3.12", cuda=11)
    scan(channel="pypi", url=feeds.pypi(server, shelf.files))
    bad.write_bytes(bad.read_bytes()[:500])
    assert scan(channel="pypi", url=feeds.pypi(server, shelf.files)).did == [("create", 2)]


def test_a_stray_asset_gets_an_issue_until_it_is_deleted(scan, shelf, server, github, tmp_path):
    shelf.archives("1.25.0", gpu=12)
    stray = packages.archive(tmp_path, "onnxruntime-linux-aarch64.zip", {"build.log": "a stand-in"})
    assert scan(channel="github", url=feeds.github(server, shelf.files, extra=[stray])).did == [("create", 1)]
    assert stray.name in github.issues[1]["title"]
    url = feeds.github(server, shelf.files)
    assert scan("--package", "onnxruntime", channel="github", url=url).did == []
    assert scan(channel="github", url=url).did == [("close", 1)]


@pytest.mark.parametrize(("version", "flags"), [("1.25.0", ()), ("1.25.1", ("--warnings",))])
def test_a_release_without_its_gpu_package_gets_an_issue_until_it_arrives(scan, shelf, github, version, flags):
    shelf.drop_nothing()
    for platform in ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64"):
        shelf.wheel(version, platform)
    assert scan(*flags, channel="pypi").did == [("create", 1)]
    assert github.issues[1]["title"] == (
        f"[artifact-missing] onnxruntime-gpu {version} (pypi): the release lacks this package"
    )
    assert scan(*flags, "--package", "onnxruntime", channel="pypi").did == []
    shelf.wheel(version, "win-x64", cuda=12)
    assert scan(*flags, channel="pypi").did == [("update", 1)]
    assert github.issues[1]["title"].endswith("no file for linux-x64")
    shelf.wheel(version, "linux-x64", cuda=12)
    assert scan(*flags, "--package", "onnxruntime-gpu", channel="pypi").did == [("close", 1)]


def test_each_package_of_a_nightly_feed_has_its_own_window(scan, shelf, github):
    shelf.drop_nothing()
    for build in ("003", "004", "005", "006"):
        shelf.wheel(f"1.27.0.dev20260612{build}")
    shelf.wheel("1.27.0.dev20260612002", cuda=12)
    result = scan("--last", 1, channel="pypi-nightly")
    assert [(each["package"], each["version"][-3:]) for each in result.json["artifacts"]] == [
        ("onnxruntime", "006"),
        ("onnxruntime-gpu", "002"),
    ]
    assert (result.json["problems"], result.did) == ([], [("create", 1)])
    assert "cuda-major" in github.issues[1]["title"]


def test_a_refused_write_shows_the_servers_reason(scan, shelf, github):
    shelf.nuget()
    github.refusals["POST"].append(error(403, "The organization forbids tokens that live longer than 366 days"))
    result = scan("--fail-on", "never")
    assert result.code == 3
    assert "longer than 366 days" in result.json["problems"][0]["reason"]


def test_a_rate_limit_is_not_blamed_on_the_tokens_permissions(scan, shelf, github):
    shelf.nuget()
    github.refusals["POST"].append(error(403, "Slow down", {"retry-after": 3000}))
    assert "issues: write" not in scan().json["problems"][0]["reason"]


def test_a_flag_that_matches_nothing_in_the_window_is_no_pass(scan, shelf):
    shelf.wheel()
    result = scan("--platform", "win,osx", channel="pypi")
    assert (result.code, result.json["problems"][0]["subject"]) == (3, "--platform osx")
