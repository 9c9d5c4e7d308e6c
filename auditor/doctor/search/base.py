"""What the loaders of all systems have in common."""

from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import NamedTuple

from auditor.doctor.host import Host
from auditor.doctor.install import Install
from auditor.doctor.library_cache import Module
from auditor.model.roles import role_of_name

SYSTEM_FOLDER = "system folder"
_GLIBC_PARTS = ("ld-linux", "libc.so", "libm.so", "libdl.so", "librt.so", "libpthread.so")


class Attempt(NamedTuple):
    """A file to try, and the step of the search that leads to it."""

    path: PurePath
    step: str


class Search:
    # Whether the loader refuses a library that lacks a symbol version.
    checks_versions = True

    def __init__(self, host: Host, install: Install, cpu: str) -> None:
        self.host = host
        self.install = install
        self.cpu = cpu

    def key(self, name: str) -> str:
        """Two names with one key are one library to the loader."""
        return name

    def given(self, name: str) -> str:
        """Why a name needs no file; empty when it does."""
        return ""

    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        """`chain` leads from the library that was opened to the one that imports `name`."""
        raise NotImplementedError

    def from_conda(self, name: str) -> str:
        """Why a conda package need not find a library on this machine. Conda brings neither glibc nor the driver."""
        if not self.install.in_conda_package or role_of_name(name):
            return ""
        if self.is_drivers(name) or name.startswith(_GLIBC_PARTS):
            return ""
        return "left to the package's dependencies"

    def supplied(self, name: str) -> str:
        """Why a name that the search did not find will be there when the program runs."""
        if not self.host.driver_supplied or not self.is_drivers(name):
            return ""
        if self.host.image:
            return "from the container runtime"
        return "from the driver"

    def is_drivers(self, name: str) -> bool:
        return any(fnmatchcase(self.key(name), pattern) for pattern in self.host.policy.loading.driver.supplied)

    def _from_program(self, chain: Sequence[Module]) -> list[Module]:
        """dlopen starts a new chain, so a provider inherits the executable's search path but not the core's."""
        if self.install.program:
            return [self.install.program, *chain]
        return list(chain)

    def _launcher_candidates(self, name: str) -> Iterator[Attempt]:
        if self.install.launcher_folder:
            yield Attempt(self.install.launcher_folder / name, "bundled with the program")


def inside(folders: Iterable[PurePath], name: str, step: str) -> Iterator[Attempt]:
    for folder in folders:
        yield Attempt(folder / name, step)
