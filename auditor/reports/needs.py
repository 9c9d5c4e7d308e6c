"""The table's `declared` and `found`: NVIDIA's majors for a GPU build, and the system's floors for any other."""

from collections import defaultdict
from typing import NamedTuple

from auditor.analysis.artifacts import Artifact
from auditor.analysis.claims import expectations, macos_floor
from auditor.analysis.needs import Needs
from auditor.model.versions import numbers
from auditor.policy.declarations import TOPIC_NAMES, named_majors
from auditor.prose import listed

NOTHING = "-"


class Figures(NamedTuple):
    declared: str
    found: str


def gpu_needs(artifact: Artifact, build: Needs) -> Figures:
    declared = []
    for topic in ("cuda", "cudnn"):
        stated = next(expectations(artifact, topic), None)
        if stated:
            declared.append(f"{TOPIC_NAMES[topic]} {stated.value}")
    if build.mixed:
        found = ["mixed CUDA"]
    elif build.cuda:
        found = [named_majors("cuda", build.cuda)]
    else:
        found = ["CUDA unknown"]
    if build.cudnn:
        found.append(named_majors("cudnn", build.cudnn))
    return Figures(listed(declared) or NOTHING, listed(found))


def system_needs(builds: list[tuple[Artifact, Needs]]) -> Figures:
    """Of builds that share a row, the highest of each floor."""
    floors = defaultdict(list)
    needs = defaultdict(list)
    for artifact, build in builds:
        glibc = ("glibc", artifact.declared.get("glibc"), build.glibc)
        macos = ("macos", macos_floor(artifact), build.macos)
        for topic, floor, need in (glibc, macos):
            if need:
                needs[topic].append(need)
            if need and floor:
                floors[topic].append(floor.value)
    if needs:
        return Figures(_highest(floors) or NOTHING, _highest(needs))
    if any(artifact.libraries for artifact, _ in builds):
        return Figures(NOTHING, NOTHING)
    return Figures(NOTHING, "no libraries")


def _highest(versions: dict[str, list[str]]) -> str:
    return listed(f"{TOPIC_NAMES[topic]} {max(versions[topic], key=numbers)}" for topic in sorted(versions))
