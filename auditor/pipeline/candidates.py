"""Finds what there is to audit under the paths that a user gave.

Every file becomes a candidate, is named as skipped or, if it could hold a package and cannot be read, is a problem.
"""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Literal

from auditor import limits
from auditor.binaries import sniff
from auditor.errors import ReadError, UsageError, describe
from auditor.extractors import may_be_a_package
from auditor.extractors.archives.kinds import CANNOT_OPEN, PACKED_HEAD_BYTES, is_closed_archive
from auditor.model.facts import NESTED, Problem
from auditor.model.filenames import IOS_BUNDLE, companion, named_like_library, named_like_package
from auditor.pipeline.bundles import Unpacker, is_bundle
from auditor.pipeline.collected import Collected
from auditor.records import record

# What wget and browsers add to a second or an unfinished download.
_DOWNLOAD_ENDING = re.compile(r"\.(\d+|part|crdownload|download)$")
_EXCLUDED = "left out by --exclude"
_DEAD_LINK = "a link to something that is not there, which may be a package; mend it, or --exclude it"

# The channels that a path may be bound for. Empty for the default channel of each file's kind.
Channels = tuple[str, ...]


@record
class Candidate:
    path: Path
    channels: Channels
    # How the user knows it: its path, or drop.zip!/inner.whl for a file from a bundle.
    label: str
    name: str
    # As in Given.
    below: str
    typed: str
    # How many bundles it lies in.
    depth: int = 0
    # For a folder of loose libraries: the files that are read together as one package.
    loose: tuple[Path, ...] = ()

    def inside(self, path: Path, name: str) -> "Candidate":
        """For a folder: the file at `path`, which is `name` below it."""
        label = self.label + NESTED + name if self.depth else os.path.join(self.label, name)  # noqa: PTH118
        return replace(self, path=path, label=label, name=path.name, below=posixpath.join(self.below, name))


@record
class Given:
    path: Path
    # What --exclude is matched with: a file's name, or what the wildcards of a pattern stood for.
    below: str
    # What the user typed before that.
    typed: str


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


class CandidateSearch:
    def __init__(self, collected: Collected, exclusions: Exclusions, unpacker: Unpacker) -> None:
        self._collected, self._exclusions, self._unpacker = collected, exclusions, unpacker
        self.bundles: list[Candidate] = []
        self._seen: set[tuple[str, Channels]] = set()

    def find(self, bound: Sequence[tuple[Channels, Path]]) -> list[Candidate]:
        paths = [(channels, given) for channels, pattern in bound for given in _expanded(pattern)]
        found = []
        for channels, given in paths:
            path = given.path
            candidate = Candidate(path, channels, str(path), path.name, given.below, given.typed)
            if self._is_excluded(candidate, path.name):
                continue
            if os.path.isdir(path):  # noqa: PTH112 (it cannot raise)
                found += self._in_folder(replace(candidate, name=path.resolve().name))
            elif what := _companion(path, path.name):
                self._collected.skip(path.name, what)
            else:
                found += self._opened(candidate)
        return found

    def in_bundle(self, file: Candidate) -> list[Candidate]:
        self.bundles.append(file)
        try:
            if file.depth >= limits.NESTING:
                raise ReadError(f"archives are nested more than {limits.NESTING} deep")
            unpacked = self._unpacker.unpack(file.path)
        except (OSError, ValueError, ReadError) as error:
            self._collected.problems.append(Problem(file.label, describe(error)))
            return []
        folder = replace(file, path=unpacked.folder, depth=file.depth + 1)
        for name in unpacked.dead_links:
            link = folder.inside(folder.path / name, name)
            if self._is_excluded(link, name):
                continue
            if what := companion(name):
                self._collected.skip(name, what)
            else:
                self._collected.problems.append(Problem(link.label, _DEAD_LINK))
        return self._in_folder(folder)

    def _is_excluded(self, candidate: Candidate, name: str) -> bool:
        is_excluded = self._exclusions.excludes(candidate.typed, candidate.below)
        if is_excluded:
            self._collected.skip(name, _EXCLUDED)
        return is_excluded

    def _is_new(self, candidate: Candidate) -> bool:
        """A file may be named twice: by itself, and by way of its folder."""
        key = os.path.realpath(candidate.path), candidate.channels
        if key in self._seen:
            return False
        self._seen.add(key)
        return True

    def _opened(self, file: Candidate) -> list[Candidate]:
        """The file itself, or what it holds if it is a bundle."""
        if not self._is_new(file):
            return []
        return self.in_bundle(file) if is_bundle(file.path) else [file]

    def _in_folder(self, folder: Candidate) -> list[Candidate]:
        packages, others = [], []
        kinds = set()
        for path in self._walk(folder.path):
            name = path.relative_to(folder.path).as_posix()
            file = folder.inside(path, name)
            if self._is_excluded(file, name):
                continue
            kind = self._kind_of(file, name)
            kinds.add(kind)
            if kind == "package":
                packages += self._opened(file)
            elif kind == "unreadable":
                continue
            elif path.is_file() or path.is_symlink():
                others.append(path)
            else:
                self._collected.skip(name, "not a regular file")
        if "library" in kinds:
            loose = replace(folder, loose=tuple(others))
            return [*packages, loose] if self._is_new(loose) else packages
        skip_all(self._collected, folder.path, others)
        if kinds <= {"other"} and not folder.depth:
            self._collected.problems.append(Problem(folder.label, "the folder holds no package or library"))
        return packages

    def _kind_of(self, file: Candidate, name: str) -> Literal["package", "library", "other", "unreadable"]:
        """An unreadable file is added to the problems."""
        path = file.path
        if _companion(path, name):
            return "other"
        if companion(name) == IOS_BUNDLE and not name.lower().endswith(".xcframework.zip"):
            return "library"
        if named_like_package(_DOWNLOAD_ENDING.sub("", path.name)):
            return "package"
        if named_like_library(path.name):
            return "library"
        try:
            head = _head(path)
            if is_closed_archive(path.name, head):
                raise ReadError(CANNOT_OPEN)
        except (OSError, ReadError) as error:
            self._collected.problems.append(Problem(file.label, describe(error)))
            return "unreadable"
        if sniff(head):
            return "library"
        return "package" if may_be_a_package(head) else "other"

    def _walk(self, folder: Path) -> list[Path]:
        def unreadable(error: OSError) -> None:
            self._collected.problems.append(Problem(str(error.filename), describe(error)))

        files: list[Path] = []
        seen = set()
        for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
            seen.add(os.path.realpath(parent))
            if ".git" in folders:
                folders.remove(".git")
                self._collected.skip(Path(parent, ".git").relative_to(folder).as_posix(), "Git's own folder")
            folders[:] = sorted(name for name in folders if os.path.realpath(Path(parent, name)) not in seen)
            files += [Path(parent, name) for name in sorted(names)]
            if len(files) > limits.MEMBERS:
                raise UsageError(f"{folder} holds more than {limits.MEMBERS} files; name the folder with the packages")
        return files


def _companion(path: Path, name: str) -> str | None:
    """What the file is, if it is never audited. An archive that is named like symbols may hold packages too."""
    what = companion(name)
    if what == IOS_BUNDLE or (what and named_like_package(name) and is_bundle(path)):
        return None
    return what


def _head(path: Path) -> bytes:
    if not path.exists():
        raise ReadError(_DEAD_LINK)
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(PACKED_HEAD_BYTES)


def skip_all(collected: Collected, folder: Path, files: Sequence[Path]) -> None:
    for path in files:
        name = path.relative_to(folder).as_posix()
        collected.skip(name, companion(name) or "not a package")


def _expanded(path: Path) -> list[Given]:
    """No shell expands `*` on Windows or after CHANNEL=. A path that exists is taken as it is, whatever its name."""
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


def _plain(path: str) -> str:
    return path.strip().lower().replace("\\", "/").replace("!/", "/").removeprefix("./").strip("/")


def _matches(path: str, pattern: str) -> bool:
    if "/" not in pattern:
        return any(fnmatchcase(name, pattern) for name in path.strip("/").split("/"))
    return fnmatchcase(path, f"*/{pattern.removeprefix('**/')}/*")
