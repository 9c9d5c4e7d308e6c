"""Zip archives. zipfile reads the directory, which is then held to the members that it lists."""

import posixpath
import re
import stat
import struct
import zipfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import BinaryIO, cast
from urllib.parse import unquote

from auditor import limits
from auditor.errors import LimitError, ReadError
from auditor.extractors.archives.members import Member
from auditor.extractors.bounded import BoundedReads
from auditor.extractors.zip_data import LOCAL_MAGIC, ZipData

# A zip starts with a member or, if it is empty, with the end of its directory.
ZIP_MAGICS = (LOCAL_MAGIC, b"PK\x05\x06")
_DIRECTORY_ENTRY = b"PK\x01\x02"
_NUSPEC = re.compile(r"[^/]*\.nuspec")
_APK_CONTENT = re.compile(r"classes\d*\.dex|resources\.arsc")


class _DirectoryReads(BoundedReads):
    """zipfile makes an object of each entry before anyone can count them."""

    def read(self, size: int = -1) -> bytes:
        data = super().read(size)
        if data.count(_DIRECTORY_ENTRY) > limits.MEMBERS:
            raise LimitError(f"it has more than {limits.MEMBERS} members")
        return data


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
        data = ZipData(file, entry, end, may_end_early=is_apk)
        if wanted and (_is_link(entry) or wanted(posixpath.normpath(path))):
            data.plan()
        files.append((path, entry, data))

    for path, entry, data in files:
        link = None
        if _is_link(entry):
            link = b"".join(data.chunks()).decode(errors="replace")
        backslashes = "\\" in entry.orig_filename
        yield Member(path, entry.file_size, data.chunks, link, crc=entry.CRC, packed=data, backslashes=backslashes)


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
