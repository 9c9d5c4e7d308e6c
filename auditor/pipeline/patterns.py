"""Paths with `*` in them, which no shell expands on Windows or after CHANNEL=, and --exclude."""

import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from auditor.errors import UsageError
from auditor.model.filenames import named_like_library, named_like_package


@dataclass(frozen=True)
class Given:
    path: Path
    # What --exclude is matched with: a file's name, or what the wildcards of a pattern stood for.
    below: str
    # What the user typed before that.
    typed: str


def expanded(path: Path) -> list[Given]:
    """A path that exists is taken as it is, whatever its name holds."""
    if os.path.isdir(path):  # noqa: PTH112 (it cannot raise)
        return [Given(path, "", str(path))]
    if os.path.lexists(path):
        return [Given(path, path.name, str(path.parent))]
    matches = _matching(str(path))
    if not matches:
        raise UsageError(f"nothing matches {path}" if "*" in str(path) else f"{path} does not exist")
    fixed = list(takewhile(lambda part: not set(part) & set("*?["), path.parts))
    return [Given(Path(match), "/".join(Path(match).parts[len(fixed) :]), str(Path(*fixed))) for match in matches]


def _matching(pattern: str) -> list[str]:
    """As a shell does, but a dot in front of a name hides no package. Path.glob refuses an absolute pattern."""
    matches = set(glob.glob(pattern, recursive=True))  # noqa: PTH207
    for match in glob.glob(pattern, recursive=True, include_hidden=True):  # noqa: PTH207
        if named_like_package(Path(match).name) or named_like_library(Path(match).name):
            matches.add(match)
    return sorted(matches)


class Exclusions:
    """A pattern leaves out each file that has a run of folders, or a name, that it matches below the given path.

    It may also start with the given path, relative or absolute: `check dist --exclude dist/old`.
    """

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = patterns
        self._used: set[str] = set()

    def excludes(self, typed: str, below: str) -> bool:
        matching = set()
        for pattern in self._patterns:
            for spelled, start in ((pattern, typed), (Path(pattern).absolute(), Path(typed).absolute())):
                rest = _plain(str(spelled)).removeprefix(f"{_plain(str(start))}/")
                if below and _matches(f"/{_plain(below)}/", rest):
                    matching.add(pattern)
        self._used |= matching
        return bool(matching)

    def unused(self) -> list[str]:
        return [pattern for pattern in self._patterns if pattern not in self._used]


def _plain(path: str) -> str:
    return path.strip().lower().replace("\\", "/").replace("!/", "/").removeprefix("./").strip("/")


def _matches(path: str, pattern: str) -> bool:
    if "/" not in pattern:
        return any(fnmatchcase(name, pattern) for name in path.strip("/").split("/"))
    return fnmatchcase(path, f"*/{pattern.removeprefix('**/')}/*")
