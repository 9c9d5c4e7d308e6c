"""An ELF file's header, program headers and dynamic section. They are given as bytes, from a file or a stream."""

import struct
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from elftools.elf.enums import ENUM_D_TAG_COMMON, ENUM_P_TYPE_BASE

# ELFFile would import all that reads DWARF, and would build every structure anew for each file.
from elftools.elf.structs import ELFStructs

from auditor.binaries.bounds import bounded_count
from auditor.errors import BinaryError

HEADER_BYTES = 64
# How much of a PT_NOTE segment is looked at.
NOTE_BYTES = 1_024

_WORD_BITS = {b"\x01": 32, b"\x02": 64}
_BYTE_ORDERS: dict[bytes, Literal["little", "big"]] = {b"\x01": "little", b"\x02": "big"}
_SEGMENT_FIELDS = {32: "III4xI4xII", 64: "IIQQ8xQ8xQ"}
_SEGMENT_TYPES = {number: name for name, number in ENUM_P_TYPE_BASE.items() if isinstance(number, int)}
_DYNAMIC_FIELDS = {32: "II", 64: "QQ"}
_TAG_NAMES = {number: name for name, number in ENUM_D_TAG_COMMON.items() if isinstance(number, int)}


class ByteRange(NamedTuple):
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class Segment(NamedTuple):
    # Such as PT_LOAD. Empty for a type that pyelftools has no name for.
    p_type: str
    p_flags: int
    p_offset: int
    p_vaddr: int
    p_filesz: int
    p_align: int


class ElfHeader:
    """Says where the program headers are, and how they and every other structure are laid out."""

    def __init__(self, start: bytes) -> None:
        if start[4:5] not in _WORD_BITS or start[5:6] not in _BYTE_ORDERS:
            raise BinaryError("damaged ELF file: its word size or byte order is unknown")
        self.word_bits = _WORD_BITS[start[4:5]]
        self.byte_order = _BYTE_ORDERS[start[5:6]]
        self.structs = _structs(self.byte_order, self.word_bits)
        self.size: int = self.structs.Elf_Ehdr.sizeof()
        if len(start) < self.size:
            raise BinaryError("damaged ELF file: its header is cut short")
        self.fields: Any = self.structs.Elf_Ehdr.parse(start[: self.size])

    def layout(self, fields: str) -> struct.Struct:
        """For tables that are long, or are read of every file in an image: pyelftools takes too long over them."""
        return struct.Struct(("<" if self.byte_order == "little" else ">") + fields)

    def segment_table(self) -> ByteRange:
        size = bounded_count(self.fields.e_phnum, "program headers") * self.structs.Elf_Phdr.sizeof()
        return ByteRange(self.fields.e_phoff, self.fields.e_phoff + size)

    def segments(self, table: bytes) -> list[Segment]:
        segments = []
        for entry in self.layout(_SEGMENT_FIELDS[self.word_bits]).iter_unpack(table):
            if self.word_bits == 32:
                kind, offset, address, size, flags, align = entry
            else:
                kind, flags, offset, address, size, align = entry
            segments.append(Segment(_SEGMENT_TYPES.get(kind, ""), flags, offset, address, size, align))
        return segments

    def dynamic_table(self, segment: Segment) -> ByteRange:
        """The whole entries of a PT_DYNAMIC segment."""
        entry_size = self.structs.Elf_Dyn.sizeof()
        size = bounded_count(segment.p_filesz // entry_size, "dynamic entries") * entry_size
        return ByteRange(segment.p_offset, segment.p_offset + size)

    def tags(self, table: bytes) -> defaultdict[str, list[int]]:
        """The values of the dynamic entries, by names such as DT_NEEDED."""
        tags = defaultdict(list)
        for number, value in self.layout(_DYNAMIC_FIELDS[self.word_bits]).iter_unpack(table):
            if number == 0:
                break
            if number in _TAG_NAMES:
                tags[_TAG_NAMES[number]].append(value)
        return tags


def of_type(segments: Iterable[Segment], kind: str) -> list[Segment]:
    return [segment for segment in segments if segment.p_type == kind]


def tag_value(tags: defaultdict[str, list[int]], tag: str) -> int:
    """Of several entries, the loader takes the last."""
    if not tags[tag]:
        raise BinaryError(f"its dynamic section lacks {tag}")
    return tags[tag][-1]


def room_of(tag: str, tags: defaultdict[str, list[int]], segments: Iterable[Segment]) -> ByteRange:
    """In the file: from the table that a dynamic entry points to, to the end of its segment."""
    address = tag_value(tags, tag)
    for segment in of_type(segments, "PT_LOAD"):
        if 0 <= address - segment.p_vaddr < segment.p_filesz:
            return ByteRange(address - segment.p_vaddr + segment.p_offset, segment.p_offset + segment.p_filesz)
    raise BinaryError(f"{tag} points outside the file")


@lru_cache
def _structs(byte_order: str, word_bits: int) -> Any:
    """Without the types of segment and section that are peculiar to one CPU, none of which is read."""
    structs = ELFStructs(little_endian=byte_order == "little", elfclass=word_bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs
