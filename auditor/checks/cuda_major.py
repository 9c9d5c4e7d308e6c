from collections.abc import Callable

from auditor.analysis.artifacts import Artifact, expectations
from auditor.analysis.needs import LoadSet
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.checks.formats.npm import fetched_cuda_faults
from auditor.model.library import Library
from auditor.model.platforms import load_failure
from auditor.policy.declarations import TOPIC_NAMES, Stated, named_majors
from auditor.policy.nvidia import Family, NvidiaLibrary
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    yield from wrong_majors(audit, "cuda", lambda artifact, libraries: _where_it_belongs(audit, artifact, libraries))
    for artifact in audit.artifacts:
        yield from fetched_cuda_faults(audit, artifact)


def _where_it_belongs(audit: Audit, artifact: Artifact, libraries: LoadSet) -> str:
    policy, version = audit.policy, artifact.release
    if not artifact.official or version is None:
        return ""
    here = policy.channels[artifact.channel]
    if here.protocol == "github":
        return f" This one belongs in an archive named for CUDA {max(libraries.cuda)}."
    fitting = []
    for name, channel in policy.channels.items():
        if name == artifact.channel or (channel.protocol, channel.nightly) != (here.protocol, here.nightly):
            continue
        if channel.releases and name not in policy.side_feeds(version):
            continue
        stated = policy.declared(name, artifact.package, version).get("cuda")
        if stated and int(stated.value) in libraries.cuda:
            fitting.append(name)
    if not fitting:
        return ""
    return f" This one belongs on {listed(fitting, last=' or ')}."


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
            yield _wrong_major(artifact, each, family, unmet[0], hint(artifact, each) if hint else "")


def _contradicting(libraries: LoadSet, family: Family, stated: Stated) -> list[tuple[Library, NvidiaLibrary]]:
    major = int(stated.value)
    return [(library, found) for library, found in libraries.evidence(family) if major not in found.majors]


def _wrong_major(artifact: Artifact, libraries: LoadSet, family: Family, stated: Stated, hint: str) -> Fault:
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
        demanded=(stated.value,),
    )


RULE = Rule(
    id="cuda-major",
    severity="error",
    summary="the imports mean another CUDA major than the declared one",
    checks="Each CUDA import allows some majors (cufft 11 means CUDA 12), and the build's major is the one that all "
    "allow. It is held to the channel's declaration, and to the package's own name and build info. Strings in a "
    "binary are never evidence. The CUDA that onnxruntime-node's install script names must be that of the NuGet "
    "package which it fetches.",
    why="A user who installs the declared CUDA cannot load the provider, and the loader's message does not say why.",
    example="The NuGet GPU package of 1.18.0 was a CUDA 12 build where CUDA 11 was declared.",
    remedy="Publish the build for the declared major. The finding names the channel where this build belongs.",
    run=_check,
    traits=Traits(topic="cuda"),
)
