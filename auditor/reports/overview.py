"""The table that opens a report, and the line that sums it up. Every format shows the same ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from auditor.artifacts import Artifact
from auditor.checks.majors import named
from auditor.claims import expectations, oldest_tag
from auditor.findings import SEVERITIES, Finding, Report
from auditor.needs import Build
from auditor.policy.declarations import TOPIC_NAMES
from auditor.prose import counted, listed
from auditor.reports.groups import groups_of
from auditor.versions import numbers

HEADER = ("channel", "package", "platform", "declared", "found", "verdict")
_Pair = tuple[Artifact, Build]


class Row(NamedTuple):
    channel: str
    package: str
    platform: str
    declared: str
    found: str
    # fail, incomplete, warn or pass.
    verdict: str


def rows_of(report: Report) -> list[Row]:
    """Sibling wheels share a row, and so do the CPU builds of a package that have one verdict."""
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.artifact].append(finding)
    several_versions = len({artifact.release for artifact in report.artifacts}) > 1
    groups: dict[tuple[str, ...], list[_Pair]] = defaultdict(list)
    for artifact in report.artifacts:
        package = f"{artifact.package} {artifact.version}" if several_versions else artifact.package
        for build in artifact.builds or (Build(platform=""),):
            verdict = build_verdict(report, artifact, build, findings[artifact.id])
            apart = (build.platform, *_gpu_needs(artifact, build)) if build.gpu else ()
            groups[artifact.channel, package if artifact.package else artifact.file, verdict, *apart].append(
                (artifact, build)
            )
    rows = [
        Row(
            channel or "-",
            package,
            _platforms(pairs),
            *(_gpu_needs(*pairs[0]) if apart else _system_needs(pairs)),
            verdict,
        )
        for (channel, package, verdict, *apart), pairs in groups.items()
    ]
    return sorted(rows, key=lambda row: (row.channel, row.package.lower(), row.platform))


def build_verdict(report: Report, artifact: Artifact, build: Build, findings: Iterable[Finding]) -> str:
    """`findings` are the artifact's. One that names no platform of the artifact counts for all of them."""
    others = {each.platform for each in artifact.builds} - {build.platform, ""}
    own = [each for each in findings if each.platform not in others and not each.excused and each.severity != "note"]
    if any(each.severity == "error" or each.reaches(report.fail_on) for each in own):
        return "fail"
    return "incomplete" if not artifact.complete else "warn" if own else "pass"


def _gpu_needs(artifact: Artifact, build: Build) -> tuple[str, str]:
    declared = [
        f"{TOPIC_NAMES[t]} {s.value}" for t in ("cuda", "cudnn") if (s := next(expectations(artifact, t), None))
    ]
    found = ["mixed CUDA" if build.mixed else named("cuda", build.cuda) if build.cuda else "CUDA unknown"]
    found += [named("cudnn", build.cudnn)] if build.cudnn else []
    return listed(declared) or "-", listed(found)


def _system_needs(pairs: list[_Pair]) -> tuple[str, str]:
    declared, found = [], []
    for topic in ("glibc", "macos"):
        users = [(artifact, need) for artifact, build in pairs if (need := getattr(build, topic))]
        floors = [
            (oldest_tag(a.tags, "macosx") if topic == "macos" else None) or a.declared.get(topic) for a, _ in users
        ]
        if stated := [floor.value for floor in floors if floor]:
            declared.append(f"{TOPIC_NAMES[topic]} {max(stated, key=numbers)}")
        if users:
            found.append(f"{TOPIC_NAMES[topic]} {max((need for _, need in users), key=numbers)}")
    return listed(declared) or "-", listed(found) or ("-" if any(a.libraries for a, _ in pairs) else "no libraries")


def _platforms(pairs: list[_Pair]) -> str:
    platforms = sorted({build.platform or "any" for _, build in pairs})
    files = len({artifact.id for artifact, _ in pairs})
    if len(platforms) > 1:
        return listed(platforms) if len(listed(platforms)) <= 20 else f"{len(platforms)} platforms"
    return platforms[0] + (f" ({files} files)" if files > 1 else "")


def summary_of(report: Report) -> str:
    """ "1 error, 2 warnings in 4 files": a fault that siblings share counts once."""
    groups = [group.first for group in groups_of(report.findings)]
    levels = Counter(finding.severity for finding in groups if not finding.excused)
    parts = [counted(levels[severity], severity) for severity in SEVERITIES if levels[severity]] or ["no findings"]
    if waived := sum(finding.waived for finding in groups):
        parts.append(f"{waived} waived")
    if known := sum(finding.in_baseline and not finding.waived for finding in groups):
        parts.append(f"{known} in the baseline")
    unread = f"; {counted(len(report.problems), 'problem')}" if report.problems else ""
    return f"{', '.join(parts)} in {counted(len(report.artifacts), 'file')}{unread}"
