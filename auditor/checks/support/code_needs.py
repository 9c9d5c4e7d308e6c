"""What a package's code needs of other packages, against what its manifest asks for."""

import re

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import ort_dependencies
from auditor.checks.base import Fault, Outcomes, Unchecked
from auditor.model.manifest import MobileDependency, OutsideImport
from auditor.model.roles import PYTHON, role_of
from auditor.model.versions import Version, numbers
from auditor.policy import Policy
from auditor.policy.declarations import package_matches
from auditor.prose import listed

# NumPy 2 has no wheel for an older Python.
_OLDEST_PYTHON_OF_NUMPY_2 = (3, 9)
_MOST_BOUNDS = 20


def undeclared_imports(artifact: Artifact, policy: Policy) -> Outcomes:
    if artifact.quick and artifact.manifest.kind == "wheel":
        yield Unchecked("--quick does not read all that a wheel's modules import", "quick")
    imports = [*artifact.manifest.outside_imports, *_native_imports(artifact)]
    declared = [each.name for each in artifact.manifest.dependencies if each.applies and not each.extra]
    # What is tried behind a guard is what a condition goes by, as in `if has_onnx: import onnx`.
    tried = [_package_of(artifact, each) for each in imports if each.need == "optional"]
    always = []
    conditional = []
    for each in imports:
        if each.need == "always" and not _is_supplied(artifact, each, declared, policy):
            always.append(each)
        elif each.need == "conditional" and not _is_supplied(artifact, each, declared + tried, policy):
            conditional.append(each)
    undeclared = always or conditional
    if not undeclared:
        return
    names = sorted({_package_of(artifact, each) for each in undeclared})
    # Of a package that rules/ does not know, nobody can say what its dependencies bring with them.
    certain = bool(always and artifact.product)
    harm = "fails" if certain else "may fail"
    yield Fault(
        artifact,
        member=undeclared[0].source,
        declared=listed(declared) or "no dependency",
        source="its dependencies",
        found=f"imports of {listed(names, last=' and ')}",
        message=f"After a clean install, loading the package {harm}. Declare it, or import it on first use.",
        subjects=tuple(names),
        severity="error" if certain else "warning",
    )


def _native_imports(artifact: Artifact) -> list[OutsideImport]:
    """ORT's module imports NumPy as it loads, with no line of Python to show it."""
    if artifact.manifest.kind != "wheel" or not artifact.official:
        return []
    return [OutsideImport("numpy", module.path) for module in artifact.libraries if module.numpy_modules]


def _package_of(artifact: Artifact, imported: OutsideImport) -> str:
    if artifact.manifest.kind == "wheel":
        return imported.name.partition(".")[0]
    return imported.name


def _is_supplied(artifact: Artifact, imported: OutsideImport, at_hand: list[str], policy: Policy) -> bool:
    name = _package_of(artifact, imported)
    if artifact.manifest.kind != "wheel":
        return name in at_hand
    suppliers = [name, *policy.layouts.python_modules.get(name, ())]
    return any(package_matches(each, suppliers) for each in at_hand)


def impossible_requirements(artifact: Artifact) -> Outcomes:
    impossible = []
    for dependency in artifact.manifest.dependencies:
        if not _admits_something(dependency.requirement):
            impossible.append(dependency)
    if impossible:
        yield Fault(
            artifact,
            member="(requirements)",
            declared=listed(f"{each.name} {each.requirement}" for each in impossible),
            source="its dependencies",
            found="no version can meet it",
            message="pip cannot resolve it, and refuses the install. Mend the bounds.",
            subjects=tuple(each.name for each in impossible),
        )


def _admits_something(requirement: str) -> bool:
    """If any version lies within the bounds, so does a bound itself, or what lies just above one."""
    if requirement.count(",") not in range(1, _MOST_BOUNDS) or "===" in requirement:
        return True
    admitted = SpecifierSet(requirement, prereleases=True)
    tried = ["0"]
    for specifier in admitted:
        bound = specifier.version.removesuffix(".*")
        if not re.fullmatch(r"\d{1,20}(\.\d{1,20})*", bound):
            return True
        head, _, last = bound.rpartition(".")
        tried += [bound, f"{bound}.0.0.1", f"{head}.{int(last) + 1}".lstrip(".")]
    return any(admitted.filter(tried))


def managed_package_absent(artifact: Artifact) -> Outcomes:
    """A package with build files for .NET brings the assembly by a dependency."""
    manifest = artifact.manifest
    if not artifact.official or package_matches(artifact.package, ["*.Managed"]):
        return
    serves_dotnet = any(re.match(r"build\w*/netstandard[^/]*/", path) for path in manifest.files)
    if serves_dotnet and not ort_dependencies(manifest) and not any(each.managed for each in artifact.libraries):
        yield Fault(
            artifact,
            member="(dependencies)",
            declared="a dependency on Microsoft.ML.OnnxRuntime.Managed",
            source="its build files for .NET",
            found="none",
            message="A .NET project that references it gets no assembly, and does not compile. Add the dependency.",
            subjects=("Managed",),
        )


def numpy_1_build(artifact: Artifact) -> Outcomes:
    requirements = []
    for dependency in artifact.manifest.dependencies:
        if canonicalize_name(dependency.name) == "numpy" and not dependency.extra:
            requirements.append(dependency.requirement)
    if not requirements or not all(map(_admits_numpy_2, requirements)):
        return
    if artifact.python and numbers(artifact.python.rstrip("t")) < _OLDEST_PYTHON_OF_NUMPY_2:
        return
    for module in artifact.libraries:
        if module.numpy_modules is None and module.partial and role_of(module) == PYTHON:
            yield Unchecked("--quick does not read which NumPy a module was built for", "quick")
        elif module.numpy_modules == ("numpy.core",):
            yield Fault(
                artifact,
                module,
                declared=f"numpy {requirements[0]}".strip(),
                source="its dependencies",
                found="a module that was built for NumPy 1",
                evidence="it names numpy.core, and not numpy._core",
                message="pip picks NumPy 2, with which the module fails or crashes. "
                "Build against NumPy 2, or require numpy<2.",
                subjects=("numpy",),
                severity="warning",
            )
            return


def _admits_numpy_2(requirement: str) -> bool:
    try:
        return any(SpecifierSet(requirement).filter(f"2.{minor}.0" for minor in range(10)))
    except InvalidSpecifier:
        return False


def unpinned_mobile_builds(artifact: Artifact) -> Outcomes:
    """A React Native package holds no natives. Gradle and CocoaPods fetch them, and must fetch this release's."""
    loose: dict[str, list[MobileDependency]] = {}
    for each in artifact.manifest.mobile_dependencies:
        # Extensions has its own version numbers, and a variable cannot be judged.
        if "extensions" in each.name or "$" in each.requirement or "version" in each.requirement:
            continue
        asked = Version.parse(each.requirement.removeprefix("=").strip())
        if not asked or (artifact.official and artifact.release and asked.series != artifact.release.series):
            loose.setdefault(each.source, []).append(each)
    for source, dependencies in loose.items():
        asked_for = [f"{each.name.rpartition(':')[2]} {each.requirement or 'at any version'}" for each in dependencies]
        yield Fault(
            artifact,
            member=source,
            declared=f"ONNX Runtime {artifact.version}",
            source="the package's version",
            found=f"a dependency on {listed(asked_for, last=' and ')}",
            message="An app gets the native library of another release, and its build changes with no change of its "
            "own. Ask for this release's version.",
            subjects=tuple(each.name for each in dependencies),
            severity="warning",
        )
