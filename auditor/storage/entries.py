"""What is known of one package, at one version, on one channel and one platform."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from auditor.analysis.findings import Severity
from auditor.model.versions import Version, in_order, numbers
from auditor.policy.channels import ORT
from auditor.policy.declarations import Stated
from auditor.policy.gpus import Targets


@dataclass(frozen=True, kw_only=True)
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

    def __str__(self) -> str:
        text = self.found
        if self.is_mismatch:
            text += f" where {self.declared} was declared"
        if self.reported:
            return f"{text} ({self.rule}, reported)"
        return f"{text} ({self.rule})"


@dataclass(frozen=True, kw_only=True)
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


@dataclass(frozen=True, kw_only=True)
class Wheels(Place):
    """What a channel lists for one platform: wheels, or a release archive."""

    # Empty for a file that serves any Python, or none.
    pythons: tuple[str, ...]
    # The oldest manylinux tag. pip refuses the wheel on anything older.
    tag_glibc: str = ""


@dataclass(frozen=True, kw_only=True)
class Entry(Place):
    gpu: bool = False
    declared: dict[str, Stated] = field(default_factory=dict)
    flaws: tuple[Flaw, ...] = ()
    # The file that was read. For a build that is only declared it is empty, as are the facts that follow.
    file: str = ""
    sha256: str = ""
    complete: bool = True
    cuda: tuple[int, ...] = ()
    cudnn: tuple[int, ...] = ()
    tensorrt: tuple[int, ...] = ()
    glibc: str = ""
    macos: str = ""
    # The newest toolset among the libraries that use the Visual C++ runtime.
    msvc: str = ""
    # Those that it has as libraries of their own. None where they were not looked for.
    providers: tuple[str, ...] | None = None
    # Those that are linked into its core, as DirectML is. None where the core was not read far enough to tell.
    built_in: tuple[str, ...] | None = ()
    # The .NET target frameworks, less their SDK level: net9.0-android.
    frameworks: tuple[str, ...] = ()
    # Of the whole file, in bytes. 0 when it is not known.
    size: int = 0
    targets: Targets = field(default_factory=Targets)
    imports: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    tag_glibc: str = ""
    tag_macos: str = ""
    # False on a feed whose wheels were never listed: `pythons` are then those of the default index, or none.
    listed: bool = True
    # How a build that was not measured is known to exist.
    source: str = ""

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
        if not self.platform.startswith("linux"):
            return ""
        needed = max(self.glibc, self.tag_glibc, key=numbers)
        if not needed and "glibc" in self.declared:
            return self.declared["glibc"].value
        return needed

    @property
    def least_macos(self) -> str:
        return max(self.macos, self.tag_macos, key=numbers)

    @property
    def floors(self) -> dict[str, str]:
        """By topic. Empty for one that does not apply."""
        return {"glibc": self.least_glibc, "macos": self.least_macos}


@dataclass(frozen=True, kw_only=True)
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
