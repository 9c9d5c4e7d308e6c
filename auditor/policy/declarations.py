"""What was declared, for which releases, and where."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from auditor.model.versions import Version, numbers
from auditor.policy.validation import Table
from auditor.prose import listed
from auditor.records import record

MAJOR_TOPICS = ("cuda", "cudnn", "tensorrt")
TOPICS = (*MAJOR_TOPICS, "glibc", "macos", "msvc")
TOPIC_NAMES = {
    "cuda": "CUDA",
    "cudnn": "cuDNN",
    "tensorrt": "TensorRT",
    "glibc": "glibc",
    "macos": "macOS",
    "msvc": "Visual C++ runtime",
}

_VERSION = re.compile(r"(?:[a-z]+[-_ ]?)?(\d{1,4})(\.\d{1,6})?(?:\.(?:\d{1,6}|x))*", re.ASCII)


@record
class Stated:
    value: str
    source: str


def stated_value(topic: str, text: str) -> str:
    """What is compared of a value as people write it: 12 for CUDA v12.4, 2.31 for GLIBC_2.31."""
    match = _VERSION.fullmatch(text.strip().lower())
    if topic in MAJOR_TOPICS and match and int(match[1]) < 100:
        return str(int(match[1]))
    if topic not in MAJOR_TOPICS and match and (match[2] or topic == "macos"):
        return match[1] + (match[2] or ".0")
    example = {"glibc": "2.28", "macos": "14.0", "msvc": "14.40"}.get(topic, "12")
    raise ValueError(f"'{text}' is not a {TOPIC_NAMES[topic]} version; write it like {example}")


def stated_minor(text: str) -> str:
    """12.4 for CUDA v12.4.1. Empty for 12 and for 12.x."""
    match = _VERSION.fullmatch(text.strip().lower())
    return f"{int(match[1])}{match[2]}" if match and match[2] else ""


def statements(topic: str, text: str, source: str) -> dict[str, Stated]:
    """By topic. CUDA 12.4 states the major, and also the oldest minor that must do."""
    stated = {topic: Stated(stated_value(topic, text), source)}
    if topic in ("cuda", "cudnn") and stated_minor(text):
        stated[f"{topic}_minor"] = Stated(stated_minor(text), source)
    return stated


@lru_cache(maxsize=1024)
def package_key(name: str) -> str:
    """Package names compare as PyPI's do, whatever the letter case and the separator."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def is_among(name: str, patterns: Iterable[str]) -> bool:
    """As fnmatch has it. rules/ holds hundreds of patterns, so only one that starts like the name is compiled."""
    for pattern in patterns:
        start = _plain_start(pattern)
        if name == start == pattern or (start != pattern and name.startswith(start) and fnmatchcase(name, pattern)):
            return True
    return False


@lru_cache(maxsize=1024)
def _plain_start(pattern: str) -> str:
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]


def package_matches(name: str, patterns: Iterable[str]) -> bool:
    """A Maven package also goes by its artifact id alone."""
    names = {package_key(name), package_key(name.rpartition(":")[2])}
    keys = list(map(package_key, patterns))
    return any(is_among(each, keys) for each in names)


@record(kw_only=True)
class Span(Table):
    """Releases from `since` up to, but not including, `before`. A pre-release counts as its release."""

    since: str = ""
    before: str = ""

    def __post_init__(self) -> None:
        for bound in filter(None, (self.since, self.before)):
            if not (Version.parse(bound) or bound.isdecimal()):
                raise ValueError(f"'{bound}' is not a version")
        if self.before and self._release(self.since) >= self._release(self.before):
            raise ValueError(f"no release lies from {self.since or 0} to before {self.before}")

    def covers(self, version: Version | None) -> bool:
        if version is None:
            return not self.since and not self.before
        since, before = self._bounds
        return since <= version.release and (not self.before or version.release < before)

    @cached_property
    def _bounds(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        return self._release(self.since), self._release(self.before)

    @staticmethod
    def _release(bound: str) -> tuple[int, ...]:
        version = Version.parse(bound)
        return version.release if version else numbers(bound)


@record(kw_only=True)
class Declaration(Span):
    # No channel, or no package, means all of them.
    channels: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    cuda: str = ""
    cudnn: str = ""
    tensorrt: str = ""
    glibc: str = ""
    macos: str = ""
    msvc: str = ""
    source: str = "the configuration"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.stated:
            raise ValueError(f"it declares nothing; give one of {', '.join(TOPICS)}")

    @cached_property
    def stated(self) -> dict[str, Stated]:
        stated: dict[str, Stated] = {}
        for topic in TOPICS:
            if getattr(self, topic):
                stated |= statements(topic, getattr(self, topic), self.source)
        return stated

    def applies(self, channel: str, package: str, version: Version | None) -> bool:
        return (
            self.covers(version)
            and (not self.channels or channel in map(str.lower, self.channels))
            and (not self.packages or package_matches(package, self.packages))
        )

    def supersedes(self, other: "Declaration") -> bool:
        is_same_place = (self.channels, self.packages) == (other.channels, other.packages)
        return is_same_place and self._bounds[0] > other._bounds[0]


def stated_by(
    rows: Iterable[Declaration], channels: Iterable[str], package: str, version: Version | None
) -> dict[str, Stated]:
    """For each topic the first row that matches, unless a later one for the same place starts at a later release."""
    chosen: dict[str, Declaration] = {}
    for row in rows:
        if any(row.applies(channel, package, version) for channel in channels):
            for topic in row.stated:
                if topic not in chosen or row.supersedes(chosen[topic]):
                    chosen[topic] = row
    # The minor of a major that was superseded goes with it.
    return {
        topic: row.stated[topic]
        for topic, row in chosen.items()
        if not chosen[topic.removesuffix("_minor")].supersedes(row)
    }


def named_majors(family: str, majors: Iterable[int], minor: str = "") -> str:
    return f"{TOPIC_NAMES[family]} {majors_text(family, majors, minor)}"


def majors_text(family: str, majors: Iterable[int], minor: str = "") -> str:
    """CUDA's majors are alternatives that all fit; those of cuDNN and TensorRT are all needed.

    A least minor that rules out a part of its major takes the major's place: 12.8+.
    """
    if len(numbers(minor)) > 1:
        return f"{minor}+"
    return listed(sorted(majors), last=" or " if family == "cuda" else " and ")
