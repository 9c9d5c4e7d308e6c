"""Which faults lead a report, and which take one line. Every format for people follows this."""

from dataclasses import dataclass, field

from auditor.analysis.faults import Aspect, Subject
from auditor.analysis.findings import SEVERITIES, Finding, Report
from auditor.checks import traits_of
from auditor.reports.groups import Group, groups_of


@dataclass(frozen=True)
class Aside:
    """A fault that needs no attention now."""

    group: Group
    # Why it needs none, such as "also in 1.31.1". For an announced loss, what the earlier release had.
    remark: str


@dataclass(frozen=True)
class Outline:
    # Errors, whatever else fails the gate, and losses.
    pressing: list[Group] = field(default_factory=list)
    # The other warnings: first the new ones, then those that could not be compared.
    warnings: list[Group] = field(default_factory=list)
    asides: list[Aside] = field(default_factory=list)

    @property
    def leading(self) -> list[Group]:
        return self.pressing + self.warnings

    @property
    def groups(self) -> list[Group]:
        return self.leading + [aside.group for aside in self.asides]


def outline_of(report: Report) -> Outline:
    outline = Outline()
    regressions = [finding for finding in report.findings if _is_regression(finding)]
    for group in sorted(groups_of(report.findings), key=urgency):
        remark = _remark(group, regressions)
        if group.first.reaches("error") or group.first.reaches(report.fail_on):
            outline.pressing.append(group)
        elif remark or group.first.severity == "note":
            outline.asides.append(Aside(group, remark))
        elif _is_regression(group.first):
            outline.pressing.append(group)
        else:
            outline.warnings.append(group)
    return outline


def urgency(group: Group) -> tuple[bool, int, int]:
    """A sort key: the most urgent comes first."""
    if _is_regression(group.first):
        # A loss inside a build breaks those who upgrade. A lost Python or a larger file does not.
        age = 0 if group.first.platform else 1
    elif any(finding.new for finding in group.findings):
        age = 2
    elif not group.also_in:
        age = 3
    else:
        age = 4
    return group.first.excused, SEVERITIES.index(group.first.severity), age


def _remark(group: Group, regressions: list[Finding]) -> str:
    if group.excuse:
        return group.excuse
    if group.also_in:
        return f"also in {group.also_in}"
    for loss in regressions:
        if any(_is_told(finding, loss) for finding in group.findings):
            return f"see {loss.rule}"
    if _is_regression(group.first) and group.first.severity == "note":
        return f"{group.first.declared} {group.first.source}"
    return ""


def _is_regression(finding: Finding) -> bool:
    return traits_of(finding.rule).losses_under == Aspect.SINCE_LAST_RELEASE


def _is_told(gap: Finding, loss: Finding) -> bool:
    """Every GPU that was lost is a regression, so any others in the gap were missing before as well."""
    if _is_regression(gap) or (loss.artifact, loss.platform) != (gap.artifact, gap.platform):
        return False
    return any(Subject(subject).is_gpu for subject in set(loss.subjects) & set(gap.subjects))
