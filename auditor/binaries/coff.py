"""Import libraries: the .lib files that tell a Windows linker which DLL has each function."""

import struct
from typing import NamedTuple

from auditor import limits
from auditor.binaries.forward import ForwardReader, Truncated
from auditor.binaries.symbols import SymbolCollector
from auditor.errors import BinaryError
from auditor.model.symbols import ImportLibrary

_CPUS = {0x14C: "x86", 0x8664: "x64", 0xAA64: "arm64", 0x1C0: "arm", 0x1C4: "arm"}
_ARCHIVE_MAGIC = b"!<arch>\n"
# A member's size, in decimal, and the two bytes that end its header.
_MEMBER = struct.Struct("48x10s2s")
# A short import starts with these bytes, where an object file has its CPU.
_IMPORT_MAGIC = b"\0\0\xff\xff\0\0"
# The CPU, the ordinal, and flags that say how the DLL's name for the function follows from the linker's.
_IMPORT = struct.Struct("<6xH8xHH")
# Such code is for processes of either CPU, as the DLL is.
_HYBRID_MACHINES = (0xA641, 0xA64E)


class _ShortImport(NamedTuple):
    machine: int
    dll: str
    # What the DLL is asked for, and what a program calls.
    name: str
    function: str


def cpu_of_machine(machine: int) -> str:
    return _CPUS.get(machine, f"machine {machine:#x}")


def read_import_library(path: str, reader: ForwardReader) -> ImportLibrary | None:
    """None for an archive with no short imports: a static library, or one in the long form that GNU tools write."""
    if reader.peek(len(_ARCHIVE_MAGIC)) != _ARCHIVE_MAGIC:
        return ImportLibrary(path=path)
    reader.skip_to(len(_ARCHIVE_MAGIC))
    collector = SymbolCollector()
    arch = ""
    for _ in range(limits.SYMBOLS):
        if not reader.peek(1):
            break
        try:
            size = _member_size(reader.read(_MEMBER.size))
        except (Truncated, ValueError):
            return ImportLibrary(path=path)
        end = reader.position + size
        if reader.peek(len(_IMPORT_MAGIC)) == _IMPORT_MAGIC:
            entry = _short_import(reader.peek(min(size, 3 * limits.NAME_BYTES)))
            collector.add_import(entry.name, entry.dll)
            collector.add_export(entry.function.encode())
            if entry.machine not in _HYBRID_MACHINES:
                arch = cpu_of_machine(entry.machine)
        if not reader.skip_to(end):
            return ImportLibrary(path=path)
        # Each member starts at an even offset.
        reader.skip_to(end + size % 2)
    imports = collector.imports()
    return (
        ImportLibrary(path=path, arch=arch, imports=imports, entry_points=collector.entry_points()) if imports else None
    )


def _member_size(header: bytes) -> int:
    digits, end = _MEMBER.unpack(header)
    if end != b"`\n" or not digits.strip().isdigit():
        raise ValueError("not a member's header")
    return int(digits)


def _short_import(member: bytes) -> _ShortImport:
    texts = member[_IMPORT.size :].decode(errors="replace").split("\0")
    if len(texts) < 3:
        raise BinaryError("an import is cut short")
    machine, ordinal, flags = _IMPORT.unpack_from(member)
    symbol, dll, other_name = texts[:3]
    unprefixed = symbol[1:] if symbol.startswith(("?", "@", "_")) else symbol
    undecorated = unprefixed.partition("@")[0]
    namings = {0: f"#{ordinal}", 2: unprefixed, 3: undecorated, 4: other_name}
    function = undecorated if cpu_of_machine(machine) == "x86" else symbol
    return _ShortImport(machine, dll, namings.get((flags >> 2) & 7, symbol), function)
