"""An ELF file's dynamic symbols, and their versions."""

import struct
import sys
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from auditor.binaries.bounds import bounded_count, read_table
from auditor.binaries.elf_tables import ElfTables
from auditor.model.library import VersionNeed
from auditor.policy import load_policy

_WEAK_NEED = 2
_BASE_DEFINITION = 1
_VERSION_INDEX_MASK = 0x7FFF
_STRUCT_ORDER = {"little": "<", "big": ">"}
# A symbol's name, binding and section, by the size of its entry.
_SYMBOL_FIELDS = {16: "I8xBxH", 24: "IBxH16x"}
_LOCAL_BINDING = 0
_GLOBAL_BINDING = 1
_UNDEFINED_SECTION = 0
_UNDEFINED_KEPT = 8
# The names only illustrate a need, so a library with a great many keeps the first ones.
_SYMBOLS_KEPT = 4_096


def version_needs(tables: ElfTables) -> tuple[VersionNeed, ...]:
    if not tables.tags["DT_VERNEED"]:
        return ()
    indexed: list[tuple[int, VersionNeed]] = []
    for offset, library in tables.chain(tables.structs.Elf_Verneed, tables.offset_of("DT_VERNEED"), "vn_next"):
        for _, entry in tables.chain(tables.structs.Elf_Vernaux, offset + library.vn_aux, "vna_next"):
            weak = bool(entry.vna_flags & _WEAK_NEED)
            need = VersionNeed(tables.string(library.vn_file), tables.string(entry.vna_name), weak=weak)
            indexed.append((entry.vna_other & _VERSION_INDEX_MASK, need))
            bounded_count(len(indexed), "symbol versions")

    symbols = _symbols_by_version(tables, {index for index, _ in indexed})
    needs = []
    for index, need in indexed:
        names = symbols.pop(index, set())
        needs.append(replace(need, symbols=tuple(sorted(names))))
    return tuple(needs)


def version_definitions(tables: ElfTables) -> tuple[str, ...]:
    if not tables.tags["DT_VERDEF"]:
        return ()
    definitions = []
    for offset, entry in tables.chain(tables.structs.Elf_Verdef, tables.offset_of("DT_VERDEF"), "vd_next"):
        if not entry.vd_flags & _BASE_DEFINITION:
            [name] = tables.array(tables.structs.Elf_Verdaux, offset + entry.vd_aux, 1, "symbol versions")
            definitions.append(tables.string(name.vda_name))
    return tuple(definitions)


class WatchedNames(NamedTuple):
    exports: tuple[str, ...]
    undefined: tuple[str, ...]


def watched_names(tables: ElfTables) -> WatchedNames:
    if not tables.tags["DT_SYMTAB"]:
        return WatchedNames((), ())
    export_starts = load_policy().watched_symbols.export_starts
    undefined_starts = tuple(prefix.encode() for prefix in load_policy().watched_symbols.undefined_prefixes)
    layout = _STRUCT_ORDER[tables.byte_order] + _SYMBOL_FIELDS[tables.structs.Elf_Sym.sizeof()]
    exports = set()
    undefined = set()
    for name_offset, info, section in struct.iter_unpack(layout, _symbol_table(tables)):
        binding = info >> 4
        if section != _UNDEFINED_SECTION:
            if binding != _LOCAL_BINDING and tables.strings.startswith(export_starts, name_offset):
                exports.add(tables.string(name_offset))
        # A weak symbol may stay undefined.
        elif binding == _GLOBAL_BINDING and tables.strings.startswith(undefined_starts, name_offset):
            undefined.add(tables.string(name_offset))
    # Names in C sort after those of C++, and must not be the ones left out.
    return WatchedNames(tuple(sorted(exports)), tuple(sorted(undefined)[-_UNDEFINED_KEPT:]))


def _symbols_by_version(tables: ElfTables, indexes: set[int]) -> dict[int, set[str]]:
    symbol_table = _symbol_table(tables)
    size = tables.structs.Elf_Sym.sizeof()
    count = len(symbol_table) // size
    version_table = read_table(tables.file, tables.offset_of("DT_VERSYM"), count * 2, "the symbol version table")
    # Unpacked in bulk: parsing each symbol as a structure would cost more than inflating the library.
    order = _STRUCT_ORDER[tables.byte_order]
    name_offsets = struct.iter_unpack(f"{order}I{size - 4}x", symbol_table)
    versions = struct.iter_unpack(f"{order}H", version_table)

    symbols: dict[int, set[str]] = defaultdict(set)
    kept = 0
    for (name_offset,), (version,) in zip(name_offsets, versions, strict=True):
        index = version & _VERSION_INDEX_MASK
        if index in indexes and kept < _SYMBOLS_KEPT:
            symbols[index].add(tables.string(name_offset))
            kept += 1
    return symbols


def _symbol_table(tables: ElfTables) -> bytes:
    size = _symbol_count(tables) * tables.structs.Elf_Sym.sizeof()
    return read_table(tables.file, tables.offset_of("DT_SYMTAB"), size, "the symbol table")


def _symbol_count(tables: ElfTables) -> int:
    for section in tables.sections:
        if section.sh_type == "SHT_DYNSYM":
            return int(section.sh_size // tables.structs.Elf_Sym.sizeof())
    if tables.tags["DT_GNU_HASH"]:
        return _count_by_gnu_hash(tables)
    _, count = _hash_words(tables, tables.offset_of("DT_HASH"), 2)
    return count


def _count_by_gnu_hash(tables: ElfTables) -> int:
    """The table holds no count. The last symbol ends the chain that starts last, and its hash has the low bit set."""
    start = tables.offset_of("DT_GNU_HASH")
    bucket_count, first_hashed, bloom_words, _ = _hash_words(tables, start, 4)
    buckets = start + 16 + bloom_words * tables.structs.elfclass // 8
    last_chain = max(_hash_words(tables, buckets, bucket_count), default=0)
    if last_chain < first_hashed:
        return first_hashed
    chain = buckets + 4 * (bucket_count + last_chain - first_hashed)
    length = 0
    while True:
        [word] = _hash_words(tables, chain + 4 * length, 1)
        length = bounded_count(length + 1, "symbols with one hash")
        if word & 1:
            return last_chain + length


def _hash_words(tables: ElfTables, offset: int, count: int) -> Sequence[int]:
    words = array("I", read_table(tables.file, offset, 4 * count, "the hash table"))
    if tables.byte_order != sys.byteorder:
        words.byteswap()
    return words
