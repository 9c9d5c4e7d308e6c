"""The lines of configuration which say that a loss is meant. settings/dropped.py applies them."""

import re
from collections.abc import Iterable, Sequence

from auditor.analysis.artifacts import Artifact
from auditor.model.listing import Listing
from auditor.model.versions import Version
from auditor.prose import toml_table

_PLACES = re.compile(r"(?m)^on = \[(.*)\]$")


def dropped_row(about: Artifact | Listing, *, is_left_out: bool = False, **what: Sequence[str]) -> str:
    """`is_left_out` is for a whole file. A patch leaves those out for itself, and the next series has them again."""
    release = Version.parse(about.version)
    keys: dict[str, str | Sequence[str]] = {"channels": [about.channel] if about.channel else []}
    keys |= {"package": about.package or "*", "since": release.numbers_only if release else ""}
    if is_left_out and release and release.is_patch:
        keys["before"] = f"{release.release[0]}.{release.release[1] + 1}"
    return toml_table("dropped", keys | what)


def declaration_row(artifact: Artifact, topic: str, value: str) -> str:
    since = artifact.release.numbers_only if artifact.release else ""
    return toml_table(
        "declarations", {"channels": [artifact.channel], "packages": [artifact.package], "since": since, topic: value}
    )


def joined_rows(rows: Iterable[str]) -> str:
    """Rows that differ only in their platforms become one."""
    places: dict[tuple[str, str], dict[str, None]] = {}
    for row in filter(None, rows):
        match = _PLACES.search(row)
        start, end = match.span(1) if match else (0, 0)
        places.setdefault((row[:start], row[end:]), {})[row[start:end]] = None
    return "".join(before + ", ".join(names) + after for (before, after), names in places.items())
