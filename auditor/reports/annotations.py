"""What the formats for CI systems share: a report as a few short, levelled messages."""

from collections.abc import Sequence
from typing import NamedTuple

from auditor.analysis.faults import Severity
from auditor.analysis.findings import SEVERITIES, Report
from auditor.prose import counted
from auditor.reports.audit import fault_details, fault_heading
from auditor.reports.document import View, plain, printable, shortened
from auditor.reports.outline import Group, context_of, outline_of, summary_of, verdict_word
from auditor.reports.text import lines_of

# A runner keeps ten annotations a level, and 4,096 characters of each.
_PER_LEVEL = 10
_MESSAGE_CHARACTERS = 4000
_TITLE_CHARACTERS = 200
_UNWRAPPED = View(width=1 << 30)


class Annotation(NamedTuple):
    level: Severity
    title: str
    message: str


def level_of(group: Group) -> Severity:
    return "note" if group.first.excused else group.first.severity


def heading_of(group: Group) -> str:
    return plain(fault_heading(group, _UNWRAPPED).words)


def details_of(group: Group) -> list[str]:
    return [line.strip() for line in lines_of(fault_details(group, _UNWRAPPED), _UNWRAPPED)]


def verdict_line(report: Report) -> str:
    return printable(f"{verdict_word(report)} {report.title}: {summary_of(report)}")


def annotations_of(report: Report) -> list[Annotation]:
    """Problems and notices come first, so that no number of findings can push them out."""
    found = []
    if report.problems:
        title = f"The audit is incomplete: {counted(len(report.problems), 'problem')}"
        found.append(_annotation("error", title, [f"{each.subject}: {each.reason}" for each in report.problems]))
    if report.notices:
        found.append(_annotation("note", "Notices", report.notices))
    for group in outline_of(report).groups:
        found.append(_annotation(level_of(group), heading_of(group), details_of(group)))
    kept = []
    for level in SEVERITIES:
        kept += _capped([annotation for annotation in found if annotation.level == level])
    return kept


def closing_lines(report: Report) -> list[str]:
    """For the log alone."""
    skipped = [printable(f"skipped: {each.rule or each.subject}: {each.reason}") for each in report.skipped]
    return [*skipped, *map(printable, context_of(report)), verdict_line(report)]


def _annotation(level: Severity, title: str, lines: Sequence[str]) -> Annotation:
    message = shortened("\n".join(map(printable, lines)), _MESSAGE_CHARACTERS)
    return Annotation(level, shortened(printable(title), _TITLE_CHARACTERS), message)


def _capped(annotations: list[Annotation]) -> list[Annotation]:
    if len(annotations) <= _PER_LEVEL:
        return annotations
    shown = annotations[: _PER_LEVEL - 1]
    rest = annotations[_PER_LEVEL - 1 :]
    titles = [annotation.title for annotation in rest]
    return [*shown, _annotation(rest[0].level, f"{len(rest)} more in the full report", titles)]
