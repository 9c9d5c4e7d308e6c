"""Apple's xcframeworks: an Info.plist that names one slice for each system, and those slices."""

import plistlib
import posixpath
import re
import struct
from typing import Any

from auditor import limits
from auditor.binaries import sniff
from auditor.errors import LimitError
from auditor.extractors.tree import Tree
from auditor.model.facts import NESTED
from auditor.model.manifest import Framework, FrameworkSlice
from auditor.model.package_paths import resolve_links

_FOLDER = re.compile(r".*?\.xcframework(?=/)")
_FINDER_DATA = "__MACOSX/"
# By SupportedPlatform and its variant. The names are those of .NET's runtime identifiers.
_SYSTEMS = {"macos": "osx", "iosmaccatalyst": "maccatalyst"}
_CPUS = {"x86_64": "x64", "i386": "x86", "arm64e": "arm64", "armv7": "arm", "armv7s": "arm", "armv7k": "arm"}
_MOST_SLICES = 64

_MACHO_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "arm", 0x0200000C: "arm64_32"}
_STATIC_ARCHIVE = b"!<arch>\n"
# By a universal file's magic: the size of one record in its table of slices.
_RECORD_BYTES = {b"\xca\xfe\xba\xbe": 20, b"\xca\xfe\xba\xbf": 32}


def frameworks(tree: Tree) -> tuple[Framework, ...]:
    folders = set()
    for path in tree.files:
        match = _FOLDER.match(path)
        if match and _FINDER_DATA not in path:
            folders.add(match[0])
    if len(folders) > _MOST_SLICES:
        raise LimitError(f"it has more than {_MOST_SLICES} xcframeworks")
    found = [Framework(folder, _slices(tree, folder)) for folder in sorted(folders)]
    for path in sorted(tree.files):
        if not path.endswith(".xcframework.zip") or _FINDER_DATA in path:
            continue
        if not any(folder.startswith(path + NESTED) for folder in folders):
            found.append(Framework(path))
    return tuple(found)


def cpus_in(head: bytes) -> tuple[str, ...] | None:
    """The CPUs that the first bytes of an Apple binary show. None for what is no binary.

    Empty for a plain static archive, which starts with an index and not with code.
    """
    if head.startswith(_STATIC_ARCHIVE):
        return ()
    if sniff(head) != "macho":
        return None
    record_bytes = _RECORD_BYTES.get(head[:4])
    try:
        if record_bytes is None:
            numbers = list(struct.unpack_from("<I", head, 4))
        else:
            (count,) = struct.unpack_from(">I", head, 4)
            numbers = [struct.unpack_from(">I", head, 8 + index * record_bytes)[0] for index in range(count)]
    except struct.error:
        return None
    return tuple(sorted({_MACHO_CPUS.get(number, f"cpu {number:#x}") for number in numbers})) or None


def _slices(tree: Tree, folder: str) -> tuple[FrameworkSlice, ...]:
    entries = _plist(tree, f"{folder}/Info.plist").get("AvailableLibraries")
    if not isinstance(entries, list):
        return ()
    if len(entries) > _MOST_SLICES:
        raise LimitError(f"an xcframework has more than {_MOST_SLICES} slices")
    return tuple(_slice(tree, folder, entry) for entry in entries if isinstance(entry, dict))


def _slice(tree: Tree, folder: str, entry: dict[str, Any]) -> FrameworkSlice:
    library = posixpath.join(folder, _word(entry.get("LibraryIdentifier")), _word(entry.get("LibraryPath")))
    binary = library
    plist = ""
    if library.endswith(".framework"):
        binary = f"{library}/{posixpath.basename(library).removesuffix('.framework')}"
        # A framework for macOS or Catalyst keeps it under Resources.
        plist = _followed(tree, f"{library}/Resources/Info.plist")
        if plist not in tree.files:
            plist = f"{library}/Info.plist"
    system = _word(entry.get("SupportedPlatform")) + _word(entry.get("SupportedPlatformVariant"))
    return FrameworkSlice(
        path=binary,
        system=_SYSTEMS.get(system, system),
        cpus=_cpus(entry.get("SupportedArchitectures")),
        built_for=tree.apple_cpus.get(_followed(tree, binary)),
        plist=plist,
        minimum_os=_word(_plist(tree, plist).get("MinimumOSVersion")),
    )


def _cpus(architectures: object) -> tuple[str, ...]:
    if not isinstance(architectures, list):
        return ()
    names = [_word(each) for each in architectures[:_MOST_SLICES]]
    return tuple(sorted({_CPUS.get(name, name) for name in names if name}))


def _followed(tree: Tree, path: str) -> str:
    return resolve_links(posixpath.normpath(path), tree.links) or path


def _word(value: object) -> str:
    if not isinstance(value, str):
        return ""
    return value.strip()[:200]


def _plist(tree: Tree, path: str) -> dict[str, Any]:
    """Empty for one that is absent or does not parse."""
    data = tree.documents.get(path, b"")
    if len(data) > limits.SOURCE_BYTES:
        raise LimitError(f"{path} is over the limit of {limits.SOURCE_BYTES} bytes")
    try:
        plist = plistlib.loads(data)
    except Exception:
        # plistlib lets the errors of expat, of struct and of its own code through, each with its own type.
        return {}
    if not isinstance(plist, dict):
        return {}
    return plist
