"""What an audit concludes."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Severity, Subject
from auditor.analysis.trials import Trial
from auditor.model.facts import Problem
from auditor.model.listing import Listing

FailOn = Literal["error", "warning", "never"]
Verdict = Literal["pass", "fail", "incomplete"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")
EXIT_CODES: dict[Verdict, int] = {"pass": 0, "fail": 1, "incomplete": 3}
_FAILING: dict[FailOn, tuple[Severity, ...]] = {"error": ("error",), "warning": ("error", "warning"), "never": ()}


@dataclass(frozen=True, kw_only=True)
class Finding:
    rule: str
    severity: Severity
    # An artifact's id. Empty when the finding is about something that a channel lacks.
    artifact: str
    channel: str = ""
    package: str = ""
    version: str = ""
    platform: str = ""
    member: str
    declared: str
    # Where it was declared.
    source: str = ""
    found: str
    evidence: str = ""
    # For run-failed: the tool's own last lines.
    output: tuple[str, ...] = ()
    # Who is hurt, and what to do.
    message: str
    # What exactly is at fault, in words that do not change with the version. A baseline compares these.
    subjects: tuple[str, ...] = ()
    # Those of the subjects that make it an error, because the configuration requires them.
    required: tuple[str, ...] = ()
    # The versions that the build fell short of. The same build, short of another one, has another fault.
    demanded: tuple[str, ...] = ()
    # For a loss: the lines of configuration which say that it is meant.
    declare: str = ""
    fingerprint: str
    waived: bool = False
    waiver_reason: str = ""
    in_baseline: bool = False
    # The earlier release, of those compared with, that had this fault too.
    also_in: str = ""
    # The last release of this package was read, and did not have this warning.
    new: bool = False

    @property
    def excused(self) -> bool:
        return self.waived or self.in_baseline

    @property
    def file(self) -> str:
        """An artifact's id is its channel, a colon and its file."""
        return self.artifact.partition(":")[2]

    @property
    def is_broken_file(self) -> bool:
        """Its member is then the name of a file that is no sound package."""
        return not self.artifact and self.subjects == (Subject.BROKEN_FILE,)

    def reaches(self, fail_on: FailOn) -> bool:
        return self.severity in _FAILING[fail_on] and not self.excused


def fingerprint(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="backslashreplace")).hexdigest()[:32]


@dataclass(frozen=True, order=True)
class Skipped:
    """A rule that could not run or, with no rule, a file or package that was not audited."""

    rule: str
    reason: str
    subject: str = ""
    # The rule would apply, and lacks its input.
    unchecked: bool = False
    # Why a rule was skipped, in a word that stays the same when `reason` is reworded.
    code: str = ""


@dataclass(frozen=True, kw_only=True)
class Report:
    schema: Literal[1] = 1
    # What was audited: a version, or the paths given.
    title: str = ""
    verdict: Verdict
    fail_on: FailOn = "error"
    artifacts: tuple[Artifact, ...]
    findings: tuple[Finding, ...]
    problems: tuple[Problem, ...]
    skipped: tuple[Skipped, ...]
    # Assumptions made, and waivers that need attention.
    notices: tuple[str, ...] = ()
    listings: tuple[Listing, ...] = ()
    # Each earlier release that was compared with, and where it was found: "1.31.1 (pypi, from the catalogue)".
    compared_with: tuple[str, ...] = ()
    # With --run: at least one for each artifact.
    trials: tuple[Trial, ...] = ()
    # Stopped by Ctrl-C.
    interrupted: bool = False

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


def verdict_of(findings: tuple[Finding, ...], problems: tuple[Problem, ...], fail_on: FailOn) -> Verdict:
    if any(finding.reaches(fail_on) for finding in findings):
        return "fail"
    return "incomplete" if problems else "pass"
