"""Tells the files that a pipeline unpacked from a package, and left beside it, from packages of their own."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from auditor.binaries import read_libraries
from auditor.errors import AuditError
from auditor.model.facts import Contents
from auditor.model.library import Library


class UnpackedCopies:
    """A copy ends in a member's whole path, folders and all. A library's copy reads the same too."""

    def __init__(self, packages: Iterable[tuple[str, Contents]]) -> None:
        # By a member's path: the package's name, and the slices if the member is a library.
        self._members: dict[str, list[tuple[str, list[Library]]]] = defaultdict(list)
        for name, contents in packages:
            slices = defaultdict(list)
            for library in contents.libraries:
                slices[library.path].append(library)
            for path in contents.manifest.files:
                if "/" in path:
                    self._members[path].append((name, slices[path]))

    def source_of(self, file: Path) -> str | None:
        """The name of the package that the file was unpacked from."""
        parts = file.absolute().parts
        for start in range(1, len(parts) - 1):
            for package, slices in self._members.get("/".join(parts[start:]), ()):
                if not slices or _reads_as(file, slices):
                    return package
        return None


def _reads_as(file: Path, slices: list[Library]) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            found = read_libraries(stream, slices[0].path)
    except (OSError, AuditError):
        return False
    return [_what_it_needs(each) for each in found] == [_what_it_needs(each) for each in slices]


def _what_it_needs(library: Library) -> tuple[object, ...]:
    """Only what --quick knows too."""
    return library.size, library.arch, library.imports, library.version_needs
