"""What a file's name says. Only names that follow a channel's convention say anything."""

import re
from functools import lru_cache
from typing import Literal

from auditor.model.platforms import parse_platform
from auditor.model.versions import Version, numbers
from auditor.records import record

Kind = Literal["wheel", "nupkg", "jar", "aar", "npm", "archive", "library", "apk", "conda"]


_SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dll|dylib|pyd|node|jnilib)$", re.IGNORECASE)
_PACKAGE = re.compile(r"\.(whl|nupkg|jar|aar|apk|aab|conda|zip|tgz|tar|tar\.(gz|bz2|zst))$", re.IGNORECASE)
# The configurations that are read without being named.
OWN_CONFIG, SHARED_CONFIG = "ort-audit.toml", "pyproject.toml"
IOS_BUNDLE = "an iOS bundle"
STATIC_LIBRARY = "a static library"
_COMPANIONS = {
    "symbols": r"\.(pdb|snupkg|dbg|debug)$|[.-]symbols\.(nupkg|zip|tgz)$|\.dsym(/|\.zip$)",
    "a POM or module file": r"\.(pom|module)$|(^|/)maven-metadata[^/]*\.xml$",
    "a signature or checksum": r"\.(asc|sig|p7s|md5|sha1|sha256|sha512)$",
    "sources or documentation": r"-(sources|javadoc)\.jar$",
    STATIC_LIBRARY: r"\.(a|lib)$",
    IOS_BUNDLE: r"\.xcframework(/|\.zip$)",
    "macOS Finder data": r"(^|/)(\._[^/]*$|__macosx/)",
}
_COMPANION_PATTERNS = {what: re.compile(pattern, re.IGNORECASE) for what, pattern in _COMPANIONS.items()}
# What a browser adds to a second download.
_COPY_NUMBER = re.compile(r" ?\(\d+\)(?=(\.\w+){1,2}$)")

_PLATFORM = r"(?P<platform>(?:linux|win|osx)-\w+)"
_ARCHIVE_START = rf"(?P<name>onnxruntime(?:-[a-z]+)*?)-{_PLATFORM}(?P<infix>(?:-[a-z]\w*)*?)"
_ARCHIVE_ENDING = r"\.(?:zip|tgz|tar\.gz)"
# The first that matches holds. An archive's ending is optional, since its top folder has the same name.
_CONVENTIONS: tuple[tuple[Kind, str], ...] = (
    ("wheel", r"(?P<name>\w[\w.]*)-(?P<version>\d[\w.+!]*)(?:-\d\w*)?-(?P<tag>[\w.]+-[\w.]+-[\w.]+)\.whl"),
    ("nupkg", r"(?P<name>.+?)\.(?P<version>\d+\.\d+\.\d[\w.-]*)\.nupkg"),
    ("jar", r"(?P<name>.+?)-(?P<version>\d+\.\d[\w.-]*)\.jar"),
    ("aar", r"(?P<name>.+?)-(?P<version>\d+\.\d[\w.-]*)\.aar"),
    # onnxruntime-win-x64-gpu_cuda13-1.32.0.zip
    ("archive", rf"{_ARCHIVE_START}-v?(?P<version>\d+\.\d[\w.-]*?)(?:{_ARCHIVE_ENDING})?"),
    # cuda_ep_cuda12_0.3.0_linux-x64.tar.gz
    (
        "archive",
        rf"(?P<name>[a-z]+_ep(?:_[a-z]\w*?)?)_v?(?P<version>\d+\.\d[\w.-]*?)_{_PLATFORM}(?:{_ARCHIVE_ENDING})?",
    ),
    # Microsoft.ML.OnnxRuntime.DirectML.1.18.0.zip, a nupkg under another ending
    ("archive", r"(?P<name>microsoft\.ml\.onnxruntime(?:\.[a-z]\w*)*)\.(?P<version>\d+\.\d+\.\d[\w.-]*)\.zip"),
    ("npm", r"(?P<name>.+?)-(?P<version>\d+\.\d+\.\d[\w.-]*)\.tgz"),
)
_LONGEST_NAME = 255
# The glibc of the tags that came before PEP 600.
_LEGACY_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}


@record
class FileName:
    kind: Kind
    package: str
    version: str
    platforms: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def parse_file_name(name: str) -> FileName | None:
    """A release archive's package is its name less platform and version: onnxruntime-gpu_cuda13."""
    name = _COPY_NUMBER.sub("", name)
    if len(name) > _LONGEST_NAME:
        return None
    for kind, convention in _CONVENTIONS:
        match = re.fullmatch(convention, name, re.IGNORECASE)
        if not match or not Version.parse(match["version"]):
            continue
        if kind == "wheel":
            tags = _wheel_tags(match["tag"])
            return FileName(kind, match["name"], match["version"], tag_platforms(tags), tags)
        if kind == "archive":
            parts = match.groupdict()
            package = (parts["name"] + parts.get("infix", "")).lower()
            return FileName(kind, package, parts["version"], parse_platform(parts.get("platform", "")))
        return FileName(kind, match["name"], match["version"])
    return None


def named_like_unversioned_archive(name: str) -> bool:
    """onnxruntime-win-x64.zip: a release archive's name but for the version, as a pipeline names its artifacts."""
    return len(name) <= _LONGEST_NAME and bool(re.fullmatch(_ARCHIVE_START + _ARCHIVE_ENDING, name, re.IGNORECASE))


def _wheel_tags(compressed: str) -> tuple[str, ...]:
    """Each tag of cp311-cp311-manylinux_2_27_x86_64.manylinux_2_28_x86_64, with the platforms in that order."""
    # Imported here, as it would slow down --help.
    from packaging.tags import parse_tag

    try:
        tags = parse_tag(compressed)
    except ValueError:
        return ()
    platforms = compressed.lower().rpartition("-")[2].split(".")
    return tuple(map(str, sorted(tags, key=lambda tag: (platforms.index(tag.platform), str(tag)))))


def wheel_file_name(name: str, version: str, tags: tuple[str, ...]) -> str:
    parts = zip(*(tag.split("-") for tag in tags), strict=True)
    compressed = "-".join(".".join(dict.fromkeys(part)) for part in parts)
    return f"{name.replace('-', '_')}-{version}-{compressed}.whl"


def tag_platforms(tags: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({platform for tag in tags for platform in parse_platform(tag.rpartition("-")[2])}))


def tag_python(tags: tuple[str, ...]) -> str:
    """3.11, or 3.13t for a free-threaded build. Empty for a wheel that serves more than one Python."""
    if tags and (match := re.match(r"cp(\d)(\d+)-cp\d+(t?)", tags[0])):
        return f"{match[1]}.{match[2]}{match[3]}"
    return ""


def oldest_python(tags: tuple[str, ...]) -> str:
    """As `tag_python`, and for a wheel of the stable ABI the first Python that it serves."""
    stable = [f"3.{match[1]}" for tag in tags if (match := re.match(r"cp3(\d{1,2})-abi3-", tag))]
    return tag_python(tags) or min(stable, key=numbers, default="")


def tag_floors(tags: tuple[str, ...], system: str) -> dict[str, str]:
    """By each `manylinux` or `macosx` platform among the tags, the oldest system that it admits."""
    floors = {}
    for tag in tags:
        # A tag is part of a file's name, and a malformed one promises nothing.
        if len(tag) > _LONGEST_NAME or tag.count("-") != 2:
            continue
        for platform in sorted(tag.lower().rpartition("-")[2].split(".")):
            if match := re.match(rf"{system}_(\d{{1,4}})_(\d{{1,4}})_", platform):
                floors[platform] = f"{match[1]}.{match[2]}"
            elif system == "manylinux" and (legacy := _LEGACY_MANYLINUX.get(platform.partition("_")[0])):
                floors[platform] = legacy
    return floors


def tag_floor(tags: tuple[str, ...], system: str) -> str:
    """The oldest of those. Empty when there is none."""
    return min(tag_floors(tags, system).values(), key=numbers, default="")


def named_like_library(path: str) -> bool:
    return bool(_SHARED_LIBRARY.search(path))


def named_like_package(path: str) -> bool:
    return bool(_PACKAGE.search(path))


def companion(path: str) -> str | None:
    """What a file is that travels with a release but is never loaded."""
    for what, pattern in _COMPANION_PATTERNS.items():
        if pattern.search(path):
            return what
    return None
