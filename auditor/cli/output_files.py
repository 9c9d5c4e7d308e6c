"""Makes the files of --output safe to write, before the command line is even parsed.

However a run ends, none of them may still hold an earlier verdict, and none may be a file that the run was to read.
"""

import os
from codecs import BOM_UTF16_LE
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from auditor.errors import UsageError
from auditor.model.filenames import OWN_CONFIG, SHARED_CONFIG, named_like_library, named_like_package

_FLAG = "--output"
_HEAD_BYTES = 4096


def prepare_command_line(words: Sequence[str]) -> None:
    outputs: list[str] = []
    others: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            others += rest
        elif word == _FLAG:
            outputs.append(next(rest, ""))
        elif word.startswith(f"{_FLAG}="):
            outputs.append(word.partition("=")[2])
        else:
            others.append(word)
    if "--help" not in others and "-h" not in others:
        paths = [text.partition("=")[2] for text in outputs]
        prepare([Path(os.path.expanduser(path)) for path in paths if path.strip()], others)  # noqa: PTH111


def prepare(outputs: Sequence[Path], words: Iterable[str]) -> None:
    """Empties each output, and then raises UsageError if one had to be left alone. `words` may name other files."""
    inputs = [OWN_CONFIG, SHARED_CONFIG]
    for word in words:
        # A path may follow a flag and a name: --to=pypi=PATH.
        inputs += [word.split("=", count)[-1] for count in range(3)]
    refusals = []
    for index, path in enumerate(outputs):
        if os.path.isdir(path):  # noqa: PTH112 (it cannot raise)
            refusals.append(f"{path} is a folder")
        elif named_like_package(path.name) or named_like_library(path.name):
            refusals.append(f"{path} is named like a package or a library, and will not be overwritten")
        elif _is_binary(path):
            refusals.append(f"{path} is no text file and may be a package, so it will not be overwritten")
        elif any(is_same_file(path, each) for each in inputs if each):
            refusals.append(f"{path} is also a file that this run reads, and will not be overwritten")
        else:
            if any(is_same_file(path, each) for each in outputs[:index]):
                refusals.append(f"{path} is named twice")
            _empty(path)
    if refusals:
        raise UsageError(f"{_FLAG}: {refusals[0]}")


def is_same_file(one: Path, other: str | Path) -> bool:
    """Neither needs to exist yet."""
    other = os.path.expanduser(other)  # noqa: PTH111 (it cannot raise)
    with suppress(OSError, ValueError):
        return one.samefile(other)
    return "\0" not in f"{one}{other}" and os.path.realpath(one) == os.path.realpath(other)


def _is_binary(path: Path) -> bool:
    """`check` finds a package in a folder by its first bytes, whatever its name."""
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
            # PowerShell's `>` saves a report as UTF-16.
            return b"\0" in head and not head.startswith(BOM_UTF16_LE)
    return False


def _empty(path: Path) -> None:
    """It is not removed, so that it keeps its mode and a link stays one. Writing it later reports any failure."""
    with suppress(OSError, ValueError):
        os.truncate(path, 0)
