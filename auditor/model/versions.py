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
_STAGES = {"dev": 0, "snapshot": 0, "a": 1, "alpha": 1, "b": 2, "beta": 2, "rc": 3, "post": 6}
_OTHER_PRE_RELEASE = 4
_LEAST_DATE = 20_000_101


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

    def fits(self, other: "Version") -> bool:
        """Whether both can be one release. Each ecosystem numbers or dates a pre-release in a way of its own.

        1.33.0rc1 fits npm's 1.33.0-rc.20261231-fab30a4649. It does not fit 1.33.0-rc.2, which is spelled as it is.
        """
        if self.stable or (self.release, self.stage) != (other.release, other.stage):
            return self == other
        if not self.label or not other.label:
            return True
        # It starts with a count, a day, or a day and a count. Only two of one kind can be compared.
        (own, _), (others, _) = self.label[0], other.label[0]
        is_dated = max(own, others) >= _LEAST_DATE
        return (own == others or len(str(own)) != len(str(others))) if is_dated else self.label == other.label

    @property
    def is_patch(self) -> bool:
        """False for x.y.0, whose trailing zero `release` leaves out."""
        return len(self.release) > 2

    @property
    def series(self) -> str:
        """Major and minor."""
        return ".".join(map(str, (*self.release, 0, 0)[:2]))

    @property
    def numbers_only(self) -> str:
        """At least three, with no label: the release that a pre-release leads up to."""
        return ".".join(map(str, (*self.release, 0, 0, 0)[: max(len(self.release), 3)]))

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


def parse_commit(text: str) -> str:
    """A commit's id, whole or shortened, in lower case. Empty for any other text."""
    text = text.strip().lower()
    return text if re.fullmatch(r"[0-9a-f]{7,64}", text) else ""


def same_commit(one: str, other: str) -> bool:
    return one.startswith(other) or other.startswith(one)
