"""The search paths that a loader follows, and how far they reach in a package."""

import posixpath
import re
from collections import deque
from collections.abc import Sequence
from typing import Literal

from auditor import limits
from auditor.analysis.artifacts import Artifact
from auditor.model.filenames import named_like_library
from auditor.model.library import Library
from auditor.model.package_paths import PackagePaths, resolve_links
from auditor.model.roles import CORE, JNI, PROVIDER, SHARED, role_of
from auditor.records import record

SearchTag = Literal["RPATH", "RUNPATH", "LC_RPATH"]
OWN_FOLDER = re.compile(r"^(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(?=/|$)")
_RPATH = "@rpath/"
# Real packages need some hundreds. Past this many, a library has only its own search path.
_MOST_INHERITED_SEARCHES = 100_000
# From a library that a program opens to one that it brings in.
_Chain = tuple[Library, ...]


@record
class SearchEntry:
    # As it is written, such as $ORIGIN/../lib.
    text: str
    # The position in the chain of the library that has the entry. $ORIGIN and @loader_path mean its folder.
    owner: int
    tag: SearchTag


def search_path_entries(chain: Sequence[Library]) -> list[SearchEntry]:
    """`chain` leads from the program, or from the library that was opened, to the one whose import is sought.

    A library inherits the RPATH and LC_RPATH of all that led to it. A RUNPATH is never inherited. It also hides
    every RPATH from its own library, and its own library's RPATH from all others.
    """
    importer = chain[-1]
    if importer.runpath:
        return [SearchEntry(text, len(chain) - 1, "RUNPATH") for text in importer.runpath]
    tag: SearchTag = "LC_RPATH" if importer.format == "macho" else "RPATH"
    entries = []
    for owner in reversed(range(len(chain))):
        if not chain[owner].runpath:
            entries += [SearchEntry(text, owner, tag) for text in chain[owner].rpath]
    return entries


def base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


class Reach:
    def __init__(self, artifact: Artifact) -> None:
        self._artifact = artifact
        self._paths = PackagePaths(artifact.manifest)
        self._slices = {(library.path, library.arch): library for library in artifact.libraries}
        files = [path for path in artifact.manifest.files if named_like_library(path)]
        self._by_name = {base_name(path).lower(): path for path in files}
        self._by_stem = {_stem(path): path for path in files}

        # By folder and soname, the libraries that are in the process before a binding or a provider is.
        self._loaded_first: set[tuple[str, str | None]] = set()
        self._found_by_some: set[str] = set()
        for library in artifact.libraries:
            if role_of(library) in (CORE, SHARED):
                self._loaded_first.add((library.folder, library.soname))
            self._found_by_some.update(name for name in library.imports if self._search((library,), name))

        # The importer's path and the name, for each import that is found as some library is opened.
        self._found_in_a_load: set[tuple[str, str]] = set()
        self._searches_left = _MOST_INHERITED_SEARCHES
        for library in artifact.libraries:
            if library.rpath or library.runpath:
                self._follow_imports(library)

    def anywhere(self, name: str) -> str:
        """The package's file of this name, in whatever folder."""
        return self._by_name.get(base_name(name).lower(), "")

    def namesake(self, name: str) -> str:
        """The package's file of this name, or else another version of that library."""
        return self.anywhere(name) or self._by_stem.get(_stem(name), "")

    def finds(self, library: Library, name: str) -> bool:
        if self._search((library,), name) or (library.path, name) in self._found_in_a_load:
            return True
        if name in self._artifact.manifest.preloads:
            return True
        role = role_of(library)
        # A soname that is already loaded wins over any search.
        if (role == JNI or role.startswith(PROVIDER)) and (library.folder, name) in self._loaded_first:
            return True
        # Another maker's library is loaded by, or after, the one that brings in what it needs.
        if not role and name in self._found_by_some:
            return True
        if library.format == "pe" and self._artifact.manifest.kind == "wheel":
            # A wheel's Python code can add any of its folders to the DLL search. ORT's own code adds none.
            path = self.anywhere(name)
            return bool(path) and (not role or ".libs/" in path)
        return False

    def _follow_imports(self, opened: Library) -> None:
        """Breadth first, as the loader goes. Each library may inherit the search paths of those that led to it."""
        loaded: set[str] = set()
        chains: deque[_Chain] = deque([(opened,)])
        while chains and self._searches_left > 0:
            chain = chains.popleft()
            importer = chain[-1]
            for name in importer.imports:
                if name not in loaded:
                    path = self._search(chain, name)
                    self._searches_left -= 1 + sum(len(each.rpath) + len(each.runpath) for each in chain)
                    if not path:
                        continue
                    loaded.add(name)
                    imported = self._slices.get((path, importer.arch))
                    if imported and len(chain) < limits.LINK_HOPS:
                        chains.append((*chain, imported))
                self._found_in_a_load.add((importer.path, name))

    def _search(self, chain: _Chain, name: str) -> str:
        """The file that the last library of the chain gets for `name`. Empty when the package has none in reach."""
        any_case = chain[-1].format == "pe"
        for path in self._candidates(chain, name):
            if self._paths.holds(path, any_case=any_case):
                return resolve_links(posixpath.normpath(path), self._artifact.manifest.links) or ""
        return ""

    def _candidates(self, chain: Sequence[Library], name: str) -> list[str]:
        importer = chain[-1]
        if importer.format == "pe" or self._artifact.platform_of(importer).startswith("android"):
            return [posixpath.join(importer.folder, name)]
        if OWN_FOLDER.match(name):
            return [_from_folder_of(importer, name)]
        searched = name.startswith(_RPATH) if importer.format == "macho" else "/" not in name
        if not searched:
            return []
        candidates = []
        for entry in search_path_entries(chain):
            # Any other entry leads out of the package.
            if OWN_FOLDER.match(entry.text):
                folder = _from_folder_of(chain[entry.owner], entry.text)
                candidates.append(f"{folder}/{name.removeprefix(_RPATH)}")
        return candidates


def _from_folder_of(library: Library, path: str) -> str:
    """`path` starts with $ORIGIN or @loader_path."""
    return (library.folder or ".") + OWN_FOLDER.sub("", path)


def _stem(name: str) -> str:
    return re.split(r"\.(?:so|dll|dylib|\d)", base_name(name).lower())[0]
