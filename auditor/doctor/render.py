"""A diagnosis for the terminal, and for a bug report with the home folder masked."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from auditor.analysis.findings import SEVERITIES
from auditor.doctor.results import Advice, Diagnosis, LoadTree, Step
from auditor.doctor.search import LOADER_CACHE, SYSTEM_FOLDER
from auditor.loader.walk import FATAL, Node
from auditor.prose import counted
from auditor.reports.document import (
    TONES,
    Bullets,
    Document,
    Heading,
    Line,
    Paragraph,
    Phrase,
    Preformatted,
    Section,
    View,
    Words,
    code,
    joined,
    strong,
)
from auditor.storage.documents import to_json

_STATES = {
    "found": "{path} ({detail})",
    "loaded": "already loaded",
    "system": "{detail}",
    "missing": "MISSING {detail}",
    "elsewhere": "NOT SEARCHED, but at {path}",
    "other-major": "MISSING, another major at {path}",
    "too-old": "TOO OLD, {path} {detail}",
    "damaged": "DAMAGED, {path}: {detail}",
    "unread": "UNREAD, {path}: {detail}",
}
_SEVERAL_CAUSES = "This message has several causes. The likeliest comes first:"
_UNDER_ANOTHER_NAME = "WRONG MAJOR, {path} is {detail}"
_C_RUNTIME = re.compile(r"ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|util|z)\.so|vcruntime|msvcp", re.IGNORECASE)


def document_of(diagnosis: Diagnosis, view: View, home: str = "") -> Document:
    """The verdict, its causes, and then the evidence. Markdown is for a bug report, so it has all of them."""
    if view.markdown:
        diagnosis = _masked(diagnosis, home)
    everything = view.markdown or view.verbose
    findings = [_finding(finding, diagnosis, view) for finding in _findings_to_show(diagnosis, everything)]
    problems = Bullets([[code(each.subject), ": ", each.reason] for each in diagnosis.problems], "problem: ", "yellow")
    trees = [tree for tree in diagnosis.tree if everything or (tree.required and _has_fault(tree.root))]
    installs = _installs(diagnosis, trees, view.verbose)
    verdict, machine = _verdict(diagnosis, view), _machine(diagnosis)
    caveats = _caveats(diagnosis, view)
    if view.markdown:
        return [verdict, *findings, [problems, *caveats], *installs, machine]
    return [verdict, [problems], *findings, *installs, machine + caveats]


def as_json(diagnosis: Diagnosis, home: str) -> str:
    return to_json(_masked(diagnosis, home))


def _findings_to_show(diagnosis: Diagnosis, everything: bool) -> list[Advice]:
    findings = _worst_first(diagnosis)
    if everything:
        return findings
    shown = []
    for finding in findings:
        if finding.id == "optional-provider":
            continue
        if finding.severity != "error" and _has_error(diagnosis):
            finding = dataclasses.replace(finding, remedy=())
        shown.append(finding)
    return shown


def _worst_first(diagnosis: Diagnosis) -> list[Advice]:
    """What was seen in an install comes before what a pasted message may mean."""
    return sorted(diagnosis.findings, key=lambda finding: (SEVERITIES.index(finding.severity), not finding.artifact))


def _has_error(diagnosis: Diagnosis) -> bool:
    return any(finding.severity == "error" for finding in diagnosis.findings)


def _verdict(diagnosis: Diagnosis, view: View) -> Section:
    if view.markdown:
        return [Heading(f"ort-audit doctor: {diagnosis.verdict}", level=2), Line(diagnosis.summary)]
    words = [Phrase(diagnosis.verdict.upper(), TONES[diagnosis.verdict])]
    if diagnosis.fail_on != "error":
        words.append(Phrase(f" (--fail-on {diagnosis.fail_on})", "dim"))
    return [Line([words, " ", diagnosis.summary])]


def _caveats(diagnosis: Diagnosis, view: View) -> Section:
    """What was assumed, and what was not checked."""
    if view.markdown:
        return [
            Bullets([["assumed: ", notice] for notice in diagnosis.notices]),
            Bullets([["skipped ", code(each.rule), ": ", each.reason] for each in diagnosis.skipped]),
        ]
    section: Section = [Bullets(diagnosis.notices, "assumed: ", "dim")]
    # A check that was skipped cannot undo an error, so it is not shown beside one.
    if view.verbose or not _has_error(diagnosis):
        section += [Line(Phrase(f"skipped: {each.rule}: {each.reason}", "dim")) for each in diagnosis.skipped]
    return section


def _installs(diagnosis: Diagnosis, trees: Sequence[LoadTree], verbose: bool) -> Iterator[Section]:
    for artifact in diagnosis.artifacts:
        name = f"{artifact.package or 'ONNX Runtime'} {artifact.version}".strip()
        lines: list[Words] = [[Phrase(name, "bold"), f" in {artifact.file}"]]
        for tree in trees:
            if tree.artifact == artifact.id:
                lines += _tree(tree, verbose)
        yield [Preformatted(lines)]


def _machine(diagnosis: Diagnosis) -> Section:
    if not diagnosis.artifacts:
        return []
    machine = diagnosis.machine
    parts = [machine["platform"]]
    for name in ("glibc", "macos", "driver", "gpus"):
        if name in machine:
            parts.append(f"{name} {machine[name]}")
    return [Preformatted([f"machine: {', '.join(parts)}"], tone="dim")]


def _tree(tree: LoadTree, verbose: bool) -> list[Words]:
    head: list[Words] = [f"{tree.root.name}: ", _outcome(tree)]
    if not tree.required and not verbose:
        return [[head, " (not asked for)"]]

    rows = list(_rows(tree.root, "", verbose))
    hidden = _count(tree.root) - len(rows)
    if hidden:
        head.append(Phrase(f" ({counted(hidden, 'ordinary import')} not shown)", "dim"))
    width = max((len(label) for label, _ in rows), default=0)
    lines: list[Words] = [head]
    for label, node in rows:
        lines.append([label.ljust(width), "  ", Phrase(_state(node), _tone(node))])
    return lines


def _outcome(tree: LoadTree) -> Phrase:
    if tree.loads:
        return Phrase("loads", "green")
    return Phrase("does not load", "red" if tree.required else "dim")


def _state(node: Node) -> str:
    wording = _STATES[node.state]
    if node.state == "other-major" and node.detail:
        wording = _UNDER_ANOTHER_NAME
    text = wording.format(path=node.path, detail=node.detail).strip()
    if node.late:
        text += " [loaded late]"
    return text


def _tone(node: Node) -> str:
    if node.state not in FATAL:
        return ""
    return "yellow" if node.late else "red"


def _rows(parent: Node, indent: str, verbose: bool) -> Iterator[tuple[str, Node]]:
    """Each node to show, with its name behind the lines that lead to it."""
    shown = [node for node in parent.needs if verbose or _is_telling(node)]
    for node in shown:
        branch, below = "├─", "│  "
        if node is shown[-1]:
            branch, below = "└─", "   "
        yield f"{indent}{branch} {node.name}", node
        yield from _rows(node, indent + below, verbose)


def _is_telling(node: Node) -> bool:
    return not _is_ordinary(node) or any(map(_is_telling, node.needs))


def _is_ordinary(node: Node) -> bool:
    if node.state in ("loaded", "system"):
        return True
    return node.detail in (LOADER_CACHE, SYSTEM_FOLDER) and _C_RUNTIME.match(node.name) is not None


def _has_fault(node: Node) -> bool:
    return node.state in (*FATAL, "unread") or any(map(_has_fault, node.needs))


def _count(node: Node) -> int:
    return sum(1 + _count(child) for child in node.needs)


def _finding(finding: Advice, diagnosis: Diagnosis, view: View) -> Section:
    section: Section
    if view.markdown:
        section = [Line([strong(finding.severity), " ", code(finding.id), " ", finding.message])]
    else:
        section = [_heading(finding, diagnosis), Paragraph(finding.message, "  ")]
    if _has_several_causes(finding):
        section.append(Line(Phrase(f"  {_SEVERAL_CAUSES}", "dim")))
    for label, step in _labelled_steps(finding):
        section += [Paragraph(step.text, f"  {label}"), Preformatted(step.paste, indent=6, tone="bold")]
    return section


def _heading(finding: Advice, diagnosis: Diagnosis) -> Heading:
    parts: list[Words] = [Phrase(f"{finding.severity}[{finding.id}]", TONES[finding.severity])]
    if finding.member:
        parts.append(finding.member)
    if not finding.artifact:
        parts.append("(from the pasted error)")
    elif len(diagnosis.artifacts) > 1:
        parts.append(finding.artifact)
    return Heading(joined(parts, " "))


def _has_several_causes(finding: Advice) -> bool:
    return len([step for step in finding.remedy if step.cause]) > 1


def _labelled_steps(finding: Advice) -> Iterator[tuple[str, Step]]:
    """The possible causes of a pasted error are numbered. They come before any other step."""
    for number, step in enumerate(finding.remedy, 1):
        if step.cause and _has_several_causes(finding):
            yield f"{number}. ", step
        else:
            yield "", step


def _masked(diagnosis: Diagnosis, home: str) -> Diagnosis:
    parts = re.split(r"[/\\]", home.rstrip("/\\"))
    if len(parts) < 2:
        return diagnosis
    with_either_slash = r"[/\\]".join(map(re.escape, parts))
    # Not within a longer name: /home/ada is no part of /home/adam.
    pattern = re.compile(rf"(?<![\w.-]){with_either_slash}(?![\w-]|\.\w)", re.IGNORECASE)

    def mask(value: Any) -> Any:
        if isinstance(value, str):
            return pattern.sub("~", value)
        if isinstance(value, list | tuple):
            return type(value)(map(mask, value))
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {field.name: mask(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return type(value)(**fields)
        return value

    return cast(Diagnosis, mask(diagnosis))
