from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits
from auditor.model.library import Library
from auditor.model.platforms import load_failure
from auditor.policy.declarations import named_majors
from auditor.policy.nvidia import NvidiaLibrary
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    if not any(each.evidence("cuda") for _, each in audit.load_sets):
        yield Skip("no library shows a CUDA major")
    for artifact, each in audit.load_sets:
        if not each.mixed:
            continue
        evidence = each.evidence("cuda")
        sides = _sides(evidence)
        needs = [named_majors("cuda", majors) for majors in sides]
        stated = artifact.declared.get("cuda")
        yield Fault(
            artifact,
            evidence[0][0],
            declared=f"CUDA {stated.value}" if stated else "one CUDA major",
            source=stated.source if stated else "",
            found=listed(needs, last=" and "),
            evidence="; ".join(sides.values()),
            message=f"No single CUDA has all of these, so loading fails with {load_failure(each.platform)}. "
            "Package libraries from one build.",
            subjects=tuple(needs),
        )


def _sides(evidence: list[tuple[Library, NvidiaLibrary]]) -> dict[frozenset[int], str]:
    """One import for each set of majors, oldest first."""
    examples: dict[frozenset[int], str] = {}
    for library, found in evidence:
        examples.setdefault(found.majors, f"{library.name} imports {found.name}")
    # A name that fits several majors, as curand's does, is no part of the story unless it is all there is.
    telling = [majors for majors in examples if len(majors) == 1]
    if len(telling) < 2:
        telling = list(examples)
    return {majors: examples[majors] for majors in sorted(telling, key=sorted)}


RULE = Rule(
    id="cuda-mixed",
    severity="error",
    summary="libraries that load together need different CUDA majors",
    checks="The CUDA imports of all libraries for one platform in one folder must have a major in common.",
    why="Whichever CUDA a user installs, one of the libraries cannot load.",
    example="The CUDA 11 and CUDA 12 builds of 1.18.0 have the same file names, so a packaging job can take the CUDA "
    "provider from one and the TensorRT provider from the other.",
    remedy="Package the output of one build, from a clean folder.",
    run=_check,
    traits=Traits(topic="cuda"),
)
