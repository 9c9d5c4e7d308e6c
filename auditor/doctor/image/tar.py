"""Tar headers, read as container engines read them.

The standard tarfile takes ten times as long over a header as the decompressor takes over a small file, and keeps every
header in memory. An image has hundreds of thousands of them.
"""

import posixpath
import struct
import zlib
from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from auditor import limits
from auditor.binaries.forward import Truncated
from auditor.doctor.image import bounds
from auditor.errors import ReadError

BLOCK = 512
Kind = Literal["file", "folder", "symlink", "hardlink", "special"]

# Name, size, checksum, type, link target, magic and the name's prefix.
_HEADER = struct.Struct("100s24x12s12x8sc100s6s82x155s12x")
_KINDS: dict[bytes, Kind] = {
    b"1": "hardlink",
    b"2": "symlink",
    b"3": "special",
    b"4": "special",
    b"5": "folder",
    b"6": "special",
}
_PAX, _PAX_GLOBAL, _LONG_NAME, _LONG_LINK, _SPARSE = b"x", b"g", b"L", b"K", b"S"
_EXTENDED = (_PAX, _PAX_GLOBAL, _LONG_NAME, _LONG_LINK)
_MOST_EXTENDED_HEADERS = 8
_END = bytes(BLOCK)


class TarSource(Protocol):
    @property
    def position(self) -> int: ...

    def peek(self, count: int) -> bytes: ...

    def skip_to(self, position: int) -> bool: ...


class TarEntry(NamedTuple):
    # From the archive's top, without a slash at either end. Empty for the top itself.
    path: str
    kind: Kind
    size: int
    link: str


def tar_entries(source: TarSource, budget: bounds.Budget, *, needs_end: bool = False) -> Iterator[TarEntry]:
    """At each entry, `source` stands at the start of its contents. The caller may read any part of them.

    Some tools write a layer with no end marker, and the engines accept that. `needs_end` is for an archive that has
    no digest to show that it is whole.
    """
    extended: dict[bytes, bytes] = {}
    extended_count = 0
    while True:
        start = source.position
        block = source.peek(BLOCK)
        if block == _END or (not block and not needs_end):
            _check_end(source)
            return
        if len(block) < BLOCK:
            raise Truncated
        name, size_field, checksum, type_flag, link, magic, prefix = _HEADER.unpack(block)
        if _number(checksum) != _checksum(block, checksum):
            raise ReadError(f"it is damaged: the tar header at byte {start} has a wrong checksum")
        source.skip_to(start + BLOCK)
        size = _number(size_field)
        if type_flag in _EXTENDED:
            extended_count += 1
            if size > bounds.HEADER_BYTES or extended_count > _MOST_EXTENDED_HEADERS:
                raise ReadError(f"a file's tar headers are over {limits.limit_text(bounds.HEADER_BYTES)}, or too many")
            extended |= _parse_extended(type_flag, source.peek(size))
            budget.spend_on_header(size)
        else:
            name = name.partition(b"\0")[0]
            if prefix[0] and magic == b"ustar\0":
                name = prefix.partition(b"\0")[0] + b"/" + name
            entry = _entry(name, type_flag, size, link, extended)
            size = entry.size
            budget.spend(size, len(entry.path) - entry.path.rfind("/") + len(entry.link))
            yield entry
            extended, extended_count = {}, 0
        end = start + BLOCK + size
        if not source.skip_to(end):
            raise Truncated
        source.skip_to(end + -size % BLOCK)


def is_tar_header(block: bytes) -> bool:
    if len(block) < BLOCK:
        return False
    checksum = block[148:156]
    try:
        return _number(checksum) == _checksum(block[:BLOCK], checksum)
    except ReadError:
        return False


def clean_path(path: str) -> str:
    """As in TarEntry.path."""
    if "/." in path or "//" in path or path.startswith((".", "/")):
        cleaned = posixpath.normpath(path.lstrip("/"))
        if cleaned == ".." or cleaned.startswith("../"):
            raise ReadError(f"the entry {path[:200]} would be unpacked outside the image")
        return "" if cleaned == "." else cleaned
    return path.removesuffix("/")


def _entry(name: bytes, type_flag: bytes, size: int, link: bytes, extended: dict[bytes, bytes]) -> TarEntry:
    link = link.partition(b"\0")[0]
    is_sparse = type_flag == _SPARSE
    if extended:
        name = extended.get(b"path") or name
        link = extended.get(b"linkpath") or link
        size = _decimal(extended.get(b"size") or b"%d" % size)
        is_sparse |= any(key.startswith(b"GNU.sparse.") for key in extended)
    if is_sparse:
        raise ReadError("it holds a sparse file, which image layers should not; pack it without tar's --sparse")
    if len(name) > bounds.PATH_BYTES or len(link) > bounds.PATH_BYTES:
        raise ReadError(f"a path in it is longer than {bounds.PATH_BYTES} bytes")
    path = name.decode(errors="replace")
    # Tar unpacks an entry of an unknown type as a file.
    kind = _KINDS.get(type_flag, "file")
    if kind == "file" and path.endswith("/"):
        kind = "folder"
    if kind != "file":
        size = 0
    return TarEntry(clean_path(path), kind, size, link.decode(errors="replace"))


def _parse_extended(type_flag: bytes, data: bytes) -> dict[bytes, bytes]:
    if type_flag == _LONG_NAME:
        return {b"path": data.partition(b"\0")[0]}
    if type_flag == _LONG_LINK:
        return {b"linkpath": data.partition(b"\0")[0]}
    if type_flag == _PAX_GLOBAL:
        return {}
    records = {}
    start = 0
    while start < len(data):
        # A record is "LENGTH KEY=VALUE\n".
        digits = data[start : start + 12].partition(b" ")[0]
        end = start + _decimal(digits)
        if not start + len(digits) + 1 < end <= len(data):
            raise ReadError("it is damaged: an extended tar header does not parse")
        key, _, value = data[start + len(digits) + 1 : end - 1].partition(b"=")
        records[key] = value
        start = end
    return records


def _checksum(block: bytes, field: bytes) -> int:
    """The sum of the header's bytes, with spaces in the place of the field that holds it."""
    # The low half of Adler-32 is one more than the sum, if that is small enough. It is far quicker than sum().
    first = zlib.adler32(block[: BLOCK // 2]) & 0xFFFF
    second = zlib.adler32(block[BLOCK // 2 :]) & 0xFFFF
    return first - 1 + second - 1 - sum(field) + 8 * ord(" ")


def _number(field: bytes) -> int:
    if field[0] == 0x80:
        # GNU's binary form, for files of 8 GiB and more.
        return int.from_bytes(field[1:])
    digits = field.strip(b" \0") or b"0"
    if digits.strip(b"01234567"):
        raise ReadError("it is damaged, or no tar archive: a header does not parse")
    return int(digits, 8)


def _decimal(digits: bytes) -> int:
    if not digits.isdigit() or len(digits) > 20:
        raise ReadError("it is damaged: an extended tar header does not parse")
    return int(digits)


def _check_end(source: TarSource) -> None:
    """Reading on to the end also verifies the compression's checksum."""
    limit = source.position + bounds.TRAILING_BYTES
    while padding := source.peek(limits.MIB):
        if padding.strip(b"\0") or source.position > limit:
            raise ReadError("it is damaged: there is data after the end of the tar archive")
        source.skip_to(source.position + len(padding))
