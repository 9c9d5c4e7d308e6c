"""What a slip is, and the edits that slips are made of."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from benchmarks.slips.package import Member, Package, unpacked

Step = Literal[
    "control", "configure", "compile", "link", "strip", "patchelf", "sign", "stage", "pack", "rename", "upload"
]
Edit = Callable[[Package], None]
Damage = Callable[[bytes], bytes]
Source = Callable[[], Package]


@dataclass(frozen=True)
class Base:
    """A sound package."""

    name: str
    source: Source
    # The package that is uploaded with it, and that it cannot run without.
    companion: Source | None = None

    def slip(
        self, name: str, step: Step, *edits: Edit, file: Damage | None = None, breaks: str = "", risks: str = ""
    ) -> "Slip":
        return Slip(f"{self.name}-{name}", step, self, edits, file, breaks, risks)

    def untouched(self) -> "Slip":
        return self.slip("untouched", "control")


@dataclass(frozen=True)
class Slip:
    """A control must pass, and any other must not."""

    name: str
    step: Step
    base: Base
    edits: tuple[Edit, ...]
    # Done to the packed file.
    file_damage: Damage | None
    # Harm that no trial on Linux shows.
    breaks: str
    # Such harm, for which a warning is enough.
    risks: str


def remove(pattern: str) -> Edit:
    def edit(package: Package) -> None:
        for name in package.find(pattern):
            del package.members[name]

    return edit


def move(old: str, new: str) -> Edit:
    """`old` is a regular expression for a part of the members' paths."""

    def edit(package: Package) -> None:
        moved = {re.sub(old, new, name): member for name, member in package.members.items()}
        if moved.keys() == package.members.keys():
            raise LookupError(f"{package.file_name} has no path with {old}")
        package.members = moved

    return edit


def change(pattern: str, damage: Damage) -> Edit:
    def edit(package: Package) -> None:
        for name in package.find(pattern):
            content = package.members[name].content
            damaged = damage(content)
            if damaged == content:
                raise LookupError(f"{name} was left as it was")
            package.members[name] = Member.of(damaged)

    return edit


def rewrite(pattern: str, old: str, new: str) -> Edit:
    """`old` is a regular expression for a part of a text file."""
    return change(pattern, lambda content: re.sub(old.encode(), new.encode(), content))


def add(name: str, content: bytes) -> Edit:
    def edit(package: Package) -> None:
        package.members[name] = Member.of(content)

    return edit


def link(pattern: str, target: str) -> Edit:
    def edit(package: Package) -> None:
        for name in package.find(pattern):
            package.members[name] = Member.of(target.encode(), is_link=True)

    return edit


def overwrite(pattern: str, by: str, of: Source | None = None) -> Edit:
    """Puts another member, of this package or of another, in a member's place."""

    def edit(package: Package) -> None:
        donor = of() if of else package
        package.members |= dict.fromkeys(package.find(pattern), donor.member(by))

    return edit


def copy(pattern: str, name: str) -> Edit:
    def edit(package: Package) -> None:
        package.members[name] = package.member(pattern)

    return edit


def wrong_checksum(pattern: str) -> Edit:
    def edit(package: Package) -> None:
        for name in package.find(pattern):
            member = package.members[name]
            package.members[name] = replace(member, crc=member.crc ^ 1)

    return edit


def inside(pattern: str, *edits: Edit) -> Edit:
    """Edits an archive that the package holds."""

    def repacked(content: bytes) -> bytes:
        inner = unpacked("inner.zip", content)
        for edit in edits:
            edit(inner)
        return inner.packed()

    return change(pattern, repacked)


def rename_file(old: str, new: str) -> Edit:
    def edit(package: Package) -> None:
        if old not in package.file_name:
            raise LookupError(f"{package.file_name} has no {old}")
        package.file_name = package.file_name.replace(old, new)

    return edit


def keep_record(package: Package) -> None:
    package.keeps_record = True


def reverse_order(package: Package) -> None:
    package.members = dict(reversed(package.members.items()))
