"""What the walk asks of the place that it runs in, and the part of the search that a library's own tables decide."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Literal, NamedTuple, Protocol

from auditor.errors import BinaryError
from auditor.model.library import Library
from auditor.model.roles import role_of
from auditor.policy import Policy
from auditor.records import record

SearchTag = Literal["RPATH", "RUNPATH", "LC_RPATH"]
OWN_FOLDER = re.compile(r"^(\$ORIGIN|\$\{ORIGIN\}|@loader_path|@executable_path)(?=/|$)")


class Damaged(BinaryError):
    """No loader would take the file. Any other BinaryError may be a limit of the reader's."""


@record
class Module:
    path: PurePath
    library: Library

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def role(self) -> str:
        return role_of(self.library)


class Attempt(NamedTuple):
    """A file to try, and the step of the search that leads to it."""

    path: PurePath
    step: str


class Files(Protocol):
    def locate(self, path: PurePath) -> PurePath | None:
        """The file of that name, if there is one."""

    def read(self, path: PurePath) -> list[Library]:
        """One entry a slice. Raises OSError or BinaryError."""


class Search(ABC):
    # Whether the loader heeds symbol versions.
    checks_versions = True

    def __init__(self, policy: Policy, cpu: str) -> None:
        self.policy = policy
        self.cpu = cpu

    @abstractmethod
    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        """`chain` leads from the library that was opened to the one that imports `name`."""

    def key(self, name: str) -> str:
        """Two names with one key are one library to the loader."""
        return name

    def spell(self, path: PurePath) -> str:
        return str(path)

    def given(self, name: str) -> str:
        """Why a name needs no file; empty when it does."""
        return ""

    def supplied(self, name: str) -> str:
        """Why a name that the search did not find will be there when the program runs."""
        return ""

    def follows(self, step: str) -> bool:
        """Whether the imports of a library that this step found are of interest."""
        return True

    def parts_of(self, module: Module) -> tuple[Sequence[str], Sequence[str]]:
        """The libraries that one opens by itself: those without which it is of no use, and the others."""
        return (), ()


@record
class SearchEntry:
    # As it is written, such as $ORIGIN/../lib.
    text: str
    # The library that has the entry. $ORIGIN and @loader_path mean its folder.
    owner: Module
    tag: SearchTag


def search_path_entries(chain: Sequence[Module]) -> Iterator[SearchEntry]:
    """`chain` leads from the program, or from the library that was opened, to the one whose import is sought.

    A library inherits the RPATH and LC_RPATH of all that led to it. A RUNPATH is never inherited. It also hides
    every RPATH from its own library, and its own library's RPATH from all others.
    """
    importer = chain[-1]
    if importer.library.runpath:
        yield from (SearchEntry(text, importer, "RUNPATH") for text in importer.library.runpath)
        return
    tag: SearchTag = "LC_RPATH" if importer.library.format == "macho" else "RPATH"
    for owner in reversed(chain):
        if not owner.library.runpath:
            yield from (SearchEntry(text, owner, tag) for text in owner.library.rpath)


def base_name(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2]


def stem_of(name: str) -> str:
    """What all versions of a library have in their names."""
    return re.split(r"\.(?:so|dll|dylib|\d)", base_name(name).lower())[0]
