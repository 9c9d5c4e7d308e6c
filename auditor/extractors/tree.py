"""One pass over a package's members: libraries are read, documents kept, and the rest only verified."""

import json
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from auditor import limits
from auditor.binaries import sniff
from auditor.binaries.coff import read_import_library
from auditor.binaries.forward import ForwardReader
from auditor.binaries.streamed import read_quickly, read_streamed
from auditor.binaries.wasm import is_whole_module
from auditor.errors import BinaryError, LimitError, ReadError
from auditor.extractors.archives.compression import crc32
from auditor.extractors.archives.kinds import PACKED_HEAD_BYTES, ZIP_MAGICS, is_closed_archive, is_tar, may_be_packed
from auditor.extractors.archives.members import Member
from auditor.extractors.archives.zip import zip_members
from auditor.model.facts import NESTED, Problem
from auditor.model.filenames import STATIC_LIBRARY, companion, named_like_library, named_like_package
from auditor.model.library import Library
from auditor.model.manifest import LargeFile
from auditor.model.package_paths import fits_a_package, leaves_its_folder, resolve_links
from auditor.model.symbols import ImportLibrary

_LARGE_BYTES = 1_000_000
_TARBALL = re.compile(r"\.(tar|tgz|tar\.(gz|zst|bz2))$", re.IGNORECASE)
# A .conda file is a zip of two tarballs, which are unpacked into one folder.
_CONDA_PART = re.compile(r"(pkg|info)-[^/]+\.tar\.zst")
_XCFRAMEWORK = re.compile(r"\.xcframework(/|\.zip$)")


@dataclass
class Tree:
    files: set[str] = field(default_factory=set)
    sizes: dict[str, int] = field(default_factory=dict)
    large_files: list[LargeFile] = field(default_factory=list)
    with_backslashes: list[str] = field(default_factory=list)
    # Whether a member's name starts with ./ in the archive.
    has_dot_folder: bool = False
    links: dict[str, str] = field(default_factory=dict)
    documents: dict[str, bytes] = field(default_factory=dict)
    # Code that may be parsed. What is past the limits on sources is left out.
    sources: dict[str, bytes] = field(default_factory=dict)
    # For each binary in an xcframework, the CPUs that its first bytes show.
    apple_cpus: dict[str, tuple[str, ...]] = field(default_factory=dict)
    libraries: list[Library] = field(default_factory=list)
    import_libraries: list[ImportLibrary] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # Archives that were not opened: of another kind, or compressed and not named like a tarball.
    closed_archives: list[str] = field(default_factory=list)
    damaged_wasm: list[str] = field(default_factory=list)
    quick: bool = False

    def matching(self, pattern: re.Pattern[str]) -> list[str]:
        """The documents whose whole path matches."""
        return sorted(filter(pattern.fullmatch, self.documents))

    def text(self, path: str) -> str:
        return self.documents[path].decode("utf-8-sig", errors="replace")

    def json_object(self, path: str) -> dict[str, Any]:
        try:
            parsed = json.loads(self.text(path))
            # JSON can spell half of a surrogate pair, which no report could hold.
            json.dumps(parsed, ensure_ascii=False).encode()
        except (ValueError, RecursionError) as error:
            raise ReadError(f"{path} is not valid JSON") from error
        if not isinstance(parsed, dict):
            raise ReadError(f"{path} is not a JSON object")
        return parsed


class TreeReader:
    """With `quick`, members are chosen by name and a DLL is read only as far as its imports."""

    def __init__(
        self,
        is_document: Callable[[str], bool],
        is_source: Callable[[str], bool],
        quick: bool,
        checkpoint: Callable[[], None],
    ) -> None:
        self._is_document = is_document
        self._is_source = is_source
        self._quick = quick
        self._checkpoint = checkpoint
        self._tree = Tree(quick=quick)
        self._unpacked = 0
        self._kept = 0
        self._source_bytes = 0
        self._depth = 0
        self._name_bytes = 0
        self._fact_bytes = 0

    def read(self, members: Iterator[Member]) -> Tree:
        tree = self._tree
        self._read_archive(members, "")
        for link in tree.links:
            self._checkpoint()
            if resolve_links(link, tree.links) is None:
                tree.problems.append(Problem(link, "is a symbolic link that loops"))
        tree.libraries.sort(key=lambda library: (library.path, library.arch))
        tree.large_files.sort(key=lambda file: file.path)
        return tree

    def _read_archive(self, members: Iterator[Member], prefix: str) -> None:
        tree = self._tree
        for member in members:
            path = prefix + posixpath.normpath(member.path)
            self._count(member, path)
            if leaves_its_folder(member.path):
                tree.problems.append(Problem(prefix + member.path, "would be unpacked outside the package's folder"))
            if path in tree.files:
                tree.problems.append(Problem(path, "is in the archive twice"))
            if _CONDA_PART.fullmatch(member.path):
                self._read_nested(path, self._watched(member.chunks()), _tar_members, prefix)
                continue
            tree.files.add(path)
            tree.sizes[path] = member.size
            if member.path.startswith("./") and not prefix:
                tree.has_dot_folder = True
            if member.backslashes and not prefix:
                tree.with_backslashes.append(path)
            if member.link is not None:
                if not member.link or not member.link.isprintable():
                    tree.problems.append(Problem(path, "is marked as a symbolic link but holds no path"))
                tree.links[path] = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.link))
                continue
            self._read_file(path, member)

    def reads(self, path: str) -> bool:
        """Whether any of a member's bytes will be asked for."""
        if not self._quick or self._keeps(path) or self._is_source(path) or _XCFRAMEWORK.search(path):
            return True
        # A library's version may be anything, as in libssl.so.1.0.2k.
        may_be_library = named_like_library(path) or ".so." in posixpath.basename(path)
        return (may_be_library or named_like_package(path)) and not companion(path)

    def _keeps(self, path: str) -> bool:
        if _XCFRAMEWORK.search(path):
            return path.endswith("/Info.plist")
        return NESTED not in path and self._is_document(path)

    def _read_file(self, path: str, member: Member) -> None:
        crc = member.crc
        if self.reads(path):
            chunks = self._watched(member.chunks())
            if crc is None and member.size >= _LARGE_BYTES:
                summed = _Summed(chunks)
                self._read_member(path, member, iter(summed))
                crc = summed.crc if summed.size == member.size else None
            else:
                self._read_member(path, member, chunks)
        if member.size >= _LARGE_BYTES:
            self._tree.large_files.append(LargeFile(path, member.size, crc))

    def _count(self, member: Member, path: str) -> None:
        self._checkpoint()
        self._unpacked += member.size
        self._name_bytes += max(len(member.path), len(path)) + len(member.link or "")
        if not all(map(fits_a_package, (member.path, path, member.link or ""))):
            raise LimitError(
                f"a member's path is longer than {limits.NAME_BYTES} bytes or {limits.FOLDER_DEPTH} folders"
            )
        if self._name_bytes > limits.DIRECTORY_BYTES:
            raise LimitError(f"its members' names are over {limits.limit_text(limits.DIRECTORY_BYTES)}")
        if member.size > limits.MEMBER_BYTES:
            raise LimitError(f"{path} is over {limits.limit_text(limits.MEMBER_BYTES)}")
        if self._unpacked > limits.UNPACKED_BYTES:
            raise LimitError(f"unpacked, it is over {limits.limit_text(limits.UNPACKED_BYTES)}")
        if len(self._tree.files) >= limits.MEMBERS:
            raise LimitError(f"it has more than {limits.MEMBERS} members")
        if len(self._tree.libraries) + len(self._tree.problems) > limits.LIBRARIES:
            raise LimitError(f"it has more than {limits.LIBRARIES} libraries and unreadable members")
        if self._fact_bytes > limits.ALL_DOCUMENTS_BYTES:
            raise LimitError(f"its libraries' tables are over {limits.limit_text(limits.ALL_DOCUMENTS_BYTES)}")

    def _read_member(self, path: str, member: Member, stream: Iterator[bytes]) -> None:
        reader = ForwardReader(stream)
        head = reader.peek_at_least(PACKED_HEAD_BYTES)
        chunks = reader.rest()
        if _XCFRAMEWORK.search(path):
            self._read_framework_member(path, member, head, chunks)
        elif companion(path) == STATIC_LIBRARY and path.lower().endswith(".lib"):
            self._read_import_library(path, reader)
        elif companion(path):
            _drain(chunks)
        elif path.endswith(".wasm"):
            if not is_whole_module(reader, member.size):
                self._tree.damaged_wasm.append(path)
            _drain(reader.rest())
        elif sniff(head):
            self._read_binary(path, member, head, reader)
        elif named_like_library(path):
            self._tree.problems.append(Problem(path, "is named like a shared library but is not PE, ELF or Mach-O"))
        elif head.startswith(ZIP_MAGICS) or path.lower().endswith(".aar"):
            self._read_nested(path, chunks, zip_members, path + NESTED)
        elif _TARBALL.search(path) and is_tar(head):
            self._read_nested(path, chunks, _tar_members, path + NESTED)
        elif self._keeps(path):
            self._keep(path, member.size, chunks)
        elif self._is_source(path) and self._has_room_for_source(member.size):
            self._source_bytes += member.size
            self._tree.sources[path] = b"".join(chunks)
        else:
            if is_closed_archive(path, head) or may_be_packed(head):
                self._tree.closed_archives.append(path)
            _drain(chunks)

    def _has_room_for_source(self, size: int) -> bool:
        return size <= limits.SOURCE_BYTES and self._source_bytes + size <= limits.ALL_SOURCES_BYTES

    def _read_framework_member(self, path: str, member: Member, head: bytes, chunks: Iterator[bytes]) -> None:
        """An xcframework's binaries are linked into an app, so they are not read as libraries."""
        if path.endswith(".xcframework.zip") and head.startswith(ZIP_MAGICS):
            self._read_nested(path, chunks, zip_members, path + NESTED)
        elif self._keeps(path):
            self._keep(path, member.size, chunks)
        else:
            from auditor.extractors.apple import cpus_in

            cpus = cpus_in(head)
            if cpus is not None:
                self._tree.apple_cpus[path] = cpus
            if not self._quick:
                _drain(chunks)

    def _read_binary(self, path: str, member: Member, head: bytes, reader: ForwardReader) -> None:
        try:
            if self._quick:
                libraries = read_quickly(path, member.size, reader, member.packed)
            else:
                libraries = read_streamed(path, member.size, reader.rest())
            if not libraries and named_like_library(path):
                raise BinaryError("it is object code or symbols, which cannot be loaded")
            self._tree.libraries += libraries
            self._fact_bytes += len(repr(libraries))
        except BinaryError as error:
            # Two letters are all the magic that PE has, and any data file may start with them.
            if named_like_library(path) or sniff(head) != "pe" or b"PE\0\0" in head:
                over_limit = isinstance(error, LimitError)
                self._tree.problems.append(Problem(path, f"is a corrupt library: {error}", over_limit=over_limit))

    def _read_import_library(self, path: str, reader: ForwardReader) -> None:
        try:
            if library := read_import_library(path, reader):
                self._tree.import_libraries.append(library)
                self._fact_bytes += len(repr(library))
        except BinaryError as error:
            over_limit = isinstance(error, LimitError)
            self._tree.problems.append(Problem(path, f"is a corrupt import library: {error}", over_limit=over_limit))
        _drain(reader.rest())

    def _read_nested(
        self, path: str, chunks: Iterator[bytes], members_of: Callable[[BinaryIO], Iterator[Member]], prefix: str
    ) -> None:
        if self._depth >= limits.NESTING:
            raise LimitError(f"archives are nested more than {limits.NESTING} deep")
        self._depth += 1
        with tempfile.TemporaryFile() as copy:
            copy.writelines(chunks)
            try:
                self._read_archive(members_of(copy), prefix)
            except ReadError as error:
                raise type(error)(f"{posixpath.basename(path)}: {error}") from error
        self._depth -= 1

    def _keep(self, path: str, size: int, chunks: Iterator[bytes]) -> None:
        self._kept += size
        if size > limits.DOCUMENT_BYTES:
            reason = f"is over {limits.limit_text(limits.DOCUMENT_BYTES)}"
            self._tree.problems.append(Problem(path, reason, over_limit=True))
        elif self._kept > limits.ALL_DOCUMENTS_BYTES:
            raise LimitError(f"its manifests and headers are over {limits.limit_text(limits.ALL_DOCUMENTS_BYTES)}")
        else:
            self._tree.documents[path] = b"".join(chunks)

    def _watched(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._checkpoint()
            yield chunk


class _Summed:
    """Takes the CRC of chunks as they pass, for an archive that records none."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self.crc = 0
        self.size = 0

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.crc = crc32(chunk, self.crc)
            self.size += len(chunk)
            yield chunk


def _tar_members(file: BinaryIO) -> Iterator[Member]:
    from auditor.extractors.archives.tar import tar_members

    return tar_members(file)


def _drain(chunks: Iterator[bytes]) -> None:
    """A member that fails its CRC fails the install too, so even those that no rule reads are inflated."""
    for _ in chunks:
        pass
