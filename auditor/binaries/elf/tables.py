"""An ELF file's names, symbols and symbol versions, found through the program headers as the loader finds them."""

import sys
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, BinaryIO

from auditor import limits
from auditor.binaries.bounds import CutShort, bounded_count, read_table, string_at
from auditor.binaries.elf.headers import ByteRange, ElfHeader, of_type, room_of, tag_value
from auditor.binaries.symbols import SymbolCollector
from auditor.errors import BinaryError, BinaryLimitError
from auditor.model.library import VersionNeed

_WEAK_NEED = 2
_BASE_DEFINITION = 1
_VERSION_INDEX_MASK = 0x7FFF
# A symbol's name, binding and section, by the size of its entry.
_SYMBOL_FIELDS = {16: "I8xBxH", 24: "IBxH16x"}
_LOCAL_BINDING = 0
_GLOBAL_BINDING = 1
_UNDEFINED_SECTION = 0
_OLDEST_VERSION_INDEX = 2
_NO_NEED = VersionNeed("", "")
# The names only illustrate a need, so a library with a great many keeps the first ones.
_SYMBOLS_KEPT = 4_096


class ElfTables:
    """pyelftools parses each entry. Its own table readers trust the counts and offsets, so those are ours."""

    def __init__(self, header: ElfHeader, file: BinaryIO, size: int, *, with_sections: bool) -> None:
        self.header = header
        self.structs = header.structs
        self.file = file
        self.segments = header.segments(self._read(header.segment_table(), "program headers"))
        self.sections: list[Any] = []
        if with_sections:
            fields = header.fields
            self.sections = self.array(self.structs.Elf_Shdr, fields.e_shoff, fields.e_shnum, "section headers")
        self.loads = of_type(self.segments, "PT_LOAD")
        if not self.loads or any(load.p_filesz and load.p_offset + load.p_filesz > size for load in self.loads):
            raise CutShort("its segments are missing or cut short")

        self.tags: defaultdict[str, list[int]] = defaultdict(list)
        self.strings = b""
        self._name_bytes = 0
        dynamic_segments = of_type(self.segments, "PT_DYNAMIC")
        if dynamic_segments:
            self.tags = header.tags(self._read(header.dynamic_table(dynamic_segments[0]), "dynamic entries"))
            start = self.offset_of("DT_STRTAB")
            self.strings = read_table(file, start, tag_value(self.tags, "DT_STRSZ"), "the string table")
        if header.fields.e_type != "ET_EXEC" and not self.strings:
            raise BinaryError("it has no dynamic section")

    @cached_property
    def symbols(self) -> bytes:
        size = _symbol_count(self) * self.structs.Elf_Sym.sizeof()
        return read_table(self.file, self.offset_of("DT_SYMTAB"), size, "the symbol table")

    @cached_property
    def needs_by_index(self) -> dict[int, VersionNeed]:
        needs: dict[int, VersionNeed] = {}
        if not self.tags["DT_VERNEED"]:
            return needs
        count = 0
        for offset, library in self.chain(self.structs.Elf_Verneed, self.offset_of("DT_VERNEED"), "vn_next"):
            for _, entry in self.chain(self.structs.Elf_Vernaux, offset + library.vn_aux, "vna_next"):
                count = bounded_count(count + 1, "symbol versions")
                weak = bool(entry.vna_flags & _WEAK_NEED)
                need = VersionNeed(self.string(library.vn_file), self.string(entry.vna_name), weak=weak)
                index = entry.vna_other & _VERSION_INDEX_MASK
                # The loader checks every need, also one that shares its index and so has no symbols.
                needs[-count if index in needs else index] = need
        return needs

    @cached_property
    def definitions_by_index(self) -> dict[int, str]:
        definitions: dict[int, str] = {}
        if not self.tags["DT_VERDEF"]:
            return definitions
        for offset, entry in self.chain(self.structs.Elf_Verdef, self.offset_of("DT_VERDEF"), "vd_next"):
            if not entry.vd_flags & _BASE_DEFINITION:
                [name] = self.array(self.structs.Elf_Verdaux, offset + entry.vd_aux, 1, "symbol versions")
                definitions[entry.vd_ndx & _VERSION_INDEX_MASK] = self.string(name.vda_name)
        return definitions

    def array(self, layout: Any, offset: int, count: int, what: str) -> list[Any]:
        size = layout.sizeof()
        table = self._read(ByteRange(offset, offset + bounded_count(count, what) * size), what)
        return [layout.parse(table[start : start + size]) for start in range(0, len(table), size)]

    def chain(self, layout: Any, offset: int, link_field: str) -> Iterator[tuple[int, Any]]:
        """The offset and the entry, for entries that each hold the distance to the next."""
        count = 0
        while True:
            count = bounded_count(count + 1, "symbol versions")
            [entry] = self.array(layout, offset, 1, "symbol versions")
            yield offset, entry
            if not entry[link_field]:
                return
            offset += entry[link_field]

    def offset_of(self, tag: str) -> int:
        """Where in the file the table lies that a dynamic entry points to."""
        return room_of(tag, self.tags, self.loads).start

    def string(self, offset: int) -> str:
        """Any number of entries may share one long string, so their sum is bounded too."""
        name = string_at(self.strings, offset)
        self._name_bytes += len(name)
        if self._name_bytes > limits.DOCUMENT_BYTES:
            raise BinaryLimitError(f"its names are over {limits.limit_text(limits.DOCUMENT_BYTES)}")
        return name

    def names(self, tag: str) -> tuple[str, ...]:
        return tuple(self.string(offset) for offset in self.tags[tag])

    def _read(self, table: ByteRange, what: str) -> bytes:
        return read_table(self.file, table.start, table.size, f"the table of {what}")


def version_needs(tables: ElfTables) -> tuple[VersionNeed, ...]:
    """Each with the symbols that are taken at that version, also the weak ones."""
    names: dict[int, set[str]] = {index: set() for index in tables.needs_by_index}
    kept = 0
    for name_offset, _, _, version in _symbol_entries(tables):
        index = version & _VERSION_INDEX_MASK
        if index in names and kept < _SYMBOLS_KEPT:
            names[index].add(tables.string(name_offset))
            kept += 1
    return tuple(replace(need, symbols=tuple(sorted(names[index]))) for index, need in tables.needs_by_index.items())


def symbols(tables: ElfTables) -> SymbolCollector:
    collector = SymbolCollector()
    needs, definitions = tables.needs_by_index, tables.definitions_by_index
    for name_offset, binding, section, version in _symbol_entries(tables):
        index = version & _VERSION_INDEX_MASK
        if section == _UNDEFINED_SECTION:
            if binding == _GLOBAL_BINDING and name_offset:
                need = needs.get(index, _NO_NEED)
                collector.add_import(string_at(tables.strings, name_offset), need.file, need.version)
        elif binding != _LOCAL_BINDING:
            # C++ templates make names far longer than any other.
            end = tables.strings.find(b"\0", name_offset)
            if end < 0:
                raise BinaryError("a name lies outside its string table")
            # glibc also gives an import with no version the definition of a library's oldest version.
            is_default = version == index or index == _OLDEST_VERSION_INDEX
            collector.add_export(tables.strings[name_offset:end], definitions.get(index, ""), is_default=is_default)
    return collector


def _symbol_entries(tables: ElfTables) -> Iterator[tuple[int, int, int, int]]:
    """The offset of the name, the binding, the section and the version."""
    if not tables.tags["DT_SYMTAB"]:
        return
    size = tables.structs.Elf_Sym.sizeof()
    count = len(tables.symbols) // size
    version_table = bytes(count * 2)
    if tables.tags["DT_VERSYM"] or tables.tags["DT_VERNEED"]:
        version_table = read_table(tables.file, tables.offset_of("DT_VERSYM"), count * 2, "the symbol version table")
    # Unpacked in bulk: parsing each symbol as a structure would cost more than inflating the library.
    entries = tables.header.layout(_SYMBOL_FIELDS[size]).iter_unpack(tables.symbols)
    versions = tables.header.layout("H").iter_unpack(version_table)
    for (name_offset, info, section), (version,) in zip(entries, versions, strict=True):
        yield name_offset, info >> 4, section, version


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
    buckets = start + 16 + bloom_words * tables.header.word_bits // 8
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
    if tables.header.byte_order != sys.byteorder:
        words.byteswap()
    return words
