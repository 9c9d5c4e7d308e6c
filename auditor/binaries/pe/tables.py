"""The tables of a Windows DLL. pefile maps addresses to offsets; its own table parsers go on past damage."""

import re
import struct
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

from auditor import limits
from auditor.binaries.bounds import CutShort, bounded_count
from auditor.binaries.symbols import SymbolCollector
from auditor.errors import BinaryError

# The numbers of the data directories.
EXPORTS = 0
IMPORTS = 1
RESOURCES = 2
CERTIFICATE = 4
DELAY_IMPORTS = 13
CLR = 14

_NAME_BYTES = 260
_SECTION = struct.Struct("<8sIIII16x")
# Each gives the address of the DLL's name.
_DESCRIPTORS = {IMPORTS: struct.Struct("<12xI4x"), DELAY_IMPORTS: struct.Struct("<4xI24x")}
# The address of the list of functions. Some linkers write only the copy that the loader fills.
_FUNCTION_LISTS = {IMPORTS: struct.Struct("<I12xI"), DELAY_IMPORTS: struct.Struct("<16xI12x")}
_PE32_PLUS = 0x20B
_HINT_BYTES = 2
# The first ordinal, the counts of functions and of names, and where their lists are, and each name's function.
_EXPORT_DIRECTORY = struct.Struct("<16x6I")
_DECORATED = re.compile(rb"_(\w+)@\d+")
# Ordinals have 16 bits.
_MOST_FUNCTIONS = 1 << 16
_VERSION_RESOURCE = 16
_SUBDIRECTORY = 1 << 31
_RESOURCE_DIRECTORY = struct.Struct("<12xHH")
_RESOURCE_ENTRY = struct.Struct("<II")
_FIXED_FILE_INFO = struct.Struct("<40xI4x4H")
_FIXED_FILE_SIGNATURE = 0xFEEF04BD


class DataDirectory(NamedTuple):
    address: int
    size: int


class Section(NamedTuple):
    name: bytes
    size_in_memory: int
    address: int
    size_in_file: int
    offset: int

    @property
    def end(self) -> int:
        return self.offset + self.size_in_file


def sections(pe: Any) -> list[Section]:
    """pefile's own list stops at a section that lies far past its data, as most do when it is given only a head."""
    start = pe.OPTIONAL_HEADER.get_file_offset() + pe.FILE_HEADER.SizeOfOptionalHeader
    size = bounded_count(pe.FILE_HEADER.NumberOfSections, "sections") * _SECTION.size
    table = pe.__data__[start : start + size]
    if len(table) < size:
        raise CutShort("its table of sections is cut short")
    return [Section(name.rstrip(b"\0"), *numbers) for name, *numbers in _SECTION.iter_unpack(table)]


def directory(pe: Any, number: int) -> DataDirectory:
    entries = pe.OPTIONAL_HEADER.DATA_DIRECTORY
    if number >= len(entries):
        return DataDirectory(0, 0)
    return DataDirectory(entries[number].VirtualAddress, entries[number].Size)


def imported_dlls(pe: Any, number: int) -> tuple[str, ...]:
    """From the directory IMPORTS or DELAY_IMPORTS."""
    # pefile's own import parser drops a descriptor that it dislikes, which would read as a DLL that needs less.
    names = []
    for descriptor in _descriptors(pe, number):
        [name_address] = _DESCRIPTORS[number].unpack(descriptor)
        name = pe.get_string_at_rva(name_address, _NAME_BYTES) if name_address else None
        if not name or not name.isascii() or not name.decode().isprintable():
            raise BinaryError("its import table is damaged")
        names.append(name.decode())
    return tuple(names)


def add_imports(pe: Any, collector: SymbolCollector) -> bool:
    """False when a name is blank, as it is where a partial read ended before it."""
    for number in (IMPORTS, DELAY_IMPORTS):
        for dll, name in _imported_functions(pe, number):
            if not name:
                return False
            collector.add_import(name, dll)
    return True


def add_exports(pe: Any, collector: SymbolCollector) -> None:
    table = directory(pe, EXPORTS)
    if not table.address:
        return
    header = pe.get_data(table.address, _EXPORT_DIRECTORY.size)
    first_ordinal, function_count, name_count, functions, names, indexes = _EXPORT_DIRECTORY.unpack(header)
    if max(function_count, name_count) > _MOST_FUNCTIONS:
        raise BinaryError(f"it exports more than {_MOST_FUNCTIONS} functions")
    addresses = dict(enumerate(_numbers(pe, functions, function_count, "I")))
    by_ordinal = ((b"#%d" % (first_ordinal + index), index) for index, address in addresses.items() if address)
    texts = (_name_at(pe, address) for address in _numbers(pe, names, name_count, "I"))
    for name, index in chain(by_ordinal, zip(texts, _numbers(pe, indexes, name_count, "H"), strict=True)):
        collector.add_export(name)
        # In place of code, such an address leads to the name of another DLL's function.
        if 0 <= addresses.get(index, 0) - table.address < table.size:
            collector.add_forward(name, _name_at(pe, addresses[index]))
        # Java and .NET also try the name that 32-bit Windows makes of a function's own.
        if decorated := _DECORATED.fullmatch(name):
            collector.add_export(decorated[1])


def file_version(pe: Any) -> str | None:
    # pefile's resource parser would copy every string table, as often as the tree points at it.
    root = directory(pe, RESOURCES).address
    if not root:
        return None
    offset = 0
    # The tree has three levels: type, name and language.
    for wanted in (_VERSION_RESOURCE, None, None):
        child = _resource_child(pe, root + offset, wanted)
        if child is None:
            return None
        offset = child
    info = pe.get_data(pe.get_dword_at_rva(root + offset), _FIXED_FILE_INFO.size)
    signature, minor, major, build, patch = _FIXED_FILE_INFO.unpack(info)
    if signature != _FIXED_FILE_SIGNATURE or major == minor == 0:
        return None
    return f"{major}.{minor}.{patch}.{build}"


def _descriptors(pe: Any, number: int) -> Iterator[bytes]:
    address = directory(pe, number).address
    size = _DESCRIPTORS[number].size
    count = 0
    while address:
        descriptor = pe.get_data(address + count * size, size)
        if descriptor == bytes(size):
            return
        if len(descriptor) < size:
            raise BinaryError("its import table is damaged")
        count = bounded_count(count + 1, "imports")
        yield descriptor


def _imported_functions(pe: Any, number: int) -> Iterator[tuple[str, str]]:
    entry = struct.Struct("<Q" if pe.OPTIONAL_HEADER.Magic == _PE32_PLUS else "<I")
    by_ordinal = 1 << (8 * entry.size - 1)
    count = 0
    for dll, descriptor in zip(imported_dlls(pe, number), _descriptors(pe, number), strict=True):
        address = next(filter(None, _FUNCTION_LISTS[number].unpack(descriptor)), 0)
        while address and (function := entry.unpack(pe.get_data(address, entry.size))[0]):
            count += 1
            if count > _MOST_FUNCTIONS:
                raise BinaryError(f"it imports more than {_MOST_FUNCTIONS} functions")
            if function & by_ordinal:
                yield dll, f"#{function - by_ordinal}"
            else:
                yield dll, _name_at(pe, function + _HINT_BYTES).decode(errors="replace")
            address += entry.size


def _numbers(pe: Any, address: int, count: int, kind: str) -> tuple[int, ...]:
    layout = struct.Struct(f"<{count}{kind}")
    return layout.unpack(pe.get_data(address, layout.size)) if count else ()


def _name_at(pe: Any, address: int) -> bytes:
    return bytes(pe.get_string_at_rva(address, limits.NAME_BYTES) or b"")


def _resource_child(pe: Any, address: int, wanted: int | None) -> int | None:
    """The offset of the entry with the `wanted` id, or of the first entry when that is None."""
    named, numbered = _RESOURCE_DIRECTORY.unpack(pe.get_data(address, _RESOURCE_DIRECTORY.size))
    for index in range(bounded_count(named + numbered, "resources")):
        entry = pe.get_data(address + _RESOURCE_DIRECTORY.size + index * _RESOURCE_ENTRY.size, _RESOURCE_ENTRY.size)
        name, child = _RESOURCE_ENTRY.unpack(entry)
        if wanted is None or name == wanted:
            return int(child & ~_SUBDIRECTORY)
    return None
