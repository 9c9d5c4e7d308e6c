"""Tar archives, plain or compressed, read from front to back."""

import io
import posixpath
import re
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, BinaryIO, cast

from auditor import limits
from auditor.binaries import sniff
from auditor.errors import LimitError, ReadError
from auditor.extractors.archives.compression import decompressed, is_compressed, reporting_damage
from auditor.extractors.archives.kinds import is_closed_archive
from auditor.extractors.archives.members import Member, chunks_of
from auditor.extractors.archives.zip import ZIP_MAGICS
from auditor.extractors.bounded import BoundedReads

# How much of a file to give `may_be_packed`.
PACKED_HEAD_BYTES = 4096
_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"(\d{1,9}) [^=]{1,256}=")
_LONG_NUMBER = re.compile(rb"(?<!\d)\d{256}")
# A plain header and one extended header, which any member may have.
_USUAL_HEADER_BYTES = 4 * tarfile.BLOCKSIZE
# What tarfile lets escape from a header that it misreads.
_MISREADINGS = (ValueError, LookupError, OverflowError, RecursionError)


class _TarReads(BoundedReads):
    """Bounds what tarfile reads between two members, all of which it holds in memory."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.in_header = True
        self.last_read = b""
        self._header_bytes = 0
        self._unusual_bytes = 0

    def start_header(self) -> None:
        self._unusual_bytes += max(self._header_bytes - _USUAL_HEADER_BYTES, 0)
        self.in_header = True
        self.last_read = b""
        self._header_bytes = 0

    def read(self, size: int = -1) -> bytes:
        if not self.in_header:
            return super().read(size)
        self._header_bytes += size
        if size < 0 or self._header_bytes > limits.DOCUMENT_BYTES or self._unusual_bytes > limits.DIRECTORY_BYTES:
            raise LimitError("the tar archive's headers are too large")
        previous = self.last_read
        self.last_read = super().read(size)
        if size and _is_pax_header(previous) and not _sound_pax(self.last_read):
            raise tarfile.ReadError("a bad extended header")
        return self.last_read


def is_tar(head: bytes) -> bool:
    return is_compressed(head) or head[257:262] == b"ustar"


def may_be_packed(head: bytes) -> bool:
    """Whether these first bytes are those of a tarball, or of a compressed file that holds an archive or a library."""
    if is_compressed(head):
        try:
            with reporting_damage("it"):
                head = decompressed(io.BytesIO(head)).read(tarfile.BLOCKSIZE)
        except ReadError:
            # bzip2 and zstd give nothing before the end of a large block.
            return True
        if not head:
            return True
    return is_tar(head) or head.startswith(ZIP_MAGICS) or bool(sniff(head)) or is_closed_archive("", head)


def tar_members(file: BinaryIO) -> Iterator[Member]:
    stream = decompressed(file)
    reads = _TarReads(stream)
    with _reading(), tarfile.open(None, "r:", cast(IO[bytes], reads), encoding="utf-8", errors="replace") as archive:
        for count, entry in enumerate(archive, 1):
            if count > limits.MEMBERS:
                raise LimitError(f"it has more than {limits.MEMBERS} members")
            # The offset is that of the next header, which tarfile would inflate its way to.
            if entry.size < 0 or archive.offset < entry.offset_data:
                raise tarfile.ReadError("a negative size")
            if archive.offset > limits.UNPACKED_BYTES:
                raise LimitError(f"unpacked, it is over {limits.limit_text(limits.UNPACKED_BYTES)}")
            reads.in_header = False
            member = _member(archive, entry)
            if member:
                yield member
            # tarfile keeps every entry with its extended headers, and copies the global ones into each.
            entry.pax_headers = {}
            entry.sparse = None
            archive.pax_headers = {}
            reads.start_header()
        # tarfile also stops, without a word, at a header that is damaged or missing.
        if reads.last_read != bytes(tarfile.BLOCKSIZE):
            raise ReadError("the tar archive is truncated or damaged (it has no end marker)")
        # Reading on to the end verifies the checksum of a compressed stream.
        if stream.read(limits.DIRECTORY_BYTES).strip(b"\0") or stream.read(1):
            raise ReadError("the tar archive has data after its end marker")


def _member(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Member | None:
    if entry.issym():
        return Member(entry.name, 0, lambda: iter(()), entry.linkname)
    if entry.islnk():
        folder = "/" + posixpath.dirname(entry.name)
        return Member(entry.name, 0, lambda: iter(()), posixpath.relpath("/" + entry.linkname, folder))
    if entry.isdir() or entry.isdev():
        return None
    # tar unpacks a member of an unknown type as a file.
    return Member(entry.name, entry.size, partial(_chunks, archive, entry))


def _chunks(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Iterator[bytes]:
    regions: list[tuple[int, int]] = cast(list[tuple[int, int]], entry.sparse) or []
    with _reading():
        if len(regions) > limits.TABLE_ENTRIES or any(min(region) < 0 for region in regions):
            raise tarfile.ReadError("a bad sparse file")
        yield from chunks_of(cast(IO[bytes], archive.extractfile(entry)))


def _is_pax_header(block: bytes) -> bool:
    type_flag = block[156:157]
    if type_flag not in _PAX_TYPES:
        return False
    try:
        return bool(tarfile.TarInfo.frombuf(block, "utf-8", "replace"))
    except tarfile.HeaderError:
        return False


def _sound_pax(data: bytes) -> bool:
    """Before Python 3.11.10 tarfile takes quadratic time and memory over overlapping records and long numbers."""
    position = 0
    while record := _PAX_RECORD.match(data, position):
        length = int(record[1])
        if length <= len(record[0]):
            break
        position += length
    return not data[position:].strip(b"\0") and not _LONG_NUMBER.search(data)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        with reporting_damage("the tar archive"):
            yield
    except (tarfile.TarError, *_MISREADINGS) as error:
        raise ReadError(f"the tar archive is truncated or damaged ({error})") from error
