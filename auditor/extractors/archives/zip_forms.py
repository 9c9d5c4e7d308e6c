"""The forms of a zip that clients read and a registry refuses. The archive must have been read whole before.

Source: warehouse/utils/zipfiles.py for PyPI, and ZipArchiveHelpers.cs for the NuGet gallery.
"""

import os
import re
import struct
import zipfile
from collections.abc import Iterator
from typing import BinaryIO

# Its flags, its packed and unpacked size, and the lengths of its name and of its extra fields.
_LOCAL_HEADER = struct.Struct("<6xH10xLLHH")
# Its counts of entries on this disk and in all, the directory's offset, and the length of its comment.
_END = struct.Struct("<4s4xHH4xLH")
# Its own length, the two counts, and the directory's offset.
_END_64 = struct.Struct("<4sQ12xQQ8xQ")
_END_MAGIC, _END_64_MAGIC = b"PK\x05\x06", b"PK\x06\x06"
_DIRECTORY_ENTRY_BYTES, _LOCATOR_BYTES = 46, 20
_DATA_DESCRIPTOR, _UTF8_NAME = 0x8, 0x800
_ZIP64, _UNICODE_PATH = 0x0001, 0x7075
_SEE_ZIP64 = 0xFFFFFFFF
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def ambiguous_forms(file: BinaryIO) -> list[str]:
    """Those that two readers might take differently, and that PyPI therefore refuses."""
    archive = zipfile.ZipFile(file)
    entries = archive.infolist()
    forms = [form for entry in entries for form in _of_member(file, entry)]
    names = sum(len(_raw_name(entry)) + len(entry.extra) + len(entry.comment) for entry in entries)
    file.seek(archive.start_dir + _DIRECTORY_ENTRY_BYTES * len(entries) + names)
    return list(dict.fromkeys([*forms, *_of_end(file, len(entries), archive.start_dir)]))


def newest_date(file: BinaryIO) -> str:
    year, month, day, *_ = max(entry.date_time for entry in zipfile.ZipFile(file).infolist())
    return f"{year}-{month:02}-{day:02}"


def names_with_double_slash(file: BinaryIO) -> list[str]:
    return [name[:200] for name in zipfile.ZipFile(file).namelist() if re.search(r"[/\\]{2}", name)][:3]


def _raw_name(entry: zipfile.ZipInfo) -> bytes:
    return entry.orig_filename.encode("utf-8" if entry.flag_bits & _UTF8_NAME else "cp437")


def _of_member(file: BinaryIO, entry: zipfile.ZipInfo) -> Iterator[str]:
    if entry.comment:
        yield "a comment on a member"
    if _CONTROL.search(entry.orig_filename) or _raw_name(entry) != entry.orig_filename.encode():
        yield "a name that is not printable UTF-8"
    file.seek(entry.header_offset)
    flags, packed, size, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(_exactly(file, _LOCAL_HEADER.size))
    file.seek(name_bytes, os.SEEK_CUR)
    extras = _extra_fields(file.read(extra_bytes))
    if extras is None:
        yield "a malformed or repeated extra field"
    elif flags & _DATA_DESCRIPTOR:
        yield "data descriptors, as a streaming writer leaves"
    else:
        sizes_64 = extras.get(_ZIP64, b"")
        if len(sizes_64) >= 16:
            packed = int.from_bytes(sizes_64[8:16], "little")
        if sizes_64 and size == _SEE_ZIP64:
            size = int.from_bytes(sizes_64[:8], "little")
        if len(sizes_64) == 8:
            packed = size
        if (packed, size) != (entry.compress_size, entry.file_size):
            yield "a member whose two headers give different sizes"


def _extra_fields(data: bytes) -> dict[int, bytes] | None:
    fields: dict[int, bytes] = {}
    offset = 0
    while offset < len(data):
        kind, length = struct.unpack("<HH", data[offset : offset + 4].ljust(4, b"\xff"))
        offset += 4 + length
        if offset > len(data) or (kind in fields and kind in (_ZIP64, _UNICODE_PATH)):
            return None
        fields[kind] = data[offset - length : offset]
    return fields if len(fields.get(_ZIP64, b"")) in (0, 8, 16, 24, 28) else None


def _of_end(file: BinaryIO, entries: int, directory: int) -> Iterator[str]:
    """`file` stands after the directory."""
    start = file.tell()
    magic, length, *stated = _END_64.unpack(_exactly(file, _END_64.size))
    is_zip64 = magic == _END_64_MAGIC
    if is_zip64 and length != _END_64.size - 12:
        yield "extensible data in the zip64 record"
        return
    if is_zip64:
        start += _END_64.size + _LOCATOR_BYTES
    file.seek(start)
    magic, *plain, comment_bytes = _END.unpack(_exactly(file, _END.size))
    if magic != _END_MAGIC or (stated if is_zip64 else plain) != [entries, entries, directory]:
        yield "an end record that disagrees with the directory"
    elif file.seek(0, os.SEEK_END) != start + _END.size + comment_bytes:
        yield "bytes after the zip's end"


def _exactly(file: BinaryIO, count: int) -> bytes:
    return file.read(count).ljust(count, b"\0")
