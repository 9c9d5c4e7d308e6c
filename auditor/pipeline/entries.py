"""From an audit's report to the catalogue's entries."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report
from auditor.analysis.needs import Needs
from auditor.checks import is_loss, traits_of
from auditor.checks.formats.defects import only_stops_an_upload
from auditor.compare.entries import Catalogue, Entry, Flaw, joined_wheels
from auditor.compare.releases import entry_of, files_named
from auditor.compare.topics import empty_builds
from auditor.model.versions import in_order
from auditor.policy import Policy


def catalogue_of(report: Report, policy: Policy, artifacts: Iterable[Artifact] | None = None) -> Catalogue:
    """What the report read, or these artifacts of it, and what its channels listed."""
    files = []
    for listing in report.listings:
        files += files_named(listing.channel, [file.name for file in listing.files], policy)
    return Catalogue(builds=tuple(_entries_of(report, policy, artifacts)), wheels=joined_wheels(files))


def _entries_of(report: Report, policy: Policy, artifacts: Iterable[Artifact] | None = None) -> list[Entry]:
    """An entry for each package and platform of the report, or of these artifacts of it."""
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.artifact].append(finding)
    siblings = defaultdict(list)
    for artifact in report.artifacts if artifacts is None else artifacts:
        builds = _builds(artifact, findings[artifact.id], policy)
        for build in builds:
            flaws = _flaws(build, builds, findings[artifact.id])
            entry = replace(entry_of(artifact, build, policy), flaws=flaws)
            siblings[entry.key].append(entry)
    return [_joined(entries) for entries in siblings.values()]


def _builds(artifact: Artifact, findings: list[Finding], policy: Policy) -> list[Needs]:
    """A platform that is promised and has no library gets an entry too, to hold that fault."""
    if not artifact.builds:
        return empty_builds(artifact, artifact.platforms or [""], policy)
    at_fault = {finding.platform for finding in findings} - {build.platform for build in artifact.builds}
    return [
        *artifact.builds,
        *empty_builds(artifact, [each for each in artifact.platforms if each in at_fault], policy),
    ]


def _joined(siblings: list[Entry]) -> Entry:
    """The wheels of several Pythons become one entry: the worst of them, with the faults of all."""
    flaws: list[Flaw] = []
    pythons: list[str] = []
    for entry in siblings:
        flaws += entry.flaws
        pythons += entry.pythons
    return replace(
        max(siblings, key=_badness),
        flaws=_joined_flaws(flaws),
        complete=all(entry.complete for entry in siblings),
        pythons=in_order(pythons),
    )


def _joined_flaws(flaws: Iterable[Flaw]) -> tuple[Flaw, ...]:
    """One flaw for the same fault in several libraries."""
    joined: dict[Flaw, Flaw] = {}
    for flaw in flaws:
        known = joined.get(flaw, flaw)
        joined[flaw] = replace(
            flaw,
            members=tuple(sorted({*known.members, *flaw.members})),
            subjects=tuple(sorted({*known.subjects, *flaw.subjects})),
        )
    return tuple(joined.values())


def _badness(entry: Entry) -> tuple[int, int]:
    errors = [flaw for flaw in entry.flaws if flaw.severity == "error"]
    return len(errors), len(entry.flaws)


def _flaws(build: Needs, builds: list[Needs], findings: list[Finding]) -> tuple[Flaw, ...]:
    other_platforms = {each.platform for each in builds} - {build.platform, ""}
    flaws = []
    for finding in findings:
        hurts_its_users = not is_loss(finding) and not only_stops_an_upload(finding.subjects)
        if finding.severity != "note" and finding.platform not in other_platforms and hurts_its_users:
            flaws.append(_flaw(finding))
    return _joined_flaws(flaws)


def _flaw(finding: Finding) -> Flaw:
    return Flaw(
        rule=finding.rule,
        severity=finding.severity,
        declared=finding.declared,
        found=finding.found,
        evidence=finding.evidence if traits_of(finding.rule).catalogues_evidence else "",
        excused=finding.excused,
        members=(posixpath.basename(finding.member),),
        subjects=finding.subjects,
    )
