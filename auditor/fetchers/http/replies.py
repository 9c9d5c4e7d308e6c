"""What a server answered, and its own words on why it refused."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from auditor.errors import FetchError
from auditor.model.urls import host, resolve
from auditor.records import record

_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?<(!doctype html|!--|html|head|body|form|script)", re.I)
_LONGEST_REASON = 300
# Shorter values, such as a page's number, are no secrets, and blanking them would garble the text.
_SHORTEST_SIGNATURE = 6


@record
class Reply:
    status: int
    # Names compare without case.
    headers: Mapping[str, str] = field(repr=False)
    # After redirects.
    url: str = field(repr=False)
    body: bytes = field(default=b"", repr=False)
    # The source of the credential that was sent to `url`, if one was.
    signed_in: str = ""
    # Where the Link header says that the next page is, as the server wrote it.
    next_link: str = field(default="", repr=False)
    # The server's own words for a refusal.
    reason: str = ""
    # Set when the request was sent without a credential that the server had refused before: how it refused it.
    earlier_refusal: str = ""

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def summary(self) -> str:
        try:
            return f"{host(self.url)} answered {self.status} {HTTPStatus(self.status).phrase}"
        except ValueError:
            return f"{host(self.url)} answered {self.status}"

    @property
    def next_page(self) -> str | None:
        if not self.next_link:
            return None
        return resolve(self.url, self.next_link)

    @property
    def refusal(self) -> str:
        """Who refused what, and why."""
        message = self.summary
        if self.status in (401, 403) and self.signed_in:
            message += f" to the credentials from {self.signed_in}"
        elif self.status in (401, 403):
            message += " without credentials"
        if self.reason:
            message += f' ("{self.reason}")'
        if self.earlier_refusal:
            message += f", after {self.earlier_refusal}"
        return message

    def require(self) -> "Reply":
        if not self.ok:
            raise FetchError(self.refusal, self.status)
        return self

    def json(self) -> Any:
        try:
            return json.loads(self.require().body)
        except (ValueError, RecursionError):
            raise self.unexpected("JSON") from None

    def unexpected(self, wanted: str) -> FetchError:
        if is_web_page(self.body):
            return FetchError(f"{host(self.url)} sent a web page (a sign-in page?) in place of {wanted}")
        if not self.body.strip():
            return FetchError(f"{host(self.url)} sent an empty reply in place of {wanted}")
        return FetchError(f"{host(self.url)} sent something malformed in place of {wanted}")


def is_web_page(head: bytes) -> bool:
    return bool(_WEB_PAGE.match(head[:1024]))


def whole_number(text: str) -> int | None:
    if re.fullmatch(r"[0-9]{1,18}", text):
        return int(text)
    return None


def reason_of(reply: Reply, authorization: str) -> str:
    """The `message` of a JSON reply, as one line. A server can quote the request, so its secrets are blanked."""
    try:
        document = json.loads(reply.body)
    except (ValueError, RecursionError):
        return ""
    if not isinstance(document, dict) or not isinstance(document.get("message"), str):
        return ""
    message: str = document["message"]
    for secret in sorted(_secrets(reply.url, authorization), key=len, reverse=True):
        message = message.replace(secret, "***")
    line = " ".join(message.split())[:_LONGEST_REASON]
    return "".join(filter(str.isprintable, line))


def _secrets(url: str, authorization: str) -> set[str]:
    query = urlsplit(url).query
    in_query = [query, *(value for _, value in parse_qsl(query))]
    secrets = {value for value in in_query if len(value) >= _SHORTEST_SIGNATURE}
    scheme, _, token = authorization.partition(" ")
    secrets.add(token)
    if scheme == "Basic":
        with suppress(ValueError):
            _, _, password = base64.b64decode(token).decode().partition(":")
            secrets.add(password)
    return secrets - {""}
