import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.checks.formats import Roles, binding_fault
from auditor.checks.formats.apple import missing_slices
from auditor.checks.formats.jar import JNI_FOLDERS, jni_faults
from auditor.checks.formats.nupkg import MANAGED, empty_frameworks
from auditor.model.facts import NESTED
from auditor.model.filenames import companion, named_like_library
from auditor.model.library import Library
from auditor.model.platforms import cpu_of, folder_platform, system_of
from auditor.model.python_modules import ModuleTag
from auditor.model.roles import (
    CORE,
    CUDA_PROVIDER,
    LOADERS,
    NODE,
    PROVIDER,
    PYTHON,
    SHARED,
    TENSORRT_PROVIDER,
    role_of,
    role_of_name,
)
from auditor.policy import Policy
from auditor.policy.declarations import package_matches
from auditor.policy.layouts import RequiredPart
from auditor.prose import listed

_WITH_SHARED = ("win", "linux", "musl")
_NAMES = {CUDA_PROVIDER: "CUDA provider", TENSORRT_PROVIDER: "TensorRT provider"}
_PYTHON_IMPORTER = "onnxruntime/capi/_pybind_state.py"
_NODE_IMPORTER = "package/dist/binding.js"
_WRONG_BUILD = "Sessions that ask for what the package is named for fail, or run on the CPU. Package the right build."
_ASSEMBLY = re.compile(r"lib/[^/]+/[^/]+\.dll", re.IGNORECASE)


def _check(audit: Audit) -> Outcomes:
    packages = [artifact for artifact in audit.artifacts if artifact.manifest.kind != "library"]
    if not packages:
        yield Skip("only single libraries were given, and no package")
    for artifact in packages:
        yield from missing_slices(artifact)
        hollow = _nothing_to_load(artifact, audit.policy)
        if hollow:
            yield hollow
            continue
        yield from empty_frameworks(artifact)
        yield from _missing_parts(artifact, audit.policy)
        roles = _roles_by_folder(artifact)
        if artifact.cuda_package and audit.policy.providers.has_cuda_library(artifact.release):
            yield from _gpu_providers(artifact, roles, audit.policy)
        yield from _missing_bindings(artifact, roles)
        yield from _misplaced_cores(artifact, roles)
        yield from _misspelt_runtimes(artifact, audit.policy)
        for library in artifact.libraries:
            if _needs_neighbours(artifact, library, audit.policy):
                yield from _neighbours(artifact, library, roles.get(library.folder, set()))


def _roles_by_folder(artifact: Artifact) -> Roles:
    """Goes by names, so that a corrupt library is a problem and not also missing."""
    roles: Roles = defaultdict(set)
    for path in artifact.manifest.files:
        role = role_of_name(path)
        if role and not companion(path) and _is_opened(artifact, path):
            roles[posixpath.dirname(path)].add(role)
    return roles


def _is_opened(artifact: Artifact, path: str) -> bool:
    """Loaders ask for an exact name, and .NET copies only what lies in a runtime's native folder."""
    name = posixpath.basename(path)
    kind = artifact.manifest.kind
    if ".so" in name and name != name.lower():
        return False
    if kind in ("nupkg", "jar") and re.search(r"\.so\.\d|\.\d+\.dylib", name):
        return False
    if kind == "nupkg" and NESTED not in path:
        return not re.match(r"runtimes/[^/]+/(?!native/)", path)
    return True


def _misplaced_cores(artifact: Artifact, roles: Roles) -> Outcomes:
    """Where there is a providers_shared, the finding on its neighbours says this."""
    if artifact.manifest.kind != "nupkg" or not artifact.official:
        return
    opened = _roles_by_platform(artifact, roles)
    with_shared = {artifact.platform_of(library) for library in artifact.libraries if role_of(library) == SHARED}
    for library in artifact.libraries:
        platform = artifact.platform_of(library)
        if role_of(library) == CORE and CORE not in opened[platform] and platform not in with_shared:
            yield Fault(
                artifact,
                library,
                declared=f"the core in runtimes/{platform}/native, with no version in its name",
                source="where .NET looks",
                found=f"it is at {library.path}",
                message="On this platform .NET throws DllNotFoundException. Move or rename the file.",
                subjects=("core library",),
            )


def _misspelt_runtimes(artifact: Artifact, policy: Policy) -> Outcomes:
    """No .NET ever picked linux-x86_64. A folder such as win10-x64, which those before 8 pick, is platform-gap's."""
    if artifact.manifest.kind != "nupkg" or not artifact.product:
        return
    folders = defaultdict(set)
    for library in artifact.libraries:
        runtime = re.match(r"runtimes/([^/]+)/", library.path)
        if runtime and folder_platform(runtime[0]):
            folders[artifact.platform_of(library)].add(runtime[1])
    for platform, runtimes in sorted(folders.items()):
        cpus = {runtime.rpartition("-")[2].lower() for runtime in runtimes}
        if platform and cpus.isdisjoint(policy.systems.dotnet.cpus):
            yield Fault(
                artifact,
                member=f"runtimes/{min(runtimes)}",
                platform=platform,
                declared=f"a runtime folder that ends in -{cpu_of(platform)}",
                source="where .NET looks",
                found=listed(sorted(runtimes)),
                message="On this platform .NET throws DllNotFoundException. Rename the folder.",
                subjects=("runtime folder",),
            )


def _gpu_providers(artifact: Artifact, roles: Roles, policy: Policy) -> Outcomes:
    for platform, found in _cuda_platforms(artifact, roles, policy).items():
        wanted = [CUDA_PROVIDER]
        if cpu_of(platform) == "x64" and policy.providers.has_tensorrt_library(artifact.release):
            wanted.append(TENSORRT_PROVIDER)
        absent = [_NAMES[role] for role in wanted if role not in found]
        if absent:
            yield Fault(
                artifact,
                platform=platform,
                declared=f"a {listed((_NAMES[role] for role in wanted), last=' and a ')}",
                source="a CUDA package",
                found=f"no {listed(absent, last=' and no ')}",
                message="Sessions that ask for it fail, or fall back to another provider. Package it.",
                subjects=tuple(absent),
            )


def _cuda_platforms(artifact: Artifact, roles: Roles, policy: Policy) -> Roles:
    """The roles that a CUDA package holds on each platform where it must hold the providers."""
    held = {}
    for platform, found in _roles_by_platform(artifact, roles).items():
        if system_of(platform) in _WITH_SHARED:
            held[platform] = found
    package = artifact.row
    parts = [policy.package(artifact.protocol, each.name, artifact.release) for each in artifact.manifest.dependencies]
    is_meta_package = any(part and part.cuda for part in parts)
    if package and package.system and package.system not in map(system_of, held):
        held[f"{package.system}-x64"] = set()
    elif not held and not is_meta_package:
        held[""] = set()
    return held


def _roles_by_platform(artifact: Artifact, roles: Roles) -> Roles:
    held: Roles = {platform: set() for platform in artifact.platforms}
    for folder, found in roles.items():
        for platform in folder_platform(f"{folder}/") or artifact.platforms:
            held.setdefault(platform, set()).update(found)
    for library in artifact.libraries:
        held.setdefault(artifact.platform_of(library), set()).update(roles.get(library.folder, ()))
    return held


def _needs_neighbours(artifact: Artifact, library: Library, policy: Policy) -> bool:
    role = role_of(library)
    if role == SHARED:
        # In a package with no provider, this is all that shows that a platform has lost its core.
        return artifact.official and not artifact.cuda_package
    return role.startswith(PROVIDER) and not _is_plugin(artifact, library, policy)


def _is_plugin(artifact: Artifact, library: Library, policy: Policy) -> bool:
    name = role_of(library).removeprefix(PROVIDER)
    providers = policy.providers
    if SHARED in map(role_of_name, library.imports):
        return False
    if name in providers.plugins or package_matches(artifact.package, providers.plugin_packages):
        return True
    return not artifact.official and name not in providers.bridged


def _neighbours(artifact: Artifact, library: Library, beside: set[str]) -> Outcomes:
    absent = []
    if beside.isdisjoint(LOADERS):
        absent.append("core library")
    if SHARED not in beside and system_of(artifact.platform_of(library)) in _WITH_SHARED:
        absent.append(SHARED)
    if absent:
        yield Fault(
            artifact,
            library,
            declared="the core and providers_shared in the provider's folder",
            found=f"no {listed(absent, last=' and no ')} beside it",
            message="The core loads a provider only from its own folder, through providers_shared. "
            "Keep the three together.",
            subjects=tuple(absent),
        )


def _missing_bindings(artifact: Artifact, roles: Roles) -> Outcomes:
    if artifact.manifest.kind in JNI_FOLDERS:
        yield from jni_faults(artifact, roles)
    if _PYTHON_IMPORTER in artifact.manifest.files:
        yield from _python(artifact, roles.get("onnxruntime/capi", set()))
    if _NODE_IMPORTER in artifact.manifest.files:
        for folder, found in roles.items():
            if CORE in found and NODE not in found:
                yield binding_fault(
                    artifact, folder, "onnxruntime_binding.node", "no Node binding", "require() throws."
                )


def _python(artifact: Artifact, found: set[str]) -> Outcomes:
    modules = [library for library in artifact.libraries if role_of(library) == PYTHON]
    built_for = {ModuleTag.of(module.name, module.imports).python for module in modules}
    if PYTHON not in found:
        what = "no Python module"
    elif artifact.python and built_for and not built_for & {artifact.python, ""}:
        what = f"a module for Python {listed(sorted(built_for))}"
    else:
        return
    wanted = f"onnxruntime_pybind11_state for Python {artifact.python or 3}"
    yield binding_fault(artifact, "onnxruntime/capi", wanted, what, "import onnxruntime fails.")


def _nothing_to_load(artifact: Artifact, policy: Policy) -> Fault | None:
    """Goes by names, so that a corrupt library is a problem and not also missing."""
    # A CUDA package is judged by its providers.
    if not artifact.product or artifact.cuda_package or _holds_no_natives_on_purpose(artifact, policy):
        return None
    libraries = _library_paths(artifact)
    if package_matches(artifact.package, MANAGED):
        wanted = "an assembly under lib/"
        held = any(map(_ASSEMBLY.fullmatch, libraries))
    elif artifact.official:
        wanted = "ONNX Runtime's core library"
        # Where a binding or a provider is left, the finding on it names the platform too.
        held = any(role_of_name(path) and not _ASSEMBLY.fullmatch(path) for path in libraries)
    else:
        wanted = "a native library"
        held = any(not _ASSEMBLY.fullmatch(path) for path in libraries)
    if held or any(framework.slices for framework in artifact.manifest.frameworks or ()):
        return None
    return Fault(
        artifact,
        declared=wanted,
        source="the package's name",
        found=f"only {listed(map(posixpath.basename, libraries), 3)}" if libraries else "no library at all",
        message="It installs, and there is nothing to load. Look for a build job whose output was not packed.",
        subjects=("library",),
    )


def _missing_parts(artifact: Artifact, policy: Policy) -> Outcomes:
    if not artifact.product or _is_meta_package(artifact, policy):
        return
    for platform, names in sorted(_names_by_platform(artifact).items()):
        absent = []
        for part in policy.layouts.parts:
            if not _is_asked_of(part, artifact, platform):
                continue
            held = _holds(part, artifact, platform, names)
            if held is None and artifact.quick:
                yield Unchecked(f"--quick does not read enough to find a {part.what}", "quick")
            elif held is False:
                absent.append(part)
        if absent:
            yield _parts_fault(artifact, platform, absent)


def _parts_fault(artifact: Artifact, platform: str, parts: list[RequiredPart]) -> Fault:
    names = [part.what for part in parts]
    errors = [part for part in parts if not part.warning]
    worst = (errors or parts)[0]
    return Fault(
        artifact,
        platform=platform,
        declared=listed(names, last=" and "),
        source="the package's name",
        found=f"no {listed(names, last=' and no ')}",
        message=worst.message or _WRONG_BUILD,
        subjects=tuple(names),
        severity="error" if errors else "warning",
    )


def _library_paths(artifact: Artifact) -> list[str]:
    return [path for path in artifact.manifest.files if named_like_library(path) and not companion(path)]


def _holds_no_natives_on_purpose(artifact: Artifact, policy: Policy) -> bool:
    return package_matches(artifact.package, policy.layouts.without_natives) or _is_meta_package(artifact, policy)


def _is_meta_package(artifact: Artifact, policy: Policy) -> bool:
    """It has no natives of its own, and depends on a package of its product that has."""
    if artifact.official or any(not library.managed for library in artifact.libraries):
        return False
    for dependency in artifact.manifest.dependencies:
        package = policy.package_on(artifact.channel, dependency.name, artifact.release)
        if package and package.product == artifact.product and not package_matches(dependency.name, MANAGED):
            return True
    return False


def _names_by_platform(artifact: Artifact) -> dict[str, list[str]]:
    """The names of the files that each platform's users get, in lower case. Without natives there is one, unnamed."""
    platforms = {artifact.platform_of(library) for library in artifact.libraries if _is_for_the_host(artifact, library)}
    names: dict[str, list[str]] = {platform: [] for platform in platforms or artifact.platforms or [""]}
    for path in artifact.manifest.files:
        for platform in folder_platform(path) or names:
            if platform in names and not companion(path):
                names[platform].append(posixpath.basename(path).lower())
    return names


def _is_for_the_host(artifact: Artifact, library: Library) -> bool:
    return not library.managed and bool(folder_platform(library.path) or artifact.platforms or role_of(library))


def _is_asked_of(part: RequiredPart, artifact: Artifact, platform: str) -> bool:
    return (
        part.flavour in ("", artifact.flavour)
        and part.covers(artifact.release)
        and (not part.products or artifact.product in part.products)
        and (not part.packages or package_matches(artifact.package, part.packages))
        and (not part.kinds or artifact.manifest.kind in part.kinds)
        and (not part.systems or system_of(platform) in part.systems)
    )


def _holds(part: RequiredPart, artifact: Artifact, platform: str, names: list[str]) -> bool | None:
    """None when what would show it was not read."""
    if part.files:
        supplied = any(package_matches(each.name, [part.dependency]) for each in artifact.manifest.dependencies)
        return supplied or any(fnmatchcase(name, pattern.lower()) for name in names for pattern in part.files)
    loaders = [
        each for each in artifact.libraries if role_of(each) in LOADERS and artifact.platform_of(each) == platform
    ]
    if part.built_in:
        shown = [loader.built_in for loader in loaders if loader.built_in is not None]
        if not shown:
            return None
        return any(part.built_in in providers for providers in shown)
    if not loaders:
        return None
    return all(part.imported.lower() in map(str.lower, each.imports + each.delay_imports) for each in loaders)


RULE = Rule(
    id="provider-missing",
    severity="error",
    summary="a provider, what it loads through, a language binding or any library at all is absent",
    checks="ORT's CUDA packages must hold the CUDA provider and, on x64 from 1.9, the TensorRT one; a meta package "
    "need not. A DirectML, OpenVINO, QNN, WebGPU or MIGraphX package, and a plugin's, must hold what "
    "rules/layouts.toml says. "
    "A provider other than a plugin needs the core and providers_shared beside it. A jar needs its JNI library in "
    "the folder that the loader reads, a wheel the module for its Python, and the npm package its binding. A known "
    "package must hold a library, a Managed one an assembly, and an xcframework each slice that its plist names.",
    why="The package installs, and the feature that it is named for is not there.",
    example="The GitHub cuda12 archives of 1.17.0 had no TensorRT provider. The 1.12.0 jar has osx-arm64, where the "
    "loader reads osx-aarch64.",
    remedy="Add the file to the packaging step, in the core's folder.",
    run=_check,
    traits=Traits(can_be_meant=True),
)
