"""The descriptions of the rules and of doctor's ids, for the terminal and for docs/rules.md."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditor.analysis.faults import Severity
from auditor.checks import RULES
from auditor.checks.base import Rule
from auditor.errors import UsageError
from auditor.policy import load_policy
from auditor.policy.doctor import DoctorId
from auditor.policy.validation import unknown
from auditor.reports.terminal import TONES, Terminal
from auditor.storage.documents import to_json

_INTRODUCTION = """\
# Rules

<!-- Made by `ort-audit rules --format markdown` from auditor/checks/ and rules/doctor.toml. Edit those. -->

An `error` means that someone who follows what the release declares cannot install or load it. A `warning` is a
risk, or a loss that nobody declared. A rule that does not apply, or lacks its input, is listed as skipped.
"""
_DOCTOR_ALONE = "Only `doctor` reports these. It also reports each rule above whose entry has a Doctor line."


@dataclass(frozen=True, kw_only=True)
class Explanation:
    id: str
    severity: Severity
    summary: str
    # The text of each section, by its name in JSON.
    sections: dict[str, str]
    doctor_alone: bool = False


def explanations() -> list[Explanation]:
    return [*map(_of_rule, RULES), *map(_of_doctor_id, load_policy().doctor.own)]


def find_explanation(text: str) -> Explanation:
    by_id = {each.id: each for each in explanations()}
    name = text.strip().lower().replace("_", "-")
    if name not in by_id:
        raise UsageError(unknown("rule", text, by_id))
    return by_id[name]


def _of_rule(rule: Rule) -> Explanation:
    sections = {"checks": rule.checks, "why": rule.why, "example": rule.example, "remedy": rule.remedy}
    doctor = load_policy().doctor
    if rule.id in doctor.shared:
        sections["doctor"] = f"`doctor` reports it when {doctor.shared[rule.id]}."
    return Explanation(id=rule.id, severity=rule.severity, summary=rule.summary, sections=sections)


def _of_doctor_id(own: DoctorId) -> Explanation:
    sections = {"why": own.why, "remedy": own.remedy}
    return Explanation(id=own.id, severity=own.severity, summary=own.summary, sections=sections, doctor_alone=True)


def _parted(entries: Sequence[Explanation]) -> tuple[list[Explanation], list[Explanation]]:
    """The rules of an audit, and the ids of doctor alone."""
    return [each for each in entries if not each.doctor_alone], [each for each in entries if each.doctor_alone]


def as_table(entries: Sequence[Explanation], terminal: Terminal) -> str:
    lines = []
    for heading, part in zip(("rule", "doctor's id"), _parted(entries), strict=True):
        rows = [(each.id, each.severity, each.summary) for each in part]
        lines += [*terminal.table((heading, "level", "fires when"), rows), ""]
    return "\n".join([*lines, "`ort-audit rules ID` explains one.\n"])


def as_entry(entry: Explanation, terminal: Terminal) -> str:
    head = terminal.paint(f"{entry.severity}[{entry.id}]", TONES[entry.severity])
    lines = [f"{head} {entry.summary}"]
    if entry.doctor_alone:
        lines[0] += terminal.paint(" (doctor)", "dim")
    for name, text in entry.sections.items():
        lines += ["", *terminal.wrap(text, f"  {name.capitalize():<9}")]
    return "\n".join(lines) + "\n"


def as_json(entries: Sequence[Explanation]) -> str:
    """Doctor's ids stand apart, since a program may take every id of `rules` for one that an audit accepts."""
    rules, doctor = _parted(entries)
    return to_json({"schema": 1, "rules": list(map(_fields, rules)), "doctor": list(map(_fields, doctor))})


def _fields(entry: Explanation) -> dict[str, str]:
    return {"id": entry.id, "severity": entry.severity, "summary": entry.summary, **entry.sections}


def as_markdown(entries: Sequence[Explanation]) -> str:
    rules, doctor = _parted(entries)
    lines = [_INTRODUCTION]
    if rules:
        lines += _markdown_table(rules)
    if doctor:
        lines += [_DOCTOR_ALONE, "", *_markdown_table(doctor)]
    for entry in entries:
        lines += [f"## {entry.id}", ""]
        for name, text in entry.sections.items():
            lines.append(f"- **{name.capitalize()}:** {text}")
        lines.append("")
    return "\n".join(lines)


def _markdown_table(entries: Sequence[Explanation]) -> list[str]:
    lines = ["| rule | level | fires when |", "|---|---|---|"]
    for entry in entries:
        lines.append(f"| [{entry.id}](#{entry.id}) | {entry.severity} | {entry.summary} |")
    return [*lines, ""]
