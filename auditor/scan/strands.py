"""Follows one subject, in one package on one platform and channel, through the releases that were audited."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from auditor.analysis.findings import SEVERITIES
from auditor.checks import traits_of
from auditor.model.versions import Version
from auditor.policy.declarations import package_key
from auditor.scan.audited import ChannelAudit, token
from auditor.scan.sightings import Sighting, sightings_in


class IssueScope(NamedTuple):
    """What all that is in one issue has in common, beside the product."""

    rule: str
    # On nightly feeds, a fault has one issue however often it comes and goes.
    nightly: bool
    # Only for a replaced or removed file, which has nothing to do with any other release.
    version: Version | None


def scope_of(rule: str, version: Version | None, *, nightly: bool) -> IssueScope:
    if traits_of(rule).recorded:
        return IssueScope(rule, nightly=False, version=version)
    return IssueScope(rule, nightly, version=None)


class Onset(NamedTuple):
    """A fault came after one release, and no later than another."""

    # None when no earlier release was found without it.
    last_good: Version | None
    first_bad: Version
    # A file is missing through its own release's upload, and not through a change that was made before.
    is_exact: bool = False

    def may_be(self, other: "Onset") -> bool:
        """Whether one release could have brought both. Channels skip releases, and their windows differ."""
        if self.is_exact:
            return self.first_bad == other.first_bad
        if self.last_good and self.last_good >= other.first_bad:
            return False
        return not (other.last_good and other.last_good >= self.first_bad)


@dataclass(frozen=True, eq=False)
class Strand:
    """An unbroken run of releases with the fault."""

    key: str
    # Oldest first.
    sightings: Sequence[Sighting]
    last_good: Version | None
    # The first later release without the fault.
    mended_in: Version | None

    @property
    def release(self) -> ChannelAudit:
        return self.sightings[0].release

    @property
    def channel(self) -> str:
        return self.release.channel

    @cached_property
    def scope(self) -> IssueScope:
        return scope_of(self.sightings[0].finding.rule, self.first_bad, nightly=self.release.nightly)

    @cached_property
    def subjects(self) -> frozenset[str]:
        """As tokens. There are several only where the rule names none, and what it found has changed."""
        return frozenset(token(each.subject) for each in self.sightings)

    @property
    def first_bad(self) -> Version:
        return self.release.version

    @property
    def last_bad(self) -> Version:
        return self.sightings[-1].release.version

    @property
    def onset(self) -> Onset:
        return Onset(self.last_good, self.first_bad, is_exact=traits_of(self.scope.rule).absence)

    @property
    def latest(self) -> list[Sighting]:
        return [each for each in self.sightings if each.release.version == self.last_bad]

    @cached_property
    def evidence(self) -> list[Sighting]:
        """What an issue shows: of those not waived, the most severe, and of those the newest release's."""
        unwaived = [each for each in self.sightings if not each.finding.excused]
        if not unwaived:
            return []
        worst = min((each.finding.severity for each in unwaived), key=SEVERITIES.index)
        severe = [each for each in unwaived if each.finding.severity == worst]
        return [each for each in severe if each.release is severe[-1].release]

    @cached_property
    def findings(self) -> frozenset[str]:
        return frozenset(each.finding.fingerprint for each in self.sightings)

    def since(self, version: Version) -> Self:
        return replace(self, sightings=[each for each in self.sightings if each.release.version >= version])


def strands_of(releases: Sequence[ChannelAudit]) -> list[Strand]:
    lines: dict[tuple[str, str], list[ChannelAudit]] = defaultdict(list)
    for release in sorted(releases, key=lambda release: release.version):
        lines[release.product, release.channel].append(release)
    strands = []
    for line in lines.values():
        by_key: dict[str, list[Sighting]] = defaultdict(list)
        for release in line:
            for sighting in sightings_in(release):
                by_key[_key(sighting)].append(sighting)
        for key, sightings in by_key.items():
            strands += _split(key, sightings, line)
    return strands


def _key(sighting: Sighting) -> str:
    finding, release = sighting.finding, sighting.release
    parts = [finding.rule, release.channel, package_key(finding.package), finding.platform]
    # Where a rule names no subject, the place stands in: a version that is wrong in another way is not mended.
    parts += [sighting.subject] if finding.subjects else sighting.places
    if sighting.traits.recorded:
        parts.append(str(release.version))
    return token(*parts)


def _split(key: str, sightings: list[Sighting], line: list[ChannelAudit]) -> list[Strand]:
    """A release without the fault ends a strand. One that cannot tell, or lacks the package, does not."""
    strands = []
    current: list[Sighting] = []
    for release in line:
        seen = [each for each in sightings if each.release is release]
        if seen:
            current += seen
        elif current and _mends(release, current[-1]):
            strands.append(Strand(key, current, _last_good(current[0], sightings, line), release.version))
            current = []
    if current:
        strands.append(Strand(key, current, _last_good(current[0], sightings, line), None))
    return strands


def _mends(later: ChannelAudit, sighting: Sighting) -> bool:
    rule = sighting.finding.rule
    if not sighting.proofs or not later.can_judge(rule, sighting.release.skips(rule), sighting.proofs):
        return False
    return sighting.proofs <= later.witnesses


def _last_good(first: Sighting, sightings: list[Sighting], line: list[ChannelAudit]) -> Version | None:
    bad = {each.release.version for each in sightings}
    for release in reversed(line):
        is_earlier = release.version < first.release.version and release.version not in bad
        if is_earlier and release.complete and first.counterpart <= release.witnesses:
            return release.version
    return None
