"""What the rules know of one package format: one module for each, and `defects` for what the extractors find."""

from collections.abc import Iterable

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault
from auditor.model.platforms import folder_platform

# The roles of the files in each folder.
Roles = dict[str, set[str]]
# A finding names this many, and counts the rest.
MOST_SYMBOLS = 3
_MOST_SUBJECTS = 8


def subjects_of(symbols: Iterable[str]) -> tuple[str, ...]:
    """A report holds no symbol table. The count keeps a baseline from excusing more symbols than it saw."""
    names = sorted(set(symbols))
    if len(names) > _MOST_SUBJECTS:
        return (*names[:_MOST_SUBJECTS], f"{len(names)} symbols")
    return tuple(names)


def binding_fault(artifact: Artifact, folder: str, wanted: str, found: str, harm: str) -> Fault:
    platforms = folder_platform(f"{folder}/") or artifact.platforms
    return Fault(
        artifact,
        member=folder,
        platform=platforms[0] if platforms else "",
        declared=wanted,
        source="where the loader looks",
        found=found,
        message=f"On this platform {harm} Package the binding where the loader looks.",
        subjects=("binding",),
    )
