"""One file's download, over as many attempts as it takes."""

import hashlib
from collections.abc import Callable
from typing import Any, BinaryIO

from auditor import limits
from auditor.errors import FetchError
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.replies import Reply, is_web_page
from auditor.fetchers.http.retries import Transient
from auditor.fetchers.http.source import ByteSpan, Source, check_size, span_of, validator_of, whole_size, wrong_range
from auditor.model.urls import host


class Download:
    def __init__(self, http: Http, file: RemoteFile, into: BinaryIO, on_bytes: Callable[[int], None]) -> None:
        self._http = http
        self._file = file
        self._into = into
        self._on_bytes = on_bytes
        self._source = Source(http, file)
        self._first: Reply | None = None
        self._size = file.size
        self._count = 0
        self._hashes = self._new_hashes()
        self._if_not_the_file: FetchError | None = None

    def run(self) -> str:
        check_size(self._file.size)
        # Every new megabyte earns new attempts, so a long download survives many resets.
        self._http.retry(self._attempt, progress=lambda: self._count // limits.MIB)
        self._source.check_length(self._count)
        for algorithm, published in self._file.digests.items():
            found = self._hashes[algorithm].hexdigest()
            if found != published and self._if_not_the_file:
                raise self._if_not_the_file
            if found != published:
                raise FetchError(f"the {algorithm} digest is wrong: {found[:16]}, where {published[:16]} is published")
        self._into.flush()
        return str(self._hashes["sha256"].hexdigest())

    def _attempt(self) -> None:
        resume = self._resume_headers()
        with self._source.open(resume) as stream:
            reply = stream.reply
            if resume and reply.status in (206, 412, 416, 501):
                self._check_continues(reply)
            else:
                self._start(reply.require())
            for chunk in stream.chunks():
                self._take(chunk, reply)
        if self._size is not None and self._count < self._size:
            raise Transient(f"the length is wrong: {host(reply.url)} sent {self._count} of {self._size} bytes")

    def _resume_headers(self) -> dict[str, str]:
        """Empty where nothing would show that the second part belongs to the first."""
        if not self._first or not self._size or not 0 < self._count < self._size:
            return {}
        headers = {"Range": f"bytes={self._count}-{self._size - 1}"}
        for name in ("etag", "last-modified"):
            validator = self._first.headers.get(name, "")
            # If-Range takes no weak ETag.
            if validator and validator.isascii() and not validator.startswith("W/"):
                return {**headers, "If-Range": validator}
        if self._file.digests:
            return headers
        return {}

    def _check_continues(self, reply: Reply) -> None:
        """Not every server heeds If-Range."""
        same_file = self._first and validator_of(reply) == validator_of(self._first)
        size = self._size or 0
        the_rest = ByteSpan(start=self._count, end=size, size=size)
        if not same_file or span_of(reply) != the_rest:
            self._first = None
            raise Transient(f"the file on {host(reply.url)} changed, or its download cannot be resumed", after=0)

    def _start(self, reply: Reply) -> None:
        if reply.status == 206:
            raise wrong_range(reply)
        if self._count:
            self._into.seek(0)
            self._into.truncate()
        length = whole_size(reply)
        check_size(length)
        self._first = reply
        self._size = self._file.size if length is None else length
        self._count = 0
        self._hashes = self._new_hashes()

    def _take(self, chunk: bytes, reply: Reply) -> None:
        if not self._count:
            self._check_start(chunk, reply)
        self._count += len(chunk)
        check_size(self._count)
        if self._size is not None and self._count > self._size:
            raise FetchError(f"the length is wrong: {host(reply.url)} sent more than {self._size} bytes")
        self._into.write(chunk)
        for digest in self._hashes.values():
            digest.update(chunk)
        self._on_bytes(len(chunk))

    def _check_start(self, chunk: bytes, reply: Reply) -> None:
        self._if_not_the_file = None
        # A page has the wrong length too, but that would not name the cause.
        if is_web_page(chunk):
            error = FetchError(f"{host(reply.url)} sent a web page (a sign-in page?) in place of the file")
            if not self._file.digests or self._size != self._file.size:
                raise error
            # Someone may have uploaded an error page. The digest will tell.
            self._if_not_the_file = error
        if self._size is not None:
            self._source.check_length(self._size)

    def _new_hashes(self) -> dict[str, Any]:
        return {name: hashlib.new(name, usedforsecurity=False) for name in {"sha256", *self._file.digests}}
