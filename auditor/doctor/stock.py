"""NVIDIA's libraries anywhere on the machine that they are usually put, whether or not a loader looks there."""

from collections import defaultdict
from pathlib import Path

from auditor.doctor.case import Case
from auditor.doctor.shelf import serves
from auditor.errors import ReadError
from auditor.host.description import entries
from auditor.host.folders import pip_folders, searched_files, toolkit_folders
from auditor.policy import load_policy
from auditor.policy.nvidia import Family, NvidiaLibrary


class Stock:
    def __init__(self, case: Case) -> None:
        self._case = case
        install, host, identify = case.install, case.host, load_policy().nvidia.identify
        folders = pip_folders(install.python.site_packages if install.python else ())
        folders += [install.folder, *filter(None, [install.program_folder])]
        if install.python and install.program_folder:
            folders += [install.program_folder.parent / "lib", install.program_folder / "Library" / "bin"]
        files = [file for folder in folders + toolkit_folders(host) for file in entries(folder)] + searched_files(host)
        self._files: dict[str, list[tuple[Path, NvidiaLibrary]]] = defaultdict(list)
        for file in files:
            if found := identify(file.name):
                self._files[found.stem].append((file, found))

    def exactly(self, wanted: NvidiaLibrary) -> Path | None:
        key = self._case.search.key
        same = (file for file, _ in self._files[wanted.stem] if key(file.name) == key(wanted.name))
        return next(filter(self._usable, same), None)

    def other_major(self, wanted: NvidiaLibrary) -> Path | None:
        others = (file for file, found in self._files[wanted.stem] if found.majors and found.majors != wanted.majors)
        return next(filter(self._usable, others), None)

    def majors(self, family: Family) -> list[int]:
        stems = {"cuda": ("cudart", "cublas"), "cudnn": ("cudnn",), "tensorrt": ("nvinfer",)}.get(family, ())
        usable = [found for stem in stems for file, found in self._files[stem] if self._usable(file)]
        return sorted({major for found in usable for major in found.majors})

    def _usable(self, file: Path) -> bool:
        shelf = self._case.shelf
        try:
            return bool(shelf.locate(file)) and any(serves(each, self._case.search.cpu) for each in shelf.read(file))
        except (OSError, ReadError):
            return False
