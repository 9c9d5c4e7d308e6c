"""Paths inside a package, with its symbolic links followed."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cached_property

from auditor import limits
from auditor.model.manifest import Manifest


def fits_a_package(path: str) -> bool:
    """No member's path is longer or deeper, which bounds the cost of every walk up one."""
    return len(path) <= limits.NAME_BYTES and path.count("/") <= limits.FOLDER_DEPTH


def leaves_its_folder(path: str) -> bool:
    """Absolute, on a drive, or above the folder. Windows takes a backslash for a separator."""
    return bool(re.search(r"^([/\\]|[A-Za-z]:)|(^|[/\\])\.\.([/\\]|$)", path))


def installed_path(member: str) -> str:
    """Where a wheel's member lies in site-packages."""
    return re.sub(r"^[^/]+\.data/(purelib|platlib)/", "", member)


def resolve_links(path: str, links: Mapping[str, str]) -> str | None:
    """Where `path` leads, through links to files and to folders. None for a loop."""
    for _ in range(limits.LINK_HOPS):
        if not fits_a_package(path):
            break
        link = path
        while link and link not in links:
            link = link.rpartition("/")[0]
        if link not in links:
            return path
        path = posixpath.normpath(links[link] + path[len(link) :])
    return None


class PackagePaths:
    """Answers whether a package holds a file, or a folder with something in it."""

    def __init__(self, manifest: Manifest) -> None:
        self._links = manifest.links
        self._paths = {"."}
        for path in manifest.files:
            while path.strip("/") and path not in self._paths:
                self._paths.add(path)
                path = posixpath.dirname(path)

    @cached_property
    def _lowered(self) -> set[str]:
        return {path.lower() for path in self._paths}

    def holds(self, path: str, *, any_case: bool = False) -> bool:
        target = resolve_links(posixpath.normpath(path), self._links)
        if target is None:
            return False
        if any_case:
            return target.lower() in self._lowered
        return target in self._paths


def public_subpackages(paths: Iterable[str]) -> list[str]:
    """The dotted names of a wheel's packages below the top ones, parents first. A leading _ makes a name private."""
    names: set[str] = set()
    for path in paths:
        *folders, file = installed_path(path).split("/")
        if file.endswith(".py") and all(name.isidentifier() and name[0] != "_" for name in folders):
            names.update(".".join(folders[:end]) for end in range(2, len(folders) + 1))
    return sorted(names)
