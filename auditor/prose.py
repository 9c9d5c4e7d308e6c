"""Small pieces of English that findings and reports share."""

from collections.abc import Iterable


def listed(items: Iterable[object], most: int = 6, last: str = ", ") -> str:
    """ "a, b, c and 2 more". Repeats are dropped."""
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return last.join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")
