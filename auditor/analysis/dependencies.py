"""Dependencies on ORT's own packages, and which versions a requirement admits."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from auditor.model.filenames import Kind
from auditor.model.manifest import Dependency, Manifest
from auditor.model.versions import Version
from auditor.policy.declarations import package_matches

# npm's own limit for a version. Real ranges are far shorter.
_RANGE_CHARACTERS = 256
_ORT_PACKAGES = {"nupkg": ["Microsoft.ML.OnnxRuntime*"], "npm": ["onnxruntime*"]}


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
