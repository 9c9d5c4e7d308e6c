"""The words that a Diff has in text and in Markdown alike."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from auditor.compare.kinds import Change, Major
from auditor.compare.topics import GPUS, TOPICS, find_topic
from auditor.diff.model import BuildDiff
from auditor.diff.outline import is_set
from auditor.limits import size_text
from auditor.prose import counted

_LABELS = {topic.name: topic.label for topic in TOPICS} | {"python": "Python", "gpu-code": "GPU code"}
_NAME_TOPICS = ("imports", "libraries", "package")
_API_SETS_SHOWN = 4
_APPLE_FRAMEWORK = re.compile(r"^/System/Library/Frameworks/([^/]+)/.*")


@dataclass(frozen=True)
class Style:
    """How a format writes plain words, the name of a file, and an arrow."""

    words: Callable[[str], str]
    name: Callable[[str], str]
    arrow: str


def subjects_of(entries: list[BuildDiff]) -> list[str]:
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


def label_of(change: Change, style: Style) -> str:
    if change.library:
        return f"{style.name(change.library)} imports"
    return _LABELS.get(change.topic, change.topic)


def phrases_of(change: Change, style: Style) -> list[str]:
    write = style.name if change.topic in _NAME_TOPICS else style.words
    if not is_set(change.topic):
        return [f"{_value(change.topic, change.old, write)} {style.arrow} {_value(change.topic, change.new, write)}"]
    phrases = []
    old, new = list(change.old), list(change.new)
    if change.topic == "imports":
        for name in change.old:
            successors = [each for each in new if _stem(each) == _stem(name)]
            if successors:
                phrases.append(f"{write(name)} {style.arrow} {write(successors[0])}")
                old.remove(name)
                new.remove(successors[0])
    left, came = ("lost", "gained") if change.topic == GPUS.name else ("removed", "added")
    if old:
        phrases.append(f"{left} {_names(old, write)}")
    if new:
        phrases.append(f"{came} {_names(new, write)}")
    return phrases


def loss_in_words(lost: Change, style: Style) -> str:
    """Such as "lost Python 3.9", or "glibc 2.27 -> 2.28"."""
    label = label_of(lost, style)
    if not is_set(lost.topic):
        return f"{label} {phrases_of(lost, style)[0]}"
    names = _names(list(lost.old), style.words)
    if lost.topic == GPUS.name:
        return f"lost {names}"
    return f"lost {label} {names}"


def size_of_one(entry: BuildDiff, style: Style) -> str:
    size = entry.size
    if size is None:
        return ""
    text = f"{size_text(size.old)} {style.arrow} {size_text(size.new)} ({size.growth:+z.0%})"
    if size.of == "libraries":
        return f"{text}, as unpacked libraries"
    return text


def sizes_in_brief(entries: list[BuildDiff]) -> str:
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


def _value(name: str, values: tuple[str, ...], write: Callable[[str], str]) -> str:
    topic = find_topic(name)
    if isinstance(topic, Major):
        return topic.joint.join(map(write, values)) or "not imported"
    return " and ".join(map(write, values)) or "none"


def _names(names: list[str], write: Callable[[str], str]) -> str:
    """A change of linker flags can swap dozens of API sets, which would hide the rest. The JSON has each."""
    names = [_APPLE_FRAMEWORK.sub(r"\1", name) for name in names]
    api_sets = [name for name in names if name.lower().startswith("api-ms-win-")]
    if len(api_sets) <= _API_SETS_SHOWN:
        return ", ".join(map(write, names))
    others = [write(name) for name in names if name not in api_sets]
    return ", ".join([*others, f"{len(api_sets)} Windows API sets"])


def _stem(name: str) -> str:
    """cublas64_11.dll is succeeded by cublas64_12.dll, and nvinfer.dll by nvinfer_10.dll."""
    return re.sub(r"[\d_.]+| \(delayed\)", "", name.lower())
