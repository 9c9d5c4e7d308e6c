"""Small pieces of text that findings and reports share."""

import re
from collections.abc import Iterable, Mapping, Sequence


def listed(items: Iterable[object], most: int = 6, last: str = ", ") -> str:
    """ "a, b, c and 2 more". Repeats are dropped."""
    words = list(dict.fromkeys(map(str, items)))
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return last.join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def toml_table(name: str, keys: Mapping[str, str | int | Sequence[str]]) -> str:
    """One row of a list of tables, as a configuration has them. Empty values are left out."""
    lines = [f"[[{name}]]", *(f"{key} = {_toml(value)}" for key, value in keys.items() if value)]
    return "\n".join(lines) + "\n"


def _toml(value: str | int | Sequence[str]) -> str:
    if isinstance(value, int):
        return str(value)
    if not isinstance(value, str):
        return f"[{', '.join(map(_toml, value))}]"
    # With `:` and `#` doubled, a CI runner could take the line for a command.
    return '"' + re.sub(r'[^ -~]|["\\]|:(?=:)|#(?=#)', _escape, value) + '"'


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0].encode(errors="replace").decode())
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"
