"""What makes two findings the same fault. Baselines, waivers, `also_in` and the scan all go by this.

Stored reports and filed issues hold hashes of these spellings. A change to one files every issue a second time.
"""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple, Self

from auditor.model.platforms import selects, system_of
from auditor.policy.declarations import package_key
from auditor.policy.gpus import Coverage, Gpu, find_gpu

if TYPE_CHECKING:
    from auditor.analysis.findings import Finding

Severity = Literal["error", "warning", "note"]

# How a configuration names plain PTX among GPUs. The driver compiles it for GPUs that do not exist yet.
FUTURE = "future"
# What changes in a member's path from one release or one Python to the next.
_INCIDENTAL = re.compile(r"\d+(\.\d+)+|(?<=cpython-)\d+t?|(?<=\.cp)\d+t?|(?<=napi-v)\d+")
_GPU = re.compile(r"sm_(?P<sm>\d{1,10})(?P<partly> partly)?(?P<driver> driver.*)?")


class Subject(str):
    """What exactly is at fault, in words that do not change with the version: "CUDA 12", "sm_90", a library's name.

    A rule may give any text. The kinds that other code must recognise are spelled, and read, only here.
    """

    FUTURE_GPUS: ClassVar[str] = "PTX"
    SIZE: ClassVar[str] = "size"
    BROKEN_FILE: ClassVar[str] = "broken file"

    @classmethod
    def of_gpu(cls, gpu: Gpu) -> Self:
        return cls(f"sm_{gpu.sm}")

    @classmethod
    def of_gap(cls, gap: Coverage) -> Self:
        """A gap that has grown to the whole GPU is another fault."""
        return cls(f"sm_{gap.gpu.sm} partly") if gap.extent == "part" else cls.of_gpu(gap.gpu)

    @classmethod
    def of_driver(cls, gpu: Gpu, driver: str = "") -> Self:
        return cls(f"sm_{gpu.sm} driver {driver}".strip())

    @classmethod
    def of_gpu_named(cls, name: str, gpus: Iterable[Gpu]) -> Self:
        """As a configuration names it. Raises UsageError for a name that is not known."""
        if name.strip().lower() in (FUTURE, cls.FUTURE_GPUS.lower()):
            return cls(cls.FUTURE_GPUS)
        return cls.of_gpu(find_gpu(gpus, name))

    @property
    def is_gpu(self) -> bool:
        return self == self.FUTURE_GPUS or bool(_GPU.fullmatch(self))

    def missing_code(self, gpus: Iterable[Gpu]) -> str:
        """For a GPU that lacks code: what lacks it, such as "some kernels on H100 (sm_90)". Otherwise empty."""
        if self == self.FUTURE_GPUS:
            return "future GPUs"
        match = _GPU.fullmatch(self)
        if match and not match["driver"]:
            for gpu in gpus:
                if gpu.sm == int(match["sm"]):
                    return f"some kernels on {gpu}" if match["partly"] else str(gpu)
        return ""

    def names(self, part: str) -> bool:
        """Whether a GPU or a Python is one of its parts, as in "3.11 win-x64" and "sm_90 driver 570"."""
        return part in self.split()

    def is_on(self, selector: str) -> bool:
        """Whether one of its parts is such a platform. `selects` would take any bare word for a system."""
        return any(selects(selector, part) and ("-" in part or part == system_of(selector)) for part in self.split())

    def is_same_as(self, other: "Subject") -> bool:
        """Across rules: one's "glibc 2.28" is another's GLIBC_2.28."""
        return self.lower().replace("_", " ") == other.lower().replace("_", " ")


class Aspect(StrEnum):
    """A finding that is in no file has a word in brackets as its member. These are the ones that other code knows."""

    PACKAGE = "(package)"
    PLATFORMS = "(platforms)"
    WHEEL_GRID = "(wheel grid)"
    SINCE_LAST_RELEASE = "(since the last release)"


def is_aspect(member: str) -> bool:
    return member.startswith("(") and member.endswith(")")


class FaultKey(NamedTuple):
    rule: str
    channel: str
    package: str
    platform: str
    member: str
    # Empty where the rule names none. The place then stands for the fault.
    subject: Subject


def fault_keys(finding: "Finding") -> set[FaultKey]:
    """What identifies a fault in any version: one key for each of its subjects."""
    member = timeless_path(finding.member, finding.version)
    place = (finding.rule, finding.channel, package_key(finding.package), finding.platform, member)
    return {FaultKey(*place, timeless(subject, finding.version)) for subject in finding.subjects or ("",)}


def timeless(subject: str, version: str) -> Subject:
    return Subject(subject.replace(version, "0.0") if version else subject)


def timeless_path(path: str, version: str = "") -> str:
    return _INCIDENTAL.sub("#", timeless(path, version))
