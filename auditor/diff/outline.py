"""A Diff in the order that people read it: losses first, and a change that builds share only once."""

from collections import defaultdict
from dataclasses import dataclass, replace

from auditor.compare.kinds import Change, SetOf
from auditor.compare.topics import GPUS, find_topic
from auditor.diff.model import NOTICED_GROWTH, BuildDiff, Diff
from auditor.policy import load_policy


@dataclass(frozen=True)
class SharedChanges:
    """The builds of one package that changed alike, apart from their losses and sizes."""

    entries: list[BuildDiff]
    changes: tuple[Change, ...]
    unknown: tuple[str, ...]


def losses_of(diff: Diff) -> dict[Change, list[BuildDiff]]:
    """Each loss, and the builds that have it. Lost GPUs come first, since no installer would warn of them."""
    losses = defaultdict(list)
    for entry in diff.entries:
        for lost in filter(None, map(_lost_part, entry.changes)):
            losses[lost].append(entry)
    return {lost: losses[lost] for lost in sorted(losses, key=lambda change: change.topic != GPUS.name)}


def other_changes(diff: Diff) -> list[SharedChanges]:
    alike = defaultdict(list)
    for entry in diff.entries:
        changes = tuple(filter(None, map(_other_part, entry.changes)))
        if entry.status == "changed" and (changes or entry.unknown):
            alike[entry.channel, entry.package, changes, entry.unknown].append(entry)
    return [SharedChanges(entries, changes, unknown) for (_, _, changes, unknown), entries in alike.items()]


def resized(diff: Diff) -> list[BuildDiff]:
    return [entry for entry in diff.entries if entry.size and abs(entry.size.growth) >= NOTICED_GROWTH]


def size_jumps(diff: Diff) -> list[BuildDiff]:
    return [
        entry for entry in diff.entries if entry.size and load_policy().sizes.is_jump(entry.size.old, entry.size.new)
    ]


def is_set(topic: str) -> bool:
    """Any other topic has one value a side."""
    return isinstance(find_topic(topic), SetOf) or topic in ("python", "gpu-code", "libraries", "imports")


def _lost_part(change: Change) -> Change | None:
    if not change.is_loss:
        return None
    return replace(change, new=()) if is_set(change.topic) else change


def _other_part(change: Change) -> Change | None:
    if not change.is_loss:
        return change
    return replace(change, old=(), is_loss=False) if is_set(change.topic) and change.new else None
