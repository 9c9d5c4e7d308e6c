"""A repository's issues, through GitHub's REST API."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import urlencode

from auditor.errors import FetchError, RateLimited, UsageError
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.credentials import find_credential, github_api
from auditor.fetchers.http.replies import Reply
from auditor.model.urls import below, origin
from auditor.records import record
from auditor.storage.documents import from_data

LABEL = "ort-audit"
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_REPOSITORY = re.compile(r"[\w-]+/(?!\.+$)[\w.-]+", re.ASCII)
_ACTIONS_BOT = "github-actions[bot]"
_SECONDS_BETWEEN_WRITES = 1
# Reading all of a large repository would spend most of GITHUB_TOKEN's 1,000 requests an hour.
_UNFILTERED_PAGES = 10
_HINTS = {
    403: "the token needs the permission issues: write",
    404: "the repository or the issue does not exist, or the token cannot see it",
    410: "the repository has issues turned off, or the issue was deleted",
}
_T = TypeVar("_T")


@record
class User:
    login: str
    type: str = "User"


@record
class _Label:
    name: str = ""


@record(kw_only=True)
class Issue:
    number: int
    html_url: str
    title: str
    state: str
    body: str | None = None
    state_reason: str | None = None
    user: User | None = None
    author_association: str = "NONE"
    # GitHub's description allows a label to be a bare name.
    labels: tuple[_Label | str, ...] = ()
    pull_request: dict[str, Any] | None = None

    @property
    def has_label(self) -> bool:
        return LABEL in self.labels or _Label(LABEL) in self.labels


@record
class _Event:
    event: str


class Tracker:
    def __init__(self, http: Http, repository: str, *, writing: bool) -> None:
        if not _REPOSITORY.fullmatch(repository):
            raise UsageError("--repo takes OWNER/NAME, such as example/onnxruntime")
        if not origin(github_api()):
            raise UsageError("GITHUB_API_URL is not a well-formed http or https URL")
        self._http = http
        self._issues = below(github_api(), "repos", *repository.split("/"), "issues")
        # Not the credential of the channel `github`, which may belong to another server.
        self._credential = find_credential("github", "issues", self._issues)
        if writing and not self._credential:
            raise UsageError("--file-issues needs a token in GITHUB_TOKEN")
        self._has_written = False

    def login(self) -> str | None:
        """Empty without a token, and for that of a workflow or an app, which may not ask. None if it cannot be told."""
        if not self._credential:
            return ""
        reply = self._request("GET", below(github_api(), "user"))
        if reply.status == 403:
            return ""
        if reply.status == 404:
            return None
        return _parsed(User, reply).login

    def issues(self, login: str) -> list[Issue]:
        """Open and closed. In a large repository: the newest, and those with the scan's author or its label."""
        replies = list(islice(self._listing(), _UNFILTERED_PAGES))
        if replies[-1].next_page:
            replies += self._listing(labels=LABEL)
            replies += self._listing(creator=_ACTIONS_BOT)
            if login:
                replies += self._listing(creator=login)
        by_number = {}
        for reply in replies:
            for issue in _parsed(list[Issue], reply):
                if issue.pull_request is None:
                    by_number[issue.number] = issue
        return [by_number[number] for number in sorted(by_number)]

    def newest(self) -> list[Issue]:
        return _parsed(list[Issue], next(self._listing()))

    def issue(self, number: int) -> Issue:
        return _parsed(Issue, self._request("GET", below(self._issues, str(number))))

    def times_closed(self, number: int) -> int | None:
        """None from a server that keeps no events."""
        events: list[_Event] = []
        try:
            for reply in self._pages(below(self._issues, str(number), "events", query="per_page=100")):
                events += _parsed(list[_Event], reply)
        except FetchError as error:
            if error.status == 404:
                return None
            raise
        return events.count(_Event("closed"))

    def create(self, title: str, body: str) -> Issue:
        return self._write("POST", self._issues, {"title": title, "body": body, "labels": [LABEL]})

    def edit(self, number: int, changes: dict[str, str]) -> Issue:
        return self._write("PATCH", below(self._issues, str(number)), changes)

    def _listing(self, **filters: str) -> Iterator[Reply]:
        # Newest first: an issue that is filed meanwhile can repeat an entry on the next page, but hides none.
        query = {"state": "all", "sort": "created", "direction": "desc", "per_page": 100, **filters}
        return self._pages(f"{self._issues}?{urlencode(query)}")

    def _pages(self, url: str) -> Iterator[Reply]:
        return self._http.pages(url, headers=_HEADERS, credential=self._credential)

    def _write(self, method: str, url: str, fields: dict[str, Any]) -> Issue:
        if self._has_written:
            self._http.wait(_SECONDS_BETWEEN_WRITES)
        self._has_written = True
        return _parsed(Issue, self._request(method, url, fields))

    def _request(self, method: str, url: str, fields: dict[str, Any] | None = None) -> Reply:
        return self._http.request(method, url, headers=_HEADERS, json=fields, credential=self._credential)


def explained(error: FetchError) -> str:
    if isinstance(error, RateLimited) or error.status not in _HINTS:
        return str(error)
    return f"{error}; {_HINTS[error.status]}"


def _parsed(kind: type[_T], reply: Reply) -> _T:
    try:
        return from_data(kind, reply.json())
    except ValueError:
        raise reply.unexpected("a reply of GitHub's API") from None
