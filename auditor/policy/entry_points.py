"""The functions through which a library is entered, from rules/exports.toml."""

import re

from auditor.model.library import Library
from auditor.model.roles import role_of
from auditor.policy.declarations import is_among
from auditor.policy.systems import Systems
from auditor.policy.validation import Table
from auditor.records import record

_MODULE = "{module}"


@record
class LibraryEntry(Table):
    """What one kind of library must export: any one of `symbols`."""

    symbols: tuple[str, ...]
    harm: str
    roles: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    unless_beside: tuple[str, ...] = ()
    unless_it_calls: str = ""
    public: tuple[str, ...] = ()
    private: tuple[str, ...] = ()

    def applies_to(self, library: Library) -> bool:
        role = role_of(library)
        if role and is_among(role, self.roles):
            return True
        return is_among(library.name.lower(), self.files)

    def symbols_for(self, library: Library) -> list[str]:
        # A browser adds " (1)" to a second download.
        module = re.split(r"[. (]", library.name)[0]
        return [symbol.replace(_MODULE, module) for symbol in self.symbols]


@record
class ProviderEntry(Table):
    """What a core exports when it was built with a provider."""

    name: str
    symbol: str
    role: str = ""
    flavour: str = ""
    module_strings: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return self.flavour or self.name.lower()


@record
class EntryPoints(Table):
    bridge: str
    built_in: dict[str, str]
    libraries: tuple[LibraryEntry, ...]
    providers: tuple[ProviderEntry, ...]
    optional: tuple[str, ...]

    def built_in_names(self) -> set[str]:
        """The providers that can be part of a core."""
        return {*self.built_in, *(provider.key for provider in self.providers if not provider.role)}

    def sought(self) -> set[str]:
        """Every symbol and string that the readers must look for."""
        names = {self.bridge, *self.built_in.values()}
        for entry in self.libraries:
            names.update(entry.symbols, entry.public, [entry.unless_it_calls])
        for provider in self.providers:
            names.update(provider.module_strings, [provider.symbol])
        return names - {""}


@record
class WatchedSymbols:
    """The symbols that a report names. It holds no others, so that it stays small."""

    exports: tuple[str, ...]
    export_prefixes: tuple[str, ...]
    windows_functions: tuple[str, ...]
    imports: tuple[str, ...]

    @property
    def export_starts(self) -> tuple[bytes, ...]:
        """A watched export, with the zero byte that ends it, starts with one of these."""
        whole = [f"{name}\0".encode() for name in self.exports]
        return (*whole, *(prefix.encode() for prefix in self.export_prefixes))


def symbols_to_watch(entry_points: EntryPoints, systems: Systems) -> WatchedSymbols:
    exports = {provider.symbol for provider in entry_points.providers}
    exports.add(entry_points.bridge)
    prefixes = {prefix for entry in entry_points.libraries for prefix in entry.public}
    imports = [systems.mutex_lock, systems.old_mutex_init]
    for entry in entry_points.libraries:
        if entry.unless_it_calls:
            imports.append(entry.unless_it_calls)
        for symbol in entry.symbols:
            if symbol.endswith(_MODULE):
                prefixes.add(symbol.removesuffix(_MODULE))
            else:
                exports.add(symbol)
    functions: set[str] = set()
    for windows in systems.windows:
        functions.update(windows.lacks_functions)
    return WatchedSymbols(tuple(sorted(exports)), tuple(sorted(prefixes)), tuple(sorted(functions)), tuple(imports))
