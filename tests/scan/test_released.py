"""State files and issues as the release wrote them. They are in tests/released/stored/ and in filed/."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from auditor.scan import survey
from tests.support.github_issues import BOT

STORED = Path(__file__).parents[1] / "released" / "stored" / "8662f84"
V0_1_0 = STORED.with_name("52d0568")
FILED = Path(__file__).parent / "filed"


@pytest.fixture
def filed(github, shelf):
    shutil.copytree(STORED / "packages", shelf.folder, dirs_exist_ok=True)
    return github.add(by=BOT, **json.loads((STORED / "issue.json").read_text()))


def test_a_filed_issue_is_not_filed_again(scan, github, filed):
    scan()
    assert [number for number, issue in github.issues.items() if '"rule":"cuda-major"' in issue["body"]] == [1]
    assert filed["state"] == "open" and "which was edited" not in filed["body"]


def test_a_filed_issue_is_closed_when_mended(scan, shelf, filed):
    shelf.nuget(windows=11)
    assert ("close", 1) in scan().did


def test_a_state_file_still_notices_a_replaced_file(scan, shelf, filed, tmp_path):
    state = Path(shutil.copy(STORED / "state.json", tmp_path))

    def replaced():
        findings = scan("--state", state, write=False).json["findings"]
        return {each["package"] for each in findings if each["rule"] == "artifact-replaced"}

    assert not replaced()
    shelf.nuget(windows=11)
    assert "Microsoft.ML.OnnxRuntime.Gpu.Windows" in replaced()
    assert json.loads(state.read_text()) == json.loads((STORED / "state.json").read_text())


def test_the_issues_and_the_state_of_0_1_0_are_carried_on(scan, shelf, github, tmp_path):
    shutil.copytree(V0_1_0 / "packages", shelf.folder, dirs_exist_ok=True)
    for issue in json.loads((V0_1_0 / "issues.json").read_text()):
        github.add(by=BOT, **issue)
    state = Path(shutil.copy(V0_1_0 / "state.json", tmp_path))
    for _ in range(2):
        scan("--warnings", "--package=onnxruntime-gpu", "--state", state, channel="pypi")
        assert [issue["state"] for issue in github.issues.values()] == ["open"] * 5
    # The stored stand-ins import functions that no DLL has, which 0.1.0 did not see.
    assert '"rule":"unresolved-import"' in github.issues[5]["body"]
    assert state.read_text() == (V0_1_0 / "state.json").read_text()


@pytest.fixture
def load(github):
    def add(name):
        return [github.add(by=BOT, **issue) for issue in json.loads((FILED / name).read_text())]

    return add


@pytest.fixture
def reworded_skips(monkeypatch):
    audit = survey.audit_published

    def reworded(*arguments, **options):
        report = audit(*arguments, **options)
        return replace(report, skipped=tuple(replace(each, reason="other words") for each in report.skipped))

    monkeypatch.setattr(survey, "audit_published", reworded)


def numbers_of(github, rule):
    return [number for number, issue in github.issues.items() if f'"rule":"{rule}"' in issue["body"]]


@pytest.mark.parametrize("seen_again", [True, False])
def test_a_marker_with_a_hashed_skip_is_matched_and_closed(scan, shelf, github, load, reworded_skips, seen_again):
    (issue,) = load("wheel-grid.json")
    assert '"skips":["d2736ac11b"]' in issue["body"]
    for python in ("3.10", "3.11", "3.12", "3.13"):
        shelf.wheel(platform="linux-x64", python=python)
        if python != "3.12":
            shelf.wheel(platform="win-x64", python=python)
    if seen_again:
        scan("--warnings", channel="pypi")
        assert (numbers_of(github, "platform-gap"), issue["state"]) == ([1], "open")
    shelf.wheel(platform="win-x64", python="3.12")
    assert ("close", 1) in scan("--warnings", channel="pypi").did


@pytest.mark.parametrize("seen_again", [True, False])
def test_a_hashed_skip_that_named_a_package(scan, shelf, github, load, reworded_skips, seen_again):
    (issue,) = load("required-artifact.json")
    shelf.configure(
        '[[require.artifacts]]\npackage = "onnxruntime"\nplatforms = ["win-x64", "linux-x64"]\n'
        '[[require.artifacts]]\npackage = "Microsoft.ML.OnnxRuntime"\n'
    )
    shelf.wheel()
    if seen_again:
        scan(channel="pypi")
        assert (numbers_of(github, "artifact-missing"), issue["state"]) == ([1], "open")
    shelf.wheel(platform="linux-x64")
    assert ("close", 1) in scan(channel="pypi").did


def test_a_hashed_skip_about_a_missing_declaration(scan, shelf, load, reworded_skips):
    (issue,) = load("beside-an-undeclared-jar.json")
    assert '"skips":[]' not in issue["body"]
    shelf.jars("1.30.0", cuda=13)
    shelf.wheel("1.30.0", cuda=13)
    assert scan(channel="pypi,maven").did == [("close", 1)]


def test_issues_filed_for_each_release_stay_until_their_own_is_mended(scan, shelf, github, load):
    load("two-releases.json")
    for version in ("1.17.0", "1.18.0"):
        shelf.wheel(version, cuda=12)
    scan(channel="pypi")
    assert [issue["state"] for issue in github.issues.values()] == ["open", "open"]
    shelf.wheel("1.17.0", cuda=11)
    scan(channel="pypi")
    assert [issue["state"] for issue in github.issues.values()] == ["open", "closed"]
    shelf.wheel("1.18.0", cuda=11)
    assert scan(channel="pypi").did == [("close", 1)]


def test_an_issue_of_a_nightly_feed_is_matched_and_closed(scan, shelf, github, load):
    load("nightly.json")
    shelf.wheel("1.19.0.dev20240702001", cuda=11, cudnn=9)
    assert scan(channel="pypi-nightly").did == [("update", 1)]
    assert "First bad build: `1.19.0.dev20240701001`" in github.issues[1]["body"]
    shelf.wheel("1.19.0.dev20240703001", cuda=12, cudnn=9)
    assert scan(channel="pypi-nightly").did == [("close", 1)]
