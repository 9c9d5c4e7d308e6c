"""Makes one slip, and hears both ort-audit and the judge on it."""

import tempfile
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path

from auditor import Options, Report, check
from auditor.policy.contents import Dropped
from auditor.settings.config import Config
from benchmarks.slips.hearing import Hearing, Truth, hear
from benchmarks.slips.slip import Base, Slip


class Outcome(Enum):
    CAUGHT = "caught"
    PASSED = "rightly passed"
    MISSED = "MISSED"
    FALSE_ALARM = "FALSE ALARM"
    UNDECIDED = "no judge"


@dataclass(frozen=True)
class Trial:
    slip: Slip
    hearing: Hearing
    verdict: str
    # The rules that fire on the slip and not on the untouched package, errors first.
    rules: tuple[str, ...]

    @property
    def outcome(self) -> Outcome:
        stopped = self.verdict != "pass"
        if self.hearing.truth is Truth.REFUSES or self.slip.breaks:
            return Outcome.CAUGHT if stopped else Outcome.MISSED
        if self.slip.risks:
            return Outcome.CAUGHT if stopped or self.rules else Outcome.MISSED
        if self.hearing.truth is Truth.ACCEPTS or self.slip.step == "control":
            return Outcome.FALSE_ALARM if stopped else Outcome.PASSED
        return Outcome.UNDECIDED


@dataclass(frozen=True)
class _Control:
    """What ort-audit and the judge say of the untouched package."""

    report: Report
    hearing: Hearing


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


def try_slip(slip: Slip, *, reuse: bool = False) -> Trial:
    """Raises UnavailableError when the slip cannot be made on this machine."""
    control = _control(slip.base, reuse)
    if not slip.edits and not slip.file_damage:
        return Trial(slip, control.hearing, control.report.verdict, _rules(control.report, known=set()))
    with tempfile.TemporaryDirectory() as folder:
        file = make(slip, Path(folder))
        report = _audit(file)
        hearing = control.hearing
        if hearing.truth is Truth.ACCEPTS:
            hearing = hear(slip.base.judge, file, reuse=reuse)
    return Trial(slip, hearing, report.verdict, _rules(report, known=_faults(control.report)))


@cache
def _control(base: Base, reuse: bool) -> _Control:
    with tempfile.TemporaryDirectory() as folder:
        file = make(base.untouched(), Path(folder))
        report = _audit(file)
        hearing = hear(base.judge, file, reuse=reuse)
    if hearing.truth is Truth.REFUSES:
        # Such a judge would refuse every slip, and prove nothing.
        hearing = Hearing(Truth.UNKNOWN, f"{base.name} is refused even untouched: {hearing.detail}")
    return _Control(report, hearing)


def _audit(file: Path) -> Report:
    """As `ort-audit check FILE` does. The npm package has a true loss, which would otherwise fail every slip in it."""
    known = Dropped(package="onnxruntime-node", lost=("no signature",))
    return check(file, Options(cache=False, config=Config(dropped=(known,))))


def _faults(report: Report) -> set[tuple[str, ...]]:
    return {(finding.rule, finding.severity, finding.member, finding.found) for finding in report.findings}


def _rules(report: Report, known: set[tuple[str, ...]]) -> tuple[str, ...]:
    rules = []
    for finding in report.findings:
        if finding.severity != "note" and (finding.rule, finding.severity, finding.member, finding.found) not in known:
            rules.append(finding.rule)
    return tuple(dict.fromkeys(rules))
