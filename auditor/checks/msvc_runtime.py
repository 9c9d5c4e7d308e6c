from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.model.library import Library
from auditor.policy.systems import CPP_RUNTIME


def _check(audit: Audit) -> Outcomes:
    toolset = audit.policy.systems.mutex_toolset
    libraries = audit.libraries(_imports_cpp_runtime)
    if not libraries:
        yield Skip("no library imports msvcp140.dll")
    for artifact, library in libraries:
        stated = artifact.declared.get("msvc")
        if stated is None:
            yield Unchecked(f"no Visual C++ runtime is declared for {artifact.package or artifact.file}")
        elif audit.policy.systems.runtime_too_old(stated.value, library):
            yield Fault(
                artifact,
                library,
                declared=f"Visual C++ runtime {stated.value}",
                source=stated.source,
                found=f"toolset {library.linker}",
                message=f"With an msvcp140.dll older than {toolset} it loads, and may crash at its first lock. "
                "Declare the newer runtime, or define _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR.",
                demanded=(stated.value,),
            )


def _imports_cpp_runtime(library: Library) -> bool:
    return any(name.lower() == CPP_RUNTIME for name in library.imports)


RULE = Rule(
    id="msvc-runtime",
    severity="warning",
    summary="toolset 14.40 or newer was used where an older runtime is declared",
    checks="The linker version of each DLL that imports msvcp140.dll. Its imports cannot show whether all of its code "
    "opted out of the change, so this is a warning.",
    why="Java and Python installs bring their own older msvcp140.dll, and the process crashes with no message.",
    example="The Windows GPU wheels from 1.18.1 to 1.20.2.",
    remedy="Declare runtime 14.40, or build with _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR.",
    run=_check,
    traits=Traits(topic="msvc", mended_by_absence=True),
)
