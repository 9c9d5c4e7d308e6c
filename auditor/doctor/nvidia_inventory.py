"""NVIDIA's libraries anywhere on the machine that they are usually put, whether or not a loader looks there."""

from collections import defaultdict
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from auditor.doctor.context import Context
from auditor.doctor.discovery.walk import walk_without_caches
from auditor.doctor.host.folders import pip_folders, searched_files, toolkit_folders
from auditor.doctor.library_cache import true_identity
from auditor.errors import ReadError
from auditor.policy.nvidia import Family, NvidiaLibrary

# The libraries whose presence shows that a major of the family is installed.
_TELLING_STEMS = {"cuda": ("cudart", "cublas", "cublaslt"), "cudnn": ("cudnn",), "tensorrt": ("nvinfer",)}


class NvidiaFile(NamedTuple):
    path: PurePath
    # What its name says that it is.
    named: NvidiaLibrary


class NvidiaInventory:
    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def _by_stem(self) -> dict[str, list[NvidiaFile]]:
        by_stem = defaultdict(list)
        for path in _files_to_consider(self._context):
            if named := self._context.host.policy.nvidia.identify(path.name):
                by_stem[named.stem].append(NvidiaFile(path, named))
        return by_stem

    def exactly(self, wanted: NvidiaLibrary) -> PurePath | None:
        key = self._context.search.key
        for file in self._by_stem[wanted.stem]:
            if key(file.path.name) == key(wanted.name) and self._identity(file) == file.named:
                return file.path
        return None

    def other_major(self, wanted: NvidiaLibrary) -> PurePath | None:
        for file in self._by_stem[wanted.stem]:
            if file.named.majors and file.named.majors != wanted.majors and self._identity(file):
                return file.path
        return None

    def majors(self, family: Family) -> list[int]:
        majors: set[int] = set()
        for stem in _TELLING_STEMS.get(family, ()):
            for file in self._by_stem[stem]:
                if identity := self._identity(file):
                    majors |= identity.majors
        return sorted(majors)

    def _identity(self, file: NvidiaFile) -> NvidiaLibrary | None:
        """What the file really is. None for one that this process could not load."""
        library_cache = self._context.library_cache
        if not library_cache.locate(file.path):
            return None
        try:
            slices = library_cache.read(file.path)
        except (OSError, ReadError):
            return None
        for library in slices:
            if self._context.search.cpu in library.cpus:
                return true_identity(self._context.host.policy.nvidia, file.path.name, library) or file.named
        return None


def _files_to_consider(context: Context) -> list[PurePath]:
    install, host = context.install, context.host
    folders = []
    if install.python:
        folders += pip_folders(host, install.python.site_packages)
    folders.append(install.folder)
    if install.program_folder:
        folders.append(install.program_folder)
    if install.python and install.program_folder:
        # Conda's folders, on Linux and on Windows.
        folders += [install.program_folder.parent / "lib", install.program_folder / "Library" / "bin"]
    files = []
    for folder in folders + toolkit_folders(host):
        files += host.entries(folder)
    files += searched_files(host)
    if host.image:
        # All its names are at hand, so no usual place need be guessed.
        for contents in walk_without_caches(host, host.path("/")):
            names = sorted(name for name in contents.files if name.startswith("lib") and ".so" in name)
            files += [host.path(contents.folder) / name for name in names]
    return files
