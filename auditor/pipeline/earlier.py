"""Which earlier release an audit is compared with, and how it is got. See docs/comparing.md.

It is known from the packed catalogue, a channel's listing, the scan's window or --against. Never from the cache, which
would make the verdict depend on the machine.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.checks import RULES
from auditor.checks.base import Fault
from auditor.compare.entries import Catalogue, Wheels
from auditor.compare.releases import History, KnownBuilds, Release, files_named, known_releases, line_of
from auditor.errors import AuditError, Cancelled, UsageError
from auditor.fetchers import RemoteFile
from auditor.model.facts import Problem
from auditor.model.filenames import parse_file_name
from auditor.model.versions import Version, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.entries import catalogue_of
from auditor.pipeline.gather import gather
from auditor.pipeline.judge import audit_of, judge
from auditor.pipeline.local import gather_local
from auditor.pipeline.plan import make_plan
from auditor.pipeline.requests import Request, versions_on
from auditor.pipeline.run import Run
from auditor.prose import listed
from auditor.storage.catalogue import load_catalogue
from auditor.storage.documents import is_json
from auditor.storage.reports import load_report

_PREVIOUS, _NONE = "previous", "none"
# Only their file names tell platforms and Pythons.
_TELLING_PROTOCOLS = ("pypi", "github")


def validate_against(run: Run) -> None:
    """Before the downloads, not after them."""
    path = _named_path(run)
    if path and not path.exists():
        raise UsageError(f"--against: '{path}' is not 'previous', 'none', a version or a file that exists")


def gather_earlier(
    run: Run, collected: Collected, *, published: bool = False, earlier: Sequence[Report] | None = None
) -> History | None:
    """Only --against makes it download. `earlier` takes the place of the catalogue and the listing."""
    artifacts = collected.artifacts
    if _word(run) == _NONE or not artifacts:
        return None
    whole = _is_whole_release(run, artifacts, published)
    catalogue = _named_catalogue(run)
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
        sources = [_listed_before(run, collected), KnownBuilds("catalogue", load_catalogue())]
    else:
        sources = [KnownBuilds("catalogue", load_catalogue())]
    history = history_from(run, artifacts, sources, is_whole=whole)
    # The oldest release of a scan's window never has one before it.
    if earlier is None:
        _note_uncompared(collected, history)
    return history


def history_from(run: Run, artifacts: list[Artifact], sources: list[KnownBuilds], *, is_whole: bool) -> History:
    releases = _releases_by_artifact(run, artifacts, sources)
    for artifact in artifacts:
        releases[artifact.id] = _stable_before(artifact.release, releases[artifact.id])
    return History(releases=releases, all_platforms=is_whole, all_pythons=is_whole, is_whole=is_whole)


def losses_against(run: Run, report: Report, other: Report) -> list[Fault]:
    """What a published release would have lost, were `other` the one before it."""
    collected = Collected(artifacts=list(report.artifacts), listings=list(report.listings))
    sources = [KnownBuilds("scan", catalogue_of(other, run.policy))]
    releases = _releases_by_artifact(run, collected.artifacts, sources)
    history = History(releases=releases, all_platforms=True, all_pythons=True)
    audit = replace(audit_of(run, collected, history), published=True)
    losses = []
    for rule in RULES:
        if member := rule.traits.losses_under:
            losses += [each for each in rule.run(audit) if isinstance(each, Fault) and each.member == member]
    return losses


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


def _is_whole_release(run: Run, artifacts: list[Artifact], published: bool) -> bool:
    """No pre-release is promised everywhere, and a nightly feed numbers the builds of each package apart."""
    if not published:
        return run.release is not None
    return all(artifact.release and artifact.release.stable for artifact in artifacts)


def _named_history(run: Run, collected: Collected, whole: bool) -> History:
    artifacts = collected.artifacts
    sources = [KnownBuilds("against", catalogue_of(_read_against(run, collected), run.policy))]
    releases = _releases_by_artifact(run, artifacts, sources)
    for artifact in artifacts:
        # A folder may hold several releases, and the user may name a later one on purpose.
        releases[artifact.id] = _stable_before(artifact.release, releases[artifact.id]) or releases[artifact.id]
    # Whoever gives files on both sides compares like with like.
    both_given = _named_path(run) is not None
    history = History(
        releases=releases,
        named=True,
        all_platforms=whole or both_given or len(artifacts) > 1,
        all_pythons=whole or both_given,
        is_whole=whole or (both_given and len(artifacts) > 1),
    )
    _note_uncompared(collected, history)
    return history


def _channels_of(run: Run, artifact: Artifact) -> list[str]:
    """Its own channel, and the one that this follows, as a nightly feed follows the index that it leads up to."""
    channel = run.policy.channels.get(artifact.channel)
    if channel and channel.follows:
        return [artifact.channel, channel.follows.lower()]
    return [artifact.channel]


def _releases_by_artifact(run: Run, artifacts: list[Artifact], sources: list[KnownBuilds]) -> dict[str, list[Release]]:
    """Every known release of each artifact's package, newest first."""
    by_line: dict[tuple[str, str], list[Release]] = {}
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


def _stable_before(version: Version | None, releases: list[Release]) -> list[Release]:
    """Never last night's build: a loss would then be reported for one day, and look mended on the next."""
    if version is None:
        return []
    return [release for release in releases if release.version.stable and release.version < version]


def _listed_before(run: Run, collected: Collected) -> KnownBuilds:
    """The files of the release before the collected ones, on their channels. No answer is a problem."""
    asked = defaultdict(set)
    for artifact in collected.artifacts:
        channel = run.policy.channels[artifact.channel]
        if channel.protocol in _TELLING_PROTOCOLS and not channel.nightly and artifact.release:
            asked[artifact.channel, artifact.release].add("*" if channel.protocol == "github" else artifact.package)
    questions = []
    for (name, version), packages in asked.items():
        questions += [(name, package, version) for package in sorted(packages)]
    files: list[Wheels] = []
    answers = run.each(lambda question: _files_before(run, *question), questions, jobs=8)
    for (name, _, version), answer in zip(questions, answers, strict=True):
        if isinstance(answer, Cancelled):
            continue
        if isinstance(answer, AuditError):
            reason = f"the channel did not answer: {answer}"
            collected.problems.append(Problem(f"the release before {version} ({name})", reason, name))
        else:
            files += answer
    return KnownBuilds("listing", Catalogue(builds=(), wheels=tuple(files)))


def _files_before(run: Run, channel: str, package: str, version: Version) -> list[Wheels]:
    fetcher = run.fetcher(channel)
    passed_over = {*fetcher.withdrawn(package), *parse_all(run.policy.partial)}
    earlier = [each for each in fetcher.versions(package) if each < version and each.stable and each not in passed_over]
    if not earlier:
        return []
    last = max(earlier)
    # A patch often leaves platforms out, which the next series is expected to have again.
    is_new_series = last.series != version.series
    names = []
    for release in earlier:
        if release == last or (is_new_series and release.series == last.series):
            names += [file.name for file in fetcher.files(package, release) if not file.problem]
    return files_named(channel, names, run.policy)


def _named_path(run: Run) -> Path | None:
    """None when --against is a word or a version, or is not given."""
    if not run.options.against or _word(run) in (_PREVIOUS, _NONE) or Version.parse(_word(run)):
        return None
    return Path(run.options.against).expanduser()


def _word(run: Run) -> str:
    against = run.options.against
    return against.strip().lower() if isinstance(against, str) else ""


def _named_catalogue(run: Run) -> Catalogue | None:
    """None unless --against names a catalogue's file, such as a scan keeps."""
    path = _named_path(run)
    if path and is_json(path):
        # Any other JSON file is meant as a report, and gets that message.
        with suppress(UsageError):
            return load_catalogue(path)
    return None


def _read_against(run: Run, collected: Collected) -> Report:
    """What could not be read of it is added to the problems of `collected`."""
    path = _named_path(run)
    if path and is_json(path):
        return _on_audited_channels(load_report(path), collected.artifacts)
    if path:
        before = gather_local(run, [((), path)])
    else:
        before = _published(run, collected.artifacts, Version.parse(_word(run)))
    for problem in before.problems:
        collected.problems.append(replace(problem, subject=f"--against: {problem.subject}"))
    for broken in before.broken:
        collected.problems.append(Problem(f"--against: {broken.file}", broken.reason, broken.channel))
    report = judge(run, "", before, audit_of(run, before, None))
    return _on_audited_channels(report, collected.artifacts)


def _on_audited_channels(report: Report, audited: list[Artifact]) -> Report:
    """A file says nothing of its feed, so it stands for the audited channel of its own kind."""
    artifacts = []
    moved = {}
    for artifact in report.artifacts:
        channels = [each.channel for each in audited if each.manifest.kind == artifact.manifest.kind]
        if channels and artifact.channel not in channels:
            moved[artifact.channel] = channels[0]
            artifact = replace(artifact, channel=channels[0])
        artifacts.append(artifact)
    listings = [replace(each, channel=moved.get(each.channel, each.channel)) for each in report.listings]
    return replace(report, artifacts=tuple(artifacts), listings=tuple(listings))


def _published(run: Run, audited: list[Artifact], version: Version | None) -> Collected:
    """That version of the audited packages or, with none, the release before theirs."""
    requests, problems = [], []
    for channel in sorted({each.channel for each in audited if each.channel and each.package}):
        held = [each for each in audited if each.channel == channel and each.package]
        packages = tuple(dict.fromkeys(each.package for each in held))
        if run.policy.protocol_of(channel) == "github":
            packages = ("*",)
        chosen = version or _release_before(run, channel, packages, held[0].release)
        if isinstance(chosen, AuditError):
            problems.append(Problem(channel, f"the channel did not answer: {chosen}", channel))
        elif chosen:
            requests.append(Request(channel, chosen, packages, expected=False))
    plan = make_plan(run, requests)
    plan.files = _one_python_each(plan.files)
    plan.collected.problems += problems
    return gather(run, plan)


def _one_python_each(files: list[tuple[str, RemoteFile]]) -> list[tuple[str, RemoteFile]]:
    """One wheel stands for the others of its platform. The listing still tells which Pythons there were."""
    chosen = {}
    for channel, file in files:
        name = parse_file_name(file.name)
        platforms = name.platforms if name else (file.name,)
        chosen[channel, file.package, platforms] = (channel, file)
    return list(chosen.values())


def _release_before(
    run: Run, channel: str, packages: tuple[str, ...], audited: Version | None
) -> Version | AuditError | None:
    versions = versions_on(run, [channel], packages)[channel]
    if isinstance(versions, AuditError):
        return versions
    if audited is None:
        return None
    partial = parse_all(run.policy.partial)
    return max((version for version in versions if version < audited and version not in partial), default=None)
