"""Copies a library from a stream to a file, leaving holes where GPU payloads would be.

Over 90% of a provider is payload that no reader needs. The section table that locates it comes last in an ELF
file, so fatbins are recognised as they stream by.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO

from auditor import limits
from auditor.binaries.fatbin import CONTAINER, CONTAINER_START, CUBIN_MAGIC, IMAGE, parse_image


class _Copier:
    def __init__(self, chunks: Iterator[bytes], file: BinaryIO) -> None:
        self._chunks = chunks
        self._file = file
        self._buffer = b""
        self._at = 0

    def peek(self, count: int) -> bytes:
        while len(self._buffer) - self._at < count:
            chunk = next(self._chunks, b"")
            if not chunk:
                break
            self._buffer = self._buffer[self._at :] + chunk
            self._at = 0
        return self._buffer[self._at : self._at + count]

    def advance(self, count: int, *, keep: bool) -> None:
        passed = 0
        while passed < count and self.peek(1):
            step = min(count - passed, len(self._buffer) - self._at)
            if keep:
                self._file.write(memoryview(self._buffer)[self._at : self._at + step])
            self._at += step
            passed += step
        if not keep:
            self._file.seek(passed, os.SEEK_CUR)

    def keep_until(self, marker: bytes) -> bool:
        """Copy up to the next `marker`; False when the stream ends first."""
        while len(self.peek(len(marker))) == len(marker):
            found = self._buffer.find(marker, self._at)
            if found >= 0:
                self.advance(found - self._at, keep=True)
                return True
            # The tail stays, as a marker may straddle two chunks.
            self.advance(len(self._buffer) - self._at - len(marker) + 1, keep=True)
        self.advance(len(marker), keep=True)
        return False


def copy_without_payloads(chunks: Iterator[bytes], file: BinaryIO) -> None:
    copier = _Copier(chunks, file)
    room = 0
    for _ in range(limits.GPU_IMAGES):
        image = parse_image(copier.peek(IMAGE.size), room)
        if image:
            copier.advance(image.header_size, keep=True)
            # The reader looks into a small cubin, to see whether it has any kernel.
            copier.advance(image.payload_size, keep=image.may_be_empty and copier.peek(len(CUBIN_MAGIC)) == CUBIN_MAGIC)
            room -= image.size
        elif copier.keep_until(CONTAINER_START):
            header = copier.peek(CONTAINER.size).ljust(CONTAINER.size, b"\0")
            [room] = CONTAINER.unpack(header)
            copier.advance(CONTAINER.size, keep=True)
        else:
            break
    copier.advance(limits.MEMBER_BYTES, keep=True)
    file.truncate()
    file.flush()
