"""Picks the newest builds that fit, and says what was passed over, or why nothing fits."""

from collections.abc import Iterator, Sequence
from typing import Literal

from auditor.choose.demands import Demands, Wanted
from auditor.choose.known import builds_with_fetched_cuda, known_builds
from auditor.choose.offers import Offer, offer_of
from auditor.choose.refusals import Judged, Refused, grouped, lane, package_release, passed_over, ruled_out
from auditor.compare.entries import Catalogue, Entry
from auditor.model.versions import Version
from auditor.policy import Policy, load_policy
from auditor.policy.declarations import TOPIC_NAMES
from auditor.prose import listed
from auditor.records import record
from auditor.storage.catalogue import load_catalogue


@record
class Unexplored:
    channel: str
    since: str
    before: str


@record(kw_only=True)
class Answer:
    schema: Literal[1] = 1
    demands: Wanted
    # Measured ones first, and those with a caution about their channel last; otherwise newest first.
    offers: tuple[Offer, ...]
    # Newer than the offer, but with a known error or without code for the GPU.
    passed_over: tuple[Refused, ...]
    # When nothing fits: for each smallest set of demands that stands in the way, the newest build that meets the rest.
    ruled_out: tuple[Refused, ...]
    # Side feeds that may fit, but hold no known release.
    unexplored: tuple[Unexplored, ...]
    # The newest release that the catalogue knows.
    newest: str
    # What else explains the answer.
    notes: tuple[str, ...] = ()


def choose(demands: Demands | None = None, catalogue: Catalogue | None = None, policy: Policy | None = None) -> Answer:
    """Raises UsageError for a demand that cannot be parsed."""
    policy = policy or load_policy()
    wanted = Wanted.of(demands or Demands(), policy)
    known = [entry for entry in known_builds(catalogue or load_catalogue(), policy) if _is_cpu_or_cuda(entry, policy)]
    if wanted.needs_gpu:
        known += list(builds_with_fetched_cuda(known, policy))
    known.sort(key=lambda entry: _rank(entry, policy), reverse=True)
    judged = [
        Judged(entry, wanted.misses(entry, policy), has_wanted_major=not set(entry.cuda).isdisjoint(wanted.cuda))
        for entry in known
        if wanted.considers(entry, policy)
    ]

    best = _newest_of_each_lane([each.entry for each in judged if not each.misses])
    best.sort(key=lambda entry: _rank(entry, policy), reverse=True)
    releases = grouped(best, lambda entry: (package_release(entry), entry.measured, entry.cuda))
    releases.sort(key=lambda builds: _doubts(builds[0], wanted, policy))
    return Answer(
        demands=wanted,
        offers=tuple(offer_of(builds, wanted, policy) for builds in releases),
        passed_over=passed_over(judged, best),
        ruled_out=() if best else ruled_out(judged),
        unexplored=tuple(_unexplored_feeds(wanted, known, policy)),
        newest=known[0].version if known else "",
        notes=tuple(_notes(wanted, known, policy)),
    )


def _is_cpu_or_cuda(entry: Entry, policy: Policy) -> bool:
    """A package for another accelerator, or for Android or the web, answers no question that `which` is asked."""
    package = policy.package(policy.protocol_of(entry.channel), entry.package, entry.release)
    return package is not None and not package.flavour and not package.optional


def _rank(entry: Entry, policy: Policy) -> tuple[object, ...]:
    return entry.release, entry.gpu, entry.measured, policy.channels[entry.channel].default


def _newest_of_each_lane(newest_first: Sequence[Entry]) -> list[Entry]:
    newest = []
    for builds in grouped(newest_first, lane):
        newest += [entry for entry in builds if entry.release == builds[0].release]
    return newest


def _doubts(entry: Entry, wanted: Wanted, policy: Policy) -> tuple[bool, ...]:
    """What moves an offer down the list, the gravest first."""
    has_caution = bool(policy.channels[entry.channel].caution)
    is_no_wheel = bool(wanted.python) and policy.protocol_of(entry.channel) != "pypi"
    return has_caution, not entry.measured, is_no_wheel


def _notes(wanted: Wanted, known: Sequence[Entry], policy: Policy) -> Iterator[str]:
    if wanted.torch:
        yield wanted.torch.note
    if wanted.is_for_jetson:
        yield (
            "A Jetson has the CUDA of its JetPack, and usually needs a build for that JetPack. ORT publishes none; "
            f"NVIDIA's are at {policy.releases.jetson.builds}. They are not in this catalogue."
        )
    if wanted.needs_gpu and wanted.channel == ("npm",):
        script = policy.releases.npm_cuda
        yield f"{script.package} has CUDA only on {script.platform}. Releases before {script.since} are left out."
    yield from _unknown_majors(wanted, known)


def _unknown_majors(wanted: Wanted, known: Sequence[Entry]) -> Iterator[str]:
    for topic in ("cuda", "cudnn"):
        asked = getattr(wanted, topic)
        majors: set[int] = set()
        for entry in known:
            majors.update(entry.majors(topic))
        if asked and majors and majors.isdisjoint(asked):
            yield f"Known builds need {TOPIC_NAMES[topic]} {listed(sorted(majors), last=' or ')}."


def _unexplored_feeds(wanted: Wanted, known: Sequence[Entry], policy: Policy) -> Iterator[Unexplored]:
    """Side feeds of which no release is known: the latest span of each, if it is declared for the CUDA asked for."""
    for name, feed in policy.channels.items():
        if not feed.releases or not (wanted.cuda or wanted.channel == (name,)):
            continue
        span, package = feed.releases[-1], feed.packages[0]
        declared = policy.declared(name, package, Version.parse(span.since))
        typical = Entry(
            channel=name, package=package, version=span.since, platform="linux-x64", gpu=True, declared=declared
        )
        if not wanted.considers(typical, policy):
            continue
        fits = wanted.misses(typical, policy).keys().isdisjoint(("channel", "cuda", "cudnn"))
        is_explored = any(entry.channel == name and span.covers(entry.release) for entry in known)
        if fits and not is_explored:
            yield Unexplored(name, span.since, span.before)
