"""Tells faults that an earlier report already had, also in another version, from new ones."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from auditor.analysis.faults import FaultKey, fault_keys
from auditor.analysis.findings import SEVERITIES, Finding, Report
from auditor.checks import traits_of
from auditor.model.filenames import parse_file_name


def apply_baseline(findings: Iterable[Finding], baseline: Report) -> list[Finding]:
    """A fault that has grown, or become more severe, is new. So is one whose waiver has ended."""
    known: dict[FaultKey, list[Finding]] = defaultdict(list)
    for earlier in baseline.findings:
        if not earlier.waived:
            for key in fault_keys(earlier):
                known[key].append(earlier)
    marked = []
    for finding in findings:
        is_known = all(_is_among(finding, known[key]) for key in fault_keys(finding))
        marked.append(replace(finding, in_baseline=is_known))
    return marked


def _is_among(finding: Finding, same_subject: list[Finding]) -> bool:
    for earlier in same_subject:
        as_severe = SEVERITIES.index(earlier.severity) <= SEVERITIES.index(finding.severity)
        if as_severe and _is_for_same_platform(finding, earlier) and _demanded(finding) <= _demanded(earlier):
            return True
    return False


def _is_for_same_platform(finding: Finding, earlier: Finding) -> bool:
    """A fault of a whole file, such as its size, has no platform of its own. The file's name may have one."""
    if finding.platform or traits_of(finding.rule).across_files:
        return True
    one, other = (parse_file_name(each.file) for each in (finding, earlier))
    return not (one and other and one.platforms and other.platforms) or bool({*one.platforms} & {*other.platforms})


def _demanded(finding: Finding) -> set[str]:
    return {*finding.demanded, *finding.required}
