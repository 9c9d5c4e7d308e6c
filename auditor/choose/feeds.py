"""Side feeds that were announced for releases of which the catalogue knows none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditor.choose.demands import Wanted
from auditor.compare.entries import Entry
from auditor.model.versions import Version
from auditor.policy import Policy


@dataclass(frozen=True)
class Unexplored:
    channel: str
    since: str
    before: str


def unexplored_feeds(wanted: Wanted, known: Sequence[Entry], policy: Policy) -> Iterator[Unexplored]:
    """Each feed's latest span, where its declared CUDA and cuDNN are those asked for."""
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
