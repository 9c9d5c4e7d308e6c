"""Findings that the configuration accepts, with a reason and perhaps for a time."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from fnmatch import fnmatchcase

from auditor.analysis.faults import Subject
from auditor.analysis.findings import Finding
from auditor.analysis.selection import parse_python
from auditor.checks import find_rule
from auditor.model.platforms import parse_selector
from auditor.model.versions import same_version
from auditor.policy import Policy
from auditor.policy.declarations import package_matches
from auditor.policy.validation import Table, as_value_error
from auditor.records import record

_SCOPES = ("channel", "package", "version", "platform", "python", "gpu", "file", "member")


@record(kw_only=True)
class Waiver(Table):
    rule: str
    reason: str
    channel: str = ""
    package: str = ""
    version: str = ""
    # These three can name one of a finding's subjects, and then cover that subject alone.
    platform: str = ""
    python: str = ""
    gpu: str = ""
    file: str = ""
    member: str = ""
    # The last day on which it holds.
    expires: date | None = None

    def __post_init__(self) -> None:
        if not self.reason.strip():
            raise ValueError("a waiver needs a reason")
        if not any(getattr(self, scope).strip() for scope in _SCOPES):
            raise ValueError(f"a waiver needs a scope: give one of {', '.join(_SCOPES)}")
        with as_value_error():
            find_rule(self.rule)
            self._platforms()
            if self.python:
                parse_python(self.python)

    def covered_subjects(self, finding: Finding, file: str, policy: Policy) -> set[str]:
        """A finding with no subjects has the one subject ""."""
        if not self._applies_to(finding, file):
            return set()
        covered: set[str] = set()
        for subject in map(Subject, finding.subjects or ("",)):
            if self.gpu and not subject.names(Subject.of_gpu_named(self.gpu, policy.gpus)):
                continue
            if self.python and not subject.names(parse_python(self.python)):
                continue
            # A finding on what is absent has no platform of its own: its subjects name the absent ones.
            place = Subject(finding.platform or subject)
            if not self._platforms() or any(map(place.is_on, self._platforms())):
                covered.add(subject)
        return covered

    def _applies_to(self, finding: Finding, file: str) -> bool:
        return (
            find_rule(self.rule).id == finding.rule
            and _like(finding.channel, self.channel)
            and package_matches(finding.package, [self.package or "*"])
            and (same_version(finding.version, self.version) or _like(finding.version, self.version.lstrip("vV")))
            and _like(file, self.file)
            and (_like(finding.member, self.member) or _like(finding.member, f"*/{self.member}"))
        )

    def _platforms(self) -> tuple[str, ...]:
        return () if self.platform in ("", "*") else parse_selector(self.platform)

    def has_expired(self, today: date) -> bool:
        return self.expires is not None and self.expires < today

    def __str__(self) -> str:
        scopes = [getattr(self, scope) for scope in _SCOPES if getattr(self, scope)]
        return f"the waiver of {self.rule} for {' '.join(scopes)}"


def _like(text: str, pattern: str) -> bool:
    return fnmatchcase(text.lower(), pattern.strip().lower().replace("\\", "/") or "*")


def apply_waivers(
    findings: Sequence[Finding], waivers: Sequence[Waiver], files: dict[str, str], today: date, policy: Policy
) -> list[Finding]:
    """The findings, marked. `files` is by artifact id."""
    marked = []
    for finding in findings:
        reasons: dict[str, str] = {}
        for waiver in waivers:
            if not waiver.has_expired(today):
                covered = waiver.covered_subjects(finding, files.get(finding.artifact, ""), policy)
                reasons |= dict.fromkeys(covered, waiver.reason)
        marked.append(_marked(finding, reasons))
    return marked


def waiver_notices(
    findings: Sequence[Finding], waivers: Sequence[Waiver], files: dict[str, str], today: date, policy: Policy
) -> list[str]:
    """One for each waiver that has expired or is unused."""
    notices = []
    for waiver in waivers:
        if waiver.has_expired(today):
            notices.append(f"{waiver} expired on {waiver.expires}")
        elif not any(waiver.covered_subjects(each, files.get(each.artifact, ""), policy) for each in findings):
            notices.append(f"{waiver} is unused: it matches no finding")
    return notices


def _marked(finding: Finding, reasons: dict[str, str]) -> Finding:
    if not reasons:
        return finding
    subjects = finding.subjects or ("",)
    waived = [subject for subject in subjects if subject in reasons]
    reason = "; ".join(dict.fromkeys(reasons[subject] for subject in waived))
    if len(waived) == len(subjects):
        return replace(finding, waived=True, waiver_reason=reason)
    finding = replace(finding, message=f"{finding.message} Waived only for {', '.join(waived)}: {reason}")
    if finding.required and all(subject in reasons for subject in finding.required):
        # What is left was never required.
        return replace(finding, severity="warning", required=())
    return finding
