"""Opens jars and APKs as leniently as Java and Android do.

An application's archive may start with a launch script, have a signature between its members, or hold more classes
than any package. The strict reader of packages refuses all three.
"""

import shutil
import struct
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from auditor import limits
from auditor.binaries.streamed import read_streamed
from auditor.errors import ReadError
from auditor.extractors.archives.members import chunks_of
from auditor.extractors.archives.zip import BoundedReads
from auditor.model.library import Library

# RuntimeError is for an encrypted member, and NotImplementedError, which is one, for an unknown method.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError, struct.error)


class AppArchive:
    def __init__(self, archive: zipfile.ZipFile, outermost: "AppArchive | None") -> None:
        self._archive = archive
        self._outermost = outermost or self
        self._unpacked = 0
        self.names = sorted(set(archive.namelist()))

    def document(self, name: str) -> bytes:
        with self._open(name) as member:
            return member.read(limits.DOCUMENT_BYTES)

    def libraries(self, name: str, *, partial: bool = False) -> list[Library]:
        with self._open(name) as member:
            return read_streamed(name, self._archive.getinfo(name).file_size, chunks_of(member), partial=partial)

    @contextmanager
    def nested(self, name: str) -> Iterator["AppArchive"]:
        with tempfile.SpooledTemporaryFile(limits.DIRECTORY_BYTES) as copy:
            with self._open(name) as member:
                shutil.copyfileobj(member, copy)
            with open_archive(copy, self._outermost) as archive:
                yield archive

    def _open(self, name: str) -> IO[bytes]:
        member = self._archive.getinfo(name)
        # zipfile bounds what it inflates at a time only for these two.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ReadError(f"{name} uses zip method {member.compress_type}; only store and deflate are read")
        self._outermost._unpacked += member.file_size
        if self._outermost._unpacked > limits.UNPACKED_BYTES:
            raise ReadError(f"unpacked, it is over {limits.limit_text(limits.UNPACKED_BYTES)}")
        return self._archive.open(member)


@contextmanager
def open_archive(file: IO[bytes], outermost: AppArchive | None = None) -> Iterator[AppArchive]:
    try:
        with zipfile.ZipFile(_Seekable(file)) as archive:
            yield AppArchive(archive, outermost)
    except _DAMAGE as error:
        raise ReadError(f"the zip archive is truncated or damaged ({error})") from error


class _Seekable(BoundedReads):
    def seekable(self) -> bool:
        return True
