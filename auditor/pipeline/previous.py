"""Chooses the releases that an audit is compared with. See docs/catalogue.md."""

from collections.abc import Sequence
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report
from auditor.model.versions import Version
from auditor.pipeline.against import is_turned_off, named_catalogue, named_path, read_against
from auditor.pipeline.collected import Collected
from auditor.pipeline.judge import audit_of, judge
from auditor.pipeline.past_releases import listed_before, packed_releases
from auditor.pipeline.run import Run
from auditor.prose import listed
from auditor.storage.collect import catalogue_of, is_comparison
from auditor.storage.history import History, KnownBuilds, KnownRelease, known_releases, line_of


def gather_previous(
    run: Run, collected: Collected, *, published: bool = False, earlier: Sequence[Report] | None = None
) -> History | None:
    """Only --against makes it download. `earlier` takes the place of the catalogue and the listing."""
    artifacts = collected.artifacts
    if is_turned_off(run) or not artifacts:
        return None
    whole = _is_whole_release(run, artifacts, published)
    catalogue = named_catalogue(run)
    if catalogue:
        sources = [KnownBuilds("against", catalogue)]
    elif run.options.against:
        return _named_history(run, collected, whole)
    elif run.options.self_built:
        # Its builder chose its GPUs and its floors, and ORT's releases are not its predecessors.
        return None
    elif earlier is not None:
        sources = [KnownBuilds("scan", catalogue_of(report, run.policy)) for report in earlier]
    elif published:
        sources = [listed_before(run, collected), packed_releases()]
    else:
        sources = [packed_releases()]
    releases = _releases_by_artifact(run, artifacts, sources)
    for artifact in artifacts:
        releases[artifact.id] = _stable_before(artifact.release, releases[artifact.id])
    history = History(releases=releases, all_platforms=whole, all_pythons=whole)
    # The oldest release of a scan's window never has one before it.
    if earlier is None:
        _note_uncompared(collected, history)
    return history


def _note_uncompared(collected: Collected, history: History) -> None:
    """A pass says that nothing was lost, so it must also say where nobody looked."""
    names = []
    for artifact in collected.artifacts:
        is_compared = history.last_builds(artifact) if artifact.builds else history.of(artifact)
        if artifact.package and not is_compared:
            names.append(
                f"{artifact.package} ({listed(artifact.platforms)})" if artifact.platforms else artifact.package
            )
    if names:
        collected.notices.append(
            f"no earlier release is known of {listed(names, 3, ' or ')}, so a loss would not show; --against names one"
        )


def losses_against(run: Run, report: Report, other: Report) -> list[Finding]:
    """What a published release would have lost, were `other` the one before it."""
    collected = Collected(artifacts=list(report.artifacts), listings=list(report.listings))
    sources = [KnownBuilds("scan", catalogue_of(other, run.policy))]
    releases = _releases_by_artifact(run, collected.artifacts, sources)
    history = History(releases=releases, all_platforms=True, all_pythons=True)
    audit = replace(audit_of(run, collected, history), published=True)
    return [finding for finding in judge(run, report.title, collected, audit).findings if is_comparison(finding)]


def _is_whole_release(run: Run, artifacts: list[Artifact], published: bool) -> bool:
    """No pre-release is promised everywhere, and a nightly feed numbers the builds of each package apart."""
    if not published:
        return run.release is not None
    return all(artifact.release and artifact.release.stable for artifact in artifacts)


def _named_history(run: Run, collected: Collected, whole: bool) -> History:
    artifacts = collected.artifacts
    sources = [KnownBuilds("against", catalogue_of(read_against(run, collected), run.policy))]
    releases = _releases_by_artifact(run, artifacts, sources)
    for artifact in artifacts:
        # A folder may hold several releases, and the user may name a later one on purpose.
        releases[artifact.id] = _stable_before(artifact.release, releases[artifact.id]) or releases[artifact.id]
    # Whoever gives files on both sides compares like with like.
    both_given = named_path(run) is not None
    history = History(
        releases=releases,
        named=True,
        all_platforms=whole or both_given or len(artifacts) > 1,
        all_pythons=whole or both_given,
    )
    _note_uncompared(collected, history)
    return history


def _channels_of(run: Run, artifact: Artifact) -> list[str]:
    """Its own channel, and the one that this follows, as a nightly feed follows the index that it leads up to."""
    channel = run.policy.channels.get(artifact.channel)
    if channel and channel.follows:
        return [artifact.channel, channel.follows.lower()]
    return [artifact.channel]


def _releases_by_artifact(
    run: Run, artifacts: list[Artifact], sources: list[KnownBuilds]
) -> dict[str, list[KnownRelease]]:
    """Every known release of each artifact's package, newest first."""
    by_line: dict[tuple[str, str], list[KnownRelease]] = {}
    by_artifact = {}
    for artifact in artifacts:
        line = line_of(run.policy, artifact.channel, artifact.package, artifact.release)
        if (artifact.channel, line) not in by_line:
            releases = []
            for channel in _channels_of(run, artifact):
                releases += known_releases(sources, run.policy, channel, line)
            by_line[artifact.channel, line] = sorted(releases, key=lambda release: release.version, reverse=True)
        by_artifact[artifact.id] = by_line[artifact.channel, line]
    return by_artifact


def _stable_before(version: Version | None, releases: list[KnownRelease]) -> list[KnownRelease]:
    """Never last night's build: a loss would then be reported for one day, and look mended on the next."""
    if version is None:
        return []
    return [release for release in releases if release.version.stable and release.version < version]
