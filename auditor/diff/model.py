"""The result of a comparison. Its fields are those of the JSON."""

from typing import Literal

from auditor.compare.kinds import Change
from auditor.model.facts import Problem
from auditor.records import record

Status = Literal["changed", "added", "removed", "unknown", "unchanged"]
# A rebuild alone moves a size by less.
NOTICED_GROWTH = 0.01


@record
class Size:
    # A package for several platforms is measured by the unpacked libraries for each.
    of: Literal["file", "libraries"]
    old: int
    new: int

    @property
    def growth(self) -> float:
        return (self.new - self.old) / (self.old or 1)


@record(kw_only=True)
class BuildDiff:
    """One package on one platform. Sibling wheels with the same changes share an entry."""

    status: Status
    channel: str
    package: str
    platform: str
    pythons: tuple[str, ...] = ()
    old_files: tuple[str, ...] = ()
    new_files: tuple[str, ...] = ()
    changes: tuple[Change, ...] = ()
    size: Size | None = None
    # What could not be compared, and why.
    unknown: tuple[str, ...] = ()


@record(kw_only=True)
class Diff:
    schema: Literal[1] = 1
    old: str
    new: str
    entries: tuple[BuildDiff, ...]
    problems: tuple[Problem, ...]
    complete: bool
