"""The report for a terminal or a log: errors and news first, then the table, the rest in brief, and the verdict."""

from collections import defaultdict
from itertools import chain

from auditor.analysis.findings import Report
from auditor.prose import listed
from auditor.reports.finding_text import at_length, in_brief, in_short
from auditor.reports.groups import Group
from auditor.reports.outline import Aside, outline_of
from auditor.reports.overview import rows_of
from auditor.reports.summary import context_of, summary_of, verdict_word
from auditor.reports.table_text import table_lines
from auditor.reports.terminal import TONES, Terminal

# What can be read in half a minute. Warnings are shortened to keep to it; errors and losses never are.
_MOST_LINES = 39
_Block = list[str]


def render(report: Report, terminal: Terminal | None = None) -> str:
    terminal = terminal or Terminal()
    outline = outline_of(report)
    pressing = [at_length(group, terminal) for group in outline.pressing]
    rest = [_problems(report, terminal), table_lines(rows_of(report), terminal)]
    if terminal.verbose:
        rest += [at_length(aside.group, terminal) for aside in outline.asides]
        closing = _remarks(report, terminal)
    else:
        closing = _asides(outline.asides, report, terminal) + _remarks(report, terminal)

    def page(warnings: list[_Block], *, has_more: bool) -> str:
        blocks = [*pressing, *warnings, *rest, [*closing, _last_line(report, terminal, has_more=has_more)]]
        return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"

    has_asides = bool(outline.asides) and not terminal.verbose
    whole = page([at_length(group, terminal) for group in outline.warnings], has_more=has_asides)
    if terminal.verbose or not outline.warnings or _fits(whole):
        return whole
    short_lines = []
    for group in outline.warnings:
        short_lines += in_short(group, terminal)
    short = page([short_lines], has_more=True)
    shortest = page([_asides([Aside(group, "") for group in outline.warnings], report, terminal)], has_more=True)
    if _fits(shortest) and not _fits(short):
        return shortest
    return short


def _fits(text: str) -> bool:
    return text.count("\n") <= _MOST_LINES


def _remarks(report: Report, terminal: Terminal) -> list[str]:
    lines = []
    for sentence in context_of(report):
        lines += terminal.wrap(sentence)
    for notice in report.notices:
        lines += terminal.wrap(notice, "notice: ")
    for entry in _skipped(report, verbose=terminal.verbose):
        lines += terminal.wrap(entry, "skipped: ", "dim")
    return lines


def _asides(asides: list[Aside], report: Report, terminal: Terminal) -> list[str]:
    """A sentence a fault, but the notes of one rule share theirs."""
    versions = {finding.version for finding in report.findings} | {artifact.version for artifact in report.artifacts}
    with_version = len(versions - {""}) > 1
    lines = []
    notes = defaultdict(list)
    for aside in asides:
        if aside.group.label == "note":
            notes[aside.group.first.rule, aside.group.first.version].append(aside)
        else:
            lines += in_brief(aside.group, aside.remark, terminal, with_version=with_version)
    for alike in notes.values():
        findings = tuple(chain.from_iterable(note.group.findings for note in alike))
        lines += in_brief(Group(findings), alike[0].remark, terminal, with_version=with_version)
    return lines


def _problems(report: Report, terminal: Terminal) -> list[str]:
    label = terminal.paint("problem", "yellow")
    return [label + terminal.paint(f": {problem.subject}: {problem.reason}", "") for problem in report.problems]


def _skipped(report: Report, *, verbose: bool) -> list[str]:
    """Rules that do not apply are left out, so that they do not bury those that could not run."""
    if verbose:
        return [f"{skipped.rule or skipped.subject}: {skipped.reason}" for skipped in report.skipped]
    files = defaultdict(list)
    unchecked = defaultdict(list)
    left_by_quick = []
    for skipped in report.skipped:
        if not skipped.rule:
            files[skipped.reason].append(skipped.subject)
        elif skipped.code == "quick":
            left_by_quick.append(skipped.rule)
        elif skipped.unchecked:
            unchecked[skipped.rule].append(skipped.reason)
    entries = ["; ".join(f"{listed(names, 3)}: {reason}" for reason, names in files.items())]
    entries += [f"{rule}: {listed(reasons, 1)}" for rule, reasons in unchecked.items()]
    if left_by_quick:
        entries.append(f"{listed(left_by_quick, len(left_by_quick))}: --quick did not read all that is needed")
    return entries


def _last_line(report: Report, terminal: Terminal, *, has_more: bool) -> str:
    verdict = terminal.paint(verdict_word(report), TONES[report.verdict])
    line = verdict + terminal.paint(f" {report.title}: {summary_of(report)}", "")
    if has_more:
        line += terminal.paint(" (-v shows more)", "dim")
    return line
