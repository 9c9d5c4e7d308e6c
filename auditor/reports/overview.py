"""The table of a report: each build as declared and as found, its verdict, and why. Formats share these rows."""

from collections import defaultdict
from dataclasses import replace
from typing import Literal, NamedTuple

from auditor.analysis.artifacts import Artifact, expectations, macos_floor
from auditor.analysis.findings import Finding, Report
from auditor.analysis.needs import Needs
from auditor.checks import traits_of
from auditor.model.versions import numbers
from auditor.policy.declarations import MAJOR_TOPICS, TOPIC_NAMES, named_majors
from auditor.prose import listed
from auditor.records import record
from auditor.reports.outline import Group, groups_of, is_about_all_files, name_of, urgency

HEADER = ("channel", "package", "platform", "declared", "found", "verdict", "why")
NOTHING = "-"
_PLATFORM_CHARACTERS = 20
_RULES_NAMED = 3
_UNREAD = "a part could not be read"
RowVerdict = Literal["fail", "incomplete", "warn", "pass"]


class Figures(NamedTuple):
    """NVIDIA's majors for a GPU build, and the system's floors for any other."""

    declared: str
    found: str


@record(kw_only=True)
class Row:
    channel: str
    package: str
    platform: str
    needs: Figures
    verdict: RowVerdict
    # Empty for a package that is absent or cannot be opened.
    builds: tuple[tuple[Artifact, Needs], ...] = ()
    groups: tuple[Group, ...] = ()

    @property
    def causes(self) -> list[Group]:
        """The faults behind the verdict. Warnings are left out beside an error."""
        counting = [group for group in self.groups if _counts(group.first)]
        errors = [group for group in counting if group.first.severity == "error"]
        return errors or counting

    @property
    def rules(self) -> list[str]:
        return list(dict.fromkeys(group.first.rule for group in self.causes))

    @property
    def why(self) -> str:
        if self.verdict == "incomplete":
            return _UNREAD
        return listed(self.rules, _RULES_NAMED)

    @property
    def mismatch(self) -> bool:
        """Whether the row's own figures are the fault."""
        return any(traits_of(group.first.rule).topic in MAJOR_TOPICS for group in self.causes)

    def cells(self) -> dict[str, str]:
        values = (self.channel, self.package, self.platform, *self.needs, self.verdict, self.why)
        return dict(zip(HEADER, values, strict=True))


@record
class _RowKey:
    """Sibling wheels share a row, and so do the CPU builds of a package that break the same rules."""

    channel: str
    package: str
    verdict: RowVerdict
    rules: frozenset[str]
    gpu_platform: str = ""
    gpu_needs: Figures | None = None


def rows_of(report: Report) -> list[Row]:
    by_artifact = _by_artifact(report)
    rows = _rows_of_builds(report, by_artifact) + _rows_without_a_build(report, by_artifact[""])
    return sorted(rows, key=lambda row: (row.channel, row.package.lower(), row.platform))


def _by_artifact(report: Report) -> dict[str, list[Finding]]:
    """A finding on a broken file names no artifact, even where a part of that file could be read."""
    ids = {(artifact.channel, artifact.file): artifact.id for artifact in report.artifacts}
    findings = defaultdict(list)
    for finding in report.findings:
        if is_about_all_files(finding):
            findings[""].append(finding)
        else:
            findings[finding.artifact or ids.get((finding.channel, finding.member), "")].append(finding)
    return findings


def _rows_of_builds(report: Report, by_artifact: dict[str, list[Finding]]) -> list[Row]:
    several_versions = _has_several_versions(report)
    builds = defaultdict(list)
    findings: dict[_RowKey, list[Finding]] = defaultdict(list)
    for artifact in report.artifacts:
        package = artifact.package or artifact.file
        if artifact.package and several_versions:
            package += f" {artifact.version}"
        for build in artifact.builds or (Needs(platform=""),):
            own = _findings_of(build, artifact, by_artifact[artifact.id])
            key = _RowKey(
                artifact.channel or NOTHING,
                package,
                _verdict(report, own, complete=artifact.complete),
                frozenset(finding.rule for finding in own if _counts(finding)),
            )
            if build.gpu:
                key = replace(key, gpu_platform=build.platform, gpu_needs=_gpu_needs(artifact, build))
            builds[key].append((artifact, build))
            findings[key] += own
    rows = []
    for key, sharing in builds.items():
        row = Row(
            channel=key.channel,
            package=key.package,
            platform=_platforms([build.platform or "any" for _, build in sharing]),
            needs=key.gpu_needs or _system_needs(sharing),
            verdict=key.verdict,
            builds=tuple(sharing),
            groups=_by_urgency(findings[key]),
        )
        rows.append(row)
    return rows


def _rows_without_a_build(report: Report, unplaced: list[Finding]) -> list[Row]:
    """What is absent or cannot be opened has a row too, or a failed audit could show a table of passes."""
    several_versions = _has_several_versions(report)
    by_package = defaultdict(list)
    for finding in filter(_counts, unplaced):
        package = name_of(finding)
        if several_versions:
            package = f"{package} {finding.version}".strip()
        by_package[finding.channel, package].append(finding)
    rows = []
    for (channel, package), findings in by_package.items():
        row = Row(
            channel=channel or NOTHING,
            package=package,
            platform=_platforms([finding.platform for finding in findings if finding.platform]),
            needs=Figures(NOTHING, NOTHING),
            verdict=_verdict(report, findings),
            groups=_by_urgency(findings),
        )
        rows.append(row)
    return rows


def _has_several_versions(report: Report) -> bool:
    return len({artifact.release for artifact in report.artifacts}) > 1


def _findings_of(build: Needs, artifact: Artifact, findings: list[Finding]) -> list[Finding]:
    """A finding that names no platform of the artifact counts for all of them."""
    other_platforms = {each.platform for each in artifact.builds} - {build.platform, ""}
    return [finding for finding in findings if finding.platform not in other_platforms]


def _counts(finding: Finding) -> bool:
    return finding.reaches("warning")


def _verdict(report: Report, findings: list[Finding], *, complete: bool = True) -> RowVerdict:
    if any(finding.reaches("error") or finding.reaches(report.fail_on) for finding in findings):
        return "fail"
    if not complete:
        return "incomplete"
    if any(map(_counts, findings)):
        return "warn"
    return "pass"


def _by_urgency(findings: list[Finding]) -> tuple[Group, ...]:
    return tuple(sorted(groups_of(dict.fromkeys(findings)), key=urgency))


def _platforms(platforms: list[str]) -> str:
    distinct = sorted(set(platforms))
    named = ", ".join(distinct)
    if len(distinct) > 1 and len(named) > _PLATFORM_CHARACTERS:
        return f"{len(distinct)} platforms"
    return named or NOTHING


def _gpu_needs(artifact: Artifact, build: Needs) -> Figures:
    declared = []
    for topic in ("cuda", "cudnn"):
        stated = next(expectations(artifact, topic), None)
        if stated:
            declared.append(f"{TOPIC_NAMES[topic]} {artifact.declared.get(f'{topic}_minor', stated).value}")
    if build.mixed:
        found = ["mixed CUDA"]
    elif build.cuda:
        found = [named_majors("cuda", build.cuda, build.cuda_minor)]
    else:
        found = ["CUDA unknown"]
    if build.cudnn:
        found.append(named_majors("cudnn", build.cudnn, build.cudnn_minor))
    return Figures(listed(declared) or NOTHING, listed(found))


def _system_needs(builds: list[tuple[Artifact, Needs]]) -> Figures:
    """Of builds that share a row, the highest of each floor."""
    floors = defaultdict(list)
    needs = defaultdict(list)
    for artifact, build in builds:
        glibc = ("glibc", artifact.declared.get("glibc"), build.glibc)
        macos = ("macos", macos_floor(artifact), build.macos)
        for topic, floor, need in (glibc, macos):
            if need:
                needs[topic].append(need)
            if need and floor:
                floors[topic].append(floor.value)
    if needs:
        return Figures(_highest(floors) or NOTHING, _highest(needs))
    if any(artifact.libraries for artifact, _ in builds):
        return Figures(NOTHING, NOTHING)
    return Figures(NOTHING, "no libraries")


def _highest(versions: dict[str, list[str]]) -> str:
    return listed(f"{TOPIC_NAMES[topic]} {max(versions[topic], key=numbers)}" for topic in sorted(versions))
