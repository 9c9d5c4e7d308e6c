"""Reads native libraries, told apart by their first bytes. Nothing is ever loaded or run."""

import os
import struct
from dataclasses import replace
from typing import BinaryIO

from auditor.binaries.bounds import CutShort
from auditor.errors import BinaryError
from auditor.model.library import Format, Library

ELF_MAGIC = b"\x7fELF"
_MACHO_THIN = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_MACHO_FAT = (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf")
# A Java class starts like a universal binary, with its format version where the count of slices would be.
_OLDEST_JAVA_VERSION = 45


def sniff(head: bytes) -> Format | None:
    if head.startswith(ELF_MAGIC):
        return "elf"
    if head.startswith(b"MZ"):
        return "pe"
    if head.startswith(_MACHO_THIN):
        return "macho"
    if head.startswith(_MACHO_FAT) and int.from_bytes(head[4:8]) < _OLDEST_JAVA_VERSION:
        return "macho"
    return None


def read_libraries(
    file: BinaryIO, path: str = "", *, partial: bool = False, quick: bool = False, streamed_sha256: bytes | None = None
) -> list[Library]:
    """One entry a slice, and none for object code or debug symbols. `file` is a real file, sparse or not.

    With `quick`, a DLL's signature is not read. `streamed_sha256` is the Authenticode digest of a DLL of which
    `file` is a copy with holes.
    """
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    kind = sniff(file.read(8))
    # The readers are imported on demand: each brings a parser that takes longer to load than to run.
    try:
        if kind == "elf":
            from auditor.binaries.elf import read_elf

            libraries = read_elf(file, size, partial)
        elif kind == "pe":
            from auditor.binaries.pe import read_pe

            libraries = [read_pe(file, size, partial, quick, streamed_sha256)]
        elif kind == "macho":
            from auditor.binaries.macho import read_macho

            libraries = read_macho(file, size, partial)
        else:
            raise BinaryError("not a PE, ELF or Mach-O file")
    except struct.error as error:
        raise CutShort("a header is cut short") from error
    return [replace(library, path=path, size=size) for library in libraries]
