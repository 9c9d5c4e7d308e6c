"""A fault across releases and channels: one issue for the release that brought it, closed by the one that mends it."""

import re
import shlex
from functools import partial

import pytest

from fixtures.builds import Build, ort_nupkg
from fixtures.libraries import fatbin

WITHOUT_H100 = fatbin(["sm_75", "sm_80", "sm_100", "sm_120"], ["sm_120"], containers=2)
WITHOUT_H100_AND_B200 = fatbin(["sm_75", "sm_80", "sm_120"], ["sm_120"], containers=2)
WITHOUT_B200 = fatbin(["sm_75", "sm_80", "sm_90", "sm_120"], ["sm_120"], containers=2)
# It has no gap, as its oldest target has risen. Only a comparison shows the loss.
WITHOUT_T4 = fatbin(["sm_80", "sm_90"], ["sm_90"], containers=2)


@pytest.fixture
def pypi(scan):
    return partial(scan, channel="pypi")


@pytest.fixture
def warned(scan):
    return partial(scan, "--warnings", channel="pypi")


@pytest.fixture
def gpu_wheel(shelf):
    return lambda version, **options: shelf.wheel(version, cuda=13, **options)


def titles(github):
    return [issue["title"] for issue in github.issues.values()]


def test_a_gap_in_three_releases_on_two_channels_is_one_issue(scan, shelf, gpu_wheel, github):
    for version in ("1.29.0", "1.30.0", "1.31.0", "1.32.0"):
        code = {} if version == "1.29.0" else {"gpu": WITHOUT_H100}
        gpu_wheel(version, **code)
        shelf.nuget(13, 13, version)
        ort_nupkg(shelf.folder, version, "win-x64", cuda=13, **code)
    result = scan("--warnings", "--last", 4, channel="nuget,pypi")
    assert {"regression", "gpu-coverage"} <= {finding["rule"] for finding in result.json["findings"]}
    assert titles(github) == [
        "[gpu-coverage] win-x64 users of Microsoft.ML.OnnxRuntime.Gpu.Windows, onnxruntime-gpu 1.30.0 (nuget, pypi): "
        "no code for H100 (sm_90)"
    ]
    assert result.json["actions"][0]["channels"] == ["nuget", "pypi"]
    assert "Last good release: `1.29.0`" in github.issues[1]["body"]
    for last in (3, 1):
        assert scan("--warnings", "--last", last, channel="nuget,pypi").did == []
    assert scan("--warnings", channel="pypi").did == []


@pytest.mark.parametrize("last", [1, 2, 3])
def test_it_follows_the_fault_as_the_window_moves_and_closes_on_the_fix(warned, gpu_wheel, github, last):
    gpu_wheel("1.29.0")
    assert warned("--last", last).did == []
    for version, action in (("1.30.0", "create"), ("1.31.0", "update"), ("1.31.1", "update"), ("1.32.0", "update")):
        gpu_wheel(version, gpu=WITHOUT_H100)
        assert warned("--last", last).did == [(action, 1)]
        assert " 1.30.0 " in github.issues[1]["title"]
    gpu_wheel("1.32.1")
    assert warned("--last", last).did == [("close", 1)]
    assert "**Mended.** `1.32.1` is the first later release" in github.issues[1]["body"]
    gpu_wheel("1.33.0")
    assert warned("--last", last).did == []


@pytest.mark.parametrize("last", [1, 3])
def test_a_new_loss_beside_an_accepted_gap_gets_its_own_issue(warned, gpu_wheel, github, last):
    gpu_wheel("1.30.0", gpu=WITHOUT_B200)
    warned("--last", last)
    github.change(1, state="closed", state_reason="not_planned")
    gpu_wheel("1.31.0", gpu=WITHOUT_H100_AND_B200)
    assert warned("--last", last).did == [("create", 2)]
    assert titles(github)[1].endswith("1.31.0 (pypi): no code for H100 (sm_90)")
    for version in ("1.31.1", "1.32.0", "1.33.0"):
        gpu_wheel(version, gpu=WITHOUT_H100_AND_B200)
        assert warned("--last", last).did == [("update", 2)]


def test_the_same_gap_on_another_platform_in_a_later_release_is_another_loss(warned, gpu_wheel, github):
    gpu_wheel("1.30.0", gpu=WITHOUT_B200)
    gpu_wheel("1.30.0", platform="linux-x64")
    gpu_wheel("1.31.0", gpu=WITHOUT_B200)
    gpu_wheel("1.31.0", platform="linux-x64", gpu=WITHOUT_B200)
    warned()
    assert sorted(titles(github)) == [
        "[gpu-coverage] linux-x64 users of onnxruntime-gpu 1.31.0 (pypi): no code for B200 (sm_100)",
        "[gpu-coverage] win-x64 users of onnxruntime-gpu 1.30.0 (pypi): no code for B200 (sm_100)",
    ]
    assert warned("--last", 1).did == []


def test_a_fault_that_is_found_late_names_the_first_release_without_it(pypi, shelf, github):
    for version, cuda in (("1.24.1", 13), ("1.24.2", 13), ("1.24.3", 12), ("1.24.4", 12)):
        shelf.wheel(version, cuda=cuda)
    assert pypi("--last", 4).did == [("create", 1)]
    assert " 1.24.1 " in github.issues[1]["title"]
    assert "First later release without it: `1.24.3`" in github.issues[1]["body"]
    assert pypi("--last", 4).did == pypi().did == []
    assert pypi("--last", 2).did == [("close", 1)]
    assert "**Mended.** `1.24.3`" in github.issues[1]["body"]


@pytest.mark.parametrize("other", [{}, {"cuda": 11, "platform": "linux-x64"}])
def test_a_later_release_without_the_package_or_platform_mends_nothing(pypi, shelf, other):
    shelf.wheel("1.17.0", cuda=12)
    shelf.wheel("1.17.0", **other)
    pypi()
    shelf.wheel("1.17.1", **other)
    assert pypi().did == pypi("--last", 1).did == []
    shelf.wheel("1.17.3", cuda=11)
    assert pypi("--last", 1).did == [("close", 1)]


def test_a_library_that_is_stale_in_each_release_is_one_fault(pypi, shelf, github):
    module = "onnxruntime_pybind11_state.pyd"
    for version, built_as in (("1.24.2", "1.23.0"), ("1.25.0", "1.24.2"), ("1.26.0", "1.25.0")):
        shelf.wheel(version, changes={module: Build("win-x64", built_as).library(module)})
        pypi()
    assert [(issue["title"].split()[0], issue["state"]) for issue in github.issues.values()] == [
        ("[version-mismatch]", "open")
    ]


def test_a_fault_that_a_later_release_brings_again_is_a_new_issue(pypi, shelf, github):
    for version, cuda, did in (("1.17.0", 12, "create"), ("1.17.1", 11, "close"), ("1.18.0", 12, "create")):
        shelf.wheel(version, cuda=cuda)
        assert [action for action, _ in pypi().did] == [did]
    assert pypi().did == pypi("--last", 1).did == []
    assert [issue["state"] for issue in github.issues.values()] == ["closed", "open"]


def test_a_persons_close_covers_the_same_error_and_not_another_years_later(pypi, shelf, github):
    shelf.wheel("1.17.0", cuda=12)
    pypi()
    github.change(1, state="closed")
    shelf.wheel("1.18.0", cuda=12)
    assert pypi("--last", 1).reasons == ["a person closed it"]
    shelf.wheel("1.32.0", cuda=12)
    assert pypi("--last", 1).did == [("create", 2)]


def test_a_channel_that_gets_the_release_late_joins_the_issue(scan, shelf, github):
    both = partial(scan, channel="nuget,pypi")
    shelf.nuget(windows=11, version="1.17.0")
    shelf.wheel("1.17.0", cuda=11)
    shelf.wheel("1.17.1", cuda=12)
    assert both().did == [("create", 1)]
    # NuGet skips that patch.
    shelf.wheel("1.17.3", cuda=12)
    shelf.nuget(version="1.17.3")
    assert both().did == [("update", 1)]
    assert "1.17.1 (nuget, pypi)" in github.issues[1]["title"]

    shelf.wheel("1.18.0", cuda=11)
    assert both().did == [("update", 1)]
    assert "First later release without it: `1.18.0`" in github.issues[1]["body"]
    shelf.nuget(windows=11)
    assert scan().reasons == ["it also names pypi, which this run did not scan"]
    assert both().did == [("close", 1)]


def test_a_loss_stays_open_until_a_release_gives_it_back(warned, gpu_wheel, github):
    gpu_wheel("1.29.0")
    gpu_wheel("1.30.0", gpu=WITHOUT_T4)
    assert warned().did == [("create", 1)]
    assert titles(github) == ["[regression] win-x64 users of onnxruntime-gpu 1.30.0 (pypi): no code for T4 (sm_75)"]
    for version in ("1.31.0", "1.31.1", "1.32.0"):
        gpu_wheel(version, gpu=WITHOUT_T4)
        assert warned().did == warned("--no-cache").did == []
    gpu_wheel("1.32.1")
    assert warned().did == [("close", 1)]
    assert "`1.32.1` is the first later release" in github.issues[1]["body"]


def test_the_command_in_the_issue_of_a_loss_shows_it(warned, cli, shelf, gpu_wheel, github):
    gpu_wheel("1.29.0")
    gpu_wheel("1.30.0", gpu=WITHOUT_T4)
    warned()
    command = re.search(r"^    ort-audit (.*)", github.issues[1]["body"], re.MULTILINE)[1]
    result = cli(*shlex.split(command), "--url", f"pypi={shelf.folder}", "--no-cache")
    assert result.code == 1 and "T4" in result.out


def test_a_patch_without_the_package_does_not_make_a_loss_look_gone(warned, shelf, gpu_wheel):
    drop = '[[dropped]]\npackage = "onnxruntime-gpu"\nsince = "{}"\nbefore = "{}"\n'
    shelf.configure(drop.format("1.29.1", "1.30") + drop.format("1.30.1", "1.31"))
    gpu_wheel("1.29.0")
    for version in ("1.29.0", "1.29.1", "1.30.0", "1.30.1"):
        shelf.wheel(version)
    gpu_wheel("1.30.0", gpu=WITHOUT_T4)
    assert warned("--last", 4).did == [("create", 1)]
    assert warned().did == []


def test_a_lost_platform_is_mended_when_it_is_back(warned, shelf, github):
    # These releases need not have win-arm64, so only the comparison shows its loss.
    shelf.wheel("1.21.0", "win-arm64")
    for version in ("1.21.0", "1.22.0", "1.22.1", "1.23.0"):
        shelf.wheel(version)
        warned()
    assert titles(github) == ["[platform-gap] onnxruntime 1.22.0 (pypi): no win-arm64"]
    assert github.issues[1]["state"] == "open"
    shelf.wheel("1.23.1")
    shelf.wheel("1.23.1", "win-arm64")
    assert warned().did == [("close", 1)]


def test_the_findings_do_not_depend_on_the_cache_or_the_catalogue(pypi, gpu_wheel):
    gpu_wheel("1.30.0")
    gpu_wheel("1.32.0", gpu=WITHOUT_T4)
    assert "regression" in [finding["rule"] for finding in pypi().json["findings"]]
    warm, cold = pypi("--last", 1).json, pypi("--last", 1, "--no-cache").json
    assert warm["findings"] == cold["findings"]
    assert "regression" not in [finding["rule"] for finding in warm["findings"]]


def test_each_loss_gets_one_issue_with_no_flag(pypi, shelf, gpu_wheel, github):
    gpu_wheel("1.40.0", changes={"onnxruntime/quantization/__init__.py": ""})
    gpu_wheel("1.41.0", gpu=WITHOUT_H100)
    pypi()
    assert sorted(titles(github)) == [
        "[gpu-coverage] win-x64 users of onnxruntime-gpu 1.41.0 (pypi): no code for H100 (sm_90)",
        "[regression] win-x64 users of onnxruntime-gpu 1.41.0 (pypi): no subpackage onnxruntime.quantization",
    ]
    assert pypi().did == pypi("--warnings").did == []
