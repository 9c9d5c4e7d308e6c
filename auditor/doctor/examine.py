"""Every check of one install."""

from collections.abc import Iterator
from dataclasses import replace

from auditor.doctor import remedies
from auditor.doctor.case import Case
from auditor.doctor.hardware import hardware_causes
from auditor.doctor.layout import layout_causes
from auditor.doctor.nvidia import mark_whereabouts, nvidia_causes
from auditor.doctor.process import Load
from auditor.doctor.results import Cause
from auditor.doctor.stock import Stock
from auditor.doctor.system import system_causes
from auditor.facts import Problem
from auditor.findings import Skipped
from auditor.prose import listed
from auditor.roles import PROVIDER


def examine(case: Case) -> list[Cause | Skipped | Problem]:
    """Where one error calls for another release, no remedy reinstalls this one."""
    outcomes, again = list(_outcomes(case)), remedies.reinstall(case)
    steps = (
        each.remedy[0] for each in outcomes if isinstance(each, Cause) and each.severity == "error" and each.remedy
    )
    other = next((step for step in steps if step != again and remedies.uninstall(case) in step.paste), again)
    return [
        replace(each, remedy=(other,)) if isinstance(each, Cause) and each.remedy == (again,) else each
        for each in outcomes
    ]


def _outcomes(case: Case) -> Iterator[Cause | Skipped | Problem]:
    yield from layout_causes(case)
    stock = Stock(case)
    for load in case.loads:
        mark_whereabouts(case, stock, load)
        if case.is_required(load):
            yield from (Problem(link.node.path, link.node.detail) for link in load.links if link.node.state == "unread")
            yield from nvidia_causes(case, stock, load)
            yield from system_causes(case, load)
        elif not load.succeeds and load.module.role.startswith(PROVIDER):
            yield _optional(load)
    yield from hardware_causes(case)


def _optional(load: Load) -> Cause:
    name = load.module.role.removeprefix(PROVIDER)
    lacking = listed((link.node.name for link in load.faults if not link.node.late), 4)
    message = f"The {name} provider would not load ({lacking}). That matters only if you use it: --provider {name}."
    return Cause("optional-provider", message, member=load.module.name, severity="note")
