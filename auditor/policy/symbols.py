"""The tables in rules/symbols/: which releases of a library that no package ships have each symbol."""

from functools import cache, cached_property

from auditor.policy.validation import read_rules
from auditor.records import record


@record
class SymbolGroup:
    """Symbols that the same releases have."""

    # With white space between them.
    names: str
    # The first release that has them, such as GLIBC_2.32 or 12.8. Empty where the oldest one does.
    since: str = ""
    # For Python, which also removes symbols: every release that has them.
    releases: tuple[str, ...] = ()

    @cached_property
    def members(self) -> frozenset[str]:
        return frozenset(self.names.split())


@record
class SymbolTable:
    libraries: dict[str, list[SymbolGroup]]
    # Those that were read, from the oldest on, where that matters.
    releases: tuple[str, ...] = ()
    # How the names start of what it also exports, and the table does not list.
    others: tuple[str, ...] = ()

    def group_of(self, library: str, name: str) -> SymbolGroup | None:
        return next((group for group in self.libraries.get(library, ()) if name in group.members), None)


@cache
def symbol_table(name: str) -> SymbolTable:
    """A script wrote the file, so it is not validated."""
    data = read_rules(f"symbols/{name}")
    libraries = {library: [SymbolGroup(**row) for row in rows] for library, rows in data["libraries"].items()}
    return SymbolTable(libraries, tuple(data.get("releases", ())), tuple(data.get("others", "").split()))
