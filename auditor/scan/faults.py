"""What one fault is: the strands that one release brought, and that share a subject or a finding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from auditor.analysis.faults import Severity
from auditor.model.versions import Version
from auditor.scan.audited import union
from auditor.scan.sightings import Sighting
from auditor.scan.strands import IssueScope, Strand


@dataclass(frozen=True, eq=False)
class TrackedFault:
    strands: Sequence[Strand]

    @property
    def scope(self) -> IssueScope:
        return self.strands[0].scope

    @property
    def product(self) -> str:
        return self.strands[0].release.product

    @property
    def channels(self) -> list[str]:
        return sorted({strand.channel for strand in self.strands})

    @cached_property
    def standing(self) -> list[Strand]:
        """Those that no later release has mended."""
        return [strand for strand in self.strands if not strand.mended_in]

    @property
    def current(self) -> Sequence[Strand]:
        """What an issue describes: what is left of the fault, or all of it once it is mended."""
        return self.standing or self.strands

    @cached_property
    def evidence(self) -> list[Sighting]:
        evidence = []
        for strand in self.current:
            evidence += strand.evidence
        return sorted(evidence, key=lambda each: (each.finding.severity, each.finding.artifact, each.finding.member))

    @cached_property
    def latest(self) -> list[Sighting]:
        """Of each current strand, the sightings in its newest release, waived ones included."""
        latest = []
        for strand in self.current:
            latest += strand.latest
        return latest

    @property
    def severity(self) -> Severity:
        is_loss = any(each.tells_a_loss for strand in self.current if strand.evidence for each in strand.sightings)
        return "error" if is_loss else self.evidence[0].finding.severity

    @property
    def places(self) -> frozenset[str]:
        return union(each.places for each in self.latest)

    @property
    def first_bad(self) -> Version:
        return min(strand.first_bad for strand in self.strands)

    @property
    def last_bad(self) -> Version:
        return max(strand.last_bad for strand in self.current)

    def on(self, channel: str) -> "TrackedFault":
        return TrackedFault([strand for strand in self.strands if strand.channel == channel])


def faults_of(strands: Iterable[Strand]) -> list[TrackedFault]:
    groups: list[list[Strand]] = []
    for strand in strands:
        joined, others = [strand], []
        for group in groups:
            if any(_are_one_fault(strand, member) for member in group):
                joined = group + joined
            else:
                others.append(group)
        groups = [*others, joined]
    return [TrackedFault(group) for group in groups]


def are_related(one: Strand, other: Strand) -> bool:
    if one.scope != other.scope or one.release.product != other.release.product:
        return False
    return bool(one.subjects & other.subjects or one.findings & other.findings)


def _are_one_fault(one: Strand, other: Strand) -> bool:
    if not are_related(one, other):
        return False
    if one.scope.nightly:
        return True
    return one.onset.may_be(other.onset) and not _ends_before(one, other) and not _ends_before(other, one)


def _ends_before(one: Strand, other: Strand) -> bool:
    return one.mended_in is not None and one.mended_in <= other.first_bad
