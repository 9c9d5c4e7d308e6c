"""A bundle is a zip or a tarball of build artifacts. It is unpacked, and then searched like a folder."""

import os
import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from auditor import limits
from auditor.errors import ReadError
from auditor.extractors.archives.kinds import ZIP_MAGICS, is_tar
from auditor.extractors.archives.members import Member
from auditor.extractors.archives.zip import zip_members
from auditor.model.facts import NESTED, Contents
from auditor.model.filenames import IOS_BUNDLE, companion, named_like_package, parse_file_name
from auditor.model.manifest import Manifest
from auditor.model.package_paths import fits_a_package, leaves_its_folder, resolve_links
from auditor.records import record

_PLAIN_ARCHIVE = re.compile(r"\.(zip|tgz|tar|tar\.(gz|bz2|zst))$", re.IGNORECASE)
# What marks a bundle among its members. A bare .aar, .jar or .tar does not: packages and images hold those.
_PACKED_ENDING = re.compile(r"\.(whl|nupkg|zip|tgz|tar\.gz)$", re.IGNORECASE)
_NPM_MANIFEST = "package/package.json"
# What shows, below the name of an inner archive, that it is a wheel, a nupkg, an npm package or a release archive.
_INNER_MANIFEST = re.compile(r"[^/]+\.dist-info/METADATA|[^/]+\.nuspec|package/package\.json|[^/]+/VERSION_NUMBER")
# Applications and nupkgs hold jars and aars as parts of themselves.
_INNER_JAVA = re.compile(r"AndroidManifest\.xml|ai/onnxruntime/.+")
_NOT_IN_WINDOWS_NAMES = re.compile(r'[<>:"|?*\\]')


def is_bundle(path: Path) -> bool:
    """By its members' names. False for a file that cannot be listed too: reading it as a package will say why.

    A release's own tarballs are not listed, which would inflate them twice. `is_bundle_after_all` makes up for that.
    """
    name = parse_file_name(path.name)
    if name and (name.kind != "npm" or name.package.lower().startswith("onnxruntime")):
        return False
    if _is_named_for_a_client(path.name):
        return False
    with suppress(OSError, ReadError):
        if path.is_file():
            with path.open("rb") as file:
                paths = [member.path for member in _members(file)]
            return _NPM_MANIFEST not in paths and any(map(_is_named_as_a_package, paths))
    return False


def is_bundle_after_all(name: str, contents: Contents) -> bool:
    """By what was read of it."""
    manifest = contents.manifest
    if manifest.kind != "archive" or _is_named_for_a_client(name):
        return False
    # An archive of links alone may have packed a link in the place of each package.
    has_only_links = manifest.links and not (contents.libraries or manifest.frameworks or manifest.version)
    return bool(packages_inside(manifest) or has_only_links)


def _is_named_for_a_client(name: str) -> bool:
    return named_like_package(name) and not _PLAIN_ARCHIVE.search(name)


def _is_named_as_a_package(path: str) -> bool:
    name = posixpath.basename(path)
    return not companion(path) and bool(_PACKED_ENDING.search(name) or parse_file_name(name))


def packages_inside(manifest: Manifest) -> list[str]:
    """The members of a file that was read which are packages themselves, whatever they are called."""
    is_plain = manifest.kind == "archive"
    inner = []
    for path in manifest.files:
        member, is_nested, _ = path.partition(NESTED)
        if is_nested:
            below = path.rpartition(NESTED)[2]
            is_package = bool(_INNER_MANIFEST.fullmatch(below) or (is_plain and _INNER_JAVA.fullmatch(below)))
        else:
            is_package = is_plain and named_like_package(member) and bool(parse_file_name(posixpath.basename(member)))
        if is_package and not companion(member) and member != "classes.jar":
            inner.append(member)
    return list(dict.fromkeys(inner))


def _members(file: BinaryIO) -> Iterator[Member]:
    head = file.read(512)
    file.seek(0)
    if head.startswith(ZIP_MAGICS):
        return zip_members(file)
    from auditor.extractors.archives.tar import tar_members

    return tar_members(file) if is_tar(head) else iter(())


@record
class Unpacked:
    folder: Path
    # The links that lead to nothing in the bundle, and were not made.
    dead_links: list[str]


class Unpacker:
    """Unpacks bundles below one scratch folder, within one limit for them all."""

    def __init__(self, scratch: Path, checkpoint: Callable[[], None]) -> None:
        self._scratch, self._checkpoint = scratch, checkpoint
        self._bundles = self._members = self._bytes = 0

    def unpack(self, bundle: Path) -> Unpacked:
        self._bundles += 1
        folder = self._scratch / str(self._bundles)
        folder.mkdir()
        files, links = set(), {}
        with bundle.open("rb") as file:
            for member in _members(file):
                self._admit(member)
                path = _local_name(member.path)
                if member.link is None:
                    self._write(folder / path, member)
                    files.add(path)
                else:
                    links[path] = _local_name(posixpath.join(posixpath.dirname(member.path), member.link))
        return Unpacked(folder, _make_links(folder, links, files))

    def _admit(self, member: Member) -> None:
        self._members += 1
        self._bytes += member.size
        if leaves_its_folder(member.path) or not fits_a_package(member.path):
            raise ReadError(f"{member.path[:200]} cannot be unpacked safely under that name")
        if self._members > limits.MEMBERS:
            raise ReadError(f"the archives of build artifacts have more than {limits.MEMBERS} members")
        if self._bytes > limits.UNPACKED_BYTES:
            raise ReadError(f"unpacked, the build artifacts are over {limits.limit_text(limits.UNPACKED_BYTES)}")

    def _write(self, path: Path, member: Member) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            raise ReadError(f"{member.path} is in the archive twice")
        with path.open("xb") as file:
            # Symbols are large, and only their names are looked at.
            is_unread = companion(member.path) not in (None, IOS_BUNDLE) and member.size > limits.DOCUMENT_BYTES
            if is_unread and not _PLAIN_ARCHIVE.search(member.path):
                return
            for chunk in member.chunks():
                self._checkpoint()
                file.write(chunk)


def _local_name(path: str) -> str:
    """Logs are often named by the time of day, with colons."""
    path = posixpath.normpath(path)
    return _NOT_IN_WINDOWS_NAMES.sub("_", path) if os.name == "nt" else path


def _make_links(folder: Path, links: dict[str, str], files: set[str]) -> list[str]:
    """Only links to the bundle's own files and folders are made, so that none leads out of it. Returns the others."""
    held = set(files)
    for path in files:
        while (path := posixpath.dirname(path)) and path not in held:
            held.add(path)
    dead = []
    for path in sorted(links):
        target = resolve_links(path, links)
        # A link below another would be made wherever that one leads.
        if target not in held or resolve_links(posixpath.dirname(path), links) != posixpath.dirname(path):
            dead.append(path)
            continue
        # Windows lets few users make links. The file that the link leads to is audited all the same.
        with suppress(OSError):
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).symlink_to(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{path}")))
    return dead
