"""What the rules for the CUDA, cuDNN and TensorRT majors share."""

from collections.abc import Callable

from auditor.analysis.artifacts import Artifact
from auditor.analysis.claims import expectations
from auditor.analysis.needs import LoadSet
from auditor.checks.base import Audit, Fault, Outcomes, Skip, Unchecked
from auditor.model.library import Library
from auditor.policy.declarations import TOPIC_NAMES, Stated, named_majors
from auditor.policy.nvidia import Family, NvidiaLibrary
from auditor.prose import listed


def load_failure(platform: str) -> str:
    return "error 126" if platform.startswith("win") else '"cannot open shared object file"'


def wrong_majors(audit: Audit, family: Family, hint: Callable[[Artifact, LoadSet], str] | None = None) -> Outcomes:
    name = TOPIC_NAMES[family]
    users = [(artifact, each) for artifact, each in audit.load_sets if each.majors(family)]
    if not users:
        yield Skip(f"no library shows a {name} major")
    for artifact, each in users:
        expected = list(expectations(artifact, family))
        if not expected:
            yield Unchecked(
                f"no {name} major is declared for {artifact.package or artifact.file} {artifact.version}".strip()
            )
        unmet = [stated for stated in expected if _contradicting(each, family, stated)]
        if unmet:
            yield _fault(artifact, each, family, unmet[0], hint(artifact, each) if hint else "")


def _contradicting(libraries: LoadSet, family: Family, stated: Stated) -> list[tuple[Library, NvidiaLibrary]]:
    major = int(stated.value)
    return [(library, found) for library, found in libraries.evidence(family) if major not in found.majors]


def _fault(artifact: Artifact, libraries: LoadSet, family: Family, stated: Stated, hint: str) -> Fault:
    imports = _contradicting(libraries, family, stated)
    library, _ = imports[0]
    expected = f"{TOPIC_NAMES[family]} {stated.value}"
    needed = named_majors(family, libraries.majors(family))
    if stated != artifact.declared.get(family):
        remedy = "Rebuild it, so that the package says what its libraries need."
    elif artifact.channel:
        remedy = f"Publish the {expected} build on this channel."
    else:
        remedy = f"Publish the {expected} build."
    return Fault(
        artifact,
        library,
        declared=expected,
        source=stated.source,
        found=needed,
        evidence=listed(found.name for owner, found in imports if owner is library),
        message=f"With {expected} installed, loading fails with {load_failure(libraries.platform)}. {remedy}{hint}",
        subjects=(needed,),
    )
