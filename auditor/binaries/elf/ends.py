"""Reads a large ELF library from its two ends, and leaves out the code between them.

Its names and symbol versions lie in its first pages, but only the dynamic section, near the end, says which of those
names are imports: `patchelf --remove-needed` changes no other byte. The ordinary reader runs on the bytes that are
known so far. Whenever it asks for others, those are looked for, and if they cannot be had the library is read whole.
"""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, cast

from auditor import limits
from auditor.binaries import read_libraries
from auditor.binaries.elf.headers import ByteRange, ElfHeader, Segment, of_type
from auditor.binaries.forward import ForwardReader
from auditor.errors import BinaryError
from auditor.model.library import Library
from auditor.model.packed import TAIL_BYTES, Packed, Piece

# The first bytes are kept in memory.
_MOST_FRONT_BYTES = 16 * limits.MIB
_MOST_ROUNDS = 16

# The earlier a piece starts before the bytes that are wanted, the fewer of them are unknown.
_RUN_UPS = (limits.MIB, 3 * limits.MIB)
# From further away than this, what lies between the dynamic section and the end is left out.
_FAR_BYTES = 2 * limits.MIB
_FAR_RUN_UP = limits.MIB // 2
_LARGEST_MARGIN = 2 * limits.MIB

_DYNAMIC_ENTRY_BYTES = 16
_FARTHEST_GOT_BYTES = limits.MIB
_MOST_TRIES = 16
# An entry with the tag DT_PLTGOT, and its value.
_GOT_ENTRY = re.compile(b"\x03\0{7}(?=(.{8}))", re.DOTALL)


class _KnownBytes(io.RawIOBase):
    """A library of which only parts are known. A read of anything else fails, and is noted in `wanted`."""

    def __init__(self, size: int, front: bytes) -> None:
        self.size = size
        self.front = front
        self.piece: Piece | None = None
        self.wanted: ByteRange | None = None
        self._position = 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}
        if origins[whence] + offset < 0:
            raise BinaryError("an offset lies before the file")
        self._position = origins[whence] + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        start = self._position
        end = self.size if size < 0 else min(start + size, self.size)
        if end <= start:
            return b""
        data = self.known(start, end)
        if data is None:
            self.wanted = self.wanted or ByteRange(start, end)
            raise BinaryError("these bytes were not read")
        self._position = end
        return data

    def known(self, start: int, end: int) -> bytes | None:
        if end <= len(self.front):
            return self.front[start:end]
        if self.piece and self.piece.offset is not None:
            return self.piece.known(start - self.piece.offset, end - start)
        return None


def read_from_ends(path: str, size: int, reader: ForwardReader, packed: Packed) -> list[Library] | None:
    """The same facts as a full read gives, but for GPU code and whatever else needs the section headers.

    None if it must be read whole, which also gives a damaged library its error. `reader` stays at the start for that.
    """
    file = _KnownBytes(size, reader.peek_at_least(1))
    pieces: Iterator[Piece] | None = None
    for _ in range(_MOST_ROUNDS):
        file.wanted = None
        libraries = _try_to_read(path, file)
        wanted = file.wanted
        if wanted is None:
            return libraries
        if wanted.end <= min(size // 2, _MOST_FRONT_BYTES):
            packed.expect(wanted.end)
            file.front = reader.peek_at_least(wanted.end)
            continue
        pieces = pieces or _pieces_around(wanted.start, size, file.front, packed)
        if not _find(file, wanted, pieces):
            return None
    return None


def _try_to_read(path: str, file: _KnownBytes) -> list[Library] | None:
    try:
        libraries = read_libraries(cast(BinaryIO, file), path, partial=True)
    except BinaryError:
        return None
    return [replace(library, partial=True) for library in libraries]


def _find(file: _KnownBytes, wanted: ByteRange, pieces: Iterator[Piece]) -> bool:
    for piece in pieces:
        file.piece = piece
        if file.known(wanted.start, wanted.end) is not None:
            return True
    return False


def _pieces_around(offset: int, size: int, front: bytes, packed: Packed) -> Iterator[Piece]:
    """Pieces that may hold the bytes at `offset` of a library of `size` bytes, the cheapest first."""
    end = packed.packed_size
    tail = packed.piece(end - TAIL_BYTES, end)
    packed_per_byte = end / size
    if tail and tail.data:
        yield tail
        packed_per_byte = TAIL_BYTES / len(tail.data)
    distance = int((size - offset) * packed_per_byte)

    if distance > _FAR_BYTES:
        # The distance is an estimate, from how well the tail packs.
        margin = min(distance // 10, _LARGEST_MARGIN)
        start = end - distance - margin - _FAR_RUN_UP
        piece = packed.piece(start, end - distance + margin) if start > 0 else None
        if piece:
            yield _placed(piece, front)
        return
    for run_up in _RUN_UPS:
        start = end - distance - run_up
        # By then, reading it whole costs little more.
        if start < end // 2:
            return
        piece = packed.piece(start, end)
        if piece:
            yield piece


def _placed(piece: Piece, front: bytes) -> Piece:
    """A piece from the middle has no known offset, unless the dynamic section is recognised in it.

    On x86-64 that section holds the address of the global offset table, whose first word holds the section's address.
    Where the two point at each other and lie as far apart as their addresses say, the piece is placed.
    """
    dynamic = _dynamic_segment(front)
    if piece.offset is not None or dynamic is None:
        return piece
    first_word = dynamic.p_vaddr.to_bytes(8, "little")
    tries = 0
    for entry in _GOT_ENTRY.finditer(piece.data):
        distance = int.from_bytes(entry[1], "little") - dynamic.p_vaddr
        if not dynamic.p_filesz <= distance < _FARTHEST_GOT_BYTES:
            continue
        tries += 1
        if tries > _MOST_TRIES:
            break
        # Any of the section's entries may be this one.
        for start in range(entry.start(), entry.start() - dynamic.p_filesz, -_DYNAMIC_ENTRY_BYTES):
            if piece.known(start + distance, len(first_word)) == first_word:
                return replace(piece, offset=dynamic.p_offset - start)
    return piece


def _dynamic_segment(front: bytes) -> Segment | None:
    """None unless the file has the word size and the byte order of x86-64."""
    try:
        header = ElfHeader(front)
        table = header.segment_table()
        if (header.word_bits, header.byte_order) != (64, "little") or table.end > len(front):
            return None
        for segment in of_type(header.segments(front[table.start : table.end]), "PT_DYNAMIC"):
            if segment.p_filesz <= limits.TABLE_ENTRIES * _DYNAMIC_ENTRY_BYTES:
                return segment
    except BinaryError:
        return None
    return None
