"""Mach-O files, thin or universal. lief is given the header and the load commands of one slice, and no more."""

import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

from auditor import limits
from auditor.binaries.bounds import CutShort, bounded_count, parsing, read_table, string_at
from auditor.binaries.macho.signature import pages_match
from auditor.binaries.quiet_lief import MachO
from auditor.binaries.strings import with_string_facts
from auditor.errors import BinaryError
from auditor.model.library import Library, SignatureState
from auditor.policy import load_policy
from auditor.records import record

_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "arm"}
# A slice's offset and size, by the magic number of a universal file.
_SLICE_RECORDS = {0xCAFEBABE: struct.Struct(">8xII4x"), 0xCAFEBABF: struct.Struct(">8xQQ8x")}
# The magic number, the CPU, the file's type, and the count and the size of the load commands.
_HEADER = struct.Struct("<II4xIII")
_HEADER_SIZES = {0xFEEDFACF: 32, 0xFEEDFACE: 28}
_LOADABLE_TYPES = (2, 6, 8)  # executable, dylib, bundle

_COMMAND = MachO.LoadCommand.TYPE
_HARD_IMPORTS = (_COMMAND.LOAD_DYLIB, _COMMAND.REEXPORT_DYLIB, _COMMAND.LOAD_UPWARD_DYLIB)
_PLATFORM = MachO.BuildVersion.PLATFORMS
_SYSTEMS = {_PLATFORM.MACOS: "osx", _PLATFORM.IOS: "ios", _PLATFORM.MAC_CATALYST: "ios", _PLATFORM.IOS_SIMULATOR: "ios"}
_OLD_SYSTEMS = {_COMMAND.VERSION_MIN_MACOSX: "osx", _COMMAND.VERSION_MIN_IPHONEOS: "ios"}

_LONGEST_TRIE_NUMBER = 10


@record
class _Slice:
    file: BinaryIO
    offset: int
    size: int

    def read(self, offset: int, size: int, what: str) -> bytes:
        if offset + size > self.size:
            raise CutShort(f"{what} is cut short")
        return read_table(self.file, self.offset + offset, size, what)


def read_macho(file: BinaryIO, size: int, partial: bool) -> list[Library]:
    """With `partial`, nothing that takes a pass over the whole file: no signature and no strings."""
    libraries = []
    for part in _slices(file, size):
        with parsing("Mach-O file"):
            library = _read_slice(part, partial)
        if library:
            libraries.append(library)
    return libraries


def _slices(file: BinaryIO, size: int) -> list[_Slice]:
    magic, count = struct.unpack(">II", read_table(file, 0, 8, "the header"))
    record = _SLICE_RECORDS.get(magic)
    if record is None:
        return [_Slice(file, 0, size)]
    table = read_table(file, 8, count * record.size, "the table of slices")
    slices = [_Slice(file, offset, length) for offset, length in record.iter_unpack(table)]
    if not slices or any(part.offset + part.size > size for part in slices):
        raise CutShort("its slices are missing or cut short")
    if sum(part.size for part in slices) > size:
        raise BinaryError("its slices overlap")
    return slices


def _read_slice(part: _Slice, partial: bool) -> Library | None:
    header = part.read(0, _HEADER.size, "the header")
    if header.startswith(b"!<arch>"):
        return None
    magic, cpu, file_type, count, table_size = _HEADER.unpack(header)
    if magic not in _HEADER_SIZES:
        raise BinaryError("a slice is not Mach-O")
    if file_type not in _LOADABLE_TYPES:
        return None
    bounded_count(count, "load commands")
    if table_size > min(part.size, limits.DOCUMENT_BYTES):
        raise BinaryError("its table of load commands is too large")

    head = part.read(0, _HEADER_SIZES[magic] + table_size, "the table of load commands")
    # `parsed` owns the memory of `binary`.
    parsed = MachO.parse(head, config=MachO.ParserConfig().full_dyldinfo(False))
    binary = parsed.at(0) if parsed else None
    # lief goes on past damage, which would read as a library that needs less.
    if binary is None or len(binary.commands) != count or sum(each.size for each in binary.commands) != table_size:
        raise BinaryError("its load commands are damaged")
    if any(segment.file_offset + segment.file_size > part.size for segment in binary.segments):
        raise CutShort("its segments are cut short")

    library = _library(binary, cpu, _exports(binary, part))
    if partial:
        return library
    library = replace(library, signature=_signature(binary, part))
    return with_string_facts(library, part.file, part.offset, part.size)


def _library(binary: MachO.Binary, cpu: int, exports: tuple[str, ...] | None) -> Library:
    soname = None
    version = None
    imports = []
    weak_imports = []
    for dylib in binary.libraries:
        if dylib.command == _COMMAND.ID_DYLIB:
            soname = _text(dylib.name)
            version = _dotted(dylib.current_version)
        elif dylib.command in _HARD_IMPORTS:
            imports.append(_text(dylib.name))
        elif dylib.command == _COMMAND.LOAD_WEAK_DYLIB:
            weak_imports.append(_text(dylib.name))
    system, minimum_os = _system_and_minimum(binary)
    return Library(
        format="macho",
        arch=_CPUS.get(cpu, f"cpu {cpu:#x}"),
        system=system,
        soname=soname,
        version=version,
        imports=tuple(imports),
        delay_imports=tuple(weak_imports),
        rpath=tuple(_text(entry.path) for entry in binary.rpaths),
        minimum_os=minimum_os,
        exports=exports,
    )


def _system_and_minimum(binary: MachO.Binary) -> tuple[str, str | None]:
    if binary.build_version:
        return _SYSTEMS.get(binary.build_version.platform, "apple"), _dotted(binary.build_version.minos)
    if binary.version_min:
        return _OLD_SYSTEMS.get(binary.version_min.command, "apple"), _dotted(binary.version_min.version)
    return "osx", None


def _exports(binary: MachO.Binary, part: _Slice) -> tuple[str, ...] | None:
    """None for a file from before export tries, and for one that passes on the exports of another."""
    if binary.has(_COMMAND.REEXPORT_DYLIB):
        return None
    if binary.dyld_exports_trie:
        offset, size = binary.dyld_exports_trie.data_offset, binary.dyld_exports_trie.data_size
    elif binary.dyld_info:
        offset, size = binary.dyld_info.export_info
    else:
        return None
    return watched_exports(part.read(offset, size, "the export table"))


def _signature(binary: MachO.Binary, part: _Slice) -> SignatureState:
    command = binary.code_signature
    if command is None:
        return "absent"
    signature = part.read(command.data_offset, command.data_size, "the signature")
    if pages_match(part.file, part.offset, command.data_offset, signature):
        return "intact"
    return "broken"


def _text(name: str | bytes) -> str:
    """lief gives bytes for a name that is not UTF-8, and an empty name for one that it could not read."""
    if not name or len(name) > limits.NAME_BYTES:
        raise BinaryError("a name in its load commands is empty or too long")
    if isinstance(name, bytes):
        return name.decode(errors="replace")
    return name


def _dotted(version: Sequence[int]) -> str | None:
    major, minor, patch = version
    if patch:
        return f"{major}.{minor}.{patch}"
    if major or minor:
        return f"{major}.{minor}"
    return None


def watched_exports(trie: bytes) -> tuple[str, ...]:
    """The watched names in an export trie, without the underscore that the compiler puts before every C name.

    lief would need the whole file for them, and would build every name.
    """
    starts = tuple("_" + start.decode() for start in load_policy().watched_symbols.export_starts)
    found = []
    visited = 0
    pending = [("", 0)] if trie else []
    while pending:
        name, position = pending.pop()
        visited = bounded_count(visited + 1, "exports with an entry point's name")
        # A node starts with the size of what it exports, and that is followed by its edges.
        export_size, position = _trie_number(trie, position)
        if export_size and f"{name}\0".startswith(starts):
            found.append(name.removeprefix("_"))
        for label, child in _trie_edges(trie, position + export_size):
            longer = name + label
            if longer.startswith(starts) or any(start.startswith(longer) for start in starts):
                pending.append((longer, child))
    return tuple(sorted(set(found)))


def _trie_edges(trie: bytes, position: int) -> list[tuple[str, int]]:
    if position >= len(trie):
        raise BinaryError("its export table is damaged")
    count = trie[position]
    position += 1
    edges = []
    for _ in range(count):
        label = string_at(trie, position)
        child, position = _trie_number(trie, trie.index(b"\0", position) + 1)
        edges.append((label, child))
    return edges


def _trie_number(trie: bytes, position: int) -> tuple[int, int]:
    """The ULEB128 number at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(trie[position : position + _LONGEST_TRIE_NUMBER]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise BinaryError("its export table is damaged")
