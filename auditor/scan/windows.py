"""What a scan is asked to do, and which versions of one product it therefore audits on each channel."""

from dataclasses import dataclass, field
from pathlib import Path

from auditor.analysis.faults import Severity
from auditor.errors import AuditError
from auditor.model.facts import Problem
from auditor.model.versions import Version
from auditor.pipeline.requests import (
    PackageVersions,
    named_channels,
    newest_builds,
    no_answer,
    offered_on,
    packages_for,
    versions_on,
)
from auditor.pipeline.run import Run
from auditor.records import record


@record(kw_only=True)
class ScanRequest:
    last: int
    # Takes the place of `last`.
    since: Version | None
    # In place of the one product of the options.
    all_products: bool = False
    catalogue: Path | None = None
    repo: str | None
    file_issues: bool
    state: Path | None
    warnings: bool
    max_new: int

    def window(self, versions: list[Version]) -> list[Version]:
        if self.since:
            return [each for each in versions if each >= self.since]
        return versions[-self.last :]

    def covers(self, severity: Severity) -> bool:
        return severity == "error" or self.warnings


@dataclass
class Window:
    """Of one channel that answered."""

    # All that it lists, the withdrawn versions included.
    listed: set[Version] = field(default_factory=set)
    # Those that it still offers of some package.
    offered: set[Version] = field(default_factory=set)
    to_audit: set[Version] = field(default_factory=set)
    # Those that it was asked for.
    packages: tuple[str, ...] = ()

    @property
    def withdrawn(self) -> set[Version]:
        return self.listed - self.offered


@dataclass
class Windows:
    # Every channel that was asked, whether or not it answered.
    asked: list[str] = field(default_factory=list)
    answered: dict[str, Window] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def versions(self) -> list[Version]:
        versions: set[Version] = set()
        for window in self.answered.values():
            versions |= window.to_audit
        return sorted(versions)

    def channels_of(self, version: Version) -> list[str]:
        return [channel for channel, window in self.answered.items() if version in window.to_audit]

    def lacking(self, version: Version) -> list[str]:
        """The channels that have earlier releases and not this one, because they lag or have skipped it."""
        channels = []
        for channel, window in self.answered.items():
            if version not in window.listed and any(each < version for each in window.listed):
                channels.append(channel)
        return channels


def find_windows(run: Run, request: ScanRequest) -> Windows:
    windows = Windows()
    _ask(run, request, named_channels(run), windows)
    if run.all_channels:
        _add_side_feeds(run, request, windows)
    return windows


def _add_side_feeds(run: Run, request: ScanRequest, windows: Windows) -> None:
    """Each is audited for those of the releases above that it is declared for."""
    releases_by_feed: dict[str, set[Version]] = {}
    for channel, window in windows.answered.items():
        if run.policy.channels[channel].nightly:
            continue
        for version in window.to_audit:
            for feed in run.policy.side_feeds(version):
                if feed not in windows.asked:
                    releases_by_feed.setdefault(feed, set()).add(version)
    _ask(run, request, sorted(releases_by_feed), windows)
    for feed, releases in releases_by_feed.items():
        if feed in windows.answered:
            windows.answered[feed].to_audit = windows.answered[feed].offered & releases


def _ask(run: Run, request: ScanRequest, channels: list[str], windows: Windows) -> None:
    packages, among = run.selection.packages, [*windows.asked, *channels]
    channels = [channel for channel in channels if packages_for(run, channel, among, packages)]
    windows.asked += channels
    listed_by_channel: dict[str, set[Version]] = {}
    for channel, listed in versions_on(run, channels, packages).items():
        if isinstance(listed, AuditError):
            windows.problems.append(no_answer(run, channel, listed))
        else:
            listed_by_channel[channel] = set(listed)
    for channel, offered in offered_on(run, list(listed_by_channel), packages).items():
        if isinstance(offered, AuditError):
            windows.problems.append(no_answer(run, channel, offered))
        else:
            windows.answered[channel] = _window(run, request, channel, listed_by_channel[channel], offered)


def _window(run: Run, request: ScanRequest, channel: str, listed: set[Version], offered: PackageVersions) -> Window:
    window = Window(listed, packages=tuple(offered))
    for versions in offered.values():
        window.offered.update(versions)
    window.listed |= window.offered
    if not run.policy.channels[channel].nightly:
        window.to_audit.update(request.window(sorted(window.offered)))
        return window
    # A nightly feed numbers each package's builds apart, so each package that is still built has its own window.
    for newest in newest_builds(run, channel, offered):
        for package in newest.packages:
            window.to_audit.update(request.window(offered[package]))
    return window
