from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.prose import listed
from auditor.roles import BINDINGS, CORE, role_of


def _check(audit: Audit) -> Outcomes:
    libraries = audit.libraries(lambda library: role_of(library) in (CORE, *BINDINGS))
    if not libraries:
        yield Skip("no core library or language binding")
    for artifact, library in libraries:
        if imported := [found for name in library.imports if (found := audit.policy.nvidia.identify(name))]:
            yield Fault(
                artifact,
                library,
                declared="loads without CUDA",
                source="only providers may import it",
                found=f"imports {listed(found.name for found in imported)}",
                message="Without CUDA, ONNX Runtime does not load at all, even for the CPU. "
                "Move the use into a provider.",
                subjects=tuple(found.stem for found in imported),
            )


RULE = Rule(
    id="cuda-in-core",
    severity="error",
    summary="the core or a language binding imports CUDA",
    checks="The hard imports of the core library and of the Python, Java and Node bindings, for any NVIDIA library.",
    why="GPU packages also serve machines without CUDA, and fall back to the CPU. With such an import they cannot.",
    example="In the Linux wheel of onnxruntime-gpu 1.27.0 the Python module imports libcudart.so.13.",
    remedy="Move the code into the CUDA provider, or load the library late.",
    run=_check,
)
