"""The tables of a Windows DLL. pefile maps addresses to offsets; its own table parsers go on past damage."""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, NamedTuple

from auditor.binaries.bounds import CutShort, bounded_count
from auditor.errors import BinaryError
from auditor.policy import load_policy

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
# The addresses of an import's list of functions, of the DLL's name, and of the list that the loader fills.
_IMPORT_DESCRIPTOR = struct.Struct("<I8xII")
_PE32_PLUS = 0x20B
_HINT_BYTES = 2
# The count of exported names, and the address of their list.
_EXPORT_DIRECTORY = struct.Struct("<24xI4xI")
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


def watched_system_calls(pe: Any) -> tuple[str, ...] | None:
    """The watched functions among those taken from Windows, by a DLL or an API set. None when a name is blank."""
    watched = load_policy().watched_symbols.windows_functions
    found = set()
    for count, name in enumerate(_system_calls(pe)):
        if count > _MOST_FUNCTIONS:
            raise BinaryError(f"it imports more than {_MOST_FUNCTIONS} functions")
        if not name:
            return None
        if name in watched:
            found.add(name)
    return tuple(sorted(found))


def watched_exports(pe: Any) -> tuple[str, ...]:
    """The names are sorted, and are found by bisection as GetProcAddress finds them."""
    address = directory(pe, EXPORTS).address
    if not address:
        return ()
    count, names_address = _EXPORT_DIRECTORY.unpack(pe.get_data(address, _EXPORT_DIRECTORY.size))
    if count > _MOST_FUNCTIONS:
        raise BinaryError(f"it exports more than {_MOST_FUNCTIONS} functions")
    if count == 0:
        return ()
    name_addresses = struct.unpack(f"<{count}I", pe.get_data(names_address, 4 * count))

    def name_at(name_address: int) -> bytes:
        return bytes(pe.get_string_at_rva(name_address, _NAME_BYTES)) + b"\0"

    found = set()
    for start in load_policy().watched_symbols.export_starts:
        index = bisect_left(name_addresses, start, key=name_at)
        while index < count and name_at(name_addresses[index]).startswith(start):
            found.add(name_at(name_addresses[index]).rstrip(b"\0").decode(errors="replace"))
            index += 1
    bounded_count(len(found), "exports with an entry point's name")
    return tuple(sorted(found))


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


def _system_calls(pe: Any) -> Iterator[str]:
    entry = struct.Struct("<Q" if pe.OPTIONAL_HEADER.Magic == _PE32_PLUS else "<I")
    by_ordinal = 1 << (8 * entry.size - 1)
    for descriptor in _descriptors(pe, IMPORTS):
        lookup_list, dll_address, filled_list = _IMPORT_DESCRIPTOR.unpack(descriptor)
        if not load_policy().systems.provides("win", _name_at(pe, dll_address)):
            continue
        address = lookup_list or filled_list
        while True:
            [function] = entry.unpack(pe.get_data(address, entry.size))
            if function == 0:
                break
            if function & by_ordinal:
                yield f"#{function - by_ordinal}"
            else:
                yield _name_at(pe, function + _HINT_BYTES)
            address += entry.size


def _name_at(pe: Any, address: int) -> str:
    return bytes(pe.get_string_at_rva(address, _NAME_BYTES) or b"").decode(errors="replace")


def _resource_child(pe: Any, address: int, wanted: int | None) -> int | None:
    """The offset of the entry with the `wanted` id, or of the first entry when that is None."""
    named, numbered = _RESOURCE_DIRECTORY.unpack(pe.get_data(address, _RESOURCE_DIRECTORY.size))
    for index in range(bounded_count(named + numbered, "resources")):
        entry = pe.get_data(address + _RESOURCE_DIRECTORY.size + index * _RESOURCE_ENTRY.size, _RESOURCE_ENTRY.size)
        name, child = _RESOURCE_ENTRY.unpack(entry)
        if wanted is None or name == wanted:
            return int(child & ~_SUBDIRECTORY)
    return None
