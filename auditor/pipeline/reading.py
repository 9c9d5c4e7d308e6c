"""From a file on disk or on a channel to its facts, by way of the cache."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO

from auditor import limits
from auditor.errors import LimitError, ReadError
from auditor.extractors import read_contents, read_folder
from auditor.extractors.archives.kinds import ZIP_MAGICS
from auditor.fetchers import RemoteFile
from auditor.fetchers.http.transfer import download, is_served, open_ranges, probe
from auditor.model.facts import Contents
from auditor.pipeline.run import Run
from auditor.storage.cache import Alias, Read

_ZIP_ENDINGS = (".whl", ".nupkg", ".jar", ".aar", ".zip")


class Unsound(ReadError):
    """All of a file's bytes are here, and they are no sound package."""


def read_path(run: Run, path: Path) -> Read:
    if path.exists() and not path.is_file():
        raise ReadError("not a regular file")
    with path.open("rb") as file, _unchanged(file):
        if file.seek(0, os.SEEK_END) > limits.PACKAGE_BYTES:
            raise LimitError(f"the file is over {limits.limit_text(limits.PACKAGE_BYTES)}")
        read = _in_part(run, file) if run.options.quick else None
        if not read:
            file.seek(0)
            read = _in_full(run, file, hashlib.file_digest(file, "sha256").hexdigest())
    return _kept(run, read)


def read_loose(run: Run, folder: Path, files: list[Path]) -> Read:
    return Read("", 0, read_folder(folder, files, run.checkpoint))


def look_up(run: Run, file: RemoteFile) -> Read | RemoteFile:
    """The cached facts of a listed file; or else the file, with its size, to be fetched."""
    if file.problem:
        raise ReadError(file.problem)
    if isinstance(file.location, Path):
        return file
    # What a full read found would give --quick another verdict than it has on a machine with no cache.
    in_part = run.options.quick and has_index(file)
    alias = run.cache.alias(_key(file)) if run.cache and not in_part else None
    cached = _cached(run, file, alias)
    if cached and alias and (file.digests or (file.validator and alias.validator == file.validator)):
        # The listing says that these are the same bytes. But the server may have lost the file, or replaced it.
        if is_served(run.http, file, cached.size, "" if file.validator else alias.validator):
            return cached
    elif cached and alias and alias.validator:
        file = probe(run.http, file, alias.validator)
        if file.validator == alias.validator and file.size in (None, cached.size):
            return cached
        return file
    if file.digests and file.size is not None and (in_part or not run.cache):
        return file
    return probe(run.http, file)


def has_index(file: RemoteFile) -> bool:
    """Whether --quick can fetch parts of it. A tarball must be read from its start to its end."""
    return file.name.lower().endswith(_ZIP_ENDINGS)


def can_tell_whole(file: RemoteFile) -> bool:
    """Whether a download that was cut short would be noticed."""
    return bool(file.digests) or file.size is not None


def fetch(run: Run, name: str, file: RemoteFile) -> Read:
    if isinstance(file.location, Path):
        return read_path(run, file.location)
    on_bytes = partial(run.progress.advanced, name)
    if run.options.quick and has_index(file):
        remote = open_ranges(run.http, file, on_bytes)
        if remote:
            with remote:
                read = _in_part(run, remote)
            if read:
                return read
    with tempfile.TemporaryFile() as copy:
        with run.download_turn:
            sha256 = download(run.http, file, copy, on_bytes)
        read = _kept(run, _in_full(run, copy, sha256))
    if run.cache and (file.digests or file.validator):
        run.cache.keep_alias(_key(file), Alias(sha256, read.size, file.validator))
    return read


def named(contents: Contents, name: str) -> Contents:
    """A single library is known by its file's name, which the cache does not hold."""
    if contents.manifest.kind != "library":
        return contents
    if not contents.libraries:
        raise ReadError("object code or debug symbols, which cannot be loaded")
    return replace(contents, libraries=tuple(replace(library, path=name) for library in contents.libraries))


def _in_part(run: Run, file: BinaryIO) -> Read | None:
    """None for what is no zip, and for a damaged one: only a full read can tell damage from a bad transfer."""
    file.seek(0)
    if not file.read(4).startswith(ZIP_MAGICS):
        return None
    try:
        contents = read_contents(file, quick=True, checkpoint=run.checkpoint)
    except LimitError:
        raise
    except ReadError:
        return None
    if any(not problem.over_limit for problem in contents.problems):
        return None
    # Without a digest it is never cached.
    return Read("", file.seek(0, os.SEEK_END), contents)


def _in_full(run: Run, file: BinaryIO, sha256: str) -> Read:
    cached = run.cache.facts(sha256) if run.cache else None
    if cached:
        return cached
    try:
        contents = read_contents(file, checkpoint=run.checkpoint)
    except LimitError:
        raise
    except ReadError as error:
        raise Unsound(str(error)) from error
    return Read(sha256, file.seek(0, os.SEEK_END), contents)


@contextmanager
def _unchanged(file: BinaryIO) -> Iterator[None]:
    """A file that is still being written is neither sound nor unsound."""
    before = os.fstat(file.fileno())
    try:
        yield
    finally:
        after = os.fstat(file.fileno())
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            raise ReadError("the file changed while it was read")


def _cached(run: Run, file: RemoteFile, alias: Alias | None) -> Read | None:
    read = run.cache.facts(alias.sha256) if run.cache and alias else None
    if read and file.size in (None, read.size):
        return read
    return None


def _kept(run: Run, read: Read) -> Read:
    if run.cache:
        run.cache.keep_facts(read)
    return read


def _key(file: RemoteFile) -> str:
    """A listed digest alone will not do: only a download shows that this address has those bytes."""
    return repr((str(file.location), sorted(file.digests.items())))
