"""From a file to its facts: the container is told by its bytes, and the layout by its members.

A format's reader is imported only for a package that needs it: importing them all takes longer than a quick read.
"""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from auditor import limits
from auditor.binaries import read_libraries, sniff
from auditor.errors import BinaryError, LimitError, ReadError
from auditor.extractors import patterns
from auditor.extractors.archives.kinds import CANNOT_OPEN, ZIP_MAGICS, is_closed_archive, is_tar, may_be_packed
from auditor.extractors.archives.members import folder_members
from auditor.extractors.archives.zip import zip_members
from auditor.extractors.tree import Tree, TreeReader
from auditor.model.facts import Contents, Problem
from auditor.model.filenames import Kind
from auditor.model.manifest import Claim, Defect, Framework, Manifest, Reference
from auditor.model.versions import parse_commit

_ZIPPED_KINDS: tuple[Kind, ...] = ("wheel", "nupkg", "jar", "aar", "apk")

# What an OCI layout holds, and what `docker save` and `podman save` write.
_IMAGE_MEMBER = re.compile(
    r"(\./)?(oci-layout|blobs/sha256/[0-9a-f]{64}|[0-9a-f]{64}(/(layer\.tar|VERSION|json)|\.json|\.tar(\.gz)?))"
)
# These may come first, and other archives have them too.
_INDEX_MEMBER = re.compile(r"(\./)?(manifest\.json|index\.json|repositories)")
_API_VERSION = re.compile(r"(?m)^[ \t]*#[ \t]*define[ \t]+ORT_API_VERSION[ \t(]+(\d{1,4})\b", re.ASCII)
_MEMBERS_LOOKED_AT = 4
_IMAGE_ADVICE = "a saved container image, not a package; look inside it with `ort-audit doctor --root FILE`"


def read_contents(file: BinaryIO, *, quick: bool = False, checkpoint: Callable[[], None] = lambda: None) -> Contents:
    """Read a package or a single library. `checkpoint` is called often, and may raise to stop the work."""
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    head = file.read(512)
    if is_tar(head):
        _refuse_saved_image(file)
    if size > limits.PACKAGE_BYTES:
        raise LimitError(f"the file is over {limits.limit_text(limits.PACKAGE_BYTES)}")
    file.seek(0)
    reader = _reader(quick, checkpoint)
    if head.startswith(ZIP_MAGICS):
        wanted = reader.reads if quick else None
        return _with_zip_facts(_contents_of(reader.read(zip_members(file, wanted)), "zip"), file, quick)
    if is_tar(head):
        from auditor.extractors.archives.tar import tar_members

        return _contents_of(reader.read(tar_members(file)), "tar")
    if not sniff(head):
        raise ReadError(not_a_package(head))
    try:
        return Contents(Manifest(kind="library"), tuple(read_libraries(file, quick=quick)))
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
    documents = patterns.QUICK_DOCUMENTS if quick else patterns.DOCUMENTS
    sources = patterns.QUICK_SOURCES if quick else patterns.SOURCES
    return TreeReader(_matching_any(documents), _matching_any(sources), quick, checkpoint)


@cache
def _matching_any(wanted: tuple[re.Pattern[str], ...]) -> Callable[[str], bool]:
    """Sibling wheels have the same paths, so the answers are kept."""

    @lru_cache(maxsize=1024)
    def matches(path: str) -> bool:
        return any(pattern.fullmatch(path) for pattern in wanted)

    return matches


def _contents_of(tree: Tree, container: str) -> Contents:
    manifest = _manifest(tree)
    named = (manifest.defects, manifest.outside_imports, manifest.mobile_dependencies, manifest.entry_points or ())
    if sum(map(len, named)) > limits.TABLE_ENTRIES:
        raise LimitError(f"it has more than {limits.TABLE_ENTRIES} defects, imports and entry points")
    if manifest.kind == "archive":
        _refuse_stacked_layers(tree.files)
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
        frameworks=_frameworks(tree),
        claims=(*manifest.claims, *_api_claims(tree), *_commit_claims(tree)),
        entry_points=manifest.entry_points or (),
        import_libraries=tuple(tree.import_libraries),
    )
    return Contents(manifest, tuple(tree.libraries), tuple(tree.problems))


def _with_zip_facts(contents: Contents, file: BinaryIO, quick: bool) -> Contents:
    """What a registry asks of the archive itself."""
    manifest = contents.manifest
    if quick or manifest.kind not in ("wheel", "nupkg"):
        return contents
    from auditor.extractors.archives import zip_forms

    if manifest.kind == "wheel":
        forms = tuple(zip_forms.ambiguous_forms(file))
        defects = [Defect("zip-ambiguous", "(zip format)", forms)] if forms else []
    else:
        manifest = replace(manifest, newest_member=zip_forms.newest_date(file))
        doubled = tuple(zip_forms.names_with_double_slash(file))
        defects = [Defect("double-slash", "(member names)", doubled)] if doubled else []
    return replace(contents, manifest=replace(manifest, defects=(*manifest.defects, *defects)))


def _container_defects(tree: Tree, kind: Kind, container: str) -> Iterator[Defect]:
    for path in tree.damaged_wasm:
        yield Defect("wasm-invalid", path)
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
    for read_manifest in _layouts(tree):
        manifest = read_manifest(tree)
        if manifest:
            return manifest
    from auditor.extractors import native

    return native.read_manifest(tree)


def _layouts(tree: Tree) -> Iterator[Callable[[Tree], Manifest | None]]:
    """The readers to try, in order."""
    if tree.matching(patterns.CONDA_INDEX):
        from auditor.extractors import conda

        yield conda.read_manifest
    if tree.matching(patterns.WHEEL_METADATA):
        from auditor.extractors import wheel

        yield wheel.read_manifest
    if tree.matching(patterns.NUSPEC):
        from auditor.extractors import nupkg

        yield nupkg.read_manifest
    from auditor.extractors import java, npm

    yield java.read_manifest
    yield npm.read_manifest


def _references(tree: Tree) -> tuple[Reference, ...]:
    references: list[Reference] = []
    path_bytes = 0
    for reference in _named_paths(tree):
        references.append(reference)
        path_bytes += sum(map(len, reference.targets + reference.guards))
        if len(references) > limits.MEMBERS or path_bytes > limits.DIRECTORY_BYTES:
            raise LimitError(f"its build files and headers name more than {limits.MEMBERS} paths, or very long ones")
    return tuple(dict.fromkeys(references))


def _named_paths(tree: Tree) -> Iterator[Reference]:
    if tree.matching(patterns.MSBUILD_FILE):
        from auditor.extractors.nupkg import msbuild

        yield from msbuild.references(tree)
    if any(map(tree.matching, (patterns.CMAKE_SCRIPT, patterns.PKG_CONFIG_MODULE, patterns.C_HEADER))):
        from auditor.extractors import native

        yield from native.references(tree)
    if tree.matching(patterns.PACKAGE_JSON):
        from auditor.extractors import npm

        yield from npm.references(tree)
    if tree.matching(patterns.WHEEL_METADATA):
        from auditor.extractors import wheel

        yield from wheel.references(tree)


def _api_claims(tree: Tree) -> Iterator[Claim]:
    for path in tree.matching(patterns.API_HEADER):
        if defined := _API_VERSION.search(tree.text(path)):
            yield Claim("api", defined[1], path)


def _commit_claims(tree: Tree) -> Iterator[Claim]:
    for path in tree.matching(patterns.GIT_COMMIT_ID):
        if commit := parse_commit(tree.text(path)):
            yield Claim("commit", commit, path)


def _frameworks(tree: Tree) -> tuple[Framework, ...]:
    if not any(".xcframework" in path for path in tree.files):
        return ()
    from auditor.extractors import apple

    return apple.frameworks(tree)


def _refuse_saved_image(file: BinaryIO) -> None:
    """An image's layers make sense only when laid over each other.

    Only the first members are looked at, since an image is often larger than any package may be.
    """
    from auditor.extractors.archives.tar import tar_members

    for member in islice(tar_members(file), _MEMBERS_LOOKED_AT):
        if _IMAGE_MEMBER.fullmatch(member.path):
            raise ReadError(_IMAGE_ADVICE)
        if not _INDEX_MEMBER.fullmatch(member.path):
            return


def _refuse_stacked_layers(files: set[str]) -> None:
    """For an image whose first members do not show what it is."""
    has_layers = any(path.endswith((".tar", ".tar.gz")) or path.startswith("blobs/") for path in files)
    if has_layers and ("manifest.json" in files or "oci-layout" in files):
        raise ReadError(_IMAGE_ADVICE)
