"""rules/doctor.toml: what each id of doctor's findings means."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from auditor.policy import read_rules
from auditor.policy.validation import Table, validated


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


@cache
def load_doctor_ids() -> DoctorIds:
    return validated(DoctorIds, read_rules("doctor"), "rules/doctor.toml")
