"""The document of a Diff, for a terminal or release notes: losses first, and a change that builds share only once."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, get_args

from auditor.compare.kinds import Burdens, Change, Major, SetOf
from auditor.compare.topics import GPUS, TOPICS, find_topic
from auditor.diff.model import NOTICED_GROWTH, BuildDiff, Diff, Size, Status
from auditor.limits import size_text
from auditor.policy import load_policy
from auditor.prose import counted, listed
from auditor.reports.document import (
    ARROW,
    Bullets,
    Document,
    Fields,
    Heading,
    Line,
    Paragraph,
    Phrase,
    Section,
    Titled,
    View,
    Words,
    code,
    joined,
    strong,
)

_LABELS = {topic.name: topic.label for topic in TOPICS} | {"python": "Python", "gpu-code": "GPU code"}
_NAME_TOPICS = ("imports", "libraries", "package")
_API_SETS_SHOWN = 4
_APPLE_FRAMEWORK = re.compile(r"^/System/Library/Frameworks/([^/]+)/.*")
_LABEL_WIDTH = 17
# For these builds the status says all: its word, and its tone.
_REST: dict[Status, tuple[str, str]] = {
    "added": ("added", "green"),
    "unknown": ("not compared", "yellow"),
    "unchanged": ("no change", "dim"),
}


class _SharedChanges(NamedTuple):
    """The builds of one package that changed alike, apart from their losses and sizes."""

    entries: list[BuildDiff]
    changes: tuple[Change, ...]
    unknown: tuple[str, ...]


def document_of(diff: Diff, view: View) -> Document:
    changes = [_losses(diff, view), *(_changes(shared, view) for shared in _other_changes(diff))]
    rest: Section = []
    for status, (word, tone) in _REST.items():
        rest.append(Titled(word.capitalize(), Bullets(_subjects_with(status, diff), f"{word}: ", tone)))
    sizes = _sizes(diff, view)
    if view.markdown:
        heading = Heading(["Packaging changes from ", diff.old, " to ", diff.new], level=2)
        return [[heading], _problems(diff, view), *changes, rest, sizes]
    return [
        [Heading(Phrase(f"{diff.old} -> {diff.new}", "bold"))],
        *changes,
        sizes + rest,
        _files(diff) if view.verbose else [],
        _problems(diff, view),
        [Line(Phrase(_summary(diff), "" if diff.complete else "yellow"))],
    ]


def _losses(diff: Diff, view: View) -> Section:
    losses = _builds_by_loss(diff)
    if not losses:
        return []
    section: Section = [Heading(Phrase("Losses", "bold"))]
    if view.markdown:
        rows = [(loss, *_subjects(entries)) for loss, entries in losses.items()]
        return [*section, Fields(rows, strong_labels=False)]
    for loss, entries in losses.items():
        section += [Paragraph(loss, "  ", "red"), Bullets(_subjects(entries), "    in ")]
    return section


def _changes(shared: _SharedChanges, view: View) -> Section:
    subjects = _subjects(shared.entries)
    if view.markdown:
        subjects = ["; ".join(subjects)]
    rows = [(_label(change), *_phrases(change)) for change in shared.changes]
    rows.append(("not compared", *shared.unknown))
    return [
        *(Heading(Phrase(subject, "bold")) for subject in subjects),
        Fields(rows, _LABEL_WIDTH, strong_labels=False),
    ]


def _sizes(diff: Diff, view: View) -> Section:
    sizes = [(entry, entry.size) for entry in diff.entries if entry.size and abs(entry.size.growth) >= NOTICED_GROWTH]
    in_brief = _sizes_in_brief([entry for entry, _ in sizes])
    if len(sizes) > 1 and not view.verbose and not view.markdown:
        return [Paragraph(f"{in_brief} (-v lists them)", "size: ")]
    lines = [[*_subjects([entry]), ": ", _size_in_words(size)] for entry, size in sizes]
    return [Titled(f"Sizes: {in_brief}", Bullets(lines, "size: "), folded=True)]


def _files(diff: Diff) -> Section:
    pairs = dict.fromkeys((entry.old_files, entry.new_files) for entry in diff.entries)
    return [Bullets([_from_to(", ".join(old) or "none", ", ".join(new) or "none") for old, new in pairs], "files: ")]


def _problems(diff: Diff, view: View) -> Section:
    if view.markdown and diff.problems:
        problems = [[code(each.subject), ": ", each.reason] for each in diff.problems]
        return [Line(strong("This comparison is incomplete.")), Bullets(problems)]
    return [Line(Phrase(f"problem: {each.subject}: {each.reason}", "yellow")) for each in diff.problems]


def _summary(diff: Diff) -> str:
    counts = Counter(entry.status for entry in diff.entries)
    parts = []
    for status in get_args(Status):
        if counts[status]:
            parts.append(f"{counts[status]} {'not compared' if status == 'unknown' else status}")
    text = listed(parts) or "nothing compared"
    if diff.complete:
        return text
    return f"INCOMPLETE: {text}; {counted(len(diff.problems), 'problem')}"


# What is a loss, and what is another change.


def _builds_by_loss(diff: Diff) -> dict[Words, list[BuildDiff]]:
    losses: dict[Words, list[BuildDiff]] = {}
    removed = [entry for entry in diff.entries if entry.status == "removed"]
    if removed:
        losses[f"{counted(len(removed), 'build')} removed"] = removed

    by_change = defaultdict(list)
    for entry in diff.entries:
        for lost in filter(None, map(_lost_part, entry.changes)):
            by_change[lost].append(entry)
    # Lost GPUs come first, since no installer would warn of them.
    for lost in sorted(by_change, key=lambda change: change.topic != GPUS.name):
        losses[_loss_in_words(lost)] = by_change[lost]

    is_jump = load_policy().sizes.is_jump
    jumps = [entry for entry in diff.entries if entry.size and is_jump(entry.size.old, entry.size.new)]
    if jumps:
        losses[f"a jump in size: {_sizes_in_brief(jumps)}"] = jumps
    return losses


def _other_changes(diff: Diff) -> list[_SharedChanges]:
    alike = defaultdict(list)
    for entry in diff.entries:
        changes = tuple(filter(None, map(_other_part, entry.changes)))
        if entry.status == "changed" and (changes or entry.unknown):
            alike[entry.channel, entry.package, changes, entry.unknown].append(entry)
    return [_SharedChanges(entries, changes, unknown) for (_, _, changes, unknown), entries in alike.items()]


def _lost_part(change: Change) -> Change | None:
    if not change.is_loss:
        return None
    if _is_burdens(change.topic):
        return replace(change, old=())
    return replace(change, new=()) if _is_set(change.topic) else change


def _other_part(change: Change) -> Change | None:
    if not change.is_loss:
        return change
    if _is_burdens(change.topic):
        return replace(change, new=(), is_loss=False) if change.old else None
    return replace(change, old=(), is_loss=False) if _is_set(change.topic) and change.new else None


def _is_burdens(topic: str) -> bool:
    return isinstance(find_topic(topic), Burdens)


def _is_set(topic: str) -> bool:
    """Any other topic has one value a side."""
    return isinstance(find_topic(topic), SetOf | Burdens) or topic in ("python", "gpu-code", "libraries", "imports")


# The words for builds, changes and sizes.


def _subjects(entries: list[BuildDiff]) -> list[str]:
    """A package is named once for all its platforms: "onnxruntime (pypi), linux-x64, win-x64, Python 3.11"."""
    platforms = defaultdict(list)
    for entry in entries:
        package = f"{entry.package} ({entry.channel})" if entry.channel else entry.package
        platforms[package, entry.pythons].append(entry.platform)
    subjects = []
    for (package, pythons), names in platforms.items():
        parts = [package, *filter(None, dict.fromkeys(names))]
        if pythons:
            parts.append(f"Python {' '.join(pythons)}")
        subjects.append(", ".join(parts))
    return subjects


def _subjects_with(status: Status, diff: Diff) -> list[str]:
    by_doubt = defaultdict(list)
    for entry in diff.entries:
        if entry.status == status:
            by_doubt["; ".join(entry.unknown)].append(entry)
    subjects = []
    for doubt, entries in by_doubt.items():
        for subject in _subjects(entries):
            subjects.append(f"{subject}: {doubt}" if doubt else subject)
    return subjects


def _label(change: Change) -> Words:
    if change.library:
        return (code(change.library), " imports")
    return _LABELS.get(change.topic, change.topic)


def _phrases(change: Change) -> list[Words]:
    mark = code if change.topic in _NAME_TOPICS else Phrase
    if not _is_set(change.topic):
        return [_from_to(_value(change.topic, change.old, mark), _value(change.topic, change.new, mark))]
    phrases = []
    old, new = list(change.old), list(change.new)
    if change.topic == "imports":
        for name in change.old:
            successors = [each for each in new if _stem(each) == _stem(name)]
            if successors:
                phrases.append(_from_to(mark(name), mark(successors[0])))
                old.remove(name)
                new.remove(successors[0])
    left, came = ("lost ", "gained ") if change.topic == GPUS.name else ("removed ", "added ")
    if old:
        phrases.append((left, _names(old, mark)))
    if new:
        phrases.append((came, _names(new, mark)))
    return phrases


def _loss_in_words(lost: Change) -> Words:
    """Such as "lost Python 3.9", or "glibc 2.27 -> 2.28"."""
    if not _is_set(lost.topic):
        return (_label(lost), " ", _phrases(lost)[0])
    if _is_burdens(lost.topic):
        return ("new ", _label(lost), ": ", _names(list(lost.new), Phrase))
    names = _names(list(lost.old), Phrase)
    if lost.topic == GPUS.name:
        return ("lost ", names)
    return ("lost ", _label(lost), " ", names)


def _size_in_words(size: Size) -> Words:
    measure = ", as unpacked libraries" if size.of == "libraries" else ""
    return (_from_to(size_text(size.old), size_text(size.new)), f" ({size.growth:+z.0%}){measure}")


def _sizes_in_brief(entries: list[BuildDiff]) -> str:
    """Such as "11 builds grew by 7% to 113%; 1 build shrank by 6%"."""
    growths = [entry.size.growth for entry in entries if entry.size]
    grew = [growth for growth in growths if growth > 0]
    shrank = [-growth for growth in growths if growth < 0]
    parts = []
    for verb, shares in (("grew", grew), ("shrank", shrank)):
        if shares:
            ends = dict.fromkeys((f"{min(shares):.0%}", f"{max(shares):.0%}"))
            parts.append(f"{counted(len(shares), 'build')} {verb} by {' to '.join(ends)}")
    return "; ".join(parts)


def _from_to(old: Words, new: Words) -> Words:
    return (old, " ", ARROW, " ", new)


def _value(name: str, values: tuple[str, ...], mark: Callable[[str], Phrase]) -> Words:
    topic = find_topic(name)
    if isinstance(topic, Major):
        return joined(map(mark, values), topic.joint) or "not imported"
    return joined(map(mark, values), " and ") or "none"


def _names(names: list[str], mark: Callable[[str], Phrase]) -> Words:
    """A change of linker flags can swap dozens of API sets, which would hide the rest. The JSON has each."""
    names = [_APPLE_FRAMEWORK.sub(r"\1", name) for name in names]
    api_sets = [name for name in names if name.lower().startswith("api-ms-win-")]
    if len(api_sets) <= _API_SETS_SHOWN:
        return joined(map(mark, names), ", ")
    others = [mark(name) for name in names if name not in api_sets]
    return joined([*others, f"{len(api_sets)} Windows API sets"], ", ")


def _stem(name: str) -> str:
    """cublas64_11.dll is succeeded by cublas64_12.dll, and nvinfer.dll by nvinfer_10.dll."""
    return re.sub(r"[\d_.]+| \(delayed\)", "", name.lower())
