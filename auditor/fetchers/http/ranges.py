"""A remote file that fetches only what is read, in as few requests as it can."""

import bisect
import errno
import io
import os
from collections.abc import Callable
from typing import Any

from auditor import limits
from auditor.errors import FetchError
from auditor.fetchers.base import RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.http.retries import Transient
from auditor.fetchers.http.source import Source, check_size, span_of, validator_of, wrong_range
from auditor.model.urls import host
from auditor.records import record

_LEAST_BYTES = 1 << 15
_MOST_BYTES = 16 * limits.MIB
# A zip is read backwards from its end, and this much holds a wheel's directory and metadata.
_END_BYTES = 1 << 16
# Fetching a gap of this size takes less time than one more request does.
_BRIDGED_GAP_BYTES = 1 << 18


class NoRanges(FetchError):
    """The server sends whole files only."""


@record
class _FetchedBlock:
    start: int
    data: bytearray

    @property
    def end(self) -> int:
        return self.start + len(self.data)


class RangeFile(io.RawIOBase):
    def __init__(self, http: Http, file: RemoteFile, on_bytes: Callable[[int], None]) -> None:
        self._http = http
        self._on_bytes = on_bytes
        self._source = Source(http, file)
        self._validator: str | None = None
        self._size = 0
        self._position = 0
        # The start and end of each part that will be read, in order.
        self._planned: list[tuple[int, int]] = []
        self._blocks = [self._fetch(0, _LEAST_BYTES)]

    def will_read(self, start: int, end: int) -> None:
        bisect.insort(self._planned, (start, end))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._blocks = []
        super().close()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        position = origins[whence] + offset
        if position < 0:
            # As a real file does: zipfile relies on it for a file shorter than its trailer.
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return self.read()

    def read(self, size: int | None = -1) -> bytes:
        if self.closed:
            raise ValueError("read of a closed file")
        end = self._size
        if size is not None and size >= 0:
            end = min(end, self._position + size)
        pieces = []
        while self._position < end:
            block = self._block_at(self._position, end)
            piece = block.data[self._position - block.start : end - block.start]
            pieces.append(piece)
            self._position += len(piece)
        return b"".join(pieces)

    def _block_at(self, position: int, wanted_end: int) -> _FetchedBlock:
        for block in self._blocks:
            if block.start <= position < block.end:
                return block
        start = min(position, self._size - _END_BYTES)
        end = min(self._with_planned(max(wanted_end, position + _LEAST_BYTES)), start + _MOST_BYTES, self._size)
        # Nothing that is already here is fetched again.
        for block in self._blocks:
            if block.end <= position:
                start = max(start, block.end)
            else:
                end = min(end, block.start)
        # Members are read in order, so what lies behind is dropped. But the start is read twice: to tell the
        # format, and for the first member.
        self._blocks = [block for block in self._blocks if block.start == 0 or block.start > position]
        self._blocks.append(self._fetch(start, end))
        return self._blocks[-1]

    def _with_planned(self, end: int) -> int:
        """Moves the end of a request past the planned parts that follow closely."""
        for planned_start, planned_end in self._planned:
            if planned_start > end + _BRIDGED_GAP_BYTES:
                break
            end = max(end, planned_end)
        return end

    def _fetch(self, start: int, end: int) -> _FetchedBlock:
        data = bytearray()

        def attempt() -> None:
            with self._source.open({"Range": f"bytes={start + len(data)}-{end - 1}"}) as stream:
                count = self._checked_end(stream.reply, start + len(data), end) - start
                try:
                    for chunk in stream.chunks():
                        data.extend(chunk)
                        self._on_bytes(len(chunk))
                        if len(data) > count:
                            raise wrong_range(stream.reply)
                except Transient:
                    if len(data) < count:
                        raise
                if len(data) < count:
                    raise Transient(f"a range from {host(stream.reply.url)} was cut short")

        self._http.retry(attempt, progress=lambda: len(data) // limits.MIB)
        return _FetchedBlock(start, data)

    def _checked_end(self, reply: Reply, start: int, end: int) -> int:
        """Where the reply's bytes end, once it is sure that they are the ones asked for, of the same file."""
        if self._validator is None:
            self._learn_from_first(reply)
        span = span_of(reply)
        size_changed = reply.status == 416 or (span is not None and span.size != self._size)
        if size_changed or validator_of(reply.require()) != self._validator:
            raise FetchError(f"the file on {host(reply.url)} changed while it was being read")
        if not span or span.start != start or span.end != min(end, self._size):
            raise wrong_range(reply)
        return span.end

    def _learn_from_first(self, reply: Reply) -> None:
        if reply.status not in (416, 501):
            reply.require()
        span = span_of(reply)
        if not span:
            raise NoRanges(f"{host(reply.url)} serves no ranges")
        check_size(span.size)
        self._source.check_length(span.size)
        self._size = span.size
        self._validator = validator_of(reply)
