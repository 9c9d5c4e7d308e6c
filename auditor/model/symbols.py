"""What a library takes from others by name, and what it offers them."""

from bisect import bisect_left
from dataclasses import field
from hashlib import blake2b

from auditor.records import record

# In place of a version: the definition that an import with no version gets.
DEFAULT_VERSION = "@"


@record
class ImportGroup:
    """Symbols that must be there. A weak one may stay undefined, and is left out."""

    # As the importer names it. Empty where any library in the process may define them.
    library: str
    version: str
    names: tuple[str, ...]


@record
class Symbols:
    """A DLL's ordinal is written #12. The underscore that Mach-O puts before every name is left out."""

    imports: tuple[ImportGroup, ...] = ()
    # Sorted digests, since a large C++ library's names would take over 100 MB. None where they are not all known.
    exports: tuple[int, ...] | None = None
    # The exports of a DLL that only stand for another's, each with that one's name: other.function.
    forwards: dict[str, str] = field(default_factory=dict, hash=False)

    def defines(self, name: str, version: str = "") -> bool:
        """A definition with no version serves every version."""
        encoded = name.encode()
        return self._has(digest(encoded)) or self._has(digest(encoded, version or DEFAULT_VERSION))

    def _has(self, wanted: int) -> bool:
        exports = self.exports or ()
        index = bisect_left(exports, wanted)
        return index < len(exports) and exports[index] == wanted


@record(kw_only=True)
class ImportLibrary:
    """A .lib file that stands for DLLs when a program is linked. With no imports, it is something else."""

    path: str
    arch: str = ""
    imports: tuple[ImportGroup, ...] = ()
    # Of the names that a program calls them by, those that rules/exports.toml has. ORT's imports are ordinals.
    entry_points: tuple[str, ...] = ()


def digest(name: bytes, version: str = "") -> int:
    if version:
        name += b"@" + version.encode()
    return int.from_bytes(blake2b(name, digest_size=8).digest())
