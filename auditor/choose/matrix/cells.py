"""One package of one release on one channel, summed up."""

from collections.abc import Sequence
from itertools import dropwhile
from typing import Literal

from auditor.analysis.needs import Needs
from auditor.compare.entries import Entry, Flaw
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.policy.declarations import majors_text
from auditor.prose import listed
from auditor.records import record

# Worst first. A build that was not read never passes: it has a "known error", or is "unread".
VERDICTS = ("fail", "known error", "incomplete", "warn", "pass", "unread")


@record(kw_only=True)
class CellBuild:
    """A cell's build for one platform."""

    platform: str
    glibc: str
    gpus: str
    verdict: str
    evidence: Entry


@record(kw_only=True)
class Cell:
    release: str
    channel: str
    package: str
    basis: str
    # As found, or else as declared. Empty when neither says.
    cuda: tuple[int, ...]
    cudnn: tuple[int, ...]
    verdict: str
    builds: tuple[CellBuild, ...]

    @property
    def measured(self) -> bool:
        return self.builds[0].evidence.measured

    @property
    def raised_cuda(self) -> str:
        """Such as 12.8+, where a build does not run with the first release of its major."""
        return majors_text("cuda", (), max((build.evidence.cuda_minor for build in self.builds), key=numbers))

    @property
    def errors(self) -> list[Flaw]:
        errors = []
        for build in self.builds:
            errors += build.evidence.errors
        return list(dict.fromkeys(errors))

    @property
    def mismatches(self) -> list[Flaw]:
        """One error for each wrong major, however many platforms have it."""
        by_majors = {}
        for flaw in self.errors:
            if flaw.is_mismatch:
                by_majors[flaw.declared, flaw.found] = flaw
        return list(by_majors.values())


def cell_of(release: str, entries: Sequence[Entry], policy: Policy) -> Cell:
    builds = tuple(_build_of(entry, policy) for entry in entries)
    return Cell(
        release=release,
        channel=entries[0].channel,
        package=entries[0].package,
        basis=entries[0].basis,
        cuda=_majors(entries, "cuda"),
        cudnn=_majors(entries, "cudnn"),
        verdict=min((build.verdict for build in builds), key=VERDICTS.index),
        builds=builds,
    )


def _build_of(entry: Entry, policy: Policy) -> CellBuild:
    return CellBuild(
        platform=entry.platform or "any",
        glibc=entry.least_glibc,
        gpus=served_gpus(entry, policy),
        verdict=_verdict(entry),
        evidence=entry,
    )


def _majors(entries: Sequence[Entry], topic: Literal["cuda", "cudnn"]) -> tuple[int, ...]:
    majors: set[int] = set()
    for entry in entries:
        majors.update(entry.majors(topic))
    return tuple(sorted(majors))


def _verdict(entry: Entry) -> str:
    if not entry.measured:
        return "known error" if entry.errors else "unread"
    if entry.errors:
        return "fail"
    if not entry.complete:
        return "incomplete"
    if all(flaw.excused for flaw in entry.flaws):
        return "pass"
    return "warn"


def served_gpus(needs: Needs, policy: Policy) -> str:
    """Such as "T4, A100, RTX 5090 (partly); not H100", or "T4 and later"."""
    if needs.unread_gpus:
        return "unknown"
    targets = needs.targets
    coverages = [targets.coverage(gpu) for gpu in targets.worth_naming(policy.gpus)]
    coverages = list(dropwhile(lambda each: each.extent == "none", coverages))
    if not coverages:
        return listed(targets.cubin)
    unbroken = []
    while targets.serves_future_gpus and coverages and coverages[-1].extent == "whole":
        unbroken.append(coverages.pop())
    served, holes = [], []
    for each in coverages:
        if each.extent == "none":
            holes.append(each.gpu.name)
        else:
            served.append(each.gpu.name + (" (partly)" if each.extent == "part" else ""))
    if unbroken:
        served.append(f"{unbroken[-1].gpu.name} and later")
    return ", ".join(served) + (f"; not {listed(holes, len(holes), ' or ')}" if holes else "")
