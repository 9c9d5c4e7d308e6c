"""From a file to its facts: the container is told by its bytes, and the layout by its members."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import BinaryIO

from auditor import limits
from auditor.binaries import read_libraries, sniff
from auditor.errors import BinaryError, LimitError, ReadError
from auditor.extractors import apple as xcframework
from auditor.extractors import cmake, conda, headers, java, java_classes, npm, nupkg, pkgconfig, wheel
from auditor.extractors import native as archive
from auditor.extractors.archives.kinds import CANNOT_OPEN, is_closed_archive
from auditor.extractors.archives.members import folder_members
from auditor.extractors.archives.tar import is_tar, may_be_packed, tar_members
from auditor.extractors.archives.zip import ZIP_MAGICS, zip_members
from auditor.extractors.nupkg import msbuild
from auditor.extractors.saved_images import refuse_saved_image, refuse_stacked_layers
from auditor.extractors.tree import Tree, TreeReader
from auditor.extractors.wheel import imports as python_imports
from auditor.model.facts import Contents, Problem
from auditor.model.manifest import Defect, Kind, Manifest, Reference

_LAYOUTS = (conda.read_manifest, wheel.read_manifest, nupkg.read_manifest, java.read_manifest, npm.read_manifest)
_REFERENCES = (
    msbuild.references,
    cmake.references,
    pkgconfig.references,
    headers.references,
    npm.references,
    wheel.references,
)
_DOCUMENTS = (
    *wheel.DOCUMENTS,
    *java.DOCUMENTS,
    *npm.DOCUMENTS,
    conda.INDEX,
    nupkg.NUSPEC,
    archive.VERSION_NUMBER,
    msbuild.BUILD_FILE,
    cmake.SCRIPT,
    pkgconfig.MODULE,
    headers.HEADER,
)
# A quick read pays for each member with a request, so it takes only the few that lie beside the libraries.
_QUICK_SOURCES = (python_imports.FIRST_MODULES,)
_SOURCES = (python_imports.MODULE, java_classes.CLASS, npm.SCRIPT)
_ZIPPED_KINDS: tuple[Kind, ...] = ("wheel", "nupkg", "jar", "aar", "apk")


def read_contents(file: BinaryIO, *, quick: bool = False, checkpoint: Callable[[], None] = lambda: None) -> Contents:
    """Read a package or a single library. `checkpoint` is called often, and may raise to stop the work."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(512)
    if is_tar(head):
        refuse_saved_image(file)
    if size > limits.PACKAGE_BYTES:
        raise LimitError(f"the file is over {limits.limit_text(limits.PACKAGE_BYTES)}")
    file.seek(0)
    reader = _reader(quick, checkpoint)
    if head.startswith(ZIP_MAGICS):
        wanted = reader.reads if quick else None
        return _contents_of(reader.read(zip_members(file, wanted)), "zip")
    if is_tar(head):
        return _contents_of(reader.read(tar_members(file)), "tar")
    if not sniff(head):
        raise ReadError(not_a_package(head))
    try:
        return Contents(Manifest(kind="library"), tuple(read_libraries(file)))
    except BinaryError as error:
        if isinstance(error, LimitError):
            raise
        raise ReadError(f"a corrupt library: {error}") from error


def read_folder(folder: Path, files: list[Path], checkpoint: Callable[[], None] = lambda: None) -> Contents:
    """Read loose files, such as an unpacked archive or a build's output, as one package."""
    return _contents_of(_reader(False, checkpoint).read(folder_members(folder, files)), "folder")


def may_be_a_package(head: bytes) -> bool:
    """A compressed log is not."""
    return head.startswith(ZIP_MAGICS) or may_be_packed(head)


def not_a_package(head: bytes) -> str:
    if not head:
        return "the file is empty"
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if re.search(rb"<!doctype html|<html|<head|<body", text):
        return "an HTML page, not a package (a sign-in or error page?)"
    if re.search(rb"<project[\s>]", text):
        return "a POM or a project file, not a package; give the package that was built from it"
    if text.startswith(b"<"):
        return "an XML file, not a package" + (" (a server's error reply?)" if b"<error" in text else "")
    if head.startswith(b"version https://git-lfs"):
        return "a Git LFS pointer, not the package itself"
    if is_closed_archive("", head):
        return CANNOT_OPEN
    return "not a zip, a tarball or a native library"


def _reader(quick: bool, checkpoint: Callable[[], None]) -> TreeReader:
    documents = _DOCUMENTS if quick else (*_DOCUMENTS, wheel.RECORD)
    sources = _QUICK_SOURCES if quick else _SOURCES
    return TreeReader(_matching_any(documents), _matching_any(sources), quick, checkpoint)


@cache
def _matching_any(patterns: tuple[re.Pattern[str], ...]) -> Callable[[str], bool]:
    """Sibling wheels have the same paths, so the answers are kept."""

    @lru_cache(maxsize=1024)
    def matches(path: str) -> bool:
        return any(pattern.fullmatch(path) for pattern in patterns)

    return matches


def _contents_of(tree: Tree, container: str) -> Contents:
    manifest = _manifest(tree)
    if len(manifest.defects) + len(manifest.outside_imports) + len(manifest.mobile_dependencies) > limits.TABLE_ENTRIES:
        raise LimitError(f"it has more than {limits.TABLE_ENTRIES} defects and imports")
    if manifest.kind == "archive":
        refuse_stacked_layers(tree.files)
        # With no manifest to say what the package is, what matters may well be in there.
        for path in sorted({*tree.closed_archives, *filter(is_closed_archive, tree.files)}):
            tree.problems.append(Problem(path, f"is {CANNOT_OPEN}", over_limit=True))
    manifest = replace(
        manifest,
        files=tuple(sorted(tree.files)),
        links=tree.links,
        references=_references(tree),
        defects=(*manifest.defects, *_container_defects(tree, manifest.kind, container)),
        large_files=tuple(tree.large_files),
        frameworks=xcframework.frameworks(tree),
    )
    return Contents(manifest, tuple(tree.libraries), tuple(tree.problems))


def _container_defects(tree: Tree, kind: Kind, container: str) -> Iterator[Defect]:
    if container == "tar" and kind in _ZIPPED_KINDS:
        yield Defect("not-a-zip", "")
    elif container == "zip" and kind == "npm":
        yield Defect("not-a-tarball", "")
    if kind in ("wheel", "nupkg"):
        both = tree.files & {posixpath.dirname(path) for path in tree.files}
        if both:
            yield Defect("file-and-folder", min(both), tuple(sorted(both)))
    # NuGet takes either separator.
    if tree.with_backslashes and kind in ("wheel", "jar", "aar"):
        yield Defect("backslashes", "(member names)", (tree.with_backslashes[0],))


def _manifest(tree: Tree) -> Manifest:
    for read_manifest in _LAYOUTS:
        manifest = read_manifest(tree)
        if manifest:
            return manifest
    return archive.read_manifest(tree)


def _references(tree: Tree) -> tuple[Reference, ...]:
    references: list[Reference] = []
    path_bytes = 0
    for find in _REFERENCES:
        for reference in find(tree):
            references.append(reference)
            path_bytes += sum(map(len, reference.targets + reference.guards))
            if len(references) > limits.MEMBERS or path_bytes > limits.DIRECTORY_BYTES:
                raise LimitError(
                    f"its build files and headers name more than {limits.MEMBERS} paths, or very long ones"
                )
    return tuple(dict.fromkeys(references))
