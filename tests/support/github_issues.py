"""A stateful stand-in for one repository's issues, on a loopback Server.

It has the habits that a client can trip on: pull requests among the issues, only open ones by default, 30 a page,
links that switch to /repositories/ID, the limits of a title and a body, and no /user for a workflow's token.
"""

import json
import re
import threading
from urllib.parse import urlencode

from tests.support import openapi
from tests.support.server import as_json

REPO = "example/tracker"
BOT = "github-actions[bot]"
# The login that each token writes as.
TOKENS = {"workflow-token": BOT, "app-token": "release-app[bot]", "maintainer-token": "maintainer"}
_ROOT, _BY_ID = f"/repos/{REPO}", "/repositories/77"
_TIME = "2025-01-01T00:00:00Z"
_USER_LINKS = "avatar events followers following gists html organizations received_events repos starred subscriptions"


def error(status, message, headers=None):
    return as_json({"message": message, "documentation_url": "https://docs.example/rest"}, status, headers)


class GitHub:
    def __init__(self, server):
        self.url, self.log = server.url, server.log
        self.issues, self.events, self.violations = {}, {}, []
        # Replies that take the place of the next requests of a method, which then have no effect.
        self.refusals = {"GET": [], "POST": [], "PATCH": []}
        self._lock = threading.Lock()
        server.fallback = self._serve

    @property
    def writes(self):
        return [request for request in self.log if request.method != "GET"]

    def add(self, title, body=None, *, by="stranger", labels=(), pull=False):
        number = len(self.issues) + 1
        url = f"{self.url}{_ROOT}/issues/{number}"
        issue = {"id": 1000 + number, "node_id": f"I_{number}", "number": number, "url": url, "title": title}
        issue |= {f"{name}_url": f"{url}/{name}" for name in ("comments", "events", "labels")}
        issue |= {"html_url": f"{self.url}/{REPO}/issues/{number}", "repository_url": self.url + _ROOT}
        issue |= {"body": body, "user": self._user(by), "labels": [{"name": name} for name in labels]}
        issue |= {"state": "open", "state_reason": None, "closed_at": None, "created_at": _TIME, "updated_at": _TIME}
        issue |= {"assignee": None, "milestone": None, "locked": False, "comments": 0}
        issue["author_association"] = "MEMBER" if by == "maintainer" else "NONE"
        if pull:
            issue["pull_request"] = dict.fromkeys(("url", "html_url", "diff_url", "patch_url"), url)
        self.issues[number], self.events[number] = issue, []
        return issue

    def change(self, number, *, by="maintainer", state=None, state_reason=None, **fields):
        issue = self.issues[number]
        issue |= fields
        if state and state != issue["state"]:
            closed = state == "closed"
            issue |= {"state": state, "closed_at": _TIME if closed else None}
            issue["state_reason"] = state_reason or ("completed" if closed else "reopened")
            event = {"id": len(self.events[number]) + 1, "node_id": "E", "url": issue["events_url"]}
            event |= {"event": "closed" if closed else "reopened", "actor": self._user(by), "created_at": _TIME}
            self.events[number].append(event | dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app")))
        return issue

    def _serve(self, request):
        path, sent = request.path.replace(_BY_ID, _ROOT), json.loads(request.body or "{}")
        with self._lock:
            refusals = self.refusals[request.method]
            response = refusals.pop(0) if refusals else self._answer(request, path, sent)
            if openapi.DESCRIPTION:
                answer = json.loads(response.body)
                self.violations += openapi.violations(
                    request.method, path, request.query, sent, response.status, answer
                )
        return response

    def _answer(self, request, path, sent):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        login = TOKENS.get(token)
        if not login and (token or request.method != "GET" or path == "/user"):
            return error(401, "Bad credentials")
        if path == "/user":
            return error(403, "Resource not accessible by integration") if "[bot]" in login else self._profile(login)
        match = re.fullmatch(rf"{_ROOT}/issues(?:/(\d+)(/events)?)?", path)
        number = int(match[1]) if match and match[1] else None
        if not match or (number and number not in self.issues):
            return error(404, "Not Found")
        if len(sent.get("title", "")) > 256 or len(sent.get("body", "")) > 65_536:
            return error(422, "Validation Failed")
        if request.method == "POST":
            return as_json(self.add(by=login, **sent), 201)
        if request.method == "PATCH":
            return as_json(self.change(number, by=login, **sent))
        if number and not match[2]:
            return as_json(self.issues[number])
        return self._page(request, path, self.events[number] if number else self._listed(request.query))

    def _listed(self, query):
        issues = [
            issue
            for issue in self.issues.values()
            if query.get("state", "open") in ("all", issue["state"])
            if query.get("creator") in (None, issue["user"]["login"])
            if "labels" not in query or {"name": query["labels"]} in issue["labels"]
        ]
        return issues if query.get("direction") == "asc" else issues[::-1]

    def _page(self, request, path, items):
        page, size = int(request.query.get("page", 1)), min(int(request.query.get("per_page", 30)), 100)
        following = f"{self.url}{path.replace(_ROOT, _BY_ID)}?{urlencode({**request.query, 'page': page + 1})}"
        link = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
        return as_json(items[(page - 1) * size : page * size], headers=link)

    def _user(self, login):
        url = f"{self.url}/users/{login.removesuffix('[bot]')}"
        user = {"login": login, "id": len(login), "node_id": "U", "url": url, "gravatar_id": "", "site_admin": False}
        links = {f"{name}_url": f"{url}/{name}" for name in _USER_LINKS.split()}
        return {**user, **links, "type": "Bot" if "[bot]" in login else "User"}

    def _profile(self, login):
        blank = dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location", "name"))
        counts = dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0)
        return as_json({**self._user(login), **blank, **counts, "created_at": _TIME, "updated_at": _TIME})
