"""The entry points that a library should export, and does not."""

from collections.abc import Sequence

from auditor.model.library import Library
from auditor.model.roles import CORE, PYTHON, role_of
from auditor.policy.entry_points import EntryPoints, LibraryEntry, ProviderEntry
from auditor.records import record


@record
class MissingEntryPoint:
    symbol: str
    # What calls for it, such as "its name" or "libonnxruntime_providers_cuda.so beside it".
    needed_by: str
    # A whole sentence.
    harm: str
    # The provider that a core was built without, such as CUDA. Empty when a library lacks its own entry point.
    provider: str = ""


def has_entry_point(library: Library, known: EntryPoints) -> bool:
    """Whether it is of a kind that must export something."""
    return not library.managed and any(entry.applies_to(library) for entry in known.libraries)


def missing_entry_points(
    library: Library, known: EntryPoints, beside: Sequence[Library] = (), flavour: str = ""
) -> list[MissingEntryPoint]:
    """`beside` is the libraries in its folder, and `flavour` that of its package. Unread exports give nothing."""
    if library.exports is None or library.managed:
        return []
    missing = _missing_of_its_own(library, known, beside)
    # What is no core at all lacks the providers' entry points as a matter of course.
    if missing or role_of(library) != CORE:
        return missing
    for provider in known.providers:
        needed_by = _what_needs(provider, known, beside, flavour)
        if needed_by and provider.symbol not in library.exports:
            harm = f"This core was built without {provider.name}, so it cannot use that provider."
            missing.append(MissingEntryPoint(provider.symbol, needed_by, harm, provider.name))
    return missing


def providers_unknown_to(module: Library, known: EntryPoints, beside: Sequence[Library]) -> list[ProviderEntry]:
    """The bridged providers beside ORT's Python module that, going by its strings, it was built without."""
    if role_of(module) != PYTHON or module.loads_providers is None:
        return []
    unknown = []
    for provider in known.providers:
        lacking = provider.module_strings and provider.name not in module.loads_providers
        if lacking and _what_needs(provider, known, beside, flavour=""):
            unknown.append(provider)
    return unknown


def _missing_of_its_own(library: Library, known: EntryPoints, beside: Sequence[Library]) -> list[MissingEntryPoint]:
    missing = []
    for entry in known.libraries:
        if not entry.applies_to(library) or _may_do_without(entry, library, beside):
            continue
        symbols = entry.symbols_for(library)
        if not any(symbol in (library.exports or ()) for symbol in symbols):
            missing.append(MissingEntryPoint(symbols[0], "its name", entry.harm))
    return missing


def _may_do_without(entry: LibraryEntry, library: Library, beside: Sequence[Library]) -> bool:
    if any(other.name in entry.unless_beside for other in beside):
        return True
    if not entry.unless_it_calls:
        return False
    return library.undefined_symbols is None or entry.unless_it_calls in library.undefined_symbols


def _what_needs(provider: ProviderEntry, known: EntryPoints, beside: Sequence[Library], flavour: str) -> str:
    """Empty when nothing asks the core for this provider. A plugin does not: any core can load one."""
    for other in beside:
        if provider.role and role_of(other) == provider.role and known.bridge in (other.exports or ()):
            return f"{other.name} beside it"
    if flavour and flavour == provider.flavour:
        return f"the package's name, which promises {provider.name}"
    return ""
