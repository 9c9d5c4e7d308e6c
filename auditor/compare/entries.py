"""What the catalogue knows of one package, at one version, on one channel and one platform."""

import posixpath
from collections.abc import Callable, Iterable
from dataclasses import field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal

from auditor.analysis.faults import Severity, fault_keys, timeless, timeless_path
from auditor.analysis.needs import Needs
from auditor.model.versions import Version, in_order, numbers
from auditor.policy.channels import ORT
from auditor.policy.declarations import Stated
from auditor.records import record

if TYPE_CHECKING:
    from auditor.analysis.findings import Finding


@record(kw_only=True)
class Flaw:
    """A finding of an audit, or a fault that users reported."""

    rule: str
    severity: Severity
    declared: str = ""
    found: str
    evidence: str = ""
    # Where it was reported. Empty for what an audit found.
    reported: str = ""
    excused: bool = False
    # The names of the libraries that have it, and the subjects of their findings.
    members: tuple[str, ...] = field(default=(), compare=False)
    subjects: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_mismatch(self) -> bool:
        return self.rule.endswith("-major")

    def keys(self, version: str) -> set[tuple[str, str]]:
        """The member's name and the subject, as `fault_keys` spells them."""
        members = [timeless_path(member, version) for member in self.members]
        return {(member, timeless(subject, version)) for member in members for subject in self.subjects or ("",)}

    def __str__(self) -> str:
        text = self.found
        if self.is_mismatch:
            text += f" where {self.declared} was declared"
        if self.reported:
            return f"{text} ({self.rule}, reported)"
        return f"{text} ({self.rule})"


@record(kw_only=True)
class Place:
    channel: str
    # The package that people ask for: Gpu, never its part Gpu.Linux.
    package: str
    version: str
    # Empty for a part that every platform gets, such as NuGet's Managed.
    platform: str = ""
    # Empty for a package that rules/ does not know.
    product: str = ORT
    # The provider that its name promises, other than CUDA.
    flavour: str = ""

    @cached_property
    def release(self) -> Version:
        """A file with no version sorts before every release."""
        return Version.parse(self.version) or Version((), 0, (), self.version)

    @property
    def key(self) -> tuple[str, str, Version, str]:
        return self.channel, self.package, self.release, self.platform


@record(kw_only=True)
class Wheels(Place):
    """What a channel lists for one platform: wheels, or a release archive."""

    # Empty for a file that serves any Python, or none.
    pythons: tuple[str, ...]
    # The oldest manylinux tag. pip refuses the wheel on anything older.
    tag_glibc: str = ""


@record(kw_only=True)
class Entry(Needs, Place):
    """A build's Needs, with where it was published and what is wrong with it."""

    platform: str = ""
    glibc: str = ""
    macos: str = ""
    declared: dict[str, Stated] = field(default_factory=dict)
    flaws: tuple[Flaw, ...] = ()
    # The file that was read. For a build that is only declared it is empty, as are its Needs and the facts that follow.
    file: str = ""
    sha256: str = ""
    complete: bool = True
    # Of the whole file, in bytes. 0 when it is not known.
    size: int = 0
    imports: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    # False on a feed whose wheels were never listed: `pythons` are then those of the default index, or none.
    listed: bool = True
    # How a build that was not measured is known to exist.
    source: str = ""

    NOT_IN_JSON: ClassVar[tuple[str, ...]] = ("mixed", "topics", "unread_gpus")

    @property
    def measured(self) -> bool:
        return bool(self.file)

    @property
    def errors(self) -> list[Flaw]:
        return [flaw for flaw in self.flaws if flaw.severity == "error" and not flaw.excused]

    @property
    def basis(self) -> str:
        return "measured" if self.measured else "declared only"

    def majors(self, topic: Literal["cuda", "cudnn"]) -> tuple[int, ...]:
        """The declaration stands in where nothing was measured, and for cuDNN, which new builds load late."""
        found = self.cuda if topic == "cuda" else self.cudnn
        if found or topic not in self.declared:
            return found
        if self.measured and topic == "cuda":
            return ()
        return (int(self.declared[topic].value),)

    @property
    def least_glibc(self) -> str:
        needed = super().least_glibc
        if not needed and self.platform.startswith("linux") and "glibc" in self.declared:
            return self.declared["glibc"].value
        return needed

    def had(self, finding: "Finding") -> bool:
        """A fault that has spread to another library, or has gained a subject, is not the same fault."""
        flaws = [flaw for flaw in self.flaws if flaw.rule == finding.rule]
        known = {key for flaw in flaws for key in flaw.keys(self.version)}
        keys = {(posixpath.basename(key.member), key.subject) for key in fault_keys(finding)}
        # Where neither members nor subjects were stored, the words are all that there is.
        words = {timeless(flaw.found, self.version) for flaw in flaws if not flaw.subjects and not flaw.members}
        return keys <= known or timeless(finding.found, finding.version) in words


@record(kw_only=True)
class Catalogue:
    """The stored form: only what audits measured and indexes listed."""

    schema: Literal[1] = 1
    builds: tuple[Entry, ...]
    wheels: tuple[Wheels, ...] = ()

    def updated(self, newer: "Catalogue") -> "Catalogue":
        """A newer reading of a build replaces the older one. Lists of files add up, as each may be only a part."""
        builds = {entry.key: entry for entry in (*self.builds, *newer.builds)}
        return Catalogue(
            builds=tuple(builds[key] for key in sorted(builds)), wheels=joined_wheels([*self.wheels, *newer.wheels])
        )

    def where(self, wanted: Callable[[Place], bool]) -> "Catalogue":
        return Catalogue(builds=tuple(filter(wanted, self.builds)), wheels=tuple(filter(wanted, self.wheels)))


def joined_wheels(rows: Iterable[Wheels]) -> tuple[Wheels, ...]:
    """One row for each release and platform, with all of its Pythons and the highest of their tags."""
    joined: dict[tuple[str, str, Version, str], Wheels] = {}
    for row in rows:
        known = joined.get(row.key, row)
        highest = max(known, row, key=lambda each: numbers(each.tag_glibc))
        joined[row.key] = replace(highest, pythons=in_order(known.pythons + row.pythons))
    return tuple(joined[key] for key in sorted(joined))
