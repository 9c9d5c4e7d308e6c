import re

from auditor.analysis.artifacts import Artifact
from auditor.analysis.search_paths import OWN_FOLDER, Reach, base_name
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip
from auditor.checks.formats.nupkg import ort_names, unserved_systems
from auditor.model.library import Library
from auditor.model.platforms import HOST_CPUS, system_of
from auditor.model.roles import BINDINGS, LOADERS, SHARED, role_of, role_of_name
from auditor.policy import Policy
from auditor.policy.declarations import package_matches
from auditor.prose import listed
from auditor.records import record

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_SYSTEM_FOLDER = re.compile(r"/(usr/)?lib(32|64)?/")
_LIBPYTHON = re.compile(r"libpython3[\w.]*\.so[\d.]*")
# What auditwheel and delvewheel make of the name of a library that they bundle.
_BUNDLED = re.compile(r"-[0-9a-f]{8,32}\.(so|dll)")


@record
class _Unresolved:
    name: str
    # The rest of a sentence that starts with the name.
    why: str
    # False when a user may well have the library.
    certain: bool = True


def _check(audit: Audit) -> Outcomes:
    if not any(artifact.libraries for artifact in audit.artifacts):
        yield Skip("no library")
    for artifact in audit.artifacts:
        yield from _unbound_symbols(artifact, audit.policy)
        reach = Reach(artifact)
        for library in artifact.libraries:
            if library.managed:
                yield from _pinvokes(artifact, library)
            elif library.arch in HOST_CPUS or library.format == "pe":
                yield from _native_imports(artifact, library, reach, audit.policy)


def _native_imports(artifact: Artifact, library: Library, reach: Reach, policy: Policy) -> Outcomes:
    fatal = []
    risky = []
    for name in dict.fromkeys(library.imports + library.delay_imports):
        if reach.finds(library, name):
            continue
        unresolved = _unresolved(artifact, library, name, reach, policy)
        if unresolved is None:
            continue
        if unresolved.certain and name in library.imports:
            fatal.append(unresolved)
        else:
            risky.append(unresolved)
    found = fatal + risky
    if not found:
        return
    if fatal:
        message = "It does not load from this package. Ship what it imports where its loader looks, or link without it."
    else:
        message = "It fails where the user does not happen to have this. Ship it, or tell users to install it."
    yield Fault(
        artifact,
        library,
        declared="every import is shipped within reach, or is the system's",
        found=listed(each.name for each in found),
        evidence=listed((f"{each.name} {each.why}" for each in found), most=3, last="; "),
        message=message,
        subjects=tuple(each.name for each in found),
        severity="error" if fatal else "warning",
    )


def _unresolved(artifact: Artifact, library: Library, name: str, reach: Reach, policy: Policy) -> _Unresolved | None:
    """For an import that the loader does not find in the package. None when it comes from elsewhere."""
    system = _system_of(artifact, library)
    what = policy.systems.never_installed_as(system, base_name(name))
    if what:
        return _Unresolved(name, f"is {what}")
    if _LIBPYTHON.fullmatch(name) and any("manylinux" in tag for tag in artifact.tags):
        return _Unresolved(name, "is absent from many Python installs, so manylinux forbids it")
    if policy.systems.provides(system, name):
        return None
    if name in policy.systems.left_to_applications:
        return _Unresolved(name, "must be packed by the application", certain=artifact.manifest.kind == "apk")
    if _ABSOLUTE.match(name):
        if library.format == "elf" and _SYSTEM_FOLDER.match(name):
            return None
        return _Unresolved(name, "is an absolute path outside the system")
    if "/" in name and not name.startswith(("@", "$")):
        return _Unresolved(name, "is looked for from the current folder")
    # A conda package finds the libraries of its dependencies in the prefix that they share.
    if policy.nvidia.identify(name) or artifact.manifest.kind == "conda":
        return None
    return _not_in_reach(artifact, library, name, reach)


def _not_in_reach(artifact: Artifact, library: Library, name: str, reach: Reach) -> _Unresolved | None:
    namesake = reach.namesake(name)
    if namesake:
        # Code outside ORT may load such a library itself beforehand, which cannot be seen.
        may_be_preloaded = not role_of(library) and bool(reach.anywhere(name))
        why = f"is out of the loader's reach (the package has {namesake})"
        return _Unresolved(name, why, certain=not may_be_preloaded)
    if role_of_name(name):
        if _ort_comes_from_elsewhere(artifact):
            return None
        return _Unresolved(name, "is not in the package")
    if OWN_FOLDER.match(name) or _BUNDLED.search(name):
        # A single file was taken out of its package, and left its neighbours there.
        if artifact.manifest.kind == "library":
            return None
        return _Unresolved(name, "is not in the package")
    certain = _must_load_anywhere(artifact, library)
    return _Unresolved(name, "is neither in the package nor a known system library", certain=certain)


def _must_load_anywhere(artifact: Artifact, library: Library) -> bool:
    """A provider may ask users for its maker's libraries, and a training build for MPI. ORT's core asks for nothing."""
    if not artifact.official or role_of(library) not in (*LOADERS, *BINDINGS, SHARED):
        return False
    return not package_matches(artifact.package, ["*-training*"])


def _system_of(artifact: Artifact, library: Library) -> str:
    """The one that it was built for, where that shows. A library in the wrong folder is wrong-arch's to report."""
    return library.system or system_of(artifact.platform_of(library))


def _ort_comes_from_elsewhere(artifact: Artifact) -> bool:
    """From a dependency, or from the program that loads a plugin, an extension or a single library."""
    if artifact.manifest.kind == "library":
        return True
    for dependency in artifact.manifest.dependencies:
        holds_no_natives = package_matches(dependency.name, ["*.Managed", "*-common"])
        if package_matches(dependency.name, ["*onnxruntime*"]) and not holds_no_natives:
            return True
    return not artifact.official and not any(role_of(library) in LOADERS for library in artifact.libraries)


def _pinvokes(artifact: Artifact, assembly: Library) -> Outcomes:
    lost = unserved_systems(assembly)
    if lost:
        yield Fault(
            artifact,
            assembly,
            declared=f"finds ORT's library on {listed(lost, last=' and ')}",
            source="its target framework",
            found=f"P/Invoke names {listed(ort_names(assembly))}",
            message=f"The first call throws DllNotFoundException on {listed(lost, last=' and ')}. "
            'Import "onnxruntime" without a suffix ("__Internal" on iOS).',
            subjects=tuple(lost),
        )


def _unbound_symbols(artifact: Artifact, policy: Policy) -> Outcomes:
    by_import_name: dict[tuple[str, str], Library] = {}
    for library in artifact.libraries:
        by_import_name[library.folder, library.soname or library.name] = library
    for library in artifact.libraries:
        yield from _lacking_versions(artifact, library, by_import_name)
        if artifact.official and role_of(library):
            yield from _left_undefined(artifact, library, policy)


def _lacking_versions(artifact: Artifact, library: Library, by_import_name: dict[tuple[str, str], Library]) -> Outcomes:
    """A library that defines no versions passes, and so does a weak need."""
    lacking = []
    for need in library.version_needs:
        shipped = by_import_name.get((library.folder, need.file))
        if need.weak or shipped is None or not shipped.version_definitions:
            continue
        if need.version not in (*shipped.version_definitions, shipped.soname):
            lacking.append(need)
    if lacking:
        yield Fault(
            artifact,
            library,
            declared="the symbol versions that it needs are in the package",
            found=listed(f"{need.file} lacks {need.version}" for need in lacking),
            message="It was linked with another build of that library than the one beside it, so it does not load. "
            "Take both from one build.",
            subjects=tuple(need.version for need in lacking),
        )


def _left_undefined(artifact: Artifact, library: Library, policy: Policy) -> Outcomes:
    """ORT's libraries export none of their C++ names, so none can lend one to another."""
    own = [name for name in library.undefined_symbols or () if name.startswith(policy.exports.own_namespace)]
    if own:
        yield Fault(
            artifact,
            library,
            declared="all of ORT's own code is linked in",
            found="undefined symbols in namespace onnxruntime",
            evidence=listed(own, most=2),
            message='It fails with "undefined symbol". Add the object files that were left out, and link with -z defs.',
            subjects=("undefined symbols",),
        )


RULE = Rule(
    id="unresolved-import",
    severity="error",
    summary="a library imports something that its loader cannot find",
    checks="Each import must be in the package and within the loader's reach, counting an inherited RPATH, or be "
    "external: the system, a runtime, NVIDIA's, the host program, or a dependency's ORT. These are errors: an absolute "
    "path outside the system, a debug or sanitizer runtime, the other C library, libpython in a manylinux wheel, and a "
    "P/Invoke name that misses ORT's library on a system that the assembly serves. An unknown name is an error in "
    "ORT's own core and bindings, and elsewhere a warning; `systems.external` in the configuration adds known names. "
    "On Linux, a symbol version must be in the shipped library, and none of ORT's own symbols may be undefined.",
    why="It loads on the build machine, where the library lies about, and nowhere else.",
    example="Microsoft.ML.OnnxRuntime.Managed 1.24.1 names onnxruntime.dll, which .NET cannot find on Linux or macOS.",
    remedy="Ship the library beside its importer, with a search path of $ORIGIN or @loader_path.",
    run=_check,
)
