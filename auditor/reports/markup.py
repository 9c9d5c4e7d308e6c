"""Markdown in which text from a package can neither mention anyone, link anywhere nor break the layout."""

import re
from collections.abc import Iterable, Sequence

from auditor.reports.safe import printable

_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=^\d)[.)](?= )")
# GitHub finds mentions, references and addresses after it has undone escapes, so only a code span stops them.
_LINKED = re.compile(r"(?<!\S)(\S*?(?:@|#\d|://|www\.|\bGH-\d)\S*)", re.IGNORECASE)


def code(text: str) -> str:
    shown = printable(text)
    fence = "`" * (max(map(len, re.findall("`+", shown)), default=0) + 1)
    padding = " " if "`" in shown else ""
    return f"{fence}{padding}{shown}{padding}{fence}" if shown.strip() else ""


def prose(text: str) -> str:
    parts = _LINKED.split(printable(text).strip())
    return "".join(code(part) if index % 2 else _SPECIAL.sub(r"\\\g<0>", part) for index, part in enumerate(parts))


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """The cells have been through `code` or `prose`. A bar ends a cell even inside a code span."""
    lines = [header, ["---"] * len(header), *rows]
    return ["| " + " | ".join(re.sub(r"\\*\|", r"\\|", cell) for cell in line) + " |" for line in lines]
