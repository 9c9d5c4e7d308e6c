"""Audits the recent versions of each product."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import timeless
from auditor.analysis.findings import Finding, Report
from auditor.analysis.selection import Selection
from auditor.checks import traits_of
from auditor.checks.base import Recorded
from auditor.model.facts import Problem
from auditor.model.versions import Version, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.earlier import losses_against
from auditor.pipeline.judge import audit_of, judge, unmatched_flags
from auditor.pipeline.plan import make_plan
from auditor.pipeline.published import audit_published
from auditor.pipeline.requests import Request, named_channels, packages_for
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.scan.audited import AuditedVersion, ChannelAudit, regained_witness, release_of
from auditor.scan.state import State
from auditor.scan.windows import ScanRequest, Window, Windows, find_windows


@dataclass
class Survey:
    selection: Selection
    # By product.
    windows: dict[str, Windows] = field(default_factory=dict)
    # Those of the versions that are on a channel, and those of the ones that have vanished.
    reports: list[Report] = field(default_factory=list)
    releases: list[ChannelAudit] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    @property
    def products(self) -> list[str]:
        return list(self.windows)

    @property
    def channels(self) -> list[str]:
        """Every channel that was asked, whether or not it answered."""
        channels = []
        for windows in self.windows.values():
            channels += windows.asked
        return list(dict.fromkeys(channels))

    def is_withdrawn(self, product: str, channel: str, version: Version) -> bool:
        window = self.windows.get(product, Windows()).answered.get(channel, Window())
        return version in window.withdrawn

    def withdrawn_packages(self) -> set[tuple[str, str, Version]]:
        """Each with its channel and version: those of whole releases, and those that were withdrawn alone."""
        withdrawn: set[tuple[str, str, Version]] = set()
        for windows in self.windows.values():
            for channel, window in windows.answered.items():
                withdrawn.update(itertools.product([channel], window.packages, window.withdrawn))
        for report in self.reports:
            for listing in report.listings:
                if listing.withdrawn:
                    withdrawn.add((listing.channel, listing.package, Version.of(listing.version)))
        return withdrawn


class _ProductSurvey:
    """Adds the audits of one product to `result`."""

    def __init__(self, run: Run, request: ScanRequest, state: State | None, result: Survey) -> None:
        self._run, self._request, self._state, self._result = run, request, state, result
        self._recorded = state.files_of(run.product) if state else None
        # The audits so far, oldest first, and those of them that later ones are compared with.
        self._earlier: list[Report] = []
        self._stable: list[Report] = []

    def carry_out(self) -> None:
        run = self._run
        windows = find_windows(run, self._request)
        self._result.windows[run.product] = windows
        self._result.problems += windows.problems
        for version in windows.versions():
            if not run.stop.is_set():
                self._audit(version, windows)
        for channel, window in sorted(windows.answered.items()):
            self._note_withdrawn(channel, window)
            if not run.policy.channels[channel].nightly:
                self._look_for_vanished(channel, window)
            # With --package, a feed's listing leaves out the builds of the other packages.
            elif self._state and window.listed and not run.selection.packages:
                self._state.keep_only(run.product, channel, window.listed)

    def _audit(self, version: Version, windows: Windows) -> None:
        channels = windows.channels_of(version)
        # These get a warning in the report. As they have no release to follow, they get no issue.
        lagging = [name for name in windows.lacking(version) if self._run.policy.channels[name].default]
        run = self._run.on_channels(channels, may_lag=lagging if version.stable else ())
        run.progress.notice(f"auditing {self._name(version)} on {', '.join(channels)}")
        # Only the window is compared with. The cache and the catalogue would make the result depend on the machine.
        whole = audit_published(run, version.text, self._recorded, self._stable)
        if self._state:
            self._state.add(run.product, whole.artifacts)
        report, withdrawn = _without_withdrawn(whole)
        earlier: list[Artifact] = []
        for each in self._stable:
            earlier += each.artifacts
        audited = AuditedVersion(
            version=version,
            report=report,
            recorded=self._recorded or (),
            earlier=earlier,
            withdrawn=withdrawn,
            regained=self._regained(report),
        )
        self._add(audited, channels)
        self._earlier.append(report)
        if version.stable:
            self._stable.append(report)

    def _regained(self, report: Report) -> dict[str, set[str]]:
        """What each package has that its last release lacked: the losses, were the two in the other order."""
        regained = defaultdict(set)
        waiting = {(artifact.channel, artifact.family) for artifact in report.artifacts}
        for before in reversed(self._earlier):
            artifacts = {each.id: each for each in before.artifacts if (each.channel, each.family) in waiting}
            if not artifacts:
                continue
            for loss in losses_against(self._run, before, report):
                artifact = loss.about
                if isinstance(artifact, Artifact) and artifact.id in artifacts:
                    for subject in loss.subjects:
                        witness = regained_witness(artifact, loss.platform, timeless(subject, artifact.version))
                        regained[artifact.channel].add(witness)
            waiting -= {(artifact.channel, artifact.family) for artifact in artifacts.values()}
        return regained

    def _note_withdrawn(self, channel: str, window: Window) -> None:
        oldest = min(window.to_audit, default=None)
        for version in sorted(window.withdrawn):
            if oldest is None or version > oldest:
                self._result.notices.append(f"{self._name(version)} is withdrawn on {channel}, and was passed over")

    def _look_for_vanished(self, channel: str, window: Window) -> None:
        known = []
        for each in self._recorded or ():
            if each.channel == channel and self._run.selection.has_package(each.package):
                known.append(each)
        since = self._request.since
        for version in parse_all(each.version for each in known):
            if version not in window.listed and (since is None or version >= since):
                report = _vanished(self._run, channel, version, known)
                self._add(AuditedVersion(version=version, report=report, recorded=known), [channel])

    def _add(self, audited: AuditedVersion, channels: list[str]) -> None:
        report = audited.report
        self._result.reports.append(report)
        findings = tuple(_with_channel(self._run, finding, channels) for finding in report.findings)
        audited = replace(audited, report=replace(report, findings=findings))
        for channel in channels:
            self._result.releases.append(release_of(self._run, audited, channel))

    def _name(self, version: Version) -> str:
        return str(version) if self._run.product == ORT else f"{self._run.product} {version}"


def survey(run: Run, request: ScanRequest) -> Survey:
    state = State(request.state, run.policy) if request.state else None
    result = Survey(run.selection)
    for product in run.policy.products if request.all_products else [run.product]:
        if not run.stop.is_set():
            _ProductSurvey(run.for_product(product), request, state, result).carry_out()
    _note_empty_channels(run, request, result)
    _note_unmatched_flags(run, result)
    if state:
        result.problems += state.save()
    return result


def _with_channel(run: Run, finding: Finding, channels: list[str]) -> Finding:
    """A file that the configuration requires may name no channel, and an issue needs one."""
    if finding.channel:
        return finding
    for channel in channels:
        if packages_for(run, channel, channels, [finding.package]):
            return replace(finding, channel=channel)
    return replace(finding, channel=channels[0])


def _vanished(run: Run, channel: str, version: Version, known: Sequence[Recorded]) -> Report:
    """Asks for each recorded package of a version that the channel no longer lists. Nothing is downloaded."""
    files = tuple(each for each in known if Version.parse(each.version) == version)
    packages = tuple(dict.fromkeys(each.package for each in files))
    asked = make_plan(run, [Request(channel, version, packages)]).collected
    # A channel that answered has listings, and then its only problem is the absence that is looked for here.
    collected = Collected(listings=asked.listings, problems=[] if asked.listings else asked.problems)
    audit = replace(audit_of(run, collected, None), published=True, recorded=files)
    report = judge(run, version.text, collected, audit)
    removed = tuple(each for each in report.findings if traits_of(each.rule).recorded == "name")
    return replace(report, findings=removed, problems=tuple(collected.problems), skipped=())


def _note_unmatched_flags(run: Run, result: Survey) -> None:
    """One release may lack what a flag names, but not the whole window."""
    artifacts: list[Artifact] = []
    for report in result.reports:
        artifacts += report.artifacts
    # What was not read may be what the flag names.
    is_complete = not result.problems and all(release.complete for release in result.releases)
    if artifacts and is_complete:
        result.problems += unmatched_flags(run, artifacts)


def _note_empty_channels(run: Run, request: ScanRequest, result: Survey) -> None:
    """A channel with no release at all is likely to have a wrong address. One that only lacks a product is not."""
    listed: dict[str, set[Version]] = defaultdict(set)
    for windows in result.windows.values():
        for channel, window in windows.answered.items():
            listed[channel] |= window.listed
    for channel in named_channels(run):
        if channel not in listed:
            continue
        if not listed[channel]:
            result.problems.append(Problem(channel, "it has no release of these packages", channel))
        # A channel that has had no release since then is not at fault, so long as another has.
        elif request.since and not result.releases:
            reason = f"it has no release since {request.since}; its newest is {max(listed[channel])}"
            result.problems.append(Problem(channel, reason, channel))
    for product, windows in result.windows.items():
        for channel, window in windows.answered.items():
            if listed[channel] and not window.listed:
                result.notices.append(f"{channel} has no release of {product}")


def _without_withdrawn(report: Report) -> tuple[Report, list[Artifact]]:
    """A channel can withdraw one package and keep the others. Gives the report less those, and their artifacts."""
    packages = {(each.channel, package_key(each.package)) for each in report.listings if each.withdrawn}

    def is_withdrawn(channel: str, package: str) -> bool:
        return (channel, package_key(package)) in packages

    kept, withdrawn = [], []
    for artifact in report.artifacts:
        # Nobody is offered the parts of a meta package that is withdrawn.
        if is_withdrawn(artifact.channel, artifact.package) or is_withdrawn(artifact.channel, artifact.meta_package):
            withdrawn.append(artifact)
        else:
            kept.append(artifact)
    withdrawn_ids = {artifact.id for artifact in withdrawn}
    findings = []
    for finding in report.findings:
        if finding.artifact not in withdrawn_ids and not is_withdrawn(finding.channel, finding.package):
            findings.append(finding)
    return replace(report, artifacts=tuple(kept), findings=tuple(findings)), withdrawn
