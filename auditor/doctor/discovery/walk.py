"""One walk over a folder, for every file that could be ONNX Runtime or could hold it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import PurePath

from auditor import limits
from auditor.doctor.host import Host
from auditor.doctor.host.disk import FolderContents
from auditor.errors import ReadError
from auditor.model.filenames import companion
from auditor.model.roles import role_of_name

MOST_FILES = 500_000
JAVA_ARCHIVES = (".jar", ".war")
APP_ARCHIVES = (*JAVA_ARCHIVES, ".apk", ".aab")
# What package managers have downloaded is not what a program loads. Such a folder is examined only when it is named.
_CACHES = (".git", ".cache", ".npm", ".pnpm-store", ".nuget", ".m2", ".gradle", ".ivy2", ".cargo", "__pycache__")


@dataclass
class Sightings:
    libraries: list[PurePath] = field(default_factory=list)
    archives: list[PurePath] = field(default_factory=list)
    # Files that may be executables. They are sought only in an image.
    programs: list[PurePath] = field(default_factory=list)


def look_under(host: Host, top: PurePath, in_use: Sequence[PurePath] = ()) -> Sightings:
    """The folders `in_use` are examined even where they lie in a cache, as Poetry's environments do."""
    found = Sightings()
    seen = 0
    # An image does not run the Android apps that lie in it.
    archives = JAVA_ARCHIVES if host.image else APP_ARCHIVES
    for contents in chain.from_iterable(walk_without_caches(host, each) for each in _starts(host, top, in_use)):
        seen += len(contents.files) + len(contents.subfolders)
        # An image has limits of its own.
        if seen > MOST_FILES and not host.image:
            raise ReadError(f"it holds more than {MOST_FILES} files; name the application's own folder")
        for name in sorted(contents.files):
            lowered = name.lower()
            if lowered.endswith(archives):
                found.archives.append(type(top)(contents.folder, name))
            elif "onnxruntime" in lowered and role_of_name(name):
                found.libraries.append(type(top)(contents.folder, name))
            elif host.image and "." not in name:
                path = type(top)(contents.folder, name)
                if host.disk.may_mention_ort(path):
                    found.programs.append(path)
        if len(found.libraries) > limits.LIBRARIES:
            raise ReadError(f"it holds more than {limits.LIBRARIES} files of ONNX Runtime's; name one application")
    return found


def _starts(host: Host, top: PurePath, in_use: Sequence[PurePath]) -> list[PurePath]:
    """`top`, and each folder in use that no walk from an earlier one would reach."""
    starts = [top]
    for folder in sorted(filter(host.is_folder, in_use)):
        above = [start for start in starts if folder.is_relative_to(start)]
        if all(set(folder.relative_to(start).parts) & set(_CACHES) for start in above):
            starts.append(folder)
    return starts


def walk_without_caches(host: Host, top: PurePath) -> Iterator[FolderContents]:
    for contents in host.disk.walk(top):
        contents.subfolders[:] = [name for name in contents.subfolders if _is_entered(contents, name)]
        yield contents


def _is_entered(parent: FolderContents, name: str) -> bool:
    if name == "pkgs" and "conda-meta" in parent.subfolders:
        return False
    # Debug symbols come in folders such as x.dSYM.
    return name not in _CACHES and not ("." in name and companion(f"{name}/"))
