"""Makes one slip, and hears ort-audit on it."""

import tempfile
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache
from pathlib import Path

from auditor import Options, Report, check
from auditor.policy.contents import Dropped
from auditor.settings.config import Config
from benchmarks.slips.slip import Base, Slip


class Outcome(Enum):
    ERROR = "an error"
    UNREADABLE = "unreadable"
    WARNING = "a warning"
    BY_RUNNING = "only --run"
    MISSED = "MISSED"
    PASSED = "rightly passed"
    FALSE_ALARM = "FALSE ALARM"


@dataclass(frozen=True)
class Trial:
    slip: Slip
    # Without --run.
    verdict: str
    # The rules that fire on the slip and not on the untouched package, errors first.
    rules: tuple[str, ...]
    # With --run: whether it ran, and the steps that failed.
    ran: bool = False
    failed: tuple[str, ...] = ()

    @property
    def outcome(self) -> Outcome:
        if self.slip.step == "control":
            return Outcome.FALSE_ALARM if self.verdict != "pass" or self.failed else Outcome.PASSED
        if self.verdict != "pass":
            return Outcome.ERROR if self.verdict == "fail" else Outcome.UNREADABLE
        if self.failed:
            return Outcome.BY_RUNNING
        return Outcome.WARNING if self.slip.risks and self.rules else Outcome.MISSED


def make(slip: Slip, folder: Path) -> Path:
    package = slip.base.source().copy()
    for edit in slip.edits:
        edit(package)
    data = package.packed()
    if slip.file_damage:
        data = slip.file_damage(data)
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / package.file_name
    path.write_bytes(data)
    return path


def try_slip(slip: Slip, *, run: bool = False) -> Trial:
    """Raises UnavailableError when the slip cannot be made on this machine."""
    with tempfile.TemporaryDirectory() as folder:
        files = [make(slip, Path(folder))]
        report = _audit(files)
        trial = Trial(slip, report.verdict, _rules(report, _faults_of_untouched(slip.base)))
        if not run:
            return trial
        if slip.base.companion:
            files.append(make(Base("", slip.base.companion).untouched(), Path(folder, "companion")))
        steps = [step for each in _audit(files, run=True).trials for step in each.steps]
    failed = tuple(dict.fromkeys(step.name for step in steps if step.outcome == "failed"))
    return replace(trial, ran=bool(steps), failed=failed)


def _audit(files: list[Path], *, run: bool = False) -> Report:
    """As `ort-audit check FILE` does. The npm package has a true loss, which would otherwise fail every slip in it."""
    known = Dropped(package="onnxruntime-node", lost=("no signature",))
    return check(files, Options(run=run, cache=False, config=Config(dropped=(known,))))


@cache
def _faults_of_untouched(base: Base) -> set[tuple[str, ...]]:
    with tempfile.TemporaryDirectory() as folder:
        report = _audit([make(base.untouched(), Path(folder))])
    return {(finding.rule, finding.severity, finding.member, finding.found) for finding in report.findings}


def _rules(report: Report, known: set[tuple[str, ...]]) -> tuple[str, ...]:
    rules = []
    for finding in report.findings:
        if finding.severity != "note" and (finding.rule, finding.severity, finding.member, finding.found) not in known:
            rules.append(finding.rule)
    return tuple(dict.fromkeys(rules))
