"""One temporary file for all that is set aside while the layers stream by."""

import io
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple

from auditor import limits
from auditor.binaries.forward import CHUNK_BYTES
from auditor.doctor.image import bounds
from auditor.errors import ReadError


class Spooled(NamedTuple):
    in_file: int
    in_spool: int
    size: int


@dataclass(slots=True)
class Excerpt:
    """The parts of one file that were kept."""

    size: int
    # It has only what a loader reads of a library.
    partial: bool
    pieces: list[Spooled] = field(default_factory=list)


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = 0

    def add(self, data: bytes, in_file: int = 0) -> Spooled:
        piece = Spooled(in_file, self.size, len(data))
        if self.size + len(data) > bounds.KEPT_BYTES:
            raise ReadError(f"what must be kept of its libraries is over {limits.limit_text(bounds.KEPT_BYTES)}")
        self._file.seek(self.size)
        self._file.write(data)
        self.size += len(data)
        return piece

    def read(self, piece: Spooled) -> bytes:
        self._file.seek(piece.in_spool)
        return self._file.read(piece.size)

    def take_back(self, size: int) -> None:
        """Forget all that was added since the spool had this size."""
        self.size = size

    def restore(self, excerpt: Excerpt) -> BinaryIO:
        """The file at its full size, with holes where nothing was kept. The readers of libraries need a real one."""
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - the caller closes it
        for piece in excerpt.pieces:
            copy.seek(piece.in_file)
            self._file.seek(piece.in_spool)
            for done in range(0, piece.size, CHUNK_BYTES):
                copy.write(self._file.read(min(CHUNK_BYTES, piece.size - done)))
        copy.truncate(excerpt.size)
        copy.seek(0)
        return copy


class ExcerptWriter:
    """Stands in for a file that is written from front to back. What a seek passes over is not kept."""

    def __init__(self, spool: Spool, size: int) -> None:
        self._spool = spool
        self._position = 0
        self.excerpt = Excerpt(size, partial=False)

    def write(self, data: bytes) -> None:
        piece = self._spool.add(data, self._position)
        self._position += piece.size
        pieces = self.excerpt.pieces
        if pieces and pieces[-1].in_file + pieces[-1].size == piece.in_file:
            pieces[-1] = pieces[-1]._replace(size=pieces[-1].size + piece.size)
        else:
            pieces.append(piece)

    def writelines(self, chunks: Iterable[bytes]) -> None:
        for chunk in chunks:
            self.write(chunk)

    def seek(self, distance: int, whence: int) -> None:
        if whence != io.SEEK_CUR:
            raise io.UnsupportedOperation("seek")
        self._position += distance

    def truncate(self) -> None:
        """The excerpt knows its size."""

    def flush(self) -> None:
        """The spool is flushed when it is read."""
