"""Where the loaders of ELF files look: glibc's, musl's and Android's."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import PurePath

from auditor.analysis.search_paths import search_path_entries
from auditor.doctor.host.folders import default_folders, loader_cache
from auditor.doctor.library_cache import Module
from auditor.doctor.search.base import SYSTEM_FOLDER, Attempt, Search, inside
from auditor.model.versions import numbers

LOADER_CACHE = "ld.so.cache"
_TOKEN = re.compile(r"\$(?:\{(ORIGIN|LIB|PLATFORM)\}|(ORIGIN|LIB|PLATFORM)\b)")
_CPU_NAMES = {"x64": "x86_64", "arm64": "aarch64"}
# musl is one file, and answers to the names of all the parts that glibc has.
_MUSL_ITSELF = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl")


class _ElfSearch(Search):
    def _expanded(self, entry: str, owner: Module) -> PurePath:
        def value(match: re.Match[str]) -> str:
            token = match[1] or match[2]
            if token == "ORIGIN":
                return self._origin(owner)
            if token == "LIB":
                return self.host.spell(self._default_folders[0]).lstrip("/") if self._default_folders else "lib"
            return _CPU_NAMES.get(self.cpu, self.cpu)

        return self.host.path(_TOKEN.sub(value, entry))

    def _origin(self, owner: Module) -> str:
        folder = owner.path.parent
        if ".." in folder.parts:
            # Dropping a name before the two dots would be wrong where that name is a link.
            folder = self.host.real(folder)
        return self.host.spell(folder)

    @cached_property
    def _default_folders(self) -> list[PurePath]:
        return default_folders(self.host)


class GlibcSearch(_ElfSearch):
    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        if "/" in name:
            yield Attempt(self._expanded(name, chain[-1]), "its path")
            return
        yield from self._own_paths("RPATH", name, chain)
        yield from self._launcher_candidates(name)
        yield from inside(self.host.folders_in("LD_LIBRARY_PATH"), name, "LD_LIBRARY_PATH")
        yield from self._own_paths("RUNPATH", name, chain)
        if self.host.image and self.is_drivers(name):
            # The runtime mounts the machine's driver over any copy in the system's folders.
            yield from self._compatibility_driver(name)
            return
        for path in self._cached.get(name, ()):
            yield Attempt(self.host.path(path), LOADER_CACHE)
        yield from inside(self._default_folders, name, SYSTEM_FOLDER)

    def _own_paths(self, tag: str, name: str, chain: Sequence[Module]) -> Iterator[Attempt]:
        modules = self._from_program(chain)
        for entry in search_path_entries([module.library for module in modules]):
            if entry.tag == tag:
                yield Attempt(self._expanded(entry.text, modules[entry.owner]) / name, tag)

    def _compatibility_driver(self, name: str) -> Iterator[Attempt]:
        path = self.host.path(self.host.policy.loading.driver.compatibility_folder) / name
        # The link leads to libcuda.so.575.57.08, or the like.
        branch = numbers(self.host.real(path).name.partition(".so.")[2])[:1]
        if self.host.driver and branch > numbers(self.host.driver)[:1]:
            yield Attempt(path, "cuda-compat")

    @cached_property
    def _cached(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for entry in loader_cache(self.host):
            paths.setdefault(entry.name, []).append(entry.path)
        return paths


class MuslSearch(_ElfSearch):
    """It has no cache, and treats RPATH and RUNPATH alike: both are inherited, and come after LD_LIBRARY_PATH."""

    checks_versions = False

    def given(self, name: str) -> str:
        return "the C library" if _MUSL_ITSELF.match(name) else ""

    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        if "/" in name:
            yield Attempt(self.host.path(name), "its path")
            return
        yield from self._launcher_candidates(name)
        for entry in self.host.environ.get("LD_LIBRARY_PATH", "").split(":"):
            if entry:
                yield Attempt(self.host.path(entry) / name, "LD_LIBRARY_PATH")
        for module in reversed(self._from_program(chain)):
            tag = "RUNPATH" if module.library.runpath else "RPATH"
            for entry in module.library.runpath or module.library.rpath:
                if entry:
                    yield Attempt(self._expanded(entry, module) / name, tag)
        yield from inside(self._default_folders, name, SYSTEM_FOLDER)


class AndroidSearch(Search):
    """An app gets the system's public libraries, and those in its own folder for the ABI."""

    def given(self, name: str) -> str:
        # An app must bring the NDK's C++ library itself.
        if self.host.policy.systems.provides("android", name) and name != "libc++_shared.so":
            return "part of Android"
        return ""

    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        yield Attempt(self.install.folder / name, "the app's folder")
