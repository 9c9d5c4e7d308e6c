"""Which channels an audit asks, for which packages, and for which version."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from auditor.errors import AuditError, FetchError
from auditor.model.facts import Problem
from auditor.model.versions import Version
from auditor.pipeline.run import Run
from auditor.records import record

LATEST = "latest"
_MAVEN_GROUP = "com.microsoft.onnxruntime"
# Listings are small, so more of them are asked for at once than files.
LISTING_JOBS = 8

# By package, oldest first.
PackageVersions = dict[str, list[Version]]


@record
class Request:
    channel: str
    version: Version
    packages: tuple[str, ...]
    # False for a side feed that `--channel all` brought in, as those miss releases.
    expected: bool = True
    # True for `latest`, which passes over a package that was withdrawn at this version.
    offered_only: bool = False
    # The newer releases that `latest` passed over, as they are withdrawn.
    passed_over: tuple[Version, ...] = ()


def named_channels(run: Run) -> list[str]:
    """Those named; the default set when none is, and for `all`."""
    named = list(run.selection.channels)
    if named and not run.all_channels:
        return named
    defaults = [name for name, channel in run.policy.channels.items() if channel.default]
    return list(dict.fromkeys(defaults + named))


def packages_for(run: Run, channel: str, among: Sequence[str], wanted: Sequence[str]) -> tuple[str, ...]:
    """A name goes to the channels that know it. One that no channel `among` knows goes to all of them."""
    if not wanted:
        return run.policy.packages_on(channel, run.product)
    names = []
    for text in wanted:
        if known := _known_names(run, channel, text):
            names += known
        elif any(_known_names(run, other, text) for other in among):
            continue
        elif run.policy.protocol_of(channel) == "maven" and ":" not in text:
            names.append(f"{_MAVEN_GROUP}:{text}")
        else:
            names.append(text)
    return tuple(dict.fromkeys(names))


def _known_names(run: Run, channel: str, text: str) -> list[str]:
    protocol = run.policy.protocol_of(channel)
    if protocol == "github":
        return [text] if "*" in text or run.policy.any_package(protocol, text, None) else []
    # A pattern stays within the product. A whole name needs no --product.
    return run.policy.full_names(protocol, text, run.product if "*" in text else None)


def no_answer(run: Run, channel: str, error: AuditError) -> Problem:
    if not isinstance(error, FetchError):
        return Problem(channel, str(error), channel)
    reason = f"the channel did not answer: {error}"
    caution = run.policy.channels[channel].caution
    if caution and error.status == 404:
        others = [name for name, each in run.policy.channels.items() if each.default and name != channel]
        reason += f". Note that {caution}; --channel {','.join(others)} leaves this channel out"
    return Problem(channel, reason, channel)


def versions_on(run: Run, channels: Sequence[str], packages: Sequence[str]) -> dict[str, list[Version] | AuditError]:
    """Each channel's releases, withdrawn ones too, oldest first: the stable ones, or all on a nightly feed."""

    def ask(channel: str) -> list[Version]:
        versions: set[Version] = set()
        for package in packages_for(run, channel, channels, packages):
            if packages or not _is_optional(run, channel, package):
                versions.update(_versions_of(run, channel, package, bool(packages)))
        return sorted(versions)

    for channel in channels:
        run.fetcher(channel)
    return dict(zip(channels, run.each(ask, channels, jobs=LISTING_JOBS), strict=True))


def offered_on(run: Run, channels: Sequence[str], packages: Sequence[str]) -> dict[str, PackageVersions | AuditError]:
    """Like `versions_on`, but for each package apart, and without what was yanked, unlisted or deprecated."""

    def ask(channel: str) -> PackageVersions:
        offered = {}
        for package in packages_for(run, channel, channels, packages):
            if packages or run.policy.channels[channel].nightly or not _is_optional(run, channel, package):
                versions = _versions_of(run, channel, package, bool(packages))
                withdrawn = run.fetcher(channel).withdrawn(package) if versions else {}
                offered[package] = [version for version in versions if version not in withdrawn]
        return offered

    for channel in channels:
        run.fetcher(channel)
    return dict(zip(channels, run.each(ask, channels, jobs=LISTING_JOBS), strict=True))


def _is_optional(run: Run, channel: str, name: str) -> bool:
    """Such a package may lag behind, or number its versions in its own way, so it sets no `latest`."""
    protocol = run.policy.protocol_of(channel)
    for package in run.policy.packages:
        if (package.protocol, package.name, package.product) == (protocol, name, run.product):
            return package.optional
    return False


def _versions_of(run: Run, channel: str, name: str, named: bool) -> list[Version]:
    found = run.policy.channels[channel]
    versions = [version for version in run.fetcher(channel).versions(name) if version.stable or found.nightly]
    # One name can pass from one product to another, as onnxruntime-qnn did at 2.0.
    own = []
    for version in versions:
        package = run.policy.any_package(found.protocol, name, version)
        if package is None or package.product == run.product:
            own.append(version)
    return versions if named and not own else own


def requests_for(run: Run, text: str) -> tuple[list[Request], list[Problem]]:
    channels = named_channels(run)
    channels = [name for name in channels if packages_for(run, name, channels, run.selection.packages)]
    problems: list[Problem] = []
    if text.strip().lower() == LATEST:
        requests, problems = _latest(run, channels)
    else:
        requests = [_request(run, name, Version.of(text), channels) for name in channels]
    releases = [request.version for request in requests if not run.policy.channels[request.channel].nightly]
    if releases and run.all_channels:
        release = max(releases)
        for feed in run.policy.side_feeds(release):
            packages = packages_for(run, feed, [*channels, feed], run.selection.packages)
            if packages and feed not in channels:
                requests.append(Request(feed, release, packages, expected=False))
    return requests, problems


def _request(run: Run, channel: str, version: Version, among: list[str]) -> Request:
    return Request(channel, version, packages_for(run, channel, among, run.selection.packages))


def _latest(run: Run, channels: list[str]) -> tuple[list[Request], list[Problem]]:
    """One release for all channels, so that one that lags shows. A nightly feed has its own newest builds."""
    requests, problems = [], []
    newest: dict[str, Version] = {}
    silent = []
    for channel, answer in offered_on(run, channels, run.selection.packages).items():
        if isinstance(answer, AuditError):
            problems.append(no_answer(run, channel, answer))
        elif not any(answer.values()):
            silent.append(channel)
        elif run.policy.channels[channel].nightly:
            requests += newest_builds(run, channel, answer)
        else:
            newest[channel] = max(versions[-1] for versions in answer.values() if versions)
    for channel in silent:
        problems.append(Problem(channel, "it offers no release of these packages", channel))
    if newest:
        release = max(newest.values())
        everything = versions_on(run, list(newest), run.selection.packages)
        for channel, own_newest in newest.items():
            answered = everything[channel]
            listed = answered if isinstance(answered, list) else []
            # Where the release was withdrawn, users get that channel's newest other one.
            was_withdrawn = own_newest < release and release in listed
            version = own_newest if was_withdrawn else release
            passed_over = tuple(each for each in listed if each > version)
            request = _request(run, channel, version, channels)
            requests.append(replace(request, offered_only=True, passed_over=passed_over))
    return requests, problems


def newest_builds(run: Run, channel: str, offered: PackageVersions) -> list[Request]:
    """A nightly feed numbers each package's builds apart, so each package has a newest build of its own."""
    newest = {package: versions[-1] for package, versions in offered.items() if versions}
    optional = set() if run.selection.packages else {name for name in newest if _is_optional(run, channel, name)}
    current = max((newest[name].release for name in newest if name not in optional), default=())
    by_version = defaultdict(list)
    for package, version in newest.items():
        # An optional package whose last build is for an earlier release is no longer built.
        if package not in optional or version.release >= current:
            by_version[version].append(package)
    return [Request(channel, version, tuple(by_version[version])) for version in sorted(by_version, reverse=True)]
