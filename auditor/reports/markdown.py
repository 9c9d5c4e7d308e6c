"""The report as Markdown, for a job summary or a comment."""

from collections.abc import Sequence

from auditor import limits
from auditor.analysis.findings import Report
from auditor.prose import counted, listed
from auditor.reports.finding_text import what_is_wrong
from auditor.reports.groups import Group
from auditor.reports.markup import code, prose, table
from auditor.reports.outline import Aside, outline_of
from auditor.reports.overview import HEADER, Row, rows_of
from auditor.reports.safe import shortened
from auditor.reports.summary import context_of, summary_of, verdict_word

# GitHub drops a job summary of over 1 MiB whole. These shares add up to less, and no part can push out another.
_FINDINGS_BYTES = limits.MIB // 3
_PART_BYTES = limits.MIB // 12
_TEXT_CHARACTERS = 2000
_NAMES_SHOWN = 12
_INCOMPLETE = "### Problems\n\n**The audit is incomplete.** What could not be read was not checked."


def render(report: Report) -> str:
    outline = outline_of(report)
    problems = [f"- {_code(each.subject)}: {_prose(each.reason)}" for each in report.problems]
    skipped = [f"- {_code(each.rule or each.subject)}: {_prose(each.reason)}" for each in report.skipped]
    asides_at_length = [_finding(aside.group, "####") for aside in outline.asides]
    blocks = [
        f"## ort-audit: {verdict_word(report)}",
        f"{_code(report.title)}: {_prose(summary_of(report))}.",
        _within([f"- {_prose(sentence)}" for sentence in context_of(report)]),
        _part(_INCOMPLETE, problems),
        _within([_finding(group, "###") for group in outline.leading], _FINDINGS_BYTES, "\n\n"),
        _part("### Builds", _table(rows_of(report))),
        _part("### Other findings", [_one_line(aside) for aside in outline.asides]),
        _folded("These in full", _within(asides_at_length, separator="\n\n")),
        _part("### Notices", [f"- {_prose(notice)}" for notice in report.notices]),
        _folded(f"Skipped ({len(skipped)})", _within(skipped)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(rows: list[Row]) -> list[str]:
    if not rows:
        return []
    lines = []
    for row in rows:
        cells = {name: _prose(text) for name, text in row.cells().items()}
        if row.verdict in ("fail", "incomplete"):
            cells["verdict"] = f"**{row.verdict}**"
        lines.append(list(cells.values()))
    return table(HEADER, lines)


def _finding(group: Group, heading_marks: str) -> str:
    first = group.first
    fields = {
        "Declared": _with_notes(first.declared, group.sources),
        "Found": _with_notes(first.found, group.evidence),
        "Where": _names(group.members),
        "In": _names(group.files),
        "Also in": _prose(group.also_in),
        "Does not fail the gate": _prose(group.excuse),
    }
    if group.counts_packages and not group.files:
        fields["In"] = _names(group.packages)
    lines = [f"- **{label}:** {text}" for label, text in fields.items() if text]
    return "\n".join([f"{heading_marks} {_title(group)}", "", *lines, "", _prose(first.message)])


def _one_line(aside: Aside) -> str:
    line = f"- {_title(aside.group)}: {_prose(what_is_wrong(aside.group, aside.remark))}"
    if aside.remark:
        line += f" ({_prose(aside.remark)})"
    return line


def _title(group: Group) -> str:
    return f"{group.label.capitalize()} {code(group.first.rule)}: {_prose(group.subject)}"


def _with_notes(value: str, notes: list[str]) -> str:
    if not notes:
        return _prose(value)
    return f"{_prose(value)} · {_prose(listed(notes, 3))}"


def _names(names: list[str]) -> str:
    return listed(map(_code, names), _NAMES_SHOWN)


def _prose(text: str) -> str:
    return prose(shortened(text, _TEXT_CHARACTERS))


def _code(text: str) -> str:
    return code(shortened(text, _TEXT_CHARACTERS))


def _part(heading: str, entries: Sequence[str]) -> str:
    if not entries:
        return ""
    return f"{heading}\n\n{_within(entries)}"


def _folded(title: str, text: str) -> str:
    if not text:
        return ""
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


def _within(entries: Sequence[str], room: int = _PART_BYTES, separator: str = "\n") -> str:
    for index, entry in enumerate(entries):
        room -= len((entry + separator).encode())
        if room < 0:
            left_out = counted(len(entries) - index, "more item")
            return f"{separator.join(entries[:index])}\n\n*Left out for size: {left_out}. The JSON report has them.*"
    return separator.join(entries)
