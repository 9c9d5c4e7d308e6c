"""Zip archives. zipfile reads the directory, which is then held to the members that it lists."""

import io
import posixpath
import re
import stat
import struct
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import IO, BinaryIO, cast
from urllib.parse import unquote

from auditor import limits
from auditor.errors import LimitError, ReadError
from auditor.extractors.archives.compression import InflateError, crc32, inflated
from auditor.extractors.archives.deflate import inflate_part
from auditor.extractors.archives.kinds import ZIP_MEMBER_MAGIC
from auditor.extractors.archives.members import Member
from auditor.model.packed import HEAD_BYTES, SMALL_BYTES, TAIL_BYTES, Piece, ReadsAhead

_DIRECTORY_ENTRY = b"PK\x01\x02"
_NUSPEC = re.compile(r"[^/]*\.nuspec")
_APK_CONTENT = re.compile(r"classes\d*\.dex|resources\.arsc")

_LOCAL_HEADER = struct.Struct("<4s22xHH")
# More than a member's name and extra fields take in any real package.
_USUAL_HEADER_BYTES = 1_024
_LONGEST_DATA_DESCRIPTOR = 24
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
# Methods that Python's zipfile reads, and so pip. Any other is a fault of the package.
_RARE_METHODS = (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_BEST_DEFLATE_RATIO = 1032
_INPUT_BYTES = 1 << 18


def zip_members(file: BinaryIO, wanted: Callable[[str], bool] | None = None) -> Iterator[Member]:
    """Every member. `wanted` tells beforehand which ones will be read, where that is not all of them."""
    archive = _read_directory(file)
    entries = sorted(archive.infolist(), key=lambda entry: entry.header_offset)
    names = [entry.filename for entry in entries]
    is_nupkg = any(map(_NUSPEC.fullmatch, names))
    # Android's tools leave gaps between members, and put the signature between the last one and the directory.
    is_apk = "AndroidManifest.xml" in names and any(map(_APK_CONTENT.fullmatch, names))
    if sum(entry.file_size for entry in entries) > limits.UNPACKED_BYTES:
        raise LimitError(f"unpacked, it is over {limits.limit_text(limits.UNPACKED_BYTES)}")
    offsets = [entry.header_offset for entry in entries] + [archive.start_dir]
    if entries and (offsets[0] < 0 or (offsets[0] > 0 and not is_apk)):
        raise ReadError("the zip directory does not match its members")

    files = []
    for entry, (_, end) in zip(entries, pairwise(offsets), strict=True):
        path = _path_of(entry, is_nupkg)
        if path.endswith("/") and not entry.file_size:
            continue
        data = _ZipData(file, entry, end, may_end_early=is_apk)
        if wanted and (_is_link(entry) or wanted(posixpath.normpath(path))):
            data.plan()
        files.append((path, entry, data))

    for path, entry, data in files:
        link = None
        if _is_link(entry):
            link = b"".join(data.chunks()).decode(errors="replace")
        backslashes = "\\" in entry.orig_filename
        yield Member(path, entry.file_size, data.chunks, link, crc=entry.CRC, packed=data, backslashes=backslashes)


class BoundedReads(io.RawIOBase):
    """zipfile reads as much as a header tells it to. This stands between it and the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1) -> bytes:
        if size > limits.DIRECTORY_BYTES:
            raise LimitError(f"the archive's directory is over {limits.limit_text(limits.DIRECTORY_BYTES)}")
        if size < 0:
            size = limits.DIRECTORY_BYTES
        return self._file.read(size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


class _DirectoryReads(BoundedReads):
    """zipfile makes an object of each entry before anyone can count them."""

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        if data.count(_DIRECTORY_ENTRY) > limits.MEMBERS:
            raise LimitError(f"it has more than {limits.MEMBERS} members")
        return data


def _read_directory(file: BinaryIO) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(cast(BinaryIO, _DirectoryReads(file)))
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OverflowError, struct.error) as error:
        raise ReadError(f"the zip archive is truncated or damaged ({error})") from error


def _path_of(entry: zipfile.ZipInfo, is_nupkg: bool) -> str:
    name = entry.filename
    if is_nupkg:
        # NuGet percent-encodes names when it packs them.
        name = unquote(name)
    return name.replace("\\", "/")


def _is_link(entry: zipfile.ZipInfo) -> bool:
    unix_mode = entry.external_attr >> 16
    return stat.S_ISLNK(unix_mode) and entry.file_size <= limits.NAME_BYTES


class _ZipData:
    """The bytes of one member. `end` is where the next starts. With `may_end_early`, a gap may come before that."""

    def __init__(self, file: BinaryIO, entry: zipfile.ZipInfo, end: int, *, may_end_early: bool) -> None:
        self._file = file
        self._entry = entry
        self._end = end
        self._may_end_early = may_end_early
        self._offset: int | None = None
        # How many packed bytes the file has been told to expect, and how many unpacked ones the reader needs.
        self._announced = entry.compress_size
        self._needed: int | None = None
        self._unpacked = 0

    @property
    def packed_size(self) -> int:
        return self._entry.compress_size

    def plan(self) -> None:
        """Announces what a quick read takes first: all of a small member, and the ends of a large one."""
        start = self._entry.header_offset
        if self.packed_size <= SMALL_BYTES:
            self._will_read(start, self._end)
            return
        self._announced = HEAD_BYTES
        self._will_read(start, start + _USUAL_HEADER_BYTES + HEAD_BYTES)
        if ".so" in self._entry.filename:
            self._will_read(self._end - _LONGEST_DATA_DESCRIPTOR - TAIL_BYTES, self._end)

    def expect(self, count: int | None) -> None:
        self._needed = count

    def chunks(self) -> Iterator[bytes]:
        entry = self._entry
        self._check_method()
        chunks = self._packed_chunks(self._data_offset())
        # A reader that stops early never reaches the check at the end, and takes the recorded size on trust.
        if entry.file_size > entry.compress_size * _BEST_DEFLATE_RATIO:
            raise ReadError(f"{entry.filename} is damaged: it cannot inflate to the size recorded")
        if entry.compress_type == zipfile.ZIP_DEFLATED:
            chunks = inflated(chunks)
        size = 0
        crc = 0
        try:
            for chunk in chunks:
                size += len(chunk)
                if size > entry.file_size:
                    break
                self._unpacked = size
                crc = crc32(chunk, crc)
                yield chunk
        except InflateError as error:
            raise ReadError(f"{entry.filename} is damaged: it does not inflate") from error
        if size != entry.file_size or crc != entry.CRC:
            raise ReadError(f"{entry.filename} is damaged: its size or CRC is not the one recorded")

    def piece(self, packed_start: int, packed_end: int) -> Piece | None:
        self._file.seek(self._data_offset() + packed_start)
        part = self._file.read(packed_end - packed_start)
        if self._entry.compress_type == zipfile.ZIP_STORED:
            return Piece(part, part, packed_start)
        is_tail = packed_end == self.packed_size
        piece = inflate_part(part, ends_stream=is_tail)
        if piece and is_tail:
            return replace(piece, offset=self._entry.file_size - len(piece.data))
        return piece

    def _check_method(self) -> None:
        entry = self._entry
        if entry.flag_bits & _ENCRYPTED:
            raise ReadError(f"{entry.filename} is encrypted")
        message = f"{entry.filename} uses zip method {entry.compress_type}; only store and deflate are read"
        if entry.compress_type in _RARE_METHODS:
            raise LimitError(message)
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ReadError(message)

    def _data_offset(self) -> int:
        """Members must lie side by side: overlap makes a zip bomb, and a gap can hide a member from the directory."""
        if self._offset is not None:
            return self._offset
        entry = self._entry
        mismatch = ReadError(f"the zip directory does not match its member {entry.filename}")
        name = entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF8_NAME else "cp437")
        if entry.header_offset + _LOCAL_HEADER.size > self._end or self._end > limits.PACKAGE_BYTES:
            raise mismatch
        self._file.seek(entry.header_offset)
        header = self._file.read(_LOCAL_HEADER.size + len(name))
        if not header.startswith(ZIP_MEMBER_MAGIC) or header[_LOCAL_HEADER.size :] != name or not name:
            raise mismatch
        _, name_size, extra_size = _LOCAL_HEADER.unpack_from(header)
        start: int = entry.header_offset + _LOCAL_HEADER.size + name_size + extra_size
        gap = self._end - start - entry.compress_size
        if name_size != len(name) or gap < 0 or (gap > _LONGEST_DATA_DESCRIPTOR and not self._may_end_early):
            raise mismatch
        self._offset = start
        return start

    def _packed_chunks(self, offset: int) -> Iterator[bytes]:
        done = 0
        while done < self.packed_size:
            if done == self._announced:
                self._announced = self._likely_end(done)
                self._will_read(offset + done, offset + self._announced)
            # `piece` may have moved the file since the last chunk.
            self._file.seek(offset + done)
            chunk = self._file.read(min(self._announced - done, _INPUT_BYTES))
            if not chunk:
                return
            done += len(chunk)
            yield chunk

    def _likely_end(self, done: int) -> int:
        """How far the packed bytes must be read, if the rest packs as well as the `done` bytes so far."""
        if self._needed is None or not self._unpacked:
            return self.packed_size
        estimate = done * self._needed // self._unpacked
        # A little too much is cheaper than one more request.
        end = max(estimate, done) * 21 // 20 + HEAD_BYTES
        if end > self.packed_size * 3 // 4:
            return self.packed_size
        return end

    def _will_read(self, start: int, end: int) -> None:
        if isinstance(self._file, ReadsAhead):
            self._file.will_read(start, end)
