"""From two sides to one Diff: what differs between the builds of each pair."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import get_args

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import nvidia_imports
from auditor.compare.kinds import Change, Upgrade, difference, name_key
from auditor.compare.topics import changes, uncompared
from auditor.diff.inputs import Side, of_product, read_sides
from auditor.diff.model import NOTICED_GROWTH, BuildDiff, Diff, Size, Status
from auditor.diff.pairing import FilePair, Slot, SlotFile, doubt, name_of, pair_up, plain_name, slots_of
from auditor.model.facts import Problem
from auditor.model.library import Library
from auditor.model.roles import CUDA_PROVIDER, role_of, role_of_name
from auditor.pipeline.run import Run
from auditor.policy import Policy
from auditor.progress import Progress
from auditor.prose import listed
from auditor.settings.options import Options

# The parts of the Universal CRT are installed together.
_UCRT = re.compile(r"^api-ms-win-crt-.*", re.IGNORECASE)


def compare(old: str, new: str, options: Options | None = None, progress: Progress | None = None) -> Diff:
    """Each of `old` and `new` is a version, or the path of a file, a folder or a saved JSON report."""
    with Run(options or Options()) as run:
        policy, selection = run.policy, run.selection
    # The sides are compared with each other, and not each with the release before it.
    first, second = read_sides(old, new, replace(run.options, product=run.product, against="none"), progress)
    first, second = of_product(first, run.product, policy), of_product(second, run.product, policy)
    before, after = slots_of(first, selection, policy), slots_of(second, selection, policy)
    entries: list[BuildDiff] = []
    unread: list[str] = []
    for was, now in pair_up(first, before, second, after):
        if was and now:
            entries += _paired(first, was, second, now, policy)
            unread += _topics_unread(_file_pairs(was, now), policy)
        elif was:
            entries += _alone("removed", was, first, second)
        elif now:
            entries += _alone("added", now, second, first)
    problems = [*_problems("old", first, before), *_problems("new", second, after)]
    if unread:
        problems.append(Problem("old or new", f"it was read with --quick, which leaves out {listed(unread)}"))
    if not problems and all(entry.status == "unknown" for entry in entries):
        problems.append(Problem("old and new", "they have nothing in common to compare"))
    entries.sort(key=_order)
    return Diff(
        old=first.report.title,
        new=second.report.title,
        entries=tuple(entries),
        problems=tuple(problems),
        complete=not problems,
    )


def _order(entry: BuildDiff) -> tuple[str, str, str, int]:
    return entry.channel, entry.package.lower(), entry.platform, get_args(Status).index(entry.status)


def _problems(label: str, side: Side, slots: list[Slot]) -> list[Problem]:
    problems = list(side.report.problems)
    if not problems and not slots:
        problems.append(Problem(side.report.title, "nothing in it is selected"))
    reasons = {_why_gpus_are_unknown(part) for slot in slots for part in slot.parts.values()}
    problems += [Problem(side.report.title, f"it {reason}") for reason in sorted(reasons) if reason]
    return [replace(problem, subject=f"{label}: {problem.subject}") for problem in problems]


def _paired(old: Side, was: Slot, new: Side, now: Slot, policy: Policy) -> Iterator[BuildDiff]:
    siblings = defaultdict(list)
    for pair in _file_pairs(was, now):
        changes = tuple(_changes_between(pair.old, pair.new, policy))
        siblings[changes, _unknown_of(pair, policy)].append(pair)
    slot_changes, slot_unknown = _slot_changes(old, was, new, now)
    for (changes, unknown), pairs in siblings.items():
        yield _compared(pairs, (*slot_changes, *changes), (*slot_unknown, *unknown))
        # What holds for the whole slot is told only with its first entry.
        slot_changes, slot_unknown = [], []


def _file_pairs(was: Slot, now: Slot) -> list[FilePair]:
    """With no Python in common, the newest old wheel meets the oldest new one."""
    pairs = [FilePair(was.parts[python], now.parts[python]) for python in now.pythons if python in was.parts]
    return pairs or [FilePair(was.parts[was.pythons[-1]], now.parts[now.pythons[0]])]


def _compared(pairs: list[FilePair], changes: tuple[Change, ...], unknown: tuple[str, ...]) -> BuildDiff:
    olds = [pair.old for pair in pairs]
    news = [pair.new for pair in pairs]
    size = _size_of(olds, news)
    status: Status = "unchanged"
    if changes or (size and abs(size.growth) >= NOTICED_GROWTH):
        status = "changed"
    elif unknown:
        status = "unknown"
    entry = _entry(status, news)
    return replace(entry, old_files=_files(olds), new_files=_files(news), changes=changes, size=size, unknown=unknown)


def _slot_changes(old: Side, was: Slot, new: Side, now: Slot) -> tuple[list[Change], list[str]]:
    changes, unknown = [], []
    if was.channel and now.channel:
        changes += difference("channel", [was.channel], [now.channel])
    if was.artifact.package and now.artifact.package and name_of(was.artifact) != name_of(now.artifact):
        changes += difference("package", [was.artifact.package], [now.artifact.package])
    changes += difference("platform", [was.platform or "any"], [now.platform or "any"])

    def lacking(label: str, side: Side, own: Slot, other: Side, slot: Slot) -> Iterator[str]:
        for python in slot.pythons:
            if python in own.parts or not python or "" in own.parts or _is_file_against_more(side, other):
                continue
            reason = doubt(side, other, slot, python)
            if reason:
                unknown.append(f"Python {python}: the {label} side {reason}")
            else:
                yield python

    for change in difference("python", lacking("new", new, now, old, was), lacking("old", old, was, new, now)):
        changes.append(replace(change, is_loss=bool(change.old)))
    return changes, unknown


def _is_file_against_more(side: Side, other: Side) -> bool:
    """One file says nothing of the rest of its release."""
    return side.source == "file" and other.source != "file"


def _why_gpus_are_unknown(part: SlotFile) -> str:
    return part.build.unread_gpus and f"{part.build.unread_gpus}, which leaves out GPU code"


def _unknown_of(pair: FilePair, policy: Policy) -> tuple[str, ...]:
    unknown = []
    for label, part in (("old", pair.old), ("new", pair.new)):
        if not part.artifact.complete:
            unknown.append(f"all but the imports of what was read: a part of the {label} file could not be read")
        elif reason := _why_gpus_are_unknown(part):
            unknown.append(f"GPUs: the {label} side {reason}")
    unknown += [f"{label}: a side was read with --quick" for label in _topics_unread([pair], policy)]
    return tuple(unknown)


def _topics_unread(pairs: list[FilePair], policy: Policy) -> list[str]:
    labels = []
    for pair in pairs:
        if pair.old.artifact.quick or pair.new.artifact.quick:
            labels += [topic.label for topic in uncompared(Upgrade(pair.old.build, pair.new.build, policy))]
    return labels


def _alone(status: Status, slot: Slot, own: Side, other: Side) -> Iterator[BuildDiff]:
    """`own` has the slot, and `other` has no partner for it."""
    has_namesake = any(name_of(artifact) == name_of(slot.artifact) for artifact in other.report.artifacts)
    if has_namesake and not slot.platform and not slot.artifact.libraries:
        # It became a meta package, or ceased to be one. Its natives are paired with the parts.
        return
    would_be_in_that_file = has_namesake and not slot.artifact.platforms
    if _is_file_against_more(other, own) and not would_be_in_that_file:
        return
    parts = [slot.parts[python] for python in slot.pythons]
    if status == "removed":
        entry = replace(_entry(status, parts), old_files=_files(parts))
        other_label = "new"
    else:
        entry = replace(_entry(status, parts), new_files=_files(parts))
        other_label = "old"
    reason = doubt(other, own, slot)
    if reason:
        entry = replace(entry, status="unknown", unknown=(f"the {other_label} side {reason}",))
    yield entry


def _entry(status: Status, parts: list[SlotFile]) -> BuildDiff:
    artifact = parts[0].artifact
    return BuildDiff(
        status=status,
        channel=artifact.channel,
        package=artifact.package or artifact.file,
        platform=parts[0].build.platform,
        pythons=tuple(part.artifact.python for part in parts if part.artifact.python),
    )


def _files(parts: Iterable[SlotFile]) -> tuple[str, ...]:
    return tuple(sorted(part.artifact.file for part in parts))


def _changes_between(old: SlotFile, new: SlotFile, policy: Policy) -> list[Change]:
    """The topics, and then details that are never a loss. Of a file that lacks a member, only the imports."""
    found = []
    are_single = old.artifact.manifest.kind == new.artifact.manifest.kind == "library"
    if old.artifact.complete and new.artifact.complete:
        found += changes(Upgrade(old.build, new.build, policy))
        if not old.build.unread_gpus and not new.build.unread_gpus:
            found += difference("gpu-code", _gpu_code(old), _gpu_code(new))
        if not are_single:
            found += difference("libraries", _shipped(old), _shipped(new))
    imported, imports = _imports(old, policy), _imports(new, policy)
    if are_single:
        # Two single libraries are compared whatever they are called.
        imported = dict(zip(imports, imported.values(), strict=False))
    for library in sorted(imported.keys() & imports.keys()):
        found += difference("imports", imported[library], imports[library], library)
    return found


def _size_of(olds: list[SlotFile], news: list[SlotFile]) -> Size | None:
    """Of siblings, the largest on each side."""
    parts = olds + news
    if all(part.artifact.size and _is_for_one_platform(part.artifact) for part in parts):
        return Size("file", max(part.artifact.size for part in olds), max(part.artifact.size for part in news))
    if all(part.artifact.complete for part in parts):
        return Size("libraries", max(map(_size_of_libraries, olds)), max(map(_size_of_libraries, news)))
    return None


def _is_for_one_platform(artifact: Artifact) -> bool:
    return len(set(map(artifact.platform_of, artifact.libraries))) <= 1


def _size_of_libraries(part: SlotFile) -> int:
    return sum(library.size for library in part.libraries)


def _gpu_code(part: SlotFile) -> list[str]:
    targets = part.build.targets
    return [*targets.labels("cubin"), *(f"PTX {label}" for label in targets.labels("ptx"))]


def _shipped(part: SlotFile) -> list[str]:
    return sorted({plain_name(library.name) for library in part.libraries})


def _imports(part: SlotFile, policy: Policy) -> dict[str, list[str]]:
    shipped = set(_shipped(part))
    found: dict[str, set[str]] = defaultdict(set)
    for library in part.libraries:
        names = {*library.imports, *library.delay_imports, *library.pinvokes}
        preloads = part.artifact.manifest.preloads if role_of(library) == CUDA_PROVIDER else ()
        names.update(each.name for each in nvidia_imports(library, policy.nvidia, preloads))
        found[name_key(plain_name(library.name))].update(_import_name(name, library, shipped) for name in names)
    return {library: sorted(names, key=lambda name: (name.lower(), name)) for library, names in found.items()}


def _import_name(name: str, importer: Library, shipped: set[str]) -> str:
    if plain_name(name) in shipped or role_of_name(name):
        shown = plain_name(name)
    else:
        shown = _UCRT.sub("api-ms-win-crt-*.dll", name)
    if name in importer.delay_imports and name not in importer.imports:
        return f"{shown} (delayed)"
    return shown
