"""A scan's report: the audits of all its versions as one, and what was done about them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import SEVERITIES, Finding, Report, Skipped, verdict_of
from auditor.model.facts import Problem
from auditor.model.listing import Listing
from auditor.pipeline.judge import idle_waivers
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.prose import listed
from auditor.records import record
from auditor.reports import audit
from auditor.reports import render as render_audit
from auditor.reports.document import Document, Heading, Line, Phrase, Preformatted, Section, View
from auditor.scan.decide import Kind
from auditor.scan.marker import Body
from auditor.scan.survey import Survey

_DONE = {"create": "filed", "update": "updated", "reopen": "reopened", "close": "closed"}
_UNTOUCHED = {"keep": "left", "defer": "held back"}


@record(kw_only=True)
class Action:
    action: Kind
    # Whether GitHub has confirmed the write.
    done: bool
    reason: str
    rule: str
    product: str = ORT
    # The first of `channels`.
    channel: str
    channels: tuple[str, ...] = ()
    # The release that brought the fault. Empty for a fault on a nightly feed.
    version: str
    issue: int | None
    url: str
    title: str
    # Empty for an issue that is left as it is.
    body: str

    def __str__(self) -> str:
        verb = _UNTOUCHED.get(self.action, f"would {self.action}")
        if self.done:
            verb = _DONE[self.action]
        target = f"issue {self.issue}" if self.issue else "an issue"
        return f"{verb} {target} ({self.reason}): {self.title}"


@dataclass(frozen=True, kw_only=True)
class ScanReport(Report):
    actions: tuple[Action, ...]


def report_of(
    run: Run, survey: Survey, actions: Sequence[Action], problems: Sequence[Problem], notices: Sequence[str]
) -> ScanReport:
    artifacts: dict[str, Artifact] = {}
    skipped: set[Skipped] = set()
    listings: list[Listing] = []
    compared_with: list[str] = []
    of_audits: list[str] = []
    for report in survey.reports:
        for artifact in report.artifacts:
            artifacts[artifact.id] = artifact
        skipped.update(report.skipped)
        listings += report.listings
        compared_with += report.compared_with
        of_audits += report.notices
    findings = _findings(survey.reports)
    if survey.reports:
        of_audits += idle_waivers(run, findings, artifacts.values())
    all_problems = _problems(run, survey, problems)
    return ScanReport(
        title=_title(survey),
        verdict=verdict_of(findings, all_problems, run.options.fail_on),
        fail_on=run.options.fail_on,
        artifacts=tuple(artifacts[name] for name in sorted(artifacts)),
        findings=findings,
        problems=all_problems,
        skipped=tuple(sorted(skipped)),
        notices=tuple(dict.fromkeys([*survey.notices, *of_audits, *notices])),
        listings=tuple(listings),
        compared_with=tuple(dict.fromkeys(compared_with)),
        interrupted=run.stop.is_set(),
        actions=tuple(actions),
    )


def _title(survey: Survey) -> str:
    """ "1.31.1, 1.32.0; genai 0.18.0" """
    parts = []
    for product in survey.products:
        versions = listed(sorted({each.version for each in survey.releases if each.product == product}))
        if versions:
            parts.append(versions if product == ORT else f"{product} {versions}")
    return "; ".join(parts) or "scan"


def _findings(reports: Sequence[Report]) -> tuple[Finding, ...]:
    """The most severe first, and of those the newest."""
    findings: list[Finding] = []
    for report in reversed(reports):
        findings += report.findings
    findings.sort(key=lambda finding: (finding.excused, SEVERITIES.index(finding.severity)))
    return tuple(dict.fromkeys(findings))


def _problems(run: Run, survey: Survey, with_issues: Sequence[Problem]) -> tuple[Problem, ...]:
    problems = list(survey.problems)
    for report in survey.reports:
        problems += report.problems
    problems += with_issues
    if problems:
        return tuple(dict.fromkeys(problems))
    if run.stop.is_set():
        return (Problem("scan", "interrupted"),)
    if not survey.reports:
        return (Problem("scan", "nothing was found to audit"),)
    return ()


def render(report: ScanReport, format: str) -> str:
    return render_audit(report if format == "json" else _with_actions_as_notices(report), format)


def document_of(report: ScanReport, view: View) -> Document:
    if view.markdown:
        return audit.document_of(_with_actions_as_notices(report), view)
    # The verdict stays the last line.
    *sections, (*closing, verdict) = audit.document_of(report, view)
    return [*sections, closing, [block for action in report.actions for block in _told(action)], [verdict]]


def _with_actions_as_notices(report: ScanReport) -> ScanReport:
    """For a format that has no place for actions."""
    return replace(report, notices=(*report.notices, *map(str, report.actions)))


def _told(action: Action) -> Section:
    if action.action in _UNTOUCHED:
        return [Line(Phrase(str(action), "dim"))]
    lines = []
    if action.done:
        lines = [action.url]
    elif action.action != "close":
        lines = [f"| {line}".rstrip() for line in Body.parse(action.body).text.splitlines()]
    return [Heading(Phrase(str(action), "bold")), Preformatted(lines, indent=2)]
