"""Reads and writes the catalogue's file."""

import dataclasses
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from auditor.compare.entries import Catalogue, Entry, Place
from auditor.policy.gpus import Targets
from auditor.storage.atomic import write_atomically
from auditor.storage.documents import load_stored

PACKED = Path(__file__).with_name("catalogue.json")
STORED_WITHOUT_GROUPS = "was stored by ort-audit 0.1.0"
_WHAT = "a catalogue of ort-audit"


def load_catalogue(path: Path | None = None) -> Catalogue:
    """The packed one, unless a path is given."""
    if path is None:
        return _packed()
    stored = load_stored(Catalogue, path, _WHAT)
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
    return load_stored(Catalogue, PACKED, _WHAT)


def save_catalogue(catalogue: Catalogue, path: Path) -> None:
    """One line an entry and no default values, so that the file stays small and its diffs can be read."""
    text = f'{{"schema":1,"builds":[\n{_lines(catalogue.builds)}\n],"wheels":[\n{_lines(catalogue.wheels)}\n]}}\n'
    write_atomically(path, text.encode(), durable=True)


def _lines(entries: Iterable[Place]) -> str:
    return ",\n".join(json.dumps(entry, default=_without_defaults, separators=(",", ":")) for entry in entries)


def _without_defaults(value: Any) -> dict[str, Any]:
    given = {}
    for field in dataclasses.fields(value):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if getattr(value, field.name) != default and field.name != "unread_gpus":
            given[field.name] = getattr(value, field.name)
    # A build can lose nothing of a topic that it never had, so an empty one need not be told from an unknown one.
    if topics := {name: values for name, values in given.pop("topics", {}).items() if values}:
        given["topics"] = topics
    return given
