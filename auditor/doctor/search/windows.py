"""Where Windows looks for a DLL."""

import re
from collections.abc import Iterator, Sequence

from auditor.doctor.host.folders import windows_folders
from auditor.doctor.library_cache import Module
from auditor.doctor.search.base import SYSTEM_FOLDER, Attempt, Search, inside
from auditor.model.roles import PROVIDER, PYTHON, SHARED

REDISTRIBUTABLE = re.compile(r"(msvcp|vcruntime|concrt|vcomp)140\w*\.dll", re.IGNORECASE)


class WindowsSearch(Search):
    def key(self, name: str) -> str:
        return name.lower()

    def given(self, name: str) -> str:
        systems = self.host.policy.systems
        if name.lower().startswith(("api-ms-", "ext-ms-")):
            return "API set"
        in_every_windows = all(windows.has(name) for windows in systems.windows)
        if systems.provides("win", name) and in_every_windows and not REDISTRIBUTABLE.fullmatch(name):
            return "part of Windows or the program"
        return ""

    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        opened, program = chain[0], self.install.program_folder
        system32, *other_system_folders = windows_folders(self.host, self.cpu)
        if opened.role == PYTHON and not late:
            # Python opens an extension module with flags that leave out the current folder and PATH.
            yield Attempt(opened.path.parent / name, "its own folder")
            if program:
                yield Attempt(program / name, "program folder")
            yield from self._launcher_candidates(name)
            yield Attempt(system32 / name, SYSTEM_FOLDER)
            return
        # LOAD_WITH_ALTERED_SEARCH_PATH, which ORT and .NET pass, puts the DLL's folder in the program's place.
        altered = opened.role.startswith((PROVIDER, SHARED)) or self.install.runtime != "java"
        if program and (late or not altered):
            yield Attempt(program / name, "program folder")
        else:
            yield Attempt(opened.path.parent / name, "its own folder")
        yield from self._launcher_candidates(name)
        yield from inside([system32, *other_system_folders], name, SYSTEM_FOLDER)
        yield Attempt(self.host.path(name), "current folder")
        yield from inside(self.host.folders_in("PATH"), name, "PATH")
