from auditor.analysis.artifacts import Artifact
from auditor.analysis.entry_points import MissingEntryPoint, has_entry_point, missing_entry_points, providers_unknown_to
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.checks.formats.jar import native_method_faults
from auditor.checks.formats.nupkg import pinvoke_faults
from auditor.model.library import Library
from auditor.model.roles import PYTHON, role_of
from auditor.policy.entry_points import ProviderEntry
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    known = audit.policy.exports
    libraries = audit.libraries(lambda library: has_entry_point(library, known))
    if not libraries:
        yield Skip("no library with a known entry point")
    for linkage in audit.linkage:
        yield from native_method_faults(linkage.artifact, known)
        yield from pinvoke_faults(linkage, known)
    for artifact, library in libraries:
        if library.exports is None:
            yield _unread(library)
            continue
        # Another product may bundle any core, whatever its own name promises.
        flavour = artifact.flavour if artifact.official else ""
        beside = _beside(artifact, library)
        missing = missing_entry_points(library, known, beside, flavour)
        if missing:
            yield _fault(artifact, library, missing)
        elif role_of(library) == PYTHON and library.partial and artifact.cuda_package:
            yield Unchecked("--quick does not read which providers a Python module was built with", "quick")
        else:
            for provider in providers_unknown_to(library, known, beside):
                yield _module_of_another_build(artifact, library, provider)


def _unread(library: Library) -> Unchecked:
    if library.partial:
        return Unchecked(f"--quick does not read as far as the exports of {library.name}", "quick")
    return Unchecked(f"{library.name} does not list all that it exports", "exports-unlisted")


def _beside(artifact: Artifact, library: Library) -> list[Library]:
    return [other for other in artifact.libraries if other.folder == library.folder and other.format == library.format]


def _fault(artifact: Artifact, library: Library, missing: list[MissingEntryPoint]) -> Fault:
    providers = [each.provider for each in missing if each.provider]
    if providers:
        names = listed(providers, last=" and ")
        found = f"a core built without {names}"
        message = f"Sessions cannot use {names}. Package the core from the build that has {names}."
    else:
        found = "no such export"
        message = f"{missing[0].harm} Package the right file under this name, and check what its build exports."
    return Fault(
        artifact,
        library,
        declared=f"exports {listed(each.symbol for each in missing)}",
        source=listed(each.needed_by for each in missing),
        found=found,
        evidence=f"its entry points are {listed(library.exports)}"
        if library.exports
        else "it has no known entry point",
        message=message,
        subjects=tuple(each.symbol for each in missing),
    )


def _module_of_another_build(artifact: Artifact, module: Library, provider: ProviderEntry) -> Fault:
    return Fault(
        artifact,
        module,
        declared=f"a module built with {provider.name}",
        source="the provider beside it",
        found=f"a module built without {provider.name}",
        evidence=f"it holds none of the strings of such a build: {listed(provider.module_strings)}",
        message=f"Sessions cannot use {provider.name}. Package the module from the build that has it.",
        subjects=(provider.name,),
        # The strings are known only for ORT's own builds.
        severity="error" if artifact.official else "warning",
    )


RULE = Rule(
    id="missing-export",
    severity="error",
    summary="a library lacks its entry point, or a function that Java or .NET calls",
    checks="The exports of the core, providers_shared, each provider, the Python module, the JNI library, extensions "
    "and genai, against rules/exports.toml. A core must also export the function of each bridged provider beside it, "
    "and of its package's flavour. Any core can load a plugin provider. A Python module exports "
    "nothing for CUDA or OpenVINO, so it must hold one of the strings that only such a build has. "
    "Each native method of ORT's Java classes needs its function in the JNI library. Each P/Invoke of an assembly in "
    "the package, or in a dependency that was given too, needs its function in the library that it names.",
    why="The file has the right name and loads, and then its caller finds nothing to call. The CPU build's core "
    "beside the CUDA provider never uses the GPU.",
    example="The Windows DLL in the onnxruntime-extensions 0.11.0 jar was reported to lack RegisterCustomOps.",
    remedy="Take all libraries of a package from one build, and check its list of exported symbols.",
    run=_check,
)
