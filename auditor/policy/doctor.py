"""What doctor knows: rules/doctor.toml, loading.toml, remedies.toml and symptoms.toml."""

import re
from dataclasses import dataclass
from typing import Literal

from auditor.policy.validation import Table


@dataclass(frozen=True, kw_only=True)
class DoctorId(Table):
    id: str
    severity: Literal["error", "warning", "note"]
    summary: str
    why: str
    remedy: str


@dataclass(frozen=True, kw_only=True)
class DoctorIds(Table):
    # By the id of an audit's rule: when doctor reports it.
    shared: dict[str, str]
    own: tuple[DoctorId, ...]


@dataclass(frozen=True)
class PreloadRules(Table):
    oldest_majors: dict[str, int]
    libraries: tuple[str, ...]
    folders: tuple[str, ...]
    shared_folder: str
    shared_folder_mark: str


@dataclass(frozen=True)
class DriverRules(Table):
    library: str
    opened_by: str
    supplied: tuple[str, ...]
    compatibility_folder: str


@dataclass(frozen=True)
class LoadingRules(Table):
    preload: PreloadRules
    driver: DriverRules


@dataclass(frozen=True)
class BaseImage(Table):
    cuda: int
    cudnn: int
    name: str


@dataclass(frozen=True)
class PackageManager(Table):
    program: str
    commands: tuple[str, ...]
    # By the name of a library.
    packages: dict[str, str]


@dataclass(frozen=True)
class RemedyData(Table):
    conda_splits_cuda_since: int
    base_images: tuple[BaseImage, ...]
    package_managers: tuple[PackageManager, ...]


@dataclass(frozen=True, kw_only=True)
class Possibility(Table):
    id: str
    text: str
    paste: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Meaning(Table):
    message: str
    # The likeliest first.
    causes: tuple[Possibility, ...]
    rule: str = ""


@dataclass(frozen=True, kw_only=True)
class Symptom(Meaning):
    when: tuple[str, ...]
    also: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MissingLibrary(Meaning):
    """It holds for one kind of NVIDIA's libraries, or for the names that match a pattern."""

    kind: str = ""
    names: str = ""

    def holds_for(self, name: str, kind: str) -> bool:
        if self.kind:
            return self.kind == kind
        return re.fullmatch(self.names, name.lower()) is not None


@dataclass(frozen=True, kw_only=True)
class Symptoms(Table):
    missing: tuple[MissingLibrary, ...]
    specific: tuple[Symptom, ...]
    general: tuple[Symptom, ...]
