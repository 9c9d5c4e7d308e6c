"""Tar archives, plain or gzipped, read from front to back."""

import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, BinaryIO, cast

from isal import igzip, igzip_lib

from auditor import limits
from auditor.errors import ReadError
from auditor.extractors.bounded import BoundedReads
from auditor.extractors.members import Member, chunks_of

_GZIP_MAGIC = b"\x1f\x8b"


def is_tar(head: bytes) -> bool:
    return head.startswith(_GZIP_MAGIC) or head[257:262] == b"ustar"


def tar_members(file: BinaryIO) -> Iterator[Member]:
    gzipped = file.read(2) == _GZIP_MAGIC
    file.seek(0)
    stream = cast(IO[bytes], igzip.IGzipFile(fileobj=file, mode="rb")) if gzipped else file
    reads = BoundedReads(stream)
    with _reading(), tarfile.open(fileobj=cast(IO[bytes], reads), mode="r:") as archive:
        for count, entry in enumerate(archive, 1):
            if count > limits.MEMBERS or reads.tell() > limits.UNPACKED_BYTES:
                raise ReadError(f"it has more than {limits.MEMBERS} members, or unpacks to too much")
            # tarfile keeps every entry, and with it the entry's extended headers.
            entry.pax_headers = {}
            if max(len(entry.name), len(entry.linkname)) > limits.NAME_BYTES:
                raise ReadError(f"a member's name is longer than {limits.NAME_BYTES} bytes")
            if entry.isfile():
                yield Member(entry.name, entry.size, partial(_chunks, archive, entry))
            elif entry.issym():
                yield Member(entry.name, 0, lambda: iter(()), entry.linkname)
            elif entry.islnk():
                folder = "/" + posixpath.dirname(entry.name)
                yield Member(entry.name, 0, lambda: iter(()), posixpath.relpath("/" + entry.linkname, folder))
        # tarfile also stops, without a word, at a header that is damaged or missing.
        if reads.last_read != bytes(tarfile.BLOCKSIZE):
            raise ReadError("the tar archive is truncated or damaged (it has no end marker)")
        # Reading on to the end verifies gzip's CRC.
        if stream.read(limits.DIRECTORY_BYTES).strip(b"\0") or stream.read(1):
            raise ReadError("the tar archive has data after its end marker")


def _chunks(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Iterator[bytes]:
    with _reading():
        yield from chunks_of(cast(IO[bytes], archive.extractfile(entry)))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (tarfile.TarError, EOFError, igzip.BadGzipFile, igzip_lib.IsalError, ValueError, RecursionError) as error:
        raise ReadError(f"the tar archive is truncated or damaged ({error})") from error
