"""Reads a stream from front to back, while other threads hash and decompress what comes next."""

import hashlib
import io
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, cast

from auditor.binaries.forward import ForwardReader
from auditor.errors import ReadError
from auditor.extractors.archives.compression import decompressed, is_compressed, reporting_damage
from auditor.extractors.archives.members import chunks_of

_CHUNKS_AHEAD = 6
_MAGIC_BYTES = 4
_OTHER_FORMATS = {
    b"\xfd7zX": "xz data",
    b"\x04\x22\x4d\x18": "lz4 data",
    b"PK\x03\x04": "a zip archive",
    b"7z\xbc\xaf": "a 7z archive",
}


class Unpacking:
    """The bytes of a blob, decompressed if need be. `digest` is of the blob as it is stored."""

    def __init__(self, stored: Iterator[bytes]) -> None:
        self._stored = stored
        self._hash = hashlib.sha256()
        self.compressed = False

    @property
    def digest(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"

    @contextmanager
    def reader(self) -> Iterator[ForwardReader]:
        with _ahead(self._hashed()) as stored, reporting_damage("it"):
            raw = ForwardReader(stored)
            if other := _OTHER_FORMATS.get(raw.peek(_MAGIC_BYTES)):
                raise ReadError(f"it is {other}; unpack it first, since --root reads tar that is plain, gzip or zstd")
            self.compressed = is_compressed(raw.peek(_MAGIC_BYTES))
            if not self.compressed:
                yield raw
                return
            file = cast(IO[bytes], _AsFile(raw))
            with _ahead(chunks_of(decompressed(file))) as chunks:
                yield ForwardReader(chunks)

    def _hashed(self) -> Iterator[bytes]:
        for chunk in self._stored:
            self._hash.update(chunk)
            yield chunk


class _AsFile(io.RawIOBase):
    """For a decompressor. It can seek only to take back the first bytes, which tell the kind of compression."""

    def __init__(self, reader: ForwardReader) -> None:
        self._reader = reader

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        chunk = self._reader.take(len(buffer))
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if offset or whence != io.SEEK_SET or self._reader.position > _MAGIC_BYTES:
            raise io.UnsupportedOperation("seek")
        self._reader.skip_to(0)
        return 0


@contextmanager
def _ahead(chunks: Iterator[bytes]) -> Iterator[Iterator[bytes]]:
    """The same chunks, made by another thread a little before they are needed."""
    worker = ThreadPoolExecutor(max_workers=1)

    def made() -> Iterator[bytes]:
        ordered = deque(worker.submit(next, chunks, b"") for _ in range(_CHUNKS_AHEAD))
        while chunk := ordered.popleft().result():
            ordered.append(worker.submit(next, chunks, b""))
            yield chunk

    try:
        yield made()
    finally:
        worker.shutdown(cancel_futures=True)
