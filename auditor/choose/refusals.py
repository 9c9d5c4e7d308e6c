"""The builds that were not offered and are worth a word: those passed over, and the nearest where none fits."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

from auditor.choose.demands import ERRORS
from auditor.compare.entries import Entry
from auditor.model.versions import Version
from auditor.records import record

T = TypeVar("T")


@record
class Judged:
    entry: Entry
    # Each demand that it does not meet, and why.
    misses: dict[str, str]
    # Its CUDA major is among those given.
    has_wanted_major: bool = False

    @property
    def reason(self) -> str:
        return " and ".join(self.misses.values())

    @property
    def has_unknown_gpus(self) -> bool:
        return "gpu" in self.misses and not self.entry.measured


@record(kw_only=True)
class Refused:
    """Releases of one package that do not fit, for one reason."""

    channel: str
    package: str
    versions: tuple[str, ...]
    platforms: tuple[str, ...]
    measured: bool
    # The names of the demands that rule them out, and "errors" for a known error.
    demands: tuple[str, ...]
    reason: str


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """In the order in which each key first comes."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def lane(entry: Entry) -> tuple[str, bool, str]:
    """Builds of one lane compete, and the newest that fits is offered."""
    return entry.channel, entry.gpu, entry.platform


def package_release(entry: Entry) -> tuple[str, str, Version]:
    """What the platforms of one release of one package share."""
    return entry.channel, entry.package, entry.release


def passed_over(judged: Sequence[Judged], offered: Sequence[Entry]) -> tuple[Refused, ...]:
    """Newer builds that only the GPU, a later CUDA minor or a known error rules out."""
    near = []
    for each in judged:
        telling = ["gpu", ERRORS]
        if each.has_wanted_major:
            telling.insert(0, "cuda")
        if each.misses and set(each.misses) <= set(telling) and _would_be_offered(each, offered):
            # The errors of a build that does not fit are of no interest.
            demand = next(name for name in telling if name in each.misses)
            near.append(Judged(each.entry, {demand: each.misses[demand]}))

    # Releases share a line where they fail on the same platforms for the same reason.
    alike: dict[Hashable, list[Judged]] = defaultdict(list)
    for release in grouped(near, lambda each: (package_release(each.entry), each.reason)):
        first = release[0]
        platforms = frozenset(each.entry.platform for each in release)
        alike[first.entry.channel, first.entry.package, platforms, first.reason] += release
    return tuple(map(_refused, alike.values()))


def _would_be_offered(judged: Judged, offered: Sequence[Entry]) -> bool:
    entry = judged.entry
    if judged.has_unknown_gpus and all(each.channel != entry.channel for each in offered):
        # However old, it is why its channel has no offer.
        return True
    rivals = [each for each in offered if lane(each) == lane(entry)] or offered
    return not rivals or entry.release > min(each.release for each in rivals)


def ruled_out(judged: Sequence[Judged]) -> tuple[Refused, ...]:
    """For each smallest set of demands that stands in the way, the newest build that meets the rest."""
    fewest = min((len(each.misses) for each in judged), default=0)
    nearest = [each for each in judged if len(each.misses) == fewest]
    # A measured build can say which GPUs it lacks, so it comes before a newer one that is only declared.
    nearest.sort(key=lambda each: each.has_unknown_gpus)
    refusals = []
    for same_demands in grouped(nearest, lambda each: frozenset(each.misses)):
        releases = grouped(same_demands, lambda each: (package_release(each.entry), each.reason))
        refusals.append(_refused(releases[0]))
    return tuple(refusals)


def _refused(alike: Sequence[Judged]) -> Refused:
    first = alike[0]
    return Refused(
        channel=first.entry.channel,
        package=first.entry.package,
        versions=tuple(dict.fromkeys(each.entry.version for each in alike)),
        platforms=tuple(sorted({each.entry.platform for each in alike})),
        measured=first.entry.measured,
        demands=tuple(first.misses),
        reason=first.reason,
    )
