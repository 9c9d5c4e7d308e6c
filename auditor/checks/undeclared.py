from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.checks.majors import named
from auditor.claims import expectations


def _check(audit: Audit) -> Outcomes:
    builds = [(artifact, each) for artifact, each in audit.load_sets if each.gpu]
    if not builds:
        yield Skip("no GPU build")
    for artifact, each in builds:
        # A wheel built for the wrong CUDA agrees with itself, so ORT's own packages need more than their claims.
        stated = artifact.declared.get("cuda") if artifact.official else next(expectations(artifact, "cuda"), None)
        if not each.evidence("cuda"):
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
            yield Skip("a self-built file needs --cuda to be held to a major")
        elif stated is None:
            yield Fault(
                artifact,
                each.libraries[0],
                declared="nothing",
                found=named("cuda", each.cuda) if each.cuda else "mixed CUDA majors",
                message="Users are not told which CUDA to install, and a mix-up would pass. "
                "Declare it in ort-audit.toml, or give --cuda.",
                subjects=("no declaration",),
            )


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
