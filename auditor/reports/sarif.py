"""SARIF 2.1.0, as GitHub's code scanning takes it."""

from collections import defaultdict
from typing import Any
from urllib.parse import quote

from auditor import __version__
from auditor.analysis.findings import Finding, Report, fingerprint
from auditor.checks import RULES
from auditor.model.facts import Problem
from auditor.reports.annotations import details_of, level_of
from auditor.reports.document import printable, shortened
from auditor.reports.outline import Group, context_of, groups_of
from auditor.storage.documents import to_json

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_INCOMPLETE = "incomplete-audit"
# GitHub's limits.
_RESULTS = 25_000
_DESCRIPTION_CHARACTERS = 1024
_MESSAGE_CHARACTERS = 4096
_URI_CHARACTERS = 255
_Json = dict[str, Any]


def render(report: Report) -> str:
    siblings = defaultdict(list)
    for finding in report.findings:
        siblings[finding.fingerprint].append(finding)
    problems = {(each.channel, each.subject): each for each in report.problems}
    results = [*map(_unread, problems.values()), *map(_fault, siblings.values())]
    gaps = [f"{problem.subject}: {problem.reason}" for problem in report.problems]
    if len(results) > _RESULTS:
        gaps.append(f"{len(results) - _RESULTS} results are left out for size")
    notifications = [_notification("error", gap) for gap in gaps]
    for notice in (*report.notices, *context_of(report)):
        notifications.append(_notification("note", notice))
    for skipped in report.skipped:
        notifications.append(_notification("note", f"skipped: {skipped.rule or skipped.subject}: {skipped.reason}"))
    invocation = {
        "executionSuccessful": not gaps,
        "exitCode": report.exit_code,
        "toolExecutionNotifications": notifications,
    }
    run: _Json = {
        "tool": {"driver": {"name": "ort-audit", "version": __version__, "rules": _rules()}},
        "results": results[:_RESULTS],
        "invocations": [invocation],
        "properties": {"verdict": report.verdict},
    }
    if gaps:
        # An upload closes the alerts of its category that it lacks, so a partial one gets a category of its own.
        run["automationDetails"] = {"id": f"ort-audit/{_INCOMPLETE}/"}
    return to_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def _notification(level: str, text: str) -> _Json:
    return {"level": level, "message": _message([text])}


def _rules() -> list[_Json]:
    unread = _rule(
        _INCOMPLETE,
        "error",
        "something could not be fetched or read",
        "A file or a channel could not be read, so no rule was checked on it.",
        "Remove the cause that the message names, and run the audit again.",
    )
    rules = []
    for rule in RULES:
        rules.append(_rule(rule.id, rule.severity, rule.summary, rule.checks, f"{rule.why} {rule.remedy}"))
    return [*rules, unread]


def _rule(id: str, level: str, summary: str, checks: str, help: str) -> _Json:
    return {
        "id": id,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": shortened(checks, _DESCRIPTION_CHARACTERS)},
        "help": {"text": help},
        "defaultConfiguration": {"level": level},
    }


def _fault(findings: list[Finding]) -> _Json:
    """One result for all that share a fingerprint. A report lists the gravest first, and the excused last."""
    groups = groups_of(findings)
    first = groups[0].first
    place = [first.channel, first.package or groups[0].packages[0], first.platform, *first.member.split("/")]
    lines = []
    for group in groups:
        lines += _described(group)
    result = _result(first.rule, level_of(groups[0]), lines, place, first.fingerprint)
    if first.excused:
        result["suppressions"] = [{"kind": "external", "justification": printable(groups[0].excuse)}]
    return result


def _described(group: Group) -> list[str]:
    """Code scanning shows the first sentence as the alert's title."""
    title = f"{group.subject}: declared {group.first.declared}, found {group.first.found}."
    if group.first.excused:
        title = f"{group.label.capitalize()} in {title}"
    return [title, *details_of(group)]


def _unread(problem: Problem) -> _Json:
    text = f"The audit is incomplete: {problem.subject}: {problem.reason}"
    key = fingerprint(_INCOMPLETE, problem.channel, problem.subject)
    return _result(_INCOMPLETE, "error", [text], [problem.channel], key)


def _result(rule: str, level: str, lines: list[str], place: list[str], key: str) -> _Json:
    parts = [quote(printable(part)[:_URI_CHARACTERS], safe="") for part in place if part.strip(".")]
    location = {
        "artifactLocation": {"uri": "/".join(parts) or "release"},
        "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 1},
    }
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(lines),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"primaryLocationLineHash": key},
        "suppressions": [],
    }


def _message(lines: list[str]) -> _Json:
    """Even in plain text, SARIF reads {0} as a placeholder and [text](target) as a link."""
    text = shortened("\n".join(map(printable, lines)), _MESSAGE_CHARACTERS)
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
