"""Scans that overlap, the files that they share, and audits that were cut short."""

import json
import stat
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest

from auditor.storage.catalogue import load_catalogue, save_catalogue
from tests.support import feeds
from tests.support.github_issues import BOT
from tests.support.server import status

KEEPING = ("--state", "state.json", "--update-catalogue", "catalogue.json")


@pytest.fixture
def twins(scan, shelf, github):
    """What two scans leave when each has read the issues before the other wrote."""
    shelf.nuget()
    assert scan().did == [("create", 1)]
    first = github.issues[1]
    return first, github.add(first["title"], first["body"], by=BOT, labels=["ort-audit"])


def test_the_later_of_two_issues_for_one_fault_is_closed(scan, twins):
    first, second = twins
    assert scan().did == [("close", 2)]
    assert (first["state"], second["state"], second["state_reason"]) == ("open", "closed", "duplicate")
    assert "Duplicate of #1" in second["body"]
    assert scan().did == []


def test_the_first_issue_follows_the_fault_and_the_duplicate_stays_closed(scan, shelf, twins):
    first, second = twins
    scan()
    for cuda, action, state in ((11, "close", "closed"), (12, "reopen", "open")):
        shelf.nuget(windows=cuda)
        assert scan().did == [(action, 1)]
        assert (first["state"], second["state"], second["state_reason"]) == (state, "closed", "duplicate")
        assert scan().did == []


def test_a_duplicate_that_a_person_reopened_is_left_open(scan, github, twins):
    scan()
    github.change(2, state="open")
    result = scan()
    assert (result.did, [issue["state"] for issue in twins]) == ([], ["open", "open"])
    assert "issue 1 has the same fault, but a person reopened this one" in result.reasons


@pytest.mark.parametrize("reason", ["completed", "not_planned", "duplicate"])
def test_a_person_who_closed_the_first_has_chosen_the_second(scan, github, twins, reason):
    github.change(1, state="closed", state_reason=reason)
    assert (scan().did, [issue["state"] for issue in twins]) == ([], ["closed", "open"])


def test_a_replaced_file_is_an_error_and_is_filed_without_warnings(scan, shelf, github):
    wheel = shelf.wheel()
    first = scan("--state", "state.json", channel="pypi")
    assert (first.code, first.did) == (0, [])
    shelf.wheel(changes={"NOTES.txt": "rebuilt"})
    result = scan("--state", "state.json", channel="pypi")
    assert [(each["rule"], each["severity"]) for each in result.json["findings"]] == [("artifact-replaced", "error")]
    assert (result.code, result.did) == (1, [("create", 1)])
    assert github.issues[1]["title"].startswith("[artifact-replaced] ")
    assert wheel.name in github.issues[1]["body"]


def files_in(state):
    return {each["file"] for each in json.loads(state.read_text())["files"]}


def builds_in(catalogue):
    return {(each.channel, each.version) for each in load_catalogue(catalogue).builds}


def write_a_long_history(state, catalogue):
    """Large files take long to rewrite, so that scans which did not take turns would be caught in the act."""
    old = {"channel": "pypi-nightly", "package": "onnxruntime", "version": "1.0", "sha256": "0" * 64}
    state.write_text(json.dumps({"schema": 1, "files": [old | {"file": f"{index}.whl"} for index in range(5000)]}))
    packed = load_catalogue()
    builds = tuple(replace(packed.builds[0], version=f"1.39.{index}") for index in range(1000))
    save_catalogue(replace(packed, builds=packed.builds + builds), catalogue)


def test_scans_of_different_channels_at_once_lose_no_entry(arguments, shelf, tmp_path):
    channels = ("pypi", "nuget", "maven", "npm")
    shelf.wheel("1.40.0", cuda=13)
    shelf.nuget(13, 13, "1.40.0")
    shelf.jars("1.40.0", cuda=13)
    shelf.npm("1.40.0")
    state, catalogue = tmp_path / "state.json", tmp_path / "catalogue.json"
    write_a_long_history(state, catalogue)
    files, builds = files_in(state), builds_in(catalogue)

    with ExitStack() as stack:
        children = []
        for channel in channels:
            words = arguments(*KEEPING, "--fail-on", "never", channel=channel, write=False)
            child = subprocess.Popen([sys.executable, "-m", "auditor", *words], cwd=tmp_path, stdout=subprocess.PIPE)
            children.append(stack.enter_context(child))
        reports = [json.loads(child.communicate()[0]) for child in children]

    assert [report["problems"] for report in reports] == [[]] * len(channels)
    assert files_in(state) == files | {path.name for path in shelf.files}
    assert builds_in(catalogue) == builds | {(channel, "1.40.0") for channel in channels}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes, and a link needs a privilege")
def test_a_state_and_a_catalogue_behind_links_are_updated_and_keep_their_mode(scan, shelf, tmp_path):
    state, catalogue = targets = [tmp_path / "kept" / name for name in ("state.json", "catalogue.json")]
    shelf.wheel("1.40.0", cuda=13)
    scan("--state", state, "--update-catalogue", catalogue, channel="pypi")
    for target in targets:
        target.chmod(0o640)
        (tmp_path / target.name).symlink_to(target.relative_to(tmp_path))

    wheel = shelf.wheel("1.41.0", cuda=13)
    assert scan(*KEEPING, channel="pypi").code == 0
    assert wheel.name in files_in(state)
    assert ("pypi", "1.41.0") in builds_in(catalogue)
    for target in targets:
        assert (tmp_path / target.name).readlink() == target.relative_to(tmp_path)
        assert stat.S_IMODE(target.stat().st_mode) == 0o640


@pytest.mark.parametrize(
    ("flag", "clash", "said"),
    [
        ("--state", ("--output", "json=s.json"), "will not be overwritten"),
        ("--update-catalogue", ("--output", "json=s.json"), "will not be overwritten"),
        ("--state", ("--update-catalogue", "s.json"), "each needs a file of its own"),
        ("--update-catalogue", ("--state", "./s.json"), "each needs a file of its own"),
    ],
)
def test_one_file_for_two_purposes_is_refused_before_any_work(scan, shelf, server, github, tmp_path, flag, clash, said):
    shelf.nuget()
    scan(flag, "s.json", write=False)
    before = (tmp_path / "s.json").read_bytes()
    result = scan(flag, "s.json", *clash, url=feeds.nuget(server, shelf.files))
    assert (result.code, server.log, github.log) == (2, [], [])
    assert said in result.err
    assert (tmp_path / "s.json").read_bytes() == before


@pytest.mark.parametrize(
    ("channel", "first", "later"),
    [("pypi", "1.30.0", "1.30.1"), ("pypi-nightly", "1.30.0.dev20260901001", "1.30.0.dev20260902001")],
)
def test_a_later_release_that_was_read_in_part_mends_nothing(scan, shelf, server, github, channel, first, later):
    """The one wheel that still has the fault is the one that cannot be fetched."""
    for version in (first, later):
        shelf.wheel(version, python="3.11", cuda=13)
        unread = shelf.wheel(version, python="3.12", cuda=12)
    url = feeds.pypi(server, shelf.files)
    server.always(unread.name, status(500))
    result = scan("--fail-on", "never", channel=channel, url=url)
    assert (result.code, result.did) == (3, [("create", 1)])
    assert github.issues[1]["title"].endswith("declared CUDA 13, found CUDA 12")
    assert later not in github.issues[1]["body"]
