"""Findings on what a [[dropped]] row says is gone on purpose. Whichever rule reports the loss, it becomes a note."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Subject
from auditor.analysis.findings import Finding
from auditor.checks import is_loss, traits_of
from auditor.model.versions import Version, numbers
from auditor.policy import Policy
from auditor.policy.contents import Dropped
from auditor.prose import listed


def apply_dropped(findings: Iterable[Finding], artifacts: Iterable[Artifact], policy: Policy) -> list[Finding]:
    by_id = {artifact.id: artifact for artifact in artifacts}
    return [_marked(finding, by_id.get(finding.artifact), policy) for finding in findings]


def _marked(finding: Finding, artifact: Artifact | None, policy: Policy) -> Finding:
    if finding.severity == "note" or not traits_of(finding.rule).can_be_meant:
        return finding
    # What ORT announced explains a loss. It does not lift what the user requires.
    rows = policy.dropped if is_loss(finding) else policy.own_dropped
    rows = tuple(row for row in rows if _holds_for(row, finding, artifact, policy))
    subjects = finding.subjects or ("",)
    sources = {subject: row.source for row in rows for subject in subjects if _covers(row, Subject(subject), finding)}
    if sources.keys() == set(subjects):
        message = f"This is declared by {listed(sources.values(), 2, ' and ')}."
        return replace(finding, severity="note", message=message, required=(), declare="")
    if finding.required and all(subject in sources for subject in finding.required):
        # What is left was never required.
        return replace(finding, severity="warning", required=(), declare="")
    return finding


def _holds_for(row: Dropped, finding: Finding, artifact: Artifact | None, policy: Policy) -> bool:
    is_named = row.names(finding.package) or (artifact is not None and row.names(artifact.meta_package))
    return is_named and row.holds_for(policy.with_followed(finding.channel), Version.parse(finding.version))


def _covers(row: Dropped, subject: Subject, finding: Finding) -> bool:
    if not row.lost:
        is_absent = not finding.artifact
        return is_absent and (row.is_whole_package or any(map(subject.is_on, row.selectors())))
    # A finding on what is absent has no platform of its own: its subjects name the absent ones.
    place = Subject(finding.platform or subject)
    if row.on and not any(map(place.is_on, row.places())):
        return False
    return any(_names(name.strip(), subject) for name in row.lost)


def _names(lost: str, subject: Subject) -> bool:
    """Rules spell one thing in several ways: provider:tensorrt is also `tensorrt` and "TensorRT provider"."""
    kind, _, bare = lost.partition(":")
    spellings = (lost, bare, f"{bare} {kind}") if bare else (lost,)
    if lost == subject.partition(":")[2] or any(subject.is_same_as(Subject(each)) for each in spellings):
        return True
    # sm_90 takes in "sm_90 driver 570", and "3.11 win-x64" is also spelled the other way round.
    words = lost.lower().split()
    return (
        subject.names(lost.lower())
        or sorted(words) == sorted(subject.split())
        or fnmatchcase(subject.lower(), lost.lower())
    )


def idle_rows(findings: Sequence[Finding], artifacts: Sequence[Artifact], policy: Policy) -> list[str]:
    """A notice for each name that is lost from this very release on, and that no finding has. It may be misspelt."""
    by_id = {artifact.id: artifact for artifact in artifacts}
    releases = {artifact.release.release for artifact in artifacts if artifact.release}
    notices = []
    for row in policy.own_dropped:
        held = [each for each in findings if _holds_for(row, each, by_id.get(each.artifact), policy)]
        subjects = [Subject(subject) for each in held for subject in each.subjects]
        for name in row.lost or () if numbers(row.since) in releases else ():
            if not any(_names(name.strip(), subject) for subject in subjects):
                notices.append(f"the [[dropped]] row for {row.package} names {name}, which matches no finding")
    return notices
