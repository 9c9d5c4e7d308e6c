"""Whatever goes wrong between the scan and GitHub, a fault gets one issue."""

import subprocess
import sys
import threading
import time

import pytest

from auditor.scan import tracker
from tests.support import openapi
from tests.support.github_issues import BOT, error
from tests.support.server import no_reply, sign_in_page

_WITHOUT_PAUSES = (
    "from auditor.fetchers.http.client import Http; Http.wait = lambda *_: None; import auditor.cli as c; c.main()"
)


def crowd(github, count):
    for index in range(count):
        number = github.add(f"Unrelated {index}", "text" if index % 3 else None, pull=index % 2 == 0)["number"]
        github.change(number, state="closed" if index % 5 == 0 else "open")


def after_posts(api, count, fault):
    """Spoils the reply to the POST that follows `count` others."""
    api.always("", lambda request, reply: fault(request, reply) if is_due(request) else reply)

    def is_due(request):
        return request.method == "POST" and sum(each.method == "POST" for each in api.log) == count + 1


def test_it_finds_its_issue_behind_250_others(scan, shelf, github):
    shelf.nuget()
    scan()
    crowd(github, 250)
    assert scan().did == []
    assert [each.query.get("page") for each in github.log if each.path.startswith("/repositories/")] == ["2", "3"]


@pytest.mark.parametrize(("token", "labels"), [("workflow-token", []), ("maintainer-token", []), ("app-token", None)])
def test_a_large_repository_is_not_read_whole(scan, shelf, github, monkeypatch, token, labels):
    monkeypatch.setattr(tracker, "_UNFILTERED_PAGES", 1)
    monkeypatch.setenv("GITHUB_TOKEN", token)
    shelf.nuget()
    scan()
    if labels is not None:
        github.change(1, labels=labels)
    crowd(github, 101)
    assert scan().reasons == ["nothing has changed"]
    assert not any("page" in each.query for each in github.log)


@pytest.mark.parametrize("method", ["GET", "POST"])
@pytest.mark.parametrize(
    ("message", "headers", "least"),
    [
        (
            "API rate limit exceeded",
            lambda: {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 90},
            60,
        ),
        ("You have exceeded a secondary rate limit", lambda: {"retry-after": 17}, 17),
        ("You have exceeded a secondary rate limit", dict, 60),
    ],
)
def test_a_403_rate_limit_is_waited_out(scan, shelf, github, waits, method, message, headers, least):
    shelf.nuget()
    github.refusals[method].append(error(403, message, headers()))
    assert scan().did == [("create", 1)]
    assert len(waits) == 1 and waits[0] >= least
    assert len(github.issues) == 1


def test_a_long_rate_limit_ends_the_writing_and_the_next_run_goes_on(scan, shelf, github):
    shelf.faults_in("1.17.0", "1.18.0")
    github.refusals["POST"].append(error(403, "API rate limit exceeded", {"retry-after": 3000}))
    result = scan("--fail-on", "never", channel="pypi")
    assert (result.code, len(github.writes)) == (3, 1)
    assert "rate limit" in result.json["problems"][0]["reason"]
    assert len(scan(channel="pypi").did) == len(github.issues) == 2


def test_a_kill_in_mid_run(scan, arguments, shelf, api, github, tmp_path):
    shelf.drop_nothing()
    shelf.faults_in("1.16.0", "1.17.0", "1.18.0")
    filed, killed = threading.Event(), threading.Event()

    def hold(request, reply):
        filed.set()
        killed.wait(60)

    after_posts(api, 1, hold)
    flags = ("--state", "state.json", "--package", "onnxruntime-gpu", "--platform", "win-x64")
    words = arguments(*flags, channel="pypi")
    with subprocess.Popen([sys.executable, "-c", _WITHOUT_PAUSES, *words], cwd=tmp_path) as child:
        reached = filed.wait(60)
        child.kill()
    killed.set()
    assert reached and len(github.issues) == 2
    assert scan(*flags, channel="pypi").did == [("create", 3)]
    assert len({issue["title"] for issue in github.issues.values()}) == len(github.issues) == 3


@pytest.mark.parametrize("fault", [no_reply, lambda request, reply: error(502, "Server Error")])
def test_a_post_whose_reply_is_lost_is_looked_for_and_not_repeated(cli, arguments, shelf, api, github, fault):
    shelf.nuget()
    after_posts(api, 0, fault)
    result = cli(*arguments("--fail-on", "never"))
    assert (result.code, result.json["actions"][0]["issue"]) == (0, 1)
    cli(*arguments())
    assert len(github.writes) == 1


def test_a_post_that_failed_is_left_to_the_next_run(scan, shelf, github):
    shelf.nuget()
    github.refusals["POST"].append(error(503, "Unavailable"))
    assert (scan("--fail-on", "never").code, len(github.writes)) == (3, 1)
    assert scan().did == [("create", 1)]


@pytest.mark.parametrize("fault", [sign_in_page(), lambda request, reply: error(502, "Server Error")])
def test_nothing_is_filed_when_the_issues_cannot_be_read(scan, shelf, api, github, fault):
    shelf.nuget()
    api.always("/issues", fault)
    assert (scan("--fail-on", "never").code, github.writes) == (3, [])


@pytest.mark.parametrize(("by", "pull"), [("stranger", False), ("maintainer", False), (BOT, True)])
def test_a_pasted_marker_is_not_the_scans_issue(scan, shelf, github, by, pull):
    shelf.nuget()
    body = scan(write=False).json["actions"][0]["body"]
    github.add("Look", body.replace('"author":""', '"author":"stranger"'), by=by, pull=pull)
    github.change(1, state="closed")
    github.add("Broken", "<!-- ort-audit v1 nuget {] -->", by=by, pull=pull)
    result = scan()
    assert (result.did, result.json["problems"]) == ([("create", 3)], [])


@pytest.mark.parametrize("tokens", [("maintainer-token", "workflow-token"), ("app-token", "maintainer-token")])
def test_a_change_of_token_files_nothing_again(scan, shelf, monkeypatch, tokens):
    shelf.nuget()
    for token, did in zip(tokens, ([("create", 1)], []), strict=True):
        monkeypatch.setenv("GITHUB_TOKEN", token)
        assert scan().did == did


@pytest.mark.parametrize(("old", "new", "said"), [('"rule"', "rule", "damaged"), (" v1 ", " v2 ", "newer ort-audit")])
def test_an_unreadable_marker_holds_back_its_channel_alone(scan, shelf, github, old, new, said):
    shelf.nuget()
    shelf.wheel(cuda=12)
    scan()
    github.change(1, body=github.issues[1]["body"].replace(old, new))
    result = scan("--fail-on", "never", channel="nuget,pypi")
    assert (result.code, result.did, github.issues[2]["title"].count("(pypi)")) == (3, [("create", 2)], 1)
    assert said in result.json["problems"][0]["reason"]


def test_an_edit_during_the_run_is_not_overwritten(scan, shelf, api, github):
    shelf.nuget()
    scan()
    shelf.nuget(windows=11)
    api.fault("/events", lambda request, reply: github.change(1, body=github.issues[1]["body"] + "\nMine.") and reply)
    assert scan().reasons == ["it was changed during this run"]
    assert scan().did == [("close", 1)]
    assert github.issues[1]["body"].endswith("Mine.")


@pytest.mark.skipif(not openapi.DESCRIPTION, reason="OPENAPI_OF_GITHUB does not name GitHub's OpenAPI description")
def test_the_description_refuses_what_github_would(github):
    issue, one, many = github.add("Title"), "/repos/a/b/issues/1", "/repos/a/b/issues"
    assert not openapi.violations("PATCH", one, {}, {"state": "closed"}, 200, issue)
    assert openapi.violations("PATCH", one, {}, {"state": "done"}, 200, issue)
    assert openapi.violations("PATCH", one, {}, {"status": "closed"}, 200, issue)
    assert openapi.violations("PATCH", one, {}, {}, 200, {**issue, "number": None})
    assert openapi.violations("POST", many, {}, {"body": "no title"}, 201, issue)
    assert openapi.violations("POST", many, {}, {"title": "Title"}, 200, issue)
    assert openapi.violations("GET", many, {"state": "any"}, {}, 200, [])
    assert openapi.violations("GET", many, {"author": "a"}, {}, 200, [])
    assert openapi.violations("DELETE", one, {}, {}, 200, issue)
