"""What doctor concludes: a report with remedies, the machine, and each library's tree."""

from dataclasses import dataclass

from auditor.analysis.faults import Severity
from auditor.analysis.findings import Finding, Report
from auditor.loader.walk import Node
from auditor.records import record


@record(kw_only=True)
class LoadTree:
    artifact: str
    role: str
    # Whether the verdict depends on it.
    required: bool
    loads: bool
    root: Node


@record
class Step:
    text: str
    # Lines to paste.
    paste: tuple[str, ...] = ()
    # For a pasted error: the id of the possible cause that this step mends. The likeliest comes first.
    cause: str = ""


class OtherBuild(Step):
    """A step that replaces the install with another build."""


@record
class Cause:
    rule: str
    message: str
    remedy: tuple[Step, ...] = ()
    member: str = ""
    needed: str = ""
    found: str = ""
    severity: Severity = "error"


@dataclass(frozen=True, kw_only=True)
class Advice(Finding):
    # What the text shows and `ort-audit rules` explains. `rule` is the same.
    id: str
    remedy: tuple[Step, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Report):
    findings: tuple[Advice, ...]
    summary: str
    machine: dict[str, str]
    tree: tuple[LoadTree, ...]
