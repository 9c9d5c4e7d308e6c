import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import is_met, least_version, ort_dependencies
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.checks.support import code_needs
from auditor.checks.support.runs_on import misfits_with_ort
from auditor.model.manifest import Dependency
from auditor.model.versions import Version, parse_all
from auditor.policy.declarations import package_key, package_matches
from auditor.policy.nvidia import Nvidia
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    if not any(map(_needs_others, audit.artifacts)):
        yield Skip("no package depends on another")
    for artifact in audit.artifacts:
        yield from _unmet(audit, artifact)
        yield from code_needs.undeclared_imports(artifact, audit.policy)
        yield from code_needs.unpinned_mobile_builds(artifact)
        if artifact.manifest.kind == "wheel":
            yield from code_needs.impossible_requirements(artifact)
            yield from code_needs.numpy_1_build(artifact)
        elif artifact.manifest.kind == "nupkg":
            yield from code_needs.managed_package_absent(artifact)
    yield from misfits_with_ort(audit)


def _needs_others(artifact: Artifact) -> bool:
    manifest = artifact.manifest
    return bool(manifest.dependencies or manifest.outside_imports or manifest.mobile_dependencies)


def _unmet(audit: Audit, artifact: Artifact) -> Outcomes:
    # What is wrong with each dependency, by its name.
    broken = dict(_wrong_wheels(artifact, audit.policy.nvidia))
    for dependency in ort_dependencies(artifact.manifest):
        versions = _versions(audit, artifact, dependency)
        if dependency.requirement.startswith(("file:", "link:", "workspace:")):
            broken[dependency.name] = "points into the build machine's folders"
        elif _is_of_another_series(artifact, dependency):
            broken[dependency.name] = "is of another release"
        elif versions is None and audit.published:
            yield Unchecked(f"{dependency.name} is left to another channel")
        elif versions is None:
            yield Unchecked(f"{dependency.name} is not among the files")
        elif any(is_met(dependency, version) for version in versions):
            continue
        elif audit.published:
            broken[dependency.name] = "is not published"
        else:
            broken[dependency.name] = f"is given as {listed(versions[-3:])}"
    if broken:
        yield _unmet_fault(artifact, broken)


def _is_of_another_series(artifact: Artifact, dependency: Dependency) -> bool:
    """NuGet restores the lowest version that fits, and ORT's own packages work only with those of their release."""
    least, release = least_version(dependency), artifact.release
    if artifact.manifest.kind != "nupkg" or not artifact.official or not least or not release:
        return False
    # The extensions and the plugins share the name's start, and have version numbers of their own.
    is_part = package_matches(dependency.name, ["*.Managed", "*.Gpu.*"])
    return is_part and least.series != release.series


def _unmet_fault(artifact: Artifact, broken: dict[str, str]) -> Fault:
    asked = []
    for dependency in artifact.manifest.dependencies:
        if dependency.name in broken:
            asked.append(f"{dependency.name} {dependency.requirement}".strip())
    remedy = "Name NVIDIA's wheels for this CUDA." if _nvidia_wheels(artifact) else "Publish the packages together."
    return Fault(
        artifact,
        declared=listed(asked),
        source="its dependencies",
        found=listed((f"{name} {why}" for name, why in broken.items()), 4, "; "),
        message=f"Installing it fails, or brings libraries of another release. {remedy}",
        subjects=tuple(broken),
    )


def _versions(audit: Audit, artifact: Artifact, dependency: Dependency) -> tuple[Version, ...] | None:
    """The versions of the dependency that are at hand. None when there is nothing to compare it with."""
    key = package_key(dependency.name)
    if not audit.published:
        siblings = [each.version for each in audit.artifacts if package_key(each.package) == key]
        return tuple(parse_all(siblings)) or None
    versions = audit.dependency_versions.get((artifact.channel, key))
    if versions is None:
        return None
    channel = audit.policy.channels[artifact.channel]
    package = audit.policy.package(channel.protocol, dependency.name, artifact.release)
    # A side feed need hold only the CUDA builds: its users get the rest from the default channel.
    must_be_here = channel.default or (package is not None and package.cuda)
    if must_be_here or any(is_met(dependency, version) for version in versions):
        return versions
    return None


def _nvidia_wheels(artifact: Artifact) -> list[Dependency]:
    if artifact.manifest.kind != "wheel":
        return []
    return [each for each in artifact.manifest.dependencies if canonicalize_name(each.name).startswith("nvidia-")]


def _wrong_wheels(artifact: Artifact, nvidia: Nvidia) -> Iterator[tuple[str, str]]:
    for build in artifact.builds:
        for dependency in _nvidia_wheels(artifact):
            reasons = [_why_wrong(dependency, major, build.cudnn, nvidia) for major in build.cuda]
            if reasons and all(reasons):
                yield dependency.name, reasons[-1]


def _why_wrong(dependency: Dependency, major: int, cudnn: tuple[int, ...], nvidia: Nvidia) -> str:
    """Why one of NVIDIA's wheels does not serve a build for this CUDA major. Empty when it does."""
    name: str = canonicalize_name(dependency.name)
    suffixed = re.fullmatch(r"(?P<name>.*)-cu(?P<major>\d\d)", name)
    if suffixed:
        if int(suffixed["major"]) != major:
            return f"is for CUDA {suffixed['major']}, and the build for {major}"
        name = suffixed["name"]
    imported_majors: set[str] = set()
    if name == "nvidia-cudnn":
        imported_majors = set(map(str, cudnn))
    toolkit = nvidia.cuda.get(major)
    if toolkit and name in nvidia.wheels:
        if suffixed and not toolkit.suffixed_wheels:
            return f"does not exist for CUDA {major} (use {name})"
        if not suffixed and toolkit.suffixed_wheels:
            return f"does not exist for CUDA {major} (use {name}-cu{major})"
        imported_majors = {suffix.partition(".")[0] for suffix in toolkit.suffixes(nvidia.wheels[name])}
    if imported_majors and not _admits_any(dependency.requirement, imported_majors):
        return "is pinned to a major that the build does not import"
    return ""


def _admits_any(requirement: str, majors: set[str]) -> bool:
    tried = re.findall(r"\d+(?:\.\d+)*", requirement)
    for major in majors:
        tried += [f"{major}.{minor}" for minor in range(100)]
    return any(version.partition(".")[0] in majors for version in SpecifierSet(requirement).filter(tried))


RULE = Rule(
    id="broken-dependency",
    severity="error",
    summary="a dependency cannot be met, is not declared, or admits a version that does not work",
    checks="A NuGet or npm dependency on an ORT package must be published; in `check`, a sibling among the given "
    "files must have that version. A wheel's NVIDIA extras must be for the build's CUDA major, by names that exist. "
    "A requirement's bounds must admit some version, and a package for .NET must depend on the Managed one. "
    "What Python or JavaScript imports as it loads must be declared; under a condition, that is a warning. Also "
    "warnings: a module built for NumPy 1 in a wheel that admits NumPy 2, and a Gradle file or podspec that asks for "
    "another version of ORT than the package's own. A product's requirement on ORT is resolved as pip or NuGet would; "
    "it is a warning when that brings another CUDA major, a higher glibc floor or no build for the platform.",
    why="The install fails, or quietly pairs the package with libraries that it cannot use.",
    example="onnxruntime-gpu 1.27.0 asks for nvidia-cuda-runtime-cu13~=13.0, which does not exist.",
    remedy="Publish the parts of a release together. For CUDA 13, only cuDNN's wheel keeps a -cu13 suffix.",
    run=_check,
)
