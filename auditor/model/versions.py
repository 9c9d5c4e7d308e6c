"""Release versions, as any of the ecosystems spells them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from auditor.errors import UsageError

_SPELLING = re.compile(
    r"v?(?P<release>\d{1,9}(?:\.\d{1,14}){1,3})"
    r"(?P<label>(?:-|[._]?(?:dev|alpha|beta|preview|pre|post|rc|a|b|c)(?![a-z]))[a-z0-9._-]{0,80})?(?:\+[\w.-]*)?",
    re.IGNORECASE | re.ASCII,
)
_STABLE = 5
_STAGES = {"dev": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "rc": 3, "post": 6}
_OTHER_PRE_RELEASE = 4


# Every row of rules/ and of the catalogue asks about the same few hundred versions.
@lru_cache(maxsize=2048)
def numbers(text: str) -> tuple[int, ...]:
    """A dotted number in a form that compares: 2.9 < 2.17, and 14 == 14.0."""
    parts = [int(part) for part in re.findall(r"[0-9]{1,18}", text)]
    while parts and parts[-1] == 0:
        parts.pop()
    return tuple(parts)


def is_later_minor(one: str, other: str) -> bool:
    """12.8 is later than 12.3. Another major is no matter of minors, and neither is a major alone."""
    return "." in other and numbers(one)[:1] == numbers(other)[:1] and numbers(one) > numbers(other)


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Pythons or GPU targets, oldest first, without repeats or empty names."""
    return tuple(sorted(set(names) - {""}, key=lambda name: (numbers(name), name)))


@dataclass(frozen=True, order=True)
class Version:
    """Equal whatever the spelling: v1.27.0-rc.1, 1.27.0rc1 and 1.27-RC1 are one version."""

    release: tuple[int, ...]
    stage: int
    label: tuple[tuple[int, str], ...]
    text: str = field(compare=False)

    @classmethod
    @lru_cache(maxsize=2048)
    def parse(cls, text: str) -> "Version | None":
        match = _SPELLING.fullmatch(text.strip())
        if not match:
            return None
        words = re.findall(r"[a-z]+|\d+", (match["label"] or "").lower())
        if not words:
            stage = _STABLE
        elif words[0] in _STAGES:
            stage = _STAGES[words.pop(0)]
        else:
            stage = _OTHER_PRE_RELEASE
        return cls(numbers(match["release"]), stage, tuple(map(_sortable, words)), match[0].lstrip("vV"))

    @classmethod
    def of(cls, text: str) -> "Version":
        """Parse what a user typed."""
        if version := cls.parse(text):
            return version
        raise UsageError(f"'{text}' is not a version; write it like 1.18.0 or 1.27.0rc1")

    @property
    def stable(self) -> bool:
        return self.stage >= _STABLE

    @property
    def is_patch(self) -> bool:
        """False for x.y.0, whose trailing zero `release` leaves out."""
        return len(self.release) > 2

    @property
    def series(self) -> str:
        """Major and minor."""
        return ".".join(map(str, (*self.release, 0, 0)[:2]))

    @property
    def padded(self) -> str:
        """The spelling with at least three parts, which tags and repository paths use."""
        return re.sub(r"^(\d+\.\d+)(?!\.?\d)", r"\1.0", self.text)

    def __str__(self) -> str:
        return self.text


def _sortable(word: str) -> tuple[int, str]:
    """Words sort before numbers."""
    if word.isdigit():
        return int(word), ""
    return -1, word


def parse_all(texts: Iterable[str]) -> list[Version]:
    """Oldest first, without repeats or strings that are no versions."""
    return sorted({version for text in texts if (version := Version.parse(text))})


def same_version(left: str, right: str) -> bool:
    return (Version.parse(left) or left) == (Version.parse(right) or right)


def nearest(wanted: Version, known: list[Version]) -> list[Version]:
    """Up to two neighbours on each side, of a sorted list. Stable ones are preferred for a stable version."""
    candidates = [version for version in known if version.stable or not wanted.stable] or known
    older = [version for version in candidates if version < wanted]
    newer = [version for version in candidates if version > wanted]
    return older[-2:] + newer[:2]
