"""One version on one channel: what its audit found, and what that audit is able to rule out.

Issues keep their witnesses in their markers, so the recipes here are fixed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report, fingerprint
from auditor.analysis.selection import Selection
from auditor.checks import traits_of
from auditor.checks.base import Recorded, Skip, Unchecked
from auditor.model.listing import Listing
from auditor.model.versions import Version
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.records import record

_OnChannel = TypeVar("_OnChannel", Artifact, Finding, Listing, Recorded)


def token(*parts: str) -> str:
    return fingerprint(*parts)[:10]


def union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)


def package_witness(package: str, platform: str = "") -> str:
    return token("package", package_key(package), platform)


def compared_witness(artifact: Artifact, platform: str) -> str:
    """The package was compared with an earlier release that had this platform."""
    return token("compared", artifact.family, platform)


def regained_witness(artifact: Artifact, platform: str, subject: str) -> str:
    """The package has something that the release before it lacked."""
    return token("regained", artifact.family, platform, subject)


@dataclass(frozen=True, eq=False, kw_only=True)
class ChannelAudit:
    product: str
    channel: str
    version: Version
    nightly: bool
    # What --package, --platform and --python left of it.
    selection: Selection
    # Errors and warnings, waived ones included.
    findings: tuple[Finding, ...]
    artifacts: dict[str, Artifact]
    complete: bool
    # The channels whose files the same audit read.
    peers: tuple[str, ...]
    witnesses: frozenset[str]
    # The witnesses of the packages that the channel has withdrawn at this version.
    withdrawn: frozenset[str]
    # The keys of the packages that the channel was asked for.
    asked_for: frozenset[str]
    # Each rule that was skipped, with the code of the reason.
    skipped: frozenset[tuple[str, str]]
    # By file name: the digest that the state file holds.
    first_digests: dict[str, str]

    def skips(self, rule: str) -> frozenset[str]:
        return frozenset(code for each, code in self.skipped if each == rule)

    def can_judge(self, rule: str, harmless: frozenset[str], witnesses: frozenset[str]) -> bool:
        """Most skips concern a part of a rule. One that stood beside the finding is `harmless`: it did not hide it."""
        in_the_way = self.skips(rule) - harmless
        traits = traits_of(rule)
        if traits.mended_by_absence:
            in_the_way -= {Skip.code}
        # A skip does not say which package lacks a declaration, and it is often one on another channel.
        if traits.topic and witnesses <= self._witnesses_declaring(traits.topic):
            in_the_way -= {Unchecked.code}
        return self.complete and not in_the_way

    def _witnesses_declaring(self, topic: str) -> set[str]:
        return _witnesses_of([each for each in self.artifacts.values() if topic in each.declared])


@record(kw_only=True)
class AuditedVersion:
    """The audit of one version on all the channels that have it in their windows."""

    version: Version
    report: Report
    recorded: Sequence[Recorded] = ()
    # What it was compared with.
    earlier: Sequence[Artifact] = ()
    # The artifacts that their channels have withdrawn, which the report leaves out.
    withdrawn: Sequence[Artifact] = ()
    # By channel: a witness for each thing that it has and the release before it lacked.
    regained: dict[str, set[str]] = field(default_factory=dict)


def release_of(run: Run, audited: AuditedVersion, channel: str) -> ChannelAudit:
    report = audited.report
    nightly = run.policy.channels[channel].nightly
    complete = _is_complete(report, channel)
    findings = []
    for finding in _on(channel, report.findings):
        # A required file that could not be fetched is not missing.
        if finding.severity != "note" and (complete or not traits_of(finding.rule).absence):
            findings.append(finding)
    artifacts = _on(channel, report.artifacts)
    peers = tuple(sorted({artifact.channel for artifact in report.artifacts}))

    witnesses = {token("channel", name) for name in peers if _is_complete(report, name)}
    witnesses |= _witnesses_of(_without_broken_packages(artifacts, findings))
    witnesses |= audited.regained.get(channel, set())
    # A nightly build is compared with a release of the channel that it follows.
    compared_channel = run.policy.channels[channel].follows.lower() if nightly else channel
    for before in _on(compared_channel, audited.earlier):
        witnesses.update(compared_witness(before, platform) for platform in _platforms(before))
    return ChannelAudit(
        product=run.product,
        channel=channel,
        version=audited.version,
        nightly=nightly,
        selection=run.selection,
        findings=tuple(findings),
        artifacts={artifact.id: artifact for artifact in artifacts},
        complete=complete,
        peers=peers,
        witnesses=frozenset(witnesses),
        withdrawn=frozenset(_witnesses_of(_on(channel, audited.withdrawn))),
        asked_for=frozenset(package_key(each.package) for each in _on(channel, report.listings)),
        skipped=frozenset((each.rule, each.code) for each in report.skipped if each.rule),
        first_digests={each.file: each.sha256 for each in _on(channel, audited.recorded)},
    )


def _on(channel: str, items: Iterable[_OnChannel]) -> list[_OnChannel]:
    return [item for item in items if item.channel == channel]


def _is_complete(report: Report, channel: str) -> bool:
    return not report.interrupted and not any(problem.channel in ("", channel) for problem in report.problems)


def _without_broken_packages(artifacts: list[Artifact], findings: list[Finding]) -> list[Artifact]:
    """A file that could not be opened may hold any fault, so the rest of its package proves nothing."""
    broken = {package_key(each.package) for each in findings if each.is_broken_file}
    return [artifact for artifact in artifacts if package_key(artifact.package) not in broken]


def _witnesses_of(artifacts: list[Artifact]) -> set[str]:
    witnesses = set()
    for artifact in artifacts:
        witnesses.add(token("file", artifact.file.lower()))
        witnesses.add(token("bytes", artifact.file.lower(), artifact.sha256))
        witnesses.update(package_witness(artifact.package, platform) for platform in _platforms(artifact))
    return witnesses


def _platforms(artifact: Artifact) -> set[str]:
    """The empty one stands for the package as a whole."""
    return {"", *(build.platform for build in artifact.builds)}
