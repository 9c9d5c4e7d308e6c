"""Whether a package holds anything to load, and holds what its name promises."""

import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault, Outcomes, Unchecked
from auditor.model.filenames import companion, named_like_library
from auditor.model.library import Library
from auditor.model.platforms import folder_platform, system_of
from auditor.model.roles import LOADERS, role_of, role_of_name
from auditor.policy import Policy
from auditor.policy.declarations import package_matches
from auditor.policy.layouts import RequiredPart
from auditor.prose import listed

_MANAGED = ["*.Managed"]
_WRONG_BUILD = "Sessions that ask for what the package is named for fail, or run on the CPU. Package the right build."
_ASSEMBLY = re.compile(r"lib/[^/]+/[^/]+\.dll", re.IGNORECASE)


def nothing_to_load(artifact: Artifact, policy: Policy) -> Fault | None:
    """Goes by names, so that a corrupt library is a problem and not also missing."""
    # A CUDA package is judged by its providers.
    if not artifact.product or artifact.cuda_package or _holds_no_natives_on_purpose(artifact, policy):
        return None
    libraries = _library_paths(artifact)
    if package_matches(artifact.package, _MANAGED):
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


def empty_frameworks(artifact: Artifact) -> Outcomes:
    """NuGet picks a framework's folder when it has any file, and `_._` says that it is empty on purpose."""
    if artifact.manifest.kind != "nupkg" or not artifact.product:
        return
    folders = defaultdict(list)
    for path in artifact.manifest.files:
        if re.fullmatch(r"lib/[^/]+/[^/]+", path):
            folders[posixpath.dirname(path)].append(posixpath.basename(path))
    frameworks = [posixpath.basename(folder) for folder in folders]
    # Such as net9.0-android35.0, monoandroid11.0 and xamarinios10.
    for_one_system = all(re.search(r"-|^mono|^xamarin", framework) for framework in frameworks)
    if frameworks and for_one_system and package_matches(artifact.package, _MANAGED):
        yield Fault(
            artifact,
            member="lib",
            declared="an assembly for .NET on any system, such as net8.0 or netstandard2.0",
            found=f"only {listed(frameworks)}",
            message="A desktop or server project cannot use the package (NU1202). Pack the portable assemblies.",
            subjects=("portable assembly",),
        )
    for folder, names in folders.items():
        if not any(name == "_._" or name.lower().endswith((".dll", ".winmd")) for name in names):
            yield Fault(
                artifact,
                member=folder,
                declared="an assembly in each framework's folder",
                found=f"only {listed(names, 3)}",
                message="A project for this framework gets no assembly, or another framework's. Pack the assembly.",
                subjects=("assembly",),
            )


def missing_parts(artifact: Artifact, policy: Policy) -> Outcomes:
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
    protocol = policy.channels[artifact.channel].protocol
    for dependency in artifact.manifest.dependencies:
        package = policy.any_package(protocol, dependency.name, artifact.release)
        if package and package.product == artifact.product and not package_matches(dependency.name, _MANAGED):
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
