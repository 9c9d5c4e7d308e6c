"""Mach-O files, thin or universal. lief is given the header and the load commands of one slice, and no more."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import BinaryIO

from auditor import limits
from auditor.binaries.bounds import CutShort, bounded_count, parsing, read_table, string_at
from auditor.binaries.macho.signature import pages_match
from auditor.binaries.macho.trie import names_in
from auditor.binaries.quiet_lief import MachO
from auditor.binaries.strings import with_string_facts
from auditor.binaries.symbols import SymbolCollector
from auditor.errors import BinaryError
from auditor.model.library import Library, SignatureState
from auditor.records import record

_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "arm"}
# A slice's offset and size, by the magic number of a universal file.
_SLICE_RECORDS = {0xCAFEBABE: struct.Struct(">8xII4x"), 0xCAFEBABF: struct.Struct(">8xQQ8x")}
# The magic number, the CPU, the file's type, and the count and the size of the load commands.
_HEADER = struct.Struct("<II4xIII")
_HEADER_SIZES = {0xFEEDFACF: 32, 0xFEEDFACE: 28}
_WORD_BYTES = {0xFEEDFACF: 8, 0xFEEDFACE: 4}
_LOADABLE_TYPES = (2, 6, 8)  # executable, dylib, bundle

_COMMAND = MachO.LoadCommand.TYPE
_HARD_IMPORTS = (_COMMAND.LOAD_DYLIB, _COMMAND.REEXPORT_DYLIB, _COMMAND.LOAD_UPWARD_DYLIB)
_PLATFORM = MachO.BuildVersion.PLATFORMS
_SYSTEMS = {_PLATFORM.MACOS: "osx", _PLATFORM.IOS: "ios", _PLATFORM.MAC_CATALYST: "ios", _PLATFORM.IOS_SIMULATOR: "ios"}
_OLD_SYSTEMS = {_COMMAND.VERSION_MIN_MACOSX: "osx", _COMMAND.VERSION_MIN_IPHONEOS: "ios"}

_WEAK_REFERENCE = 0x40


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

    library = _with_symbols(_library(binary, cpu), binary, part, _WORD_BYTES[magic])
    if partial:
        return library
    library = replace(library, signature=_signature(binary, part))
    return with_string_facts(library, part.file, part.offset, part.size)


def _library(binary: MachO.Binary, cpu: int) -> Library:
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
    )


def _system_and_minimum(binary: MachO.Binary) -> tuple[str, str | None]:
    if binary.build_version:
        return _SYSTEMS.get(binary.build_version.platform, "apple"), _dotted(binary.build_version.minos)
    if binary.version_min:
        return _OLD_SYSTEMS.get(binary.version_min.command, "apple"), _dotted(binary.version_min.version)
    return "osx", None


def _with_symbols(library: Library, binary: MachO.Binary, part: _Slice, word_bytes: int) -> Library:
    collector = SymbolCollector()
    # Any other number stands for the program, or for whichever library has the symbol.
    dylibs = dict(enumerate((_text(each.name) for each in binary.libraries if each.command != _COMMAND.ID_DYLIB), 1))
    for name, number in _undefined(binary, part, word_bytes):
        collector.add_import(name, dylibs.get(number, ""))
    trie = _export_trie(binary, part)
    for export in names_in(trie or b""):
        collector.add_export(export.removeprefix(b"_"))
    return collector.added_to(library, has_all_exports=trie is not None)


def _undefined(binary: MachO.Binary, part: _Slice, word_bytes: int) -> Iterator[tuple[str, int]]:
    """Each strong import, with the number of the dylib that has it. `strip` leaves these in the symbol table."""
    table, groups = binary.symbol_command, binary.dynamic_symbol_command
    if table is None or groups is None:
        return
    entry = struct.Struct(f"<I2xH{word_bytes}x")
    start = table.symbol_offset + groups.idx_undefined_symbol * entry.size
    entries = part.read(start, groups.nb_undefined_symbols * entry.size, "the symbol table")
    is_flat = not binary.header.has(MachO.Header.FLAGS.TWOLEVEL)
    for offset, description in entry.iter_unpack(entries):
        if not description & _WEAK_REFERENCE:
            # With debug symbols the table of names can be huge, so it is not read whole.
            size = min(limits.NAME_BYTES, table.strings_size - offset)
            name = string_at(part.read(table.strings_offset + offset, size, "a symbol's name"), 0)
            yield name.removeprefix("_"), 0 if is_flat else description >> 8


def _export_trie(binary: MachO.Binary, part: _Slice) -> bytes | None:
    """None for a file from before export tries, and for one that passes on the exports of another."""
    if binary.has(_COMMAND.REEXPORT_DYLIB):
        return None
    if binary.dyld_exports_trie:
        offset, size = binary.dyld_exports_trie.data_offset, binary.dyld_exports_trie.data_size
    elif binary.dyld_info:
        offset, size = binary.dyld_info.export_info
    else:
        return None
    return part.read(offset, size, "the export table")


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
