"""Cuts each side into slots, one package on one platform, and pairs like with like."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import Needs
from auditor.analysis.selection import Selection
from auditor.compare.topics import empty_builds
from auditor.diff.inputs import Side
from auditor.errors import UsageError
from auditor.model.filenames import parse_file_name, tag_python
from auditor.model.library import Library
from auditor.model.listing import Listing
from auditor.model.versions import numbers, same_version
from auditor.policy import Policy
from auditor.policy.declarations import package_key, package_matches
from auditor.records import record

# A Python's tag, the hash that auditwheel adds, and a version before or after the suffix.
_INCIDENTAL = re.compile(r"\.(?:cpython-|cp)\d[\w-]*|-[0-9a-f]{8,32}(?=\.)|(?:\.\d+)+(?=\.dylib$|\.so|$)")


@record
class SlotFile:
    """What one file holds for one platform."""

    artifact: Artifact
    build: Needs

    @cached_property
    def libraries(self) -> list[Library]:
        return self.artifact.libraries_on(self.build.platform)


@record
class FilePair:
    old: SlotFile
    new: SlotFile


@dataclass(eq=False)
class Slot:
    # By Python version, which is empty for all but wheels.
    parts: dict[str, SlotFile] = field(default_factory=dict)

    @property
    def first(self) -> SlotFile:
        return next(iter(self.parts.values()))

    @property
    def artifact(self) -> Artifact:
        return self.first.artifact

    @property
    def channel(self) -> str:
        return self.artifact.channel

    @property
    def platform(self) -> str:
        return self.first.build.platform

    @property
    def pythons(self) -> list[str]:
        return sorted(self.parts, key=lambda python: (numbers(python), python))


_Key = Callable[[Slot], Hashable]
_SURE: tuple[_Key, ...] = (
    lambda slot: (slot.channel, name_of(slot.artifact), slot.platform, slot.artifact.tags),
    lambda slot: (slot.channel, name_of(slot.artifact), slot.platform),
    lambda slot: (slot.channel, slot.artifact.family, slot.platform, slot.first.build.cuda),
)
# These would take the wrong partner where the right one was not read.
_LIKELY: tuple[_Key, ...] = (
    lambda slot: (slot.channel, slot.artifact.family, slot.platform),
    lambda slot: (slot.artifact.manifest.kind, name_of(slot.artifact), slot.platform),
    lambda slot: (slot.artifact.manifest.kind, slot.artifact.family, slot.platform),
)


def pair_up(old: Side, before: list[Slot], new: Side, after: list[Slot]) -> list[tuple[Slot | None, Slot | None]]:
    """Each key is looser than the last, and pairs only slots that are alone with it on their sides."""
    pairs: list[tuple[Slot | None, Slot | None]] = []
    before, after = list(before), list(after)

    def match(key: _Key, *, is_guess: bool = False) -> None:
        partners = _alone_by(key, after)
        for value, was in _alone_by(key, before).items():
            now = partners.get(value)
            if now is None:
                continue
            if is_guess and (_has_gap(new, was) or _has_gap(old, now)):
                continue
            pairs.append((was, now))
            before.remove(was)
            after.remove(now)

    for key in _SURE:
        match(key)
    for key in _LIKELY:
        match(key, is_guess=True)
    if _is_one_file(old) and _is_one_file(new):
        match(lambda slot: slot.platform)
        if not pairs:
            match(lambda slot: None)
    pairs += [(slot, None) for slot in before]
    pairs += [(None, slot) for slot in after]
    return pairs


def _alone_by(key: _Key, slots: list[Slot]) -> dict[Hashable, Slot]:
    """The slots that share their key with no other."""
    sharing = defaultdict(list)
    for slot in slots:
        sharing[key(slot)].append(slot)
    return {value: found[0] for value, found in sharing.items() if len(found) == 1}


def _is_one_file(side: Side) -> bool:
    """A folder of loose libraries is one too."""
    artifacts = side.report.artifacts
    return len(artifacts) == 1 and (side.source == "file" or not artifacts[0].package)


def _has_gap(side: Side, slot: Slot) -> bool:
    return any(problem.channel in ("", slot.channel) or not slot.channel for problem in side.report.problems)


def doubt(side: Side, other: Side, slot: Slot, python: str | None = None) -> str:
    """Why `side` may have this slot of `other`, or its wheel for one Python, after all. Empty when it has not."""
    if _has_gap(side, slot):
        return "was not read whole"
    if _is_in_a_framework(slot) and any(each.manifest.frameworks is None for each in _relatives(side, slot)):
        return "was saved before xcframeworks were read"
    two_folders = side.source == "folder" and other.source == "folder"
    if not (_relatives(side, slot) or _was_asked_for(side, slot) or _is_one_file(side) or two_folders):
        return "does not cover it"
    if _is_listed_unread(side, slot, python) or _has_unreported_libraries(side, slot):
        return "was narrowed, and leaves it out"
    return ""


def _is_in_a_framework(slot: Slot) -> bool:
    return bool(slot.artifact.slices_on(slot.platform))


def _relatives(side: Side, slot: Slot) -> list[Artifact]:
    artifacts = side.report.artifacts
    return [each for each in artifacts if each.channel == slot.channel and each.family == slot.artifact.family]


def _listings(side: Side, slot: Slot) -> list[Listing]:
    return [listing for listing in side.report.listings if listing.channel == slot.channel]


def _was_asked_for(side: Side, slot: Slot) -> bool:
    asked = [listing.package for listing in _listings(side, slot)]
    return package_matches(slot.artifact.package, asked) or package_matches(slot.artifact.meta_package, asked)


def _is_listed_unread(side: Side, slot: Slot, python: str | None) -> bool:
    read = {artifact.file for artifact in side.report.artifacts}
    package = name_of(slot.artifact).rpartition(":")[2]
    pythons = [python] if python else ["", *slot.parts]
    for listing in _listings(side, slot):
        for file in listing.files:
            name = parse_file_name(file.name)
            if name is None or file.name in read or package_key(name.package) != package:
                continue
            fits_platform = not name.platforms or slot.platform in name.platforms
            if fits_platform and tag_python(name.tags) in pythons:
                return True
    return False


def _has_unreported_libraries(side: Side, slot: Slot) -> bool:
    """A report that --platform narrowed keeps a package's other libraries, without their builds."""
    for artifact in _relatives(side, slot):
        held = {artifact.platform_of(library) for library in artifact.libraries}
        reported = {build.platform for build in artifact.builds}
        if slot.platform in held - reported:
            return True
    return False


def plain_name(name: str) -> str:
    """A library's name, less what changes with every release or Python."""
    return _INCIDENTAL.sub("", name.rpartition("/")[2])


def name_of(artifact: Artifact) -> str:
    return package_key(artifact.package or plain_name(artifact.file))


def slots_of(side: Side, selection: Selection, policy: Policy) -> list[Slot]:
    places: dict[tuple[str, str, str], list[Slot]] = defaultdict(list)
    for artifact in side.report.artifacts:
        if side.source == "report" and not _is_selected(artifact, selection):
            continue
        # A package with no library still takes part, on the platforms that it promises.
        for build in artifact.builds or empty_builds(artifact, artifact.platforms or [""], policy):
            if selection.has_platform([build.platform]):
                _place(SlotFile(artifact, build), places[artifact.channel, name_of(artifact), build.platform], side)
    return list(chain.from_iterable(places.values()))


def _place(part: SlotFile, slots: list[Slot], side: Side) -> None:
    """A second file for the same Python, such as one for another manylinux, gets a slot of its own."""
    artifact = part.artifact
    for slot in slots:
        if not same_version(slot.artifact.version, artifact.version):
            raise UsageError(
                f"{side.report.title} holds {artifact.package or artifact.file} {slot.artifact.version} and "
                f"{artifact.version}; give one release on each side"
            )
        held = slot.parts.setdefault(artifact.python, part)
        if held is part or (artifact.sha256 and held.artifact.sha256 == artifact.sha256):
            return
    slots.append(Slot({artifact.python: part}))


def _is_selected(artifact: Artifact, selection: Selection) -> bool:
    return (
        (not selection.channels or artifact.channel in selection.channels)
        and selection.has_package(artifact.package, artifact.meta_package)
        and selection.has_python(artifact.python)
    )
