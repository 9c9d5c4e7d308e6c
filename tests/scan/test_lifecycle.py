"""An issue from filing to closing, and what people do to it meanwhile."""

import hashlib
import re
import shlex

import pytest

from fixtures.builds import ort_nupkg
from fixtures.libraries import fatbin
from tests.support import feeds
from tests.support.github_issues import REPO
from tests.support.server import status


def test_the_mix_up_is_filed_once_and_closed_when_mended(scan, shelf, server, github):
    bad = shelf.nuget()
    url = feeds.nuget(server, shelf.files)
    first = scan(url=url)
    assert (first.code, first.did) == (1, [("create", 1)])
    issue = github.issues[1]
    assert "1.18.0 (nuget): declared CUDA 11, found CUDA 12" in issue["title"]
    for fact in ("cudart64_12.dll", "error 126", bad.name.lower(), hashlib.sha256(bad.read_bytes()).hexdigest()):
        assert fact in issue["body"].lower()

    assert scan(url=url).did == []
    assert len(github.writes) == 1

    shelf.nuget(windows=11)
    mended = scan(url=feeds.nuget(server, shelf.files))
    assert (mended.code, mended.did) == (0, [("close", 1)])
    assert (issue["state"], issue["state_reason"]) == ("closed", "completed")
    assert scan(url=url).did == []


@pytest.mark.parametrize("failing", ["", ".nupkg", "windows/index.json"])
def test_a_feed_that_answers_500_leaves_it_open(scan, shelf, server, github, failing):
    shelf.nuget()
    scan()
    shelf.nuget(windows=11)
    url = feeds.nuget(server, shelf.files)
    server.always(failing, status(500))
    result = scan(url=url)
    assert (result.code, result.did, github.issues[1]["state"]) == (3, [], "open")


def test_the_command_in_the_issue_reproduces_the_fault(scan, cli, shelf, github):
    shelf.nuget()
    scan()
    command = re.search(r"^    ort-audit (.*)", github.issues[1]["body"], re.MULTILINE)[1]
    result = cli(*shlex.split(command), "--url", f"nuget={shelf.folder}")
    assert result.code == 1
    assert "error[cuda-major]" in result.out


def test_one_issue_for_all_the_wheels_with_a_fault(scan, shelf, github):
    pythons, platforms = ("3.9", "3.10", "3.11"), ("win-x64", "linux-x64")
    wheels = [shelf.wheel("1.18.0", on, python, cuda=12) for python in pythons for on in platforms]
    assert scan(channel="pypi").did == [("create", 1)]
    assert all(wheel.name in github.issues[1]["body"] for wheel in wheels)
    assert "linux-x64 and win-x64 users of onnxruntime-gpu 1.18.0 (pypi)" in github.issues[1]["title"]


def test_two_subjects_of_one_rule_are_two_issues(scan, shelf, github):
    shelf.nuget(windows=12, linux=13)
    scan()
    found = [issue["title"][-7:] for issue in github.issues.values() if "cuda-major" in issue["title"]]
    assert sorted(found) == ["CUDA 12", "CUDA 13"]


def test_evidence_grows_shrinks_and_changes_in_the_same_issue(scan, shelf, github):
    shelf.nuget()
    scan()
    shelf.nuget(linux=12)
    assert scan().did == [("update", 1)]
    assert "linux-x64" in github.issues[1]["body"]
    shelf.nuget()
    assert scan().did == [("update", 1)]
    assert "linux-x64" not in github.issues[1]["body"]
    shelf.nuget(windows=13)
    assert ("update", 1) in scan().did
    assert github.issues[1]["title"].endswith("found CUDA 13")


@pytest.mark.parametrize("token", ["workflow-token", "maintainer-token"])
def test_it_reopens_its_own_closing_and_respects_a_persons(scan, shelf, github, monkeypatch, token):
    monkeypatch.setenv("GITHUB_TOKEN", token)
    for cuda, action in ((12, "create"), (11, "close"), (12, "reopen"), (11, "close")):
        shelf.nuget(windows=cuda)
        assert scan().did == [(action, 1)]
        assert ("**Gone.**" in github.issues[1]["body"]) == (action == "close")
    github.change(1, state="open")
    assert scan().reasons == ["the fault is gone, but a person reopened it"]
    github.change(1, state="closed")
    shelf.nuget()
    assert scan().reasons == ["a person closed it"]


@pytest.mark.parametrize("reason", ["completed", "not_planned", "duplicate"])
def test_a_persons_close_stands_even_if_the_evidence_changes(scan, shelf, github, reason):
    shelf.nuget()
    scan()
    github.change(1, state="closed", state_reason=reason)
    shelf.nuget(linux=12)
    result = scan()
    assert (result.did, result.reasons) == ([], ["a person closed it"])


def test_it_survives_an_edit_on_the_web_and_keeps_what_was_written(scan, shelf, github):
    shelf.nuget()
    scan()
    body = github.issues[1]["body"].replace("### Reproduce", "Inside.\n\n### Reproduce")
    github.change(1, title="GPU package is broken", labels=[], body=f"Above.\n\n{body}\n\nBelow.".replace("\n", "\r\n"))
    assert scan().did == []
    for cuda, action in (((12, 12), "update"), ((11, 11), "close"), ((12, 11), "reopen")):
        shelf.nuget(*cuda)
        assert scan().did == [(action, 1)]
        assert [github.issues[1]["body"].count(text) for text in ("Above.", "Inside.", "Below.")] == [1, 1, 1]
    assert (github.issues[1]["title"], github.issues[1]["labels"]) == ("GPU package is broken", [])


def test_line_ends_alone_are_no_edit(scan, shelf, github):
    shelf.nuget()
    scan()
    github.change(1, body=github.issues[1]["body"].replace("\n", "\r\n"))
    shelf.nuget(linux=12)
    assert scan().did == [("update", 1)]
    assert "<details>" not in github.issues[1]["body"]


@pytest.mark.parametrize("narrowing", [("--platform", "linux"), ("--package", "Microsoft.ML.OnnxRuntime.Gpu.Linux")])
def test_a_narrowed_audit_neither_shrinks_nor_closes(scan, shelf, narrowing):
    shelf.nuget(linux=12)
    scan()
    for linux in (12, 11):
        shelf.nuget(windows=11, linux=linux)
        result = scan(*narrowing)
        assert result.did == []
        assert "narrowed" in result.reasons[0]


def test_an_incomplete_audit_files_and_adds_but_takes_nothing_away(scan, shelf, server):
    ort_nupkg(shelf.folder, "1.18.0")
    server.always("onnxruntime.1.18.0.nupkg", status(500))
    for linux, did in ((11, [("create", 1)]), (12, [("update", 1)]), (11, [])):
        shelf.nuget(linux=linux)
        result = scan(url=feeds.nuget(server, shelf.files))
        assert result.did == did
    assert result.reasons == ["the audit is incomplete"]


NARROWINGS = [("--package", "onnxruntime-gpu"), ("--platform", "win"), ("--platform", "win-x64"), ("--python", "3.11")]


@pytest.mark.parametrize("narrowing", NARROWINGS)
@pytest.mark.parametrize("filed_narrowly", [True, False])
def test_a_narrowed_audit_closes_what_it_read_whole(scan, shelf, narrowing, filed_narrowly):
    shelf.wheel(cuda=12)
    shelf.wheel(platform="linux-x64", python="3.12", cuda=11)
    flags = narrowing if filed_narrowly else ()
    assert scan(*flags, channel="pypi").did == [("create", 1)]
    shelf.wheel(cuda=11)
    assert scan(*narrowing, channel="pypi").did == [("close", 1)]


def test_another_python_says_nothing_of_the_faulty_wheel(scan, shelf):
    shelf.wheel(cuda=12)
    shelf.wheel(python="3.12", cuda=11)
    scan(channel="pypi")
    shelf.wheel("1.18.1", python="3.12", cuda=11)
    result = scan("--python", "3.12", channel="pypi")
    assert result.did == []
    assert "narrowed" in result.reasons[0]


@pytest.mark.parametrize("narrowing", [("--platform", "linux"), ("--python", "3.11")])
def test_a_hole_in_the_wheel_grid_is_not_closed_by_a_run_that_looks_past_it(scan, shelf, github, narrowing):
    for python in ("3.10", "3.11", "3.12", "3.13"):
        shelf.wheel(platform="linux-x64", python=python)
        if python != "3.12":
            shelf.wheel(python=python)
    assert scan("--warnings", channel="pypi").did == [("create", 1)]
    assert "no wheel for 3.12 on win-x64" in github.issues[1]["title"]
    assert scan("--warnings", *narrowing, channel="pypi").did == []


def test_a_package_that_is_not_listed_proves_nothing(scan, shelf):
    bad = shelf.wheel(cuda=12)
    shelf.wheel(cuda=11, name="onnxruntime")
    scan(channel="pypi")
    bad.unlink()
    # Or else the absence would get an issue of its own.
    shelf.configure('partial = ["1.18.0"]\n')
    result = scan(channel="pypi")
    assert result.did == []
    assert "was not seen" in result.reasons[0]


def test_a_skipped_rule_proves_nothing(scan, shelf, github):
    shelf.wheel(cuda=12, name="fork-gpu")
    channel = '[channels.own]\nprotocol = "pypi"\nurl = "shelf"\npackages = ["fork-gpu"]\n'
    declaration = '[[declarations]]\nchannels = ["own"]\npackages = ["fork-gpu"]\ncuda = 11\nsource = "the notes"\n'
    shelf.configure(channel + declaration)
    assert scan(channel="own").did == [("create", 1)]
    shelf.configure(channel)
    assert scan(channel="own").reasons == ["cuda-major was skipped"]


def test_a_declaration_that_another_channel_lacks_does_not_keep_it_open(scan, shelf):
    shelf.wheel("1.30.0", cuda=12)
    assert scan(channel="pypi").did == [("create", 1)]
    shelf.wheel("1.31.0", cuda=13)
    shelf.jars("1.31.0", cuda=13)
    result = scan("--last", 1, channel="pypi,maven")
    assert any(each["rule"] == "cuda-major" and each["unchecked"] for each in result.json["skipped"])
    assert result.did == [("close", 1)]


def test_warnings_are_filed_and_closed_only_on_request(scan, shelf, github):
    shelf.nuget()
    ort_nupkg(shelf.folder, "1.18.0", "linux-x64", cuda=11, gpu=fatbin(["sm_75", "sm_80", "sm_90"]))
    assert scan().did == [("create", 1)]
    assert scan("--warnings").did == [("create", 2)]
    assert github.issues[2]["title"].endswith("no code for B200 (sm_100), RTX 5090 (sm_120) and future GPUs")
    shelf.nuget(windows=11)
    assert scan().did == [("close", 1)]
    assert scan("--warnings").did == [("close", 2)]


def test_drift_that_a_wrong_major_explains_gets_no_issue_of_its_own(scan, shelf):
    shelf.nuget()
    result = scan("--warnings")
    assert {"cuda-major", "channel-drift"} <= {finding["rule"] for finding in result.json["findings"]}
    assert [action["rule"] for action in result.json["actions"]] == ["cuda-major"]


def test_drift_between_channels_is_not_closed_by_a_run_of_one(scan, shelf, github):
    shelf.nuget(windows=12, linux=12)
    shelf.archives("1.18.0", gpu=11)
    shelf.configure('[[waivers]]\nrule = "cuda-major"\nchannel = "nuget"\nreason = "known"\n')
    assert scan("--warnings", channel="nuget,github").did == [("create", 1)]
    assert "channel-drift" in github.issues[1]["title"]
    assert scan("--warnings").did == []
    shelf.configure("")
    assert scan("--warnings", channel="nuget,github").did == [("create", 2)]


def test_a_waived_fault_files_nothing_and_closes_nothing(scan, shelf, tmp_path):
    shelf.nuget()
    shelf.nuget(windows=11, version="1.17.0")
    config = tmp_path / "waivers.toml"
    waiver = '[[waivers]]\nrule = "cuda-major"\nversion = "1.18.0"\nreason = "announced"\n'
    config.write_text(waiver + shelf.config.read_text())
    result = scan("--config", config)
    assert (result.code, result.json["actions"], result.json["notices"]) == (0, [], [])
    scan()
    assert scan("--config", config).reasons == ["the fault is waived"]


def test_the_cap_holds_back_the_oldest_and_a_later_run_files_them(scan, shelf, github, waits):
    shelf.faults_in("1.16.0", "1.17.0", "1.18.0")
    result = scan("--max-new", 2, channel="pypi")
    assert [(each["action"], each["version"]) for each in result.json["actions"]] == [
        ("create", "1.18.0"),
        ("create", "1.17.0"),
        ("defer", "1.16.0"),
    ]
    assert waits == [1]
    assert scan("--max-new", 2, channel="pypi").did == [("create", 3)]


def test_a_job_touches_only_its_own_channel(scan, shelf):
    shelf.nuget()
    shelf.wheel(cuda=12)
    assert (scan().did, scan(channel="pypi").did) == ([("create", 1)], [("create", 2)])
    shelf.nuget(windows=11)
    shelf.wheel(cuda=11)
    assert [(each["action"], each["issue"]) for each in scan().json["actions"]] == [("close", 1)]


def test_a_channel_that_is_down_does_not_stop_the_others(cli, shelf, server, github):
    shelf.nuget()
    server.always("", status(500))
    urls = ("--url", f"pypi={server.url}/simple/", "--url", f"nuget={shelf.folder}")
    result = cli("scan", "--channel", "pypi,nuget", *urls, "--repo", REPO, "--file-issues", "--fail-on", "never")
    assert (result.code, len(github.issues)) == (3, 1)
    assert "pypi: the channel did not answer" in result.out
    assert "filed issue 1" in result.out
