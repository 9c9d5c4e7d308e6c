"""Writes a file so that a reader sees the old one or the new one, and so that two writers lose nothing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from auditor import limits
from auditor.errors import AuditError


def write_atomically(path: Path, data: bytes, *, durable: bool = False) -> None:
    """A symbolic link stays one, and the file keeps its mode and, where the system allows it, its group."""
    path = _target(path)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            _give_access_of(path, draft)
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold this from reading a file to writing it back. The lock is a file of its own, as the other is replaced."""
    from filelock import FileLock, Timeout

    path = _target(path)
    try:
        with FileLock(path.with_name(f".{path.name}.lock"), timeout=limits.LOCK_SECONDS):
            yield
    except Timeout as error:
        raise AuditError(f"another run has held {path} for over {limits.LOCK_SECONDS} seconds") from error


def _target(path: Path) -> Path:
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def _give_access_of(old: Path, new: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):
        shutil.copymode(old, new)
        if hasattr(os, "chown"):
            os.chown(new, -1, old.stat().st_gid)
