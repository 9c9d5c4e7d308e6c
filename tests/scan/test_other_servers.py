"""A server that is like GitHub, less some endpoints."""

from tests.support.server import status


def test_without_user_an_unlabelled_marker_holds_back_new_issues(scan, shelf, github, api):
    shelf.nuget()
    assert scan().did == [("create", 1)]
    api.always("/user", status(404))
    github.issues[1]["user"] |= {"login": "someone", "type": "User"}
    assert scan().reasons == ["nothing has changed"]
    github.issues[1]["labels"] = []
    result = scan("--fail-on", "never")
    assert (result.code, result.did, len(github.issues)) == (3, [], 1)


def test_without_events_it_still_closes_and_reopens(scan, shelf, api):
    api.always("/events", status(404))
    for cuda, action in ((12, "create"), (11, "close"), (12, "reopen")):
        shelf.nuget(cuda)
        assert scan().did == [(action, 1)]
