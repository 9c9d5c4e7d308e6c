"""What a package depends on, and which versions a requirement admits."""

import re
from collections.abc import Iterable, Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from auditor.analysis.artifacts import Artifact
from auditor.model.filenames import Kind
from auditor.model.manifest import Dependency, Manifest
from auditor.model.roles import LOADERS, PROVIDER, role_of
from auditor.model.versions import Version
from auditor.policy import Policy
from auditor.policy.channels import PROTOCOL_OF
from auditor.policy.declarations import package_key, package_matches
from auditor.records import record

# npm's own limit for a version. Real ranges are far shorter.
_RANGE_CHARACTERS = 256
_ORT_PACKAGES = {"nupkg": ["Microsoft.ML.OnnxRuntime*"], "npm": ["onnxruntime*"]}


@record
class Companions:
    """What is installed with a package."""

    # Its dependencies among the packages that were given with it, and theirs in turn.
    given: tuple[Artifact, ...] = ()
    # Those that were not given, and may hold any library.
    unknown: tuple[str, ...] = ()
    # ORT's own libraries come from one of its packages that was not given, or from the program.
    brings_ort: bool = False


def companions_of(artifact: Artifact, others: Sequence[Artifact], policy: Policy) -> Companions:
    kind = artifact.manifest.kind
    given, unknown, depends_on_ort = [artifact], [], False
    for each in given:
        for dependency in each.manifest.dependencies + each.manifest.other_dependencies:
            if not dependency.applies:
                continue
            if found := _given_for(dependency, artifact, others):
                given += [other for other in found if not any(other is known for known in given)]
            elif package_matches(dependency.name, policy.linking.lend_nothing):
                continue
            elif policy.package(PROTOCOL_OF.get(kind, ""), dependency.name, None):
                depends_on_ort = True
            elif not dependency.extra:
                unknown.append(dependency.name)
    has_core = any(role_of(library) in LOADERS for library in artifact.libraries)
    lacks_core = not has_core and not artifact.official
    if kind in ("jar", "aar") and lacks_core:
        # Maven keeps them outside the file.
        unknown.append("a dependency in its POM")
    is_plugin = lacks_core and (bool(artifact.product) or _has_provider(artifact))
    return Companions(tuple(given[1:]), tuple(dict.fromkeys(unknown)), depends_on_ort or is_plugin or kind == "library")


def _has_provider(artifact: Artifact) -> bool:
    return any(role_of(library).startswith(PROVIDER) for library in artifact.libraries)


def _given_for(dependency: Dependency, user: Artifact, others: Sequence[Artifact]) -> list[Artifact]:
    """The packages that an installer could take for it."""
    found = []
    for other in others:
        if other.manifest.kind != user.manifest.kind or package_key(other.package) != package_key(dependency.name):
            continue
        same_python = not user.python or other.python in ("", user.python)
        same_platform = not user.platforms or not other.platforms or bool({*user.platforms} & {*other.platforms})
        if same_python and same_platform and _admits(dependency, other):
            found.append(other)
    return found


def _admits(dependency: Dependency, other: Artifact) -> bool:
    if other.manifest.kind != "wheel":
        return other.release is not None and is_met(dependency, other.release, other.manifest.kind)
    try:
        return SpecifierSet(dependency.requirement).contains(other.version, prereleases=True)
    except ValueError:
        return False


def ort_dependencies(manifest: Manifest) -> list[Dependency]:
    patterns = _ORT_PACKAGES.get(manifest.kind, [])
    return [dependency for dependency in manifest.dependencies if package_matches(dependency.name, patterns)]


def least_version(dependency: Dependency) -> Version | None:
    match = re.match(r"\s*(?:\[|[~^=]|>=)?\s*([\w.+-]+)", dependency.requirement)
    if not match:
        return None
    return Version.parse(match[1])


def is_met(dependency: Dependency, version: Version, kind: Kind) -> bool:
    least = least_version(dependency)
    if least is None or version == least:
        return True
    # NuGet restores the lowest version that fits, so a later one would pair libraries of two releases.
    if kind != "npm" or not version.stable or len(dependency.requirement) > _RANGE_CHARACTERS:
        return False
    import nodesemver

    return bool(nodesemver.satisfies(version.padded, dependency.requirement, loose=True))


def excludes_python(requires_python: str, python: str) -> bool:
    """Whether no patch release of this Python meets the requirement. One that cannot be parsed excludes nothing."""
    try:
        admitted = SpecifierSet(requires_python)
    except InvalidSpecifier:
        return False
    series = python.removesuffix("t")
    return series not in admitted and f"{series}.99" not in admitted


def supplies_module(distributions: Iterable[str], module: str, policy: Policy) -> bool:
    """Whether one of these Python distributions has the top-level module, or brings it along."""
    suppliers = [module, *policy.layouts.python_modules.get(module, ())]
    return any(package_matches(each, suppliers) for each in distributions)
