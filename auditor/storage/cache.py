"""Facts by digest and reader version. An entry carries its own checksum, so a damaged one is only a miss."""

import hashlib
import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import TypeVar

import platformdirs

import auditor
from auditor.errors import describe
from auditor.model.facts import Contents
from auditor.policy import load_policy
from auditor.records import record
from auditor.storage.atomic import write_atomically
from auditor.storage.documents import from_data, to_whole_json

T = TypeVar("T")
_PARSERS = ("defusedxml-", "lief-", "packaging-", "pefile-", "pyelftools-", "readme_renderer-", "tree_sitter", "trove_")
_OUR_FOLDER = re.compile(r"facts-[0-9a-f]{12}")


@record
class Read:
    """A file's facts. The digest is empty when only part of the file was read."""

    sha256: str
    size: int
    contents: Contents


@record
class Alias:
    """What an address gave when it was last downloaded. It holds only while its validator does."""

    sha256: str
    size: int
    validator: str = ""


@record
class Usage:
    folder: str
    packages: int
    size: int
    # Of the size, what other versions of the readers left.
    stale_size: int


@cache
def _reader_version() -> str:
    """A hash of all that facts depend on, so that no change to a reader, and no move of one, can leave stale ones."""
    sources = sorted(Path(auditor.__file__).parent.rglob("*.py"))
    code = b"".join(path.read_bytes() for path in sources)
    # The readers pick out what rules/ names, and parse with this Python and these libraries.
    rules = (load_policy().exports, load_policy().watched_symbols, load_policy().systems.external)
    parsers = (sys.version_info[:2], _installed(_PARSERS))
    return hashlib.sha256(code + repr((rules, parsers)).encode()).hexdigest()[:12]


def _installed(names: tuple[str, ...]) -> list[str]:
    """The names of their .dist-info folders, which hold the versions. importlib.metadata would slow every start."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            found += [entry for entry in os.listdir(folder) if entry.startswith(names) and entry.endswith(".dist-info")]  # noqa: PTH208
    return sorted(found)


class Cache:
    """Entries are replaced atomically, so runs can share a folder without locks."""

    def __init__(self, folder: str | Path | None = None, notice: Callable[[str], None] = lambda message: None) -> None:
        folder = folder or os.environ.get("ORT_AUDIT_CACHE_DIR") or platformdirs.user_cache_path("ort-audit", False)
        self._root = Path(folder).expanduser()
        self._notice = notice
        self._writable = True

    @cached_property
    def _folder(self) -> Path:
        """A quick read of local files never asks, and so need not hash the source."""
        return self._root / f"facts-{_reader_version()}"

    def facts(self, sha256: str) -> Read | None:
        return self._load(Read, "facts", sha256)

    def keep_facts(self, read: Read) -> None:
        if read.sha256 and not read.contents.problems:
            self._store(read, "facts", read.sha256)

    def alias(self, key: str) -> Alias | None:
        return self._load(Alias, "alias", key)

    def keep_alias(self, key: str, alias: Alias) -> None:
        self._store(alias, "alias", key)

    def usage(self) -> Usage:
        packages = size = stale_size = 0
        for folder in self._folders():
            for path in folder.iterdir():
                try:
                    file_size = path.stat().st_size
                except FileNotFoundError:
                    # Another run has just replaced it.
                    continue
                size += file_size
                if folder != self._folder:
                    stale_size += file_size
                elif path.suffix == ".facts":
                    packages += 1
        return Usage(folder=str(self._root), packages=packages, size=size, stale_size=stale_size)

    def clear(self) -> None:
        """Only what we made: the folder may be one that the user has other uses for."""
        for folder in self._folders():
            shutil.rmtree(folder)

    def _folders(self) -> list[Path]:
        return [path for path in self._root.glob("facts-*") if _OUR_FOLDER.fullmatch(path.name) and path.is_dir()]

    def _path(self, kind: str, key: str) -> Path:
        return self._folder / f"{_checksum(key, b'').decode()}.{kind}"

    def _load(self, shape: type[T], kind: str, key: str) -> T | None:
        path = self._path(kind, key)
        with suppress(OSError, ValueError):
            checksum, _, body = path.read_bytes().partition(b"\n")
            if checksum == _checksum(key, body):
                return from_data(shape, json.loads(body))
            path.unlink()
        return None

    def _store(self, value: object, kind: str, key: str) -> None:
        body = to_whole_json(value).encode()
        try:
            write_atomically(self._path(kind, key), _checksum(key, body) + b"\n" + body)
        except OSError as error:
            if self._writable:
                self._writable = False
                self._notice(f"the cache in {self._root} cannot be written ({describe(error)}); going on without it")


def _checksum(key: str, body: bytes) -> bytes:
    return hashlib.sha256(key.encode(errors="backslashreplace") + b"\n" + body).hexdigest().encode()
