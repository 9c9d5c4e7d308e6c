"""Reads and writes the catalogue's file."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from auditor.compare.entries import Catalogue, Entry, Place
from auditor.model.versions import Version
from auditor.policy.gpus import Targets
from auditor.storage.atomic import write_atomically
from auditor.storage.documents import load_stored

PACKED = Path(__file__).with_name("catalogue.json")
STORED_WITHOUT_GROUPS = "was stored by ort-audit 0.1.0"
_WHAT = "a catalogue of ort-audit"
# Among an entry's topics: the names of those that it has as the nearest entry above it does.
_AS_ABOVE = "as_above"
_SERIES_THAT_GET_PATCHES = 2


def load_catalogue(path: Path | None = None) -> Catalogue:
    """The packed one, unless a path is given."""
    if path is None:
        return _packed()
    stored = _read(path)
    return dataclasses.replace(stored, builds=tuple(map(_with_groups, stored.builds)))


def packed_entry(sha256: str, platform: str) -> Entry | None:
    """What the packed catalogue knows of these very bytes."""
    return next(
        (each for each in _packed().builds if sha256 and (each.sha256, each.platform) == (sha256, platform)), None
    )


def lacks_groups(targets: Targets) -> bool:
    """Version 0.1.0 stored only the targets, and those cannot tell which GPUs are served."""
    return bool(targets.cubin or targets.ptx) and not targets.groups


def _with_groups(entry: Entry) -> Entry:
    """Version 0.1.0 also warned of the gaps that it saw without groups."""
    if not lacks_groups(entry.targets):
        return entry
    packed = packed_entry(entry.sha256, entry.platform)
    if packed is None:
        return dataclasses.replace(entry, unread_gpus=STORED_WITHOUT_GROUPS)
    flaws = [flaw for flaw in entry.flaws if (flaw.rule, flaw.severity) != ("gpu-coverage", "warning")]
    flaws += [flaw for flaw in packed.flaws if flaw.rule == "gpu-coverage"]
    return dataclasses.replace(entry, targets=packed.targets, flaws=tuple(flaws))


@cache
def _packed() -> Catalogue:
    return _read(PACKED)


def _read(path: Path) -> Catalogue:
    stored = load_stored(Catalogue, path, _WHAT)
    return dataclasses.replace(stored, builds=tuple(_with_topics_of_above(stored.builds)))


def save_catalogue(catalogue: Catalogue, path: Path) -> None:
    """One line an entry and no default values, so that the file stays small and its diffs can be read."""
    builds = _trimmed(catalogue.builds)
    text = f'{{"schema":1,"builds":[\n{_lines(builds)}\n],"wheels":[\n{_lines(catalogue.wheels)}\n]}}\n'
    write_atomically(path, text.encode(), durable=True)


def _trimmed(builds: Sequence[Entry]) -> Iterator[Entry]:
    """Bulky topics stay only with the builds that a next release may be compared with."""
    from auditor.compare.kinds import Burdens
    from auditor.compare.topics import TOPICS

    bulky = {topic.name for topic in TOPICS if topic.is_bulky}
    burdens = {topic.name for topic in TOPICS if isinstance(topic, Burdens)}
    followed = _to_be_followed(builds)
    above: dict[str, tuple[str, ...]] = {}
    for entry in builds:
        kept = {}
        for name, values in sorted(entry.topics.items()):
            # Nothing is lost that was never offered, so only for a burden must empty be told from unknown.
            matters = bool(values) or (name in burdens and entry.platform.startswith("win"))
            if entry.key in followed if name in bulky else matters:
                kept[name] = values
        repeated = tuple(
            name for name, values in kept.items() if name in bulky and values and above.get(name) == values
        )
        above |= kept
        own = {name: values for name, values in kept.items() if name not in repeated}
        yield dataclasses.replace(entry, topics=own | {_AS_ABOVE: repeated} if repeated else own)


def _to_be_followed(builds: Sequence[Entry]) -> set[tuple[str, str, Version, str]]:
    """On each platform, the last patch of each of a package's newest series."""
    series: dict[tuple[str, str], dict[str, dict[str, Entry]]] = defaultdict(lambda: defaultdict(dict))
    for entry in sorted((each for each in builds if each.release.stable), key=lambda each: each.release):
        series[entry.channel, entry.package][entry.release.series][entry.platform] = entry
    newest = [each for its in series.values() for each in list(its.values())[-_SERIES_THAT_GET_PATCHES:]]
    return {entry.key for platforms in newest for entry in platforms.values()}


def _with_topics_of_above(builds: Iterable[Entry]) -> Iterator[Entry]:
    above: dict[str, tuple[str, ...]] = {}
    for entry in builds:
        above |= entry.topics
        if _AS_ABOVE in entry.topics:
            names = (*entry.topics, *entry.topics[_AS_ABOVE])
            entry = dataclasses.replace(
                entry, topics={name: above[name] for name in names if name in above and name != _AS_ABOVE}
            )
        yield entry


def _lines(entries: Iterable[Place]) -> str:
    return ",\n".join(json.dumps(entry, default=_without_defaults, separators=(",", ":")) for entry in entries)


def _without_defaults(value: Any) -> dict[str, Any]:
    given = {}
    for field in dataclasses.fields(value):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if getattr(value, field.name) != default and field.name != "unread_gpus":
            given[field.name] = getattr(value, field.name)
    return given
