from auditor.analysis.artifacts import Artifact, expectations
from auditor.analysis.needs import LoadSet
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.model.roles import CUDA_PROVIDER, role_of
from auditor.policy.declarations import Stated, named_majors


def _check(audit: Audit) -> Outcomes:
    builds = [(artifact, each) for artifact, each in audit.load_sets if each.gpu]
    if not builds:
        yield Skip("no GPU build")
    for artifact, each in builds:
        stated = _stated(artifact)
        if not _shows_a_major(each):
            yield Fault(
                artifact,
                each.libraries[0],
                declared=f"CUDA {stated.value}" if stated else "nothing",
                source=stated.source if stated else "",
                found="no evidence of a CUDA major",
                message="No import shows which CUDA it needs, so a mix-up would pass. Try loading it before release.",
                subjects=("no evidence",),
            )
        elif stated is None and audit.self_built:
            yield Unchecked("a self-built file needs --cuda to be held to a major")
        elif stated is None:
            yield Fault(
                artifact,
                each.libraries[0],
                declared="nothing",
                found=named_majors("cuda", each.cuda) if each.cuda else "mixed CUDA majors",
                message="Users are not told which CUDA to install, and a mix-up would pass. "
                "Declare it in ort-audit.toml, or give --cuda.",
                subjects=("no declaration",),
            )


def _stated(artifact: Artifact) -> Stated | None:
    # A wheel built for the wrong CUDA agrees with itself, so ORT's own packages need more than their claims.
    if artifact.official:
        return artifact.declared.get("cuda")
    return next(expectations(artifact, "cuda"), None)


def _shows_a_major(libraries: LoadSet) -> bool:
    """Where there is a CUDA provider, another library's imports do not speak for it."""
    first = libraries.libraries[0]
    if role_of(first) == CUDA_PROVIDER:
        return any(library is first for library, _ in libraries.evidence("cuda"))
    return bool(libraries.evidence("cuda"))


RULE = Rule(
    id="undeclared",
    severity="warning",
    summary="a GPU build has no declared CUDA major, or shows none",
    checks="Every GPU build needs both a declaration and an import that shows its major.",
    why="Without either, cuda-major has nothing to compare, and its silence would look like a pass.",
    example="No declaration is known for the Maven GPU jar from 1.27; 1.29.0 needs CUDA 12 while PyPI's default is 13.",
    remedy="Add a declaration to ort-audit.toml or rules/declarations.toml, or give --cuda.",
    run=_check,
)
