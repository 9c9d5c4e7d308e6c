from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.loader.package import Linkage
from auditor.loader.search import base_name
from auditor.loader.walk import Node
from auditor.model.roles import BINDINGS, CORE, role_of, role_of_name
from auditor.policy.nvidia import Nvidia, NvidiaLibrary
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    if not audit.libraries(lambda library: role_of(library) in (CORE, *BINDINGS)):
        yield Skip("no core library or language binding")
    for artifact in audit.artifacts:
        yield from _preloaded(artifact, audit.policy.nvidia)
    for linkage in audit.linkage:
        artifact = linkage.artifact
        # Before it had a library of its own, the CUDA provider was linked into the core.
        if not artifact.cuda_package or audit.policy.providers.has_cuda_library(artifact.release):
            yield from _imported(linkage, audit.policy.nvidia)


def _imported(linkage: Linkage, nvidia: Nvidia) -> Outcomes:
    for linked in linkage.libraries:
        artifact, library = linkage.artifact, linked.library
        if not linked.load or role_of(library) not in (CORE, *BINDINGS):
            continue
        importers = _nvidia_importers(linked.load.root, nvidia)
        if importers:
            yield Fault(
                artifact,
                library,
                declared="loads without CUDA",
                source="only providers may import it",
                found=f"imports {listed(needed.name for needed in importers)}",
                evidence=listed(f"through {name}" for name in importers.values() if name != library.name),
                message="Without CUDA, ONNX Runtime does not load at all, even for the CPU. "
                "Move the use into a provider.",
                subjects=tuple(needed.stem for needed in importers),
            )


def _preloaded(artifact: Artifact, nvidia: Nvidia) -> Outcomes:
    """The old GPU wheels load CUDA from this script on purpose."""
    names = [name for name in artifact.manifest.preloads if nvidia.identify(name)]
    if names and artifact.official and not artifact.cuda_package:
        yield Fault(
            artifact,
            member="onnxruntime/capi/_ld_preload.py",
            declared="loads without CUDA",
            source="the package's name",
            found=f"loads {listed(names)}",
            message="Without CUDA, the import fails. The script is left from a GPU build; package from a clean one.",
            subjects=tuple(names),
        )


def _nvidia_importers(start: Node, nvidia: Nvidia) -> dict[NvidiaLibrary, str]:
    """NVIDIA's libraries that loading `start` brings in, each with the shipped library that imports it."""
    importers: dict[NvidiaLibrary, str] = {}
    pending = [start]
    for importer in pending:
        for node in importer.needs:
            needed = nvidia.identify(node.name)
            if needed and not node.late:
                importers.setdefault(needed, base_name(importer.path))
            # A binding is not blamed for the core, which has a finding of its own.
            if role_of_name(node.name) != CORE:
                pending.append(node)
    return importers


RULE = Rule(
    id="cuda-in-core",
    severity="error",
    summary="the core or a language binding imports CUDA",
    checks="The hard imports of the core library and of the Python, Java and Node bindings, for any NVIDIA library, "
    "also by way of another library in the package. A wheel that is not for CUDA must not preload it either.",
    why="GPU packages also serve machines without CUDA, and fall back to the CPU. With such an import they cannot.",
    example="In the Linux wheel of onnxruntime-gpu 1.27.0 the Python module imports libcudart.so.13.",
    remedy="Move the code into the CUDA provider, or load the library late.",
    run=_check,
)
