"""Moves a remote file's bytes: all of them, verified, or only the ranges that are read.

Every run imports this module, so the two ways to move a file are imported only where they are used.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO, cast

from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.http.source import Source, validator_of, whole_size


def probe(http: Http, file: RemoteFile, known: str = "") -> RemoteFile:
    """Fills in the size and the validator. While the validator is the `known` one, no byte of the file moves."""
    if file.size is not None and file.validator:
        return file
    headers = {"Range": "bytes=0-0"}
    if known.endswith(" GMT"):
        # If-Modified-Since would take an older file for the same one. Some feeds refuse HEAD, so it is only tried.
        unencoded = {"Accept-Encoding": "identity"}
        head = http.request("HEAD", str(file.location), headers=unencoded, credential=file.credential)
        if head.status == 200 and validator_of(head) == known:
            return replace(file, size=whole_size(head), validator=known)
    elif known and known.isascii():
        headers["If-None-Match"] = known

    reply = _first_byte(http, file, headers)
    if reply.status == 304 and "If-None-Match" in headers:
        return replace(file, validator=file.validator or known)
    if reply.status == 416 and reply.headers.get("content-range") == "bytes */0":
        return replace(file, size=file.size or 0)
    if reply.status in (416, 501):
        return file
    reply.require()
    if file.size is None:
        file = replace(file, size=whole_size(reply))
    return replace(file, validator=file.validator or validator_of(reply))


def is_served(http: Http, file: RemoteFile, size: int, validator: str) -> bool:
    """Asks for one byte. False if the file has another size or validator, and a FetchError if nothing comes."""
    reply = _first_byte(http, file, {"Range": "bytes=0-0"})
    if reply.status == 501:
        # It refuses the range, which says nothing about the file.
        reply = _first_byte(http, file, {})
    if reply.status == 416:
        return False
    stated_size = whole_size(reply.require())
    if validator and validator_of(reply) != validator:
        return False
    if stated_size is None:
        return "html" not in reply.headers.get("content-type", "").lower()
    return stated_size == size


def _first_byte(http: Http, file: RemoteFile, headers: dict[str, str]) -> Reply:
    source = Source(http, file)

    def attempt() -> Reply:
        with source.open(headers) as stream:
            if stream.reply.status == 206 and stream.reply.headers.get("content-length") == "1":
                # A body that was read leaves the connection fit for the next request.
                list(stream.chunks())
            return stream.reply

    return http.retry(attempt)


def download(http: Http, file: RemoteFile, into: BinaryIO, on_bytes: Callable[[int], None]) -> str:
    """Fills the empty file `into`, and returns its SHA-256. `on_bytes` also hears of bytes that come twice."""
    from auditor.fetchers.http.downloads import Download

    return Download(http, file, into, on_bytes).run()


def open_ranges(http: Http, file: RemoteFile, on_bytes: Callable[[int], None]) -> BinaryIO | None:
    """A seekable file that fetches what is read, or None when the server has no ranges. No digest is verified."""
    from auditor.fetchers.http.ranges import NoRanges, RangeFile

    try:
        return cast(BinaryIO, RangeFile(http, file, on_bytes))
    except NoRanges:
        return None
