"""JUnit XML: a test case a file. A finding that reaches --fail-on is a failure, and a problem is an error."""

from collections import defaultdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditor.analysis.findings import Report
from auditor.prose import listed
from auditor.reports.annotations import details_of, heading_of, verdict_line
from auditor.reports.document import printable
from auditor.reports.outline import Group, context_of, groups_of

_COUNTED = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}


def render(report: Report) -> str:
    suite = Element("testsuite", name=printable(f"ort-audit {report.title}"))
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.artifact].append(finding)
    for artifact in report.artifacts:
        case = _case(suite, artifact.channel or "file", artifact.id.partition(":")[2])
        _judge(case, groups_of(findings[artifact.id]), report, complete=artifact.complete)
    for group in groups_of(findings[""]):
        case = _case(suite, group.first.channel or "release", f"{heading_of(group)}: {group.first.found}")
        _judge(case, [group], report)
    for problem in report.problems:
        SubElement(_case(suite, "unread", problem.subject), "error", message=printable(problem.reason), type="unread")
    reasons = defaultdict(list)
    for trial in report.trials:
        if trial.not_run:
            reasons[f"--run {trial.file}"].append(trial.not_run)
    for each in report.skipped:
        reasons[each.rule or each.subject].append(each.reason)
    for name, why in reasons.items():
        SubElement(_case(suite, "skipped", name), "skipped", message=printable("; ".join(why)))
    notices = [printable(f"notice: {notice}") for notice in report.notices]
    context = map(printable, context_of(report))
    SubElement(suite, "system-out").text = "\n".join([*notices, *context, verdict_line(report)])

    counts = {name: str(len(suite.findall(path))) for name, path in _COUNTED.items()}
    suite.attrib |= counts
    root = Element("testsuites", counts, name="ort-audit")
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _case(suite: Element, kind: str, name: str) -> Element:
    return SubElement(suite, "testcase", classname=printable(f"ort-audit.{kind}"), name=printable(name))


def _judge(case: Element, groups: list[Group], report: Report, *, complete: bool = True) -> None:
    failing = [group for group in groups if group.first.reaches(report.fail_on)]
    others = [group for group in groups if not group.first.reaches(report.fail_on)]
    if failing:
        message = printable(listed(map(_brief, failing)))
        SubElement(case, "failure", message=message, type=failing[0].first.rule).text = _text(failing)
    elif not complete:
        SubElement(case, "error", message="a part of it could not be read", type="unread")
    if others:
        SubElement(case, "system-out").text = _text(others)


def _brief(group: Group) -> str:
    finding = group.first
    return f"{finding.rule}: declared {finding.declared}, found {finding.found}"


def _text(groups: list[Group]) -> str:
    return "\n\n".join("\n  ".join([heading_of(group), *details_of(group)]) for group in groups)
