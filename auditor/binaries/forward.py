"""Reads a stream of chunks from front to back. Archives and the libraries in them are both read this way."""

import os
from collections.abc import Iterator
from typing import IO

from auditor.errors import ReadError

CHUNK_BYTES = 1 << 20


class Truncated(ReadError):
    def __init__(self) -> None:
        super().__init__("it is truncated: the archive ends too early")


class ForwardReader:
    """Passes over bytes without copying them, which is what happens to most of an image or a provider."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._buffer = b""
        self._at = 0
        self._before_buffer = 0

    @property
    def position(self) -> int:
        return self._before_buffer + self._at

    def peek(self, count: int) -> bytes:
        """Fewer bytes only at the end of the stream."""
        self._fill(count)
        return self._buffer[self._at : self._at + count]

    def peek_at_least(self, count: int) -> bytes:
        """As `peek`, with the rest of the chunk in which those bytes end."""
        self._fill(count)
        return self._buffer[self._at :]

    def take(self, most: int) -> bytes:
        """What is at hand. Empty only at the end of the stream."""
        self._fill(1)
        chunk = self._buffer[self._at : self._at + most]
        self._at += len(chunk)
        return chunk

    def read(self, count: int) -> bytes:
        """Raises Truncated if the stream has fewer bytes."""
        return b"".join(self.chunks(count))

    def chunks(self, count: int) -> Iterator[bytes]:
        """Raises Truncated if the stream has fewer bytes."""
        end = self.position + count
        yield from self.up_to(count)
        if self.position < end:
            raise Truncated

    def up_to(self, count: int) -> Iterator[bytes]:
        """The next `count` bytes, or as many as there are."""
        while count > 0 and (chunk := self.take(count)):
            count -= len(chunk)
            yield chunk

    def until(self, marker: bytes) -> Iterator[bytes]:
        """The bytes before the next `marker`, or all that are left if there is none."""
        while len(self.peek(len(marker))) == len(marker):
            found = self._buffer.find(marker, self._at)
            if found >= 0:
                yield from self.up_to(found - self._at)
                return
            # The tail stays, as a marker may straddle two chunks.
            yield self.take(len(self._buffer) - self._at - len(marker) + 1)
        yield from self.rest()

    def rest(self) -> Iterator[bytes]:
        while chunk := self.peek_at_least(1):
            self._at += len(chunk)
            yield chunk

    def skip_to(self, position: int) -> bool:
        """False if the stream ends before. The reader then stands at its end."""
        while position > self._before_buffer + len(self._buffer):
            self._at = len(self._buffer)
            if not self.peek(1):
                return False
        self._at = position - self._before_buffer
        return True

    def _fill(self, count: int) -> None:
        missing = count - (len(self._buffer) - self._at)
        if missing <= 0:
            return
        pieces = [self._buffer[self._at :]]
        end = self._before_buffer + len(self._buffer)
        while missing > 0 and (chunk := self._chunk_at(end)):
            pieces.append(chunk)
            missing -= len(chunk)
            end += len(chunk)
        self._before_buffer += self._at
        # Joining a single piece copies nothing.
        self._buffer = b"".join(filter(None, pieces))
        self._at = 0

    def _chunk_at(self, offset: int) -> bytes:
        return next(self._chunks, b"")


class SeekingReader(ForwardReader):
    """For a file that can seek: what is passed over is never read. Several readers may share the file."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(iter(()))
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def skip_to(self, position: int) -> bool:
        if position <= self._before_buffer + len(self._buffer):
            return super().skip_to(position)
        self._before_buffer = min(position, self.size)
        self._buffer = b""
        self._at = 0
        return position <= self.size

    def _chunk_at(self, offset: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(CHUNK_BYTES)
