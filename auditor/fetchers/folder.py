"""A plain folder that stands for a channel."""

import os
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from auditor import limits
from auditor.errors import FetchError, ReadError, describe
from auditor.extractors import may_be_a_package, read_contents
from auditor.extractors.archives.kinds import PACKED_HEAD_BYTES
from auditor.extractors.archives.zip import zip_members
from auditor.extractors.patterns import NUSPEC
from auditor.fetchers.base import Fetcher, Once, RemoteFile, matches_glob, tarball_stem
from auditor.model.filenames import companion, named_like_library, named_like_unversioned_archive, parse_file_name
from auditor.model.manifest import Dependency, Manifest
from auditor.model.versions import Version, parse_all
from auditor.records import record


@record
class _ProtocolFiles:
    kinds: tuple[str, ...]
    endings: tuple[str, ...]


_FILES_OF = {
    "nuget": _ProtocolFiles(("nupkg",), (".nupkg",)),
    "pypi": _ProtocolFiles(("wheel",), (".whl",)),
    "maven": _ProtocolFiles(("jar", "aar"), (".jar", ".aar")),
    "github": _ProtocolFiles(("archive",), (".zip", ".tgz", ".tar.gz")),
    "npm": _ProtocolFiles(("npm",), (".tgz",)),
}


class FolderFetcher(Fetcher):
    def __init__(self, protocol: str, folder: Path) -> None:
        self._protocol = protocol
        self._folder = folder
        self._wanted = _FILES_OF[protocol]
        self._once = Once()

    def versions(self, package: str) -> list[Version]:
        return parse_all(file.version for file in self._files_of(package))

    def files(self, package: str, version: Version) -> list[RemoteFile]:
        files = []
        for file in self._files_of(package):
            if Version.parse(file.version) == version:
                files.append(replace(file, package=self._real_name(file, package)))
        if files:
            files += [replace(file, version=version.text) for file in self._strays(package)]
        for file in self._all_files():
            if file.problem:
                files.append(replace(file, package=package, version=version.text))
        return sorted(files, key=lambda file: file.name)

    def dependencies(self, package: str, version: Version) -> tuple[Dependency, ...]:
        dependencies: list[Dependency] = []
        for file in self.files(package, version):
            nuspec = self._nuspec(file)
            if nuspec:
                dependencies += nuspec.dependencies
        return tuple(dict.fromkeys(dependencies))

    def _files_of(self, package: str) -> list[RemoteFile]:
        return [file for file in self._all_files() if file.package and self._same_package(file.package, package)]

    def _strays(self, glob: str) -> list[RemoteFile]:
        """Release archives with no version, inside or out. They may belong to any release that the folder holds."""
        strays = [file for file in self._all_files() if not file.package and not file.problem]
        return [file for file in strays if matches_glob(file.name, glob)]

    def _same_package(self, found: str, wanted: str) -> bool:
        if self._protocol == "github":
            return matches_glob(found, wanted)
        if self._protocol == "pypi":
            return canonicalize_name(found) == canonicalize_name(wanted)
        if self._protocol == "npm":
            return tarball_stem(found) == tarball_stem(wanted)
        # A jar's name leaves out its group.
        _, _, without_group = wanted.rpartition(":")
        return found.lower() in (wanted.lower(), without_group.lower())

    def _real_name(self, file: RemoteFile, wanted: str) -> str:
        if self._protocol == "pypi":
            return canonicalize_name(wanted)
        if self._protocol in ("maven", "npm"):
            return wanted
        # A nupkg's file name is often in lower case.
        nuspec = self._nuspec(file)
        if nuspec and self._same_package(nuspec.name, wanted):
            return nuspec.name
        return file.package

    def _nuspec(self, file: RemoteFile) -> Manifest | None:
        if self._protocol != "nuget" or file.problem:
            return None
        path = Path(file.location)
        return self._once.get(path, lambda: _read_nuspec(path))

    def _all_files(self) -> list[RemoteFile]:
        return self._once.get("files", self._walk)

    def _walk(self) -> list[RemoteFile]:
        paths = []
        for folder, _, names in os.walk(self._folder, onerror=_refuse_folder):
            paths += [Path(folder, name) for name in names]
        files = []
        for path in sorted(paths):
            file = self._identify(path)
            if file:
                files.append(file)
        return files

    def _identify(self, path: Path) -> RemoteFile | None:
        """None for a file that is not of this protocol's kind."""
        if companion(path.relative_to(self._folder).as_posix()) or named_like_library(path.name):
            return None
        named = parse_file_name(path.name)
        if named and named.kind not in self._wanted.kinds:
            return None
        file = RemoteFile(name=path.name, package="", version="", location=path, size=0)
        try:
            file = replace(file, size=path.stat().st_size)
            if not path.is_file():
                raise ReadError("not a regular file")
            if named:
                return replace(file, package=named.package, version=named.version)
            return self._identify_by_contents(file, path)
        except (OSError, ReadError) as error:
            if self._has_our_ending(path):
                return replace(file, problem=describe(error))
            return None

    def _identify_by_contents(self, file: RemoteFile, path: Path) -> RemoteFile | None:
        """What a renamed download says of itself."""
        with path.open("rb") as stream:
            if not self._has_our_ending(path) and not may_be_a_package(stream.read(PACKED_HEAD_BYTES)):
                return None
            contents = read_contents(stream, quick=True)
        manifest = contents.manifest
        if manifest.kind != "archive":
            file = replace(file, package=manifest.name, version=manifest.version)
        else:
            # An archive is named after its top folder.
            named = parse_file_name(manifest.name)
            if named:
                file = replace(file, package=named.package, version=named.version)

        if file.package and Version.parse(file.version):
            return file if manifest.kind in self._wanted.kinds else None
        if self._protocol == "github" and named_like_unversioned_archive(path.name):
            return replace(file, package="", version="")
        if contents.libraries or contents.problems:
            raise ReadError("neither its name nor its metadata says which package and version it is")
        return None

    def _has_our_ending(self, path: Path) -> bool:
        return path.name.lower().endswith(self._wanted.endings)


def _refuse_folder(error: OSError) -> None:
    raise FetchError(f"the folder {Path(error.filename).name} cannot be listed: {describe(error)}")


def _read_nuspec(path: Path) -> Manifest | None:
    """None for a damaged package, which is reported when it is audited."""
    from auditor.extractors.nupkg import parse_nuspec

    try:
        with path.open("rb") as stream:
            for member in zip_members(stream):
                if NUSPEC.fullmatch(member.path) and member.size <= limits.DOCUMENT_BYTES:
                    return parse_nuspec(b"".join(member.chunks()), member.path)
    except (OSError, ReadError):
        pass
    return None
