"""One subject of one finding, and what an audit must read to say that it is gone."""

from dataclasses import dataclass, replace
from functools import cached_property

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Severity, Subject, fault_keys
from auditor.analysis.findings import SEVERITIES, Finding
from auditor.checks import is_loss, traits_of
from auditor.checks.base import Traits
from auditor.policy.declarations import package_key
from auditor.scan.audited import (
    ChannelAudit,
    compared_witness,
    package_witness,
    regained_witness,
    token,
)
from auditor.scan.marker import EVERYTHING


@dataclass(frozen=True, eq=False)
class Sighting:
    release: ChannelAudit
    finding: Finding
    # What exactly is at fault, such as "CUDA 12", "sm_90" or a missing library.
    subject: Subject
    # Another rule reports the same thing, and gets the issue.
    is_echo: bool = False
    # It tells a loss that is an error, as a gap in coverage does in the release that brings it.
    tells_a_loss: bool = False

    @property
    def severity(self) -> Severity:
        return "error" if self.tells_a_loss else self.finding.severity

    @property
    def artifact(self) -> Artifact | None:
        return self.release.artifacts.get(self.finding.artifact)

    @property
    def traits(self) -> Traits:
        return traits_of(self.finding.rule)

    @property
    def is_loss(self) -> bool:
        """A loss is reported once, for the release that brought it, so the next one's silence proves nothing."""
        return is_loss(self.finding)

    @property
    def is_corrupt_package(self) -> bool:
        """As against a stray asset, which belongs to no package."""
        package = self.finding.package
        is_of_a_package = package_key(package) in self.release.asked_for and EVERYTHING not in package
        return self.finding.is_broken_file and is_of_a_package

    @property
    def places(self) -> frozenset[str]:
        """Package, platform and member."""
        return frozenset(token(*key[:-1]) for key in fault_keys(self.finding))

    @cached_property
    def witnesses(self) -> frozenset[str]:
        """What another audit of the same release must offer."""
        finding, artifact = self.finding, self.artifact
        # These two ask for the file itself, so that a lost state file cannot pass for a repair.
        if self.traits.recorded == "name":
            return frozenset({token("file", finding.member.lower())})
        if not artifact:
            return frozenset({token("channel", self.release.channel)})
        if self.traits.recorded == "bytes":
            return frozenset({token("bytes", artifact.file.lower(), self.release.first_digests[artifact.file])})
        witnesses = {package_witness(artifact.package)}
        # A nightly build often lacks a platform, and then says nothing of that platform's faults.
        if self.release.nightly and any(build.platform == finding.platform for build in artifact.builds):
            witnesses = {package_witness(artifact.package, finding.platform)}
        # When the earlier release has left the window, a loss is no longer reported, and is not mended either.
        compared = compared_witness(artifact, finding.platform)
        if self.is_loss and compared in self.release.witnesses:
            witnesses.add(compared)
        return frozenset(witnesses | self._peers)

    @cached_property
    def counterpart(self) -> frozenset[str]:
        """What a release must offer to be one that could have had this fault: the same package and platform."""
        finding = self.finding
        if self.artifact or self.is_corrupt_package:
            return frozenset({package_witness(finding.package, finding.platform), *self._peers})
        return frozenset({token("channel", self.release.channel)})

    @cached_property
    def proofs(self) -> frozenset[str]:
        """What a later release must offer to have mended it. None mends a replaced or a removed file."""
        if self.traits.recorded:
            return frozenset()
        if self.is_loss and self.artifact:
            return frozenset({regained_witness(self.artifact, self.finding.platform, self.subject)})
        return self.counterpart

    @property
    def _peers(self) -> set[str]:
        if not self.traits.across_channels:
            return set()
        return {token("channel", peer) for peer in self.release.peers}

    @property
    def packages(self) -> frozenset[str]:
        """What --package must take in. Where there is a file, its witness sees to that."""
        if self.artifact:
            return frozenset()
        package, selection = self.finding.package, self.release.selection
        if package_key(package) in self.release.asked_for and selection.has_package(package):
            return frozenset({package})
        return _as_narrowed(selection.packages)

    @property
    def platforms(self) -> frozenset[str]:
        """What --platform must take in."""
        if self.finding.platform:
            return frozenset({self.finding.platform})
        return _as_narrowed(self.release.selection.platforms)

    @property
    def pythons(self) -> frozenset[str]:
        """What --python must take in."""
        artifact = self.artifact
        if artifact and not artifact.python:
            return frozenset()
        if artifact and not self.traits.across_files:
            return frozenset({artifact.python})
        return _as_narrowed(self.release.selection.pythons)


def _as_narrowed(selected: tuple[str, ...]) -> frozenset[str]:
    """A finding that names no part needs an audit as wide as the one that made it."""
    return frozenset(selected or (EVERYTHING,))


def sightings_in(release: ChannelAudit) -> list[Sighting]:
    sightings = []
    for finding in release.findings:
        for subject in _subjects_of(finding):
            sightings.append(Sighting(release, finding, subject))
    losses = [each for each in sightings if each.is_loss and each.finding.reaches("error")]
    sightings = [replace(each, tells_a_loss=any(_tells(each, loss) for loss in losses)) for each in sightings]
    return [replace(each, is_echo=_is_told_by_another_rule(each, sightings)) for each in sightings]


def _subjects_of(finding: Finding) -> list[Subject]:
    # Each replaced file has a digest of its own as its subject, yet they were uploaded in one go.
    if traits_of(finding.rule).recorded == "bytes":
        return [Subject()]
    return sorted(key.subject or Subject(finding.found) for key in fault_keys(finding))


def _is_relative(sighting: Sighting) -> bool:
    return sighting.is_loss or sighting.traits.across_channels


def _is_told_by_another_rule(sighting: Sighting, sightings: list[Sighting]) -> bool:
    """A lost GPU is also a gap in coverage, and a wrong CUDA also differs from the other channels'.

    The rule that needs no comparison gets the issue, as its finding lasts until the fault is mended.
    """
    if not _is_relative(sighting):
        return False
    severity = SEVERITIES.index(sighting.finding.severity)
    return any(_tells(other, sighting) and SEVERITIES.index(other.severity) <= severity for other in sightings)


def _tells(other: Sighting, relative: Sighting) -> bool:
    if not other.subject.is_same_as(relative.subject) or other.finding.excused or _is_relative(other):
        return False
    is_same_package = package_key(other.finding.package) == package_key(relative.finding.package)
    return is_same_package and relative.finding.platform in ("", other.finding.platform)
