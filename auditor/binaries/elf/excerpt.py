"""Picks out of a passing ELF file what a loader reads: the headers, the dynamic section and the tables that it names.

An image has thousands of ELF files, and a few dozen will be asked for. So nothing is interpreted here: the bytes are
set aside, and the ordinary reader parses those that are needed.
"""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from auditor import limits
from auditor.binaries.elf.headers import NOTE_BYTES, ByteRange, ElfHeader, Segment, of_type, room_of, tag_value
from auditor.binaries.forward import ForwardReader, Truncated
from auditor.errors import BinaryError

# Linkers put the tables at the start, and patchelf moves some to the end. Where they are shows only in the dynamic
# section, which comes between the two. So this much of each end is held until the file has passed.
_END_BYTES = 16 * limits.MIB
_FIRST_BYTES = 4_096
_MOST_SEGMENTS = 64
# None of these states its size: each ends where the next table starts.
_UNSIZED_TABLES = ("DT_HASH", "DT_GNU_HASH", "DT_SYMTAB", "DT_VERSYM", "DT_VERDEF", "DT_VERNEED")
# These usually follow them.
_OTHER_ADDRESSES = ("DT_RELA", "DT_INIT", "DT_REL", "DT_JMPREL", "DT_RELR")


class Part(NamedTuple):
    offset: int
    data: bytes


class _NotHeld(Exception):
    """A table lies in a part of the file that has passed."""


def loader_parts(reader: ForwardReader, size: int) -> list[Part] | None:
    """`reader` stands at the start of the file. None if only the whole file would do."""
    first = reader.peek(min(size, _FIRST_BYTES))
    try:
        header = ElfHeader(first)
        table = header.segment_table()
        if table.end > len(first):
            # Some tools move the program headers to the end, and the dynamic section with them.
            held = _hold(reader, size, ByteRange(0, 0))
            return _parts(held, header, header.segments(_cut(held, table)))
        segments = header.segments(first[table.start : table.end])
        dynamic = of_type(segments, "PT_DYNAMIC")
        if not dynamic:
            return [Part(0, first)]
        return _parts(_hold(reader, size, header.dynamic_table(dynamic[0])), header, segments)
    except (_NotHeld, BinaryError):
        return None


def _hold(reader: ForwardReader, size: int, dynamic: ByteRange) -> list[Part]:
    """Both ends of the file, and its dynamic section."""
    if dynamic.end > size:
        raise _NotHeld
    start = reader.position
    wanted = [ByteRange(0, min(size, _END_BYTES)), dynamic, ByteRange(max(0, size - _END_BYTES), size)]
    held = []
    for each in _merged(wanted):
        if not reader.skip_to(start + each.start):
            raise Truncated
        offset = each.start
        for chunk in reader.chunks(each.size):
            held.append(Part(offset, chunk))
            offset += len(chunk)
    return held


def _parts(held: list[Part], header: ElfHeader, segments: list[Segment]) -> list[Part]:
    if len(segments) > _MOST_SEGMENTS:
        raise _NotHeld
    wanted = [ByteRange(0, header.size), header.segment_table()]
    for note in of_type(segments, "PT_NOTE"):
        wanted.append(ByteRange(note.p_offset, note.p_offset + min(note.p_filesz, NOTE_BYTES)))
    for segment in of_type(segments, "PT_DYNAMIC"):
        dynamic = header.dynamic_table(segment)
        wanted += [dynamic, *_tables(header.tags(_cut(held, dynamic)), of_type(segments, "PT_LOAD"))]
    return [Part(each.start, _cut(held, each)) for each in _merged(wanted)]


def _tables(tags: defaultdict[str, list[int]], loads: list[Segment]) -> list[ByteRange]:
    """No table runs past its segment."""
    addresses = sorted(tag_value(tags, tag) for tag in ("DT_STRTAB", *_UNSIZED_TABLES, *_OTHER_ADDRESSES) if tags[tag])
    sizes = {"DT_STRTAB": tag_value(tags, "DT_STRSZ")}
    for tag in _UNSIZED_TABLES:
        if tags[tag]:
            address = tag_value(tags, tag)
            following = addresses[bisect_right(addresses, address) :]
            sizes[tag] = following[0] - address if following else _END_BYTES
    tables = []
    for tag, size in sizes.items():
        room = room_of(tag, tags, loads)
        tables.append(ByteRange(room.start, min(room.start + size, room.end)))
    return tables


def _merged(ranges: list[ByteRange]) -> list[ByteRange]:
    merged: list[ByteRange] = []
    for each in sorted(ranges):
        if merged and each.start <= merged[-1].end:
            merged[-1] = ByteRange(merged[-1].start, max(merged[-1].end, each.end))
        else:
            merged.append(each)
    return merged


def _cut(held: list[Part], wanted: ByteRange) -> bytes:
    pieces = []
    for part in held:
        if part.offset < wanted.end and wanted.start < part.offset + len(part.data):
            pieces.append(part.data[max(0, wanted.start - part.offset) : wanted.end - part.offset])
    data = b"".join(pieces)
    if len(data) != wanted.size:
        raise _NotHeld
    return data
