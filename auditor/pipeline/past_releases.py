"""Where earlier releases are known from: the packed catalogue and a channel's listing. Never the cache."""

from collections import defaultdict
from collections.abc import Sequence

from auditor.analysis.artifacts import Artifact
from auditor.checks.support.ort_resolution import is_product
from auditor.errors import AuditError, Cancelled
from auditor.model.facts import Problem
from auditor.model.versions import Version, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.run import Run
from auditor.storage.catalogue import load_catalogue
from auditor.storage.collect import files_named
from auditor.storage.entries import Catalogue, Wheels
from auditor.storage.history import KnownBuilds

# Only their file names tell platforms and Pythons.
_TELLING_PROTOCOLS = ("pypi", "github")


def packed_releases() -> KnownBuilds:
    return KnownBuilds("catalogue", load_catalogue())


def known_ort_builds(artifacts: Sequence[Artifact]) -> list[KnownBuilds]:
    """What the products among these artifacts are held to."""
    return [packed_releases()] if any(map(is_product, artifacts)) else []


def listed_before(run: Run, collected: Collected) -> KnownBuilds:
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
