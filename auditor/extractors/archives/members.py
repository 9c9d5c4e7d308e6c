"""What every kind of archive yields: members that are streamed once, never written under their own names."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

from auditor.binaries.forward import CHUNK_BYTES
from auditor.model.packed import Packed
from auditor.records import record


@record
class Member:
    path: str
    size: int
    chunks: Callable[[], Iterator[bytes]]
    # A symbolic link's target, relative to the link's folder.
    link: str | None = None
    # What a zip's directory records. A tarball has none.
    crc: int | None = None
    # Parts of the member, out of order. Only a zip has them.
    packed: Packed | None = None
    # Its name has backslashes in the archive, and `path` has slashes for them.
    backslashes: bool = False


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def folder_members(folder: Path, files: list[Path]) -> Iterator[Member]:
    """Loose files, as if they were an archive."""
    for file in files:
        path = file.relative_to(folder).as_posix()
        link = _link_inside(folder, file)
        size = 0 if link else file.stat().st_size
        yield Member(path, size, partial(_file_chunks, file), link)


def _link_inside(folder: Path, file: Path) -> str | None:
    """The target of a relative link that stays in the folder. Any other link is read as the file it leads to."""
    if not file.is_symlink():
        return None
    target = file.readlink()
    if target.is_absolute() or not (file.parent / target).resolve().is_relative_to(folder.resolve()):
        return None
    return target.as_posix()


def _file_chunks(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from chunks_of(stream)
