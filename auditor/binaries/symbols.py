"""Gathers a library's symbols as a reader meets them, within the same limits for every format."""

from collections import defaultdict
from dataclasses import replace

from auditor import limits
from auditor.errors import BinaryLimitError
from auditor.model.library import Library
from auditor.model.symbols import DEFAULT_VERSION, ImportGroup, Symbols, digest
from auditor.policy import load_policy


class SymbolCollector:
    def __init__(self) -> None:
        self._watched = load_policy().watched_symbols
        self._export_starts = self._watched.export_starts
        self._imports: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._exports: list[int] = []
        self._forwards: dict[str, str] = {}
        self._entry_points: set[str] = set()
        self._count = self._import_bytes = self._export_bytes = 0

    def add_import(self, name: str, library: str = "", version: str = "") -> None:
        self._import_bytes += len(name)
        self._spend()
        self._imports[library, version].add(name)

    def add_export(self, name: bytes, version: str = "", *, is_default: bool = True) -> None:
        self._export_bytes += len(name) + len(version)
        self._spend()
        self._exports.append(digest(name, version))
        if version and is_default:
            self._exports.append(digest(name, DEFAULT_VERSION))
        if (name + b"\0").startswith(self._export_starts):
            self._entry_points.add(name[: limits.NAME_BYTES].decode(errors="replace"))

    def add_forward(self, name: bytes, target: bytes) -> None:
        self._import_bytes += len(name) + len(target)
        self._spend()
        self._forwards[name.decode(errors="replace")] = target.decode(errors="replace")

    def imports(self) -> tuple[ImportGroup, ...]:
        return tuple(ImportGroup(*key, tuple(sorted(names))) for key, names in sorted(self._imports.items()))

    def entry_points(self) -> tuple[str, ...]:
        return tuple(sorted(self._entry_points))

    def added_to(self, library: Library, *, has_all_exports: bool = True) -> Library:
        """Also fills in the few names that a report shows."""
        imported = set().union(*self._imports.values())
        return replace(
            library,
            symbols=Symbols(self.imports(), tuple(sorted(self._exports)) if has_all_exports else None, self._forwards),
            exports=self.entry_points() if has_all_exports else None,
            undefined_symbols=tuple(sorted(imported.intersection(self._watched.imports))),
        )

    def _spend(self) -> None:
        """Any number of entries may share one long name, so the names' sum is bounded too."""
        self._count += 1
        if self._count > limits.SYMBOLS:
            raise BinaryLimitError(f"it has more than {limits.SYMBOLS} symbols")
        if self._import_bytes > limits.DOCUMENT_BYTES:
            raise BinaryLimitError(f"the names that it imports are over {limits.limit_text(limits.DOCUMENT_BYTES)}")
        if self._export_bytes > limits.EXPORTED_BYTES:
            raise BinaryLimitError(f"the names that it exports are over {limits.limit_text(limits.EXPORTED_BYTES)}")
        if len(self._entry_points) > limits.TABLE_ENTRIES:
            raise BinaryLimitError(f"it has more than {limits.TABLE_ENTRIES} exports with an entry point's name")
