"""Requests for a file's bytes, through a link that may expire."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from auditor import limits
from auditor.errors import FetchError
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.replies import Reply, whole_number
from auditor.model.urls import host
from auditor.records import record

if TYPE_CHECKING:
    from auditor.fetchers.http.transport import Stream

# What stores answer to a signature that has run out. 618 is GitHub's own.
_EXPIRED = (400, 401, 403, 404, 410, 618)
_CONTENT_RANGE = re.compile(r"bytes ([0-9]{1,18})-([0-9]{1,18})/([0-9]{1,18})", re.IGNORECASE)


class Source:
    """Remembers where the file's redirects led, which saves each later range a round trip and API quota."""

    def __init__(self, http: Http, file: RemoteFile) -> None:
        self._http = http
        self._file = file
        self._listed = str(file.location)
        self._resolved = self._listed

    @contextmanager
    def open(self, headers: Mapping[str, str]) -> Iterator["Stream"]:
        """One attempt, for use inside `Http.retry`."""
        headers = {"Accept": self._file.accept, "Accept-Encoding": "identity", **headers}
        for is_last_try in (False, True):
            url = self._resolved
            # Should this attempt fail, the next starts from the channel.
            self._resolved = self._listed
            with self._http.open("GET", url, headers=headers, credential=self._file.credential) as stream:
                if is_last_try or not self._may_have_expired(stream.reply):
                    yield stream
                    self._resolved = stream.reply.url
                    return
            if self._file.relist:
                self._listed = self._file.relist()
                self._resolved = self._listed

    def _may_have_expired(self, reply: Reply) -> bool:
        can_be_renewed = reply.url != self._listed or self._file.relist is not None
        return can_be_renewed and reply.status in _EXPIRED

    def check_length(self, length: int) -> None:
        if self._file.size not in (None, length):
            raise FetchError(f"the length is wrong: {length} bytes, where the channel gave {self._file.size}")


@record
class ByteSpan:
    start: int
    end: int
    size: int


def check_size(size: int | None) -> None:
    if size is not None and size > limits.PACKAGE_BYTES:
        raise FetchError(f"the file is over {limits.limit_text(limits.PACKAGE_BYTES)}")


def span_of(reply: Reply) -> ByteSpan | None:
    """The bytes that a 206 says it holds, `end` excluded, and the size of the whole."""
    match = _CONTENT_RANGE.fullmatch(reply.headers.get("content-range", "").strip())
    if not match or reply.status != 206:
        return None
    first, last, size = map(int, match.groups())
    return ByteSpan(first, last + 1, size)


def whole_size(reply: Reply) -> int | None:
    if reply.status != 206:
        return whole_number(reply.headers.get("content-length", ""))
    span = span_of(reply)
    return span.size if span else None


def validator_of(reply: Reply) -> str:
    return reply.headers.get("etag") or reply.headers.get("last-modified") or ""


def wrong_range(reply: Reply) -> FetchError:
    return FetchError(f"{host(reply.url)} sent another range than the one asked for")
