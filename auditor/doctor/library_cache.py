"""The libraries on a host's disk, each read once."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import IO

from auditor.binaries import read_libraries, sniff
from auditor.binaries.bounds import CutShort
from auditor.doctor.host import Host
from auditor.errors import ReadError
from auditor.extractors.archives.members import chunks_of
from auditor.loader.search import Damaged
from auditor.model.facts import NESTED
from auditor.model.library import Library
from auditor.model.roles import role_of_name
from auditor.policy.systems import CPP_RUNTIME


class LibraryCache:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._read: dict[PurePath, list[Library]] = {}

    def put(self, path: PurePath, library: Library) -> None:
        """A member of an archive, as if it had been unpacked."""
        self._read.setdefault(path, []).append(library)

    def locate(self, path: PurePath) -> PurePath | None:
        """The file of that name, if there is one."""
        if path in self._read:
            return path
        found = self._host.child(path.parent, path.name)
        if found and self._host.is_file(found):
            return found
        return None

    def read(self, path: PurePath) -> list[Library]:
        """One entry a slice. Raises OSError or BinaryError."""
        if path not in self._read:
            self._read[path] = self._read_file(path)
        return self._read[path]

    def slices(self, path: PurePath) -> list[Library]:
        """As `read`, for a file that need not be a library: empty for one that cannot be read."""
        try:
            return self.read(path)
        except (OSError, ReadError):
            return []

    def slice_for(self, path: PurePath, cpu: str) -> Library | None:
        """What a process for that CPU could load from the file."""
        return next((library for library in self.slices(path) if cpu in library.cpus), None)

    def contains(self, path: PurePath, text: bytes) -> bool:
        with self._opened(path) as file:
            tail = b""
            for chunk in chunks_of(file):
                if text in tail + chunk:
                    return True
                tail = chunk[-len(text) :]
        return False

    def _read_file(self, path: PurePath) -> list[Library]:
        in_full = bool(role_of_name(path.name)) or path.name.lower() == CPP_RUNTIME
        with self._host.disk.open(path, partial=not in_full) as file:
            if not sniff(file.read(8)):
                raise Damaged("it is empty or not a library")
            try:
                return read_libraries(file, path.name, partial=not in_full)
            except CutShort as error:
                raise Damaged(str(error)) from None

    @contextmanager
    def _opened(self, path: PurePath) -> Iterator[IO[bytes]]:
        """A file, or a member of an archive that may itself lie in one."""
        outermost, members = path, []
        if not self._host.is_file(path):
            archive, *members = path.as_posix().split(NESTED)
            outermost = type(path)(archive)
        with ExitStack() as stack:
            file: IO[bytes] = stack.enter_context(self._host.disk.open(outermost))
            for member in members:
                file = stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(member))
            yield file
