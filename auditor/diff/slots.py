"""A side, cut into what is compared: one package on one platform."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import Needs
from auditor.analysis.selection import Selection
from auditor.compare.topics import empty_builds
from auditor.diff.inputs import Side
from auditor.errors import UsageError
from auditor.model.library import Library
from auditor.model.versions import numbers, same_version
from auditor.policy import Policy
from auditor.policy.declarations import package_key

# A Python's tag, the hash that auditwheel adds, and a version before or after the suffix.
_INCIDENTAL = re.compile(r"\.(?:cpython-|cp)\d[\w-]*|-[0-9a-f]{8,32}(?=\.)|(?:\.\d+)+(?=\.dylib$|\.so|$)")


def timeless(name: str) -> str:
    """A library's name, less what changes with every release or Python."""
    return _INCIDENTAL.sub("", name.rpartition("/")[2])


@dataclass(frozen=True)
class SlotFile:
    """What one file holds for one platform."""

    artifact: Artifact
    build: Needs

    @cached_property
    def libraries(self) -> list[Library]:
        return self.artifact.libraries_on(self.build.platform)


@dataclass(frozen=True)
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


def name_of(artifact: Artifact) -> str:
    return package_key(artifact.package or timeless(artifact.file))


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
