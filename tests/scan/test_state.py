import hashlib
import json
from functools import partial

import pytest

from tests.support import feeds
from tests.support.server import status

OTHER_BYTES = {"changes": {"NOTES.txt": "rebuilt"}}


@pytest.fixture
def state(tmp_path):
    return tmp_path / "kept" / "state.json"


@pytest.fixture
def watch(scan, state):
    return partial(scan, "--state", state, "--warnings", channel="pypi")


def rules(result):
    return [finding["rule"] for finding in result.json["findings"]]


def test_replaced_files_are_one_issue_until_they_are_put_back(watch, shelf, state):
    wheels = [shelf.wheel(python=python) for python in ("3.11", "3.12")]
    assert watch().did == []
    first = state.read_bytes()
    digests = [hashlib.sha256(wheel.read_bytes()).hexdigest() for wheel in wheels]
    assert [each["sha256"] for each in json.loads(first)["files"]] == digests

    for python in ("3.11", "3.12"):
        shelf.wheel(python=python, **OTHER_BYTES)
    assert rules(watch(write=False)) == ["artifact-replaced"] * 2
    assert watch().did == [("create", 1)]
    again = watch()
    assert (rules(again), again.did, state.read_bytes()) == (["artifact-replaced"] * 2, [], first)

    for python, action in (("3.11", "update"), ("3.12", "close")):
        shelf.wheel(python=python)
        assert watch().did == [(action, 1)]


def test_a_lost_state_file_neither_repeats_nor_closes_an_issue(watch, scan, shelf, state):
    shelf.wheel(cuda=12)
    gone = shelf.wheel(python="3.12", cuda=12)
    watch()
    shelf.wheel(cuda=12, **OTHER_BYTES)
    gone.unlink()
    assert [action for action, _ in watch().did] == ["create", "create", "update"]
    state.unlink()
    assert watch().did == watch().did == scan("--warnings", channel="pypi").did == []


def test_a_version_that_vanished_is_removed_also_outside_the_window(watch, shelf, github):
    old = shelf.wheel("1.17.0")
    shelf.wheel("1.18.0")
    watch()
    old.unlink()
    result = watch("--last", 1)
    assert (result.code, rules(result), result.did) == (0, ["artifact-removed"], [("create", 1)])
    assert old.name in github.issues[1]["body"]
    assert watch().did == []
    shelf.wheel("1.17.0")
    assert watch().did == [("close", 1)]


def test_the_parts_of_a_vanished_meta_package_are_removed_too(watch, shelf):
    shelf.nuget(windows=11, version="1.17.0")
    watch(channel="nuget")
    shelf.clear()
    shelf.nuget(windows=11)
    assert rules(watch(channel="nuget")) == ["artifact-removed"] * 3


def test_what_was_not_asked_for_or_not_answered_is_not_removed(watch, shelf, server, state):
    shelf.wheel("1.17.0")
    shelf.wheel("1.18.0", cuda=11)
    url = feeds.pypi(server, shelf.files)
    watch(url=url)
    first = state.read_bytes()
    assert rules(watch("--package", "onnxruntime-gpu", url=url)) == []
    server.always("", status(500))
    result = watch(url=url)
    assert (result.code, rules(result), state.read_bytes()) == (3, [], first)


def test_channels_can_share_a_state_file(watch, shelf, state):
    shelf.wheel()
    shelf.nuget(windows=11)
    watch()
    watch(channel="nuget")
    assert {each["channel"] for each in json.loads(state.read_bytes())["files"]} == {"nuget", "pypi"}


@pytest.mark.parametrize("text", ["", '{"schema": 1, "files": [', "{}", "[]", '{"schema": 2, "files": []}'])
def test_a_damaged_state_file_is_named_and_left_alone(watch, shelf, state, github, text):
    shelf.wheel(cuda=12)
    state.parent.mkdir()
    state.write_text(text)
    result = watch()
    assert (result.code, state.read_text(), github.log) == (2, text, [])
    assert "state.json" in result.err


def test_a_state_file_that_cannot_be_written_is_a_problem(watch, shelf, state):
    shelf.wheel()
    state.parent.write_text("a file, not a folder")
    result = watch()
    assert result.code == 3
    assert "was not saved" in result.json["problems"][0]["reason"]
