"""What pip, PyPI and Python ask of a wheel: its name, tags, modules and requirements."""

import posixpath
import re
from collections import defaultdict

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, canonicalize_version

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault, Outcomes, Unchecked
from auditor.checks.formats.defects import NOT_NORMALISED
from auditor.model.filenames import parse_file_name
from auditor.model.library import Library
from auditor.model.manifest import Dependency
from auditor.model.package_paths import installed_path
from auditor.model.platforms import parse_platform
from auditor.model.python_modules import ModuleTag
from auditor.model.roles import PYTHON, role_of
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.prose import listed

_FILE_NAME = "(file name)"
_TAGS = "(tags)"
_LINUX_CPUS = "x86_64|i686|aarch64|armv6l|armv7l|armv8l|ppc64|ppc64le|s390x|riscv64|loongarch64"
# Every platform tag that an installer asks for. From macOS 11 on, it asks only for minor version 0.
_PLATFORM_TAG = re.compile(
    rf"any|win32|win_(amd64|arm64)|(linux|manylinux(1|2010|2014|_\d+_\d+)|musllinux_\d+_\d+)_({_LINUX_CPUS})"
    r"|macosx_(10_\d+|(1[1-9]|[2-9]\d)_0)_(x86_64|arm64|universal2|universal|intel|i386|fat\w*)"
    r"|(android|ios|pyodide|pyemscripten|emscripten|freebsd|aix)_\w+"
)
# NumPy 2 has no wheel for an older Python.
_OLDEST_PYTHON_OF_NUMPY_2 = (3, 9)
_MOST_BOUNDS = 20


def tag_faults(wheel: Artifact, policy: Policy, public: bool) -> Outcomes:
    """`public` is for a wheel that is bound for PyPI itself."""
    tags = [Tag(*tag.split("-")) for tag in wheel.tags if tag.count("-") == 2]
    yield from _file_name(wheel, policy)
    yield from _unusable_tags(wheel, tags, public)
    yield from _requires_python(wheel, tags)
    yield from _natives_for_any(wheel, tags)
    yield from _modules(wheel, tags)
    inside = wheel.manifest.tags
    if inside and set(inside) != set(wheel.tags):
        yield Fault(
            wheel,
            member="(WHEEL tags)",
            declared=listed(wheel.tags, 3),
            source="the file's name",
            found=listed(inside, 3),
            evidence="its WHEEL file",
            message="pip goes by the name and installs it, but `pip check` may then call it unsupported. "
            "Change tags with `wheel tags`, and do not rename the file.",
            subjects=("tags",),
            severity="warning",
        )


def _file_name(wheel: Artifact, policy: Policy) -> Outcomes:
    name = parse_file_name(wheel.file)
    own = wheel.manifest
    if name is None or name.kind != "wheel":
        # Any other name is that of a renamed download, and says nothing of what is uploaded.
        starts_right = canonicalize_name(wheel.file).startswith(canonicalize_name(f"{own.name}-{own.version}-"))
        if not starts_right or not wheel.file.lower().endswith(".whl"):
            return
        declared = "NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
    else:
        same_name = canonicalize_name(name.package) == canonicalize_name(own.name)
        same_version = canonicalize_version(name.version) == canonicalize_version(own.version[:200])
        # For a package that rules/ knows, version-mismatch says this.
        if (same_name and same_version) or policy.full_names("pypi", name.package):
            return
        declared = f"a name that starts with {own.name}-{own.version}"
    yield Fault(
        wheel,
        member=_FILE_NAME,
        declared=declared,
        source="the wheel format",
        found=wheel.file,
        message="pip refuses a wheel of this name. Keep the name that the build gave it.",
        subjects=("file name",),
    )


def unnormalised_name(wheel: Artifact, *, is_final: bool) -> Outcomes:
    """Unless the user says that it goes out as it is, a name that no build tool wrote is that of a renamed download."""
    name = parse_file_name(wheel.file)
    wanted = canonicalize_name(wheel.manifest.name).replace("-", "_")
    spelled = wheel.file.partition("-")[0]
    if not is_final and spelled != wheel.manifest.name.replace("-", "_"):
        return
    if name and name.kind == "wheel" and spelled != wanted and canonicalize_name(spelled) == canonicalize_name(wanted):
        yield Fault(
            wheel,
            member=_FILE_NAME,
            declared=f"a name that starts with {wanted}",
            source="PyPI",
            found=wheel.file,
            message="PyPI refuses a file name that is not normalised. Build it with a current setuptools or hatchling.",
            subjects=(NOT_NORMALISED,),
        )


def _unusable_tags(wheel: Artifact, tags: list[Tag], public: bool) -> Outcomes:
    unknown = sorted(str(tag) for tag in tags if not _is_asked_for(tag))
    plain_linux = sorted(str(tag) for tag in tags if re.fullmatch(r"linux_(?!armv[67]l)\w+", tag.platform))
    if unknown and len(unknown) == len(tags):
        refused = unknown
        message = "No Python asks for this tag, so pip calls the wheel unsupported everywhere. Mend the tag."
    elif plain_linux and public:
        refused = plain_linux
        message = "PyPI refuses a plain linux tag. Run `auditwheel repair`, or give --self-built and no --channel pypi."
    else:
        return
    yield Fault(
        wheel,
        member=_TAGS,
        declared="tags that pip and PyPI know",
        source="the wheel format",
        found=listed(refused, 3),
        message=message,
        subjects=tuple(refused),
    )


def _is_asked_for(tag: Tag) -> bool:
    if not _PLATFORM_TAG.fullmatch(tag.platform):
        return False
    if tag.abi == "none":
        return bool(re.fullmatch(r"[a-z]+\d+", tag.interpreter))
    if tag.platform == "any" or tag.interpreter.startswith("py"):
        return False
    if not tag.interpreter.startswith("cp"):
        return True
    if not re.fullmatch(r"cp\d+", tag.interpreter):
        return False
    return tag.abi.startswith("abi3") or tag.abi.rstrip("tdmu") == tag.interpreter


def _only_minor(tag: Tag) -> str:
    """The one Python that a tag admits, such as 11 or 13t. Empty when it admits several."""
    if not re.fullmatch(r"cp3\d{1,2}", tag.interpreter) or tag.abi.startswith("abi3"):
        return ""
    minor = tag.interpreter.removeprefix("cp3")
    if tag.abi.endswith("t"):
        return f"{minor}t"
    return minor


def _requires_python(wheel: Artifact, tags: list[Tag]) -> Outcomes:
    requirement = wheel.manifest.requires_python
    try:
        admitted = SpecifierSet(requirement[:200])
    except InvalidSpecifier:
        return
    minors = {_only_minor(tag).rstrip("t") for tag in tags}
    candidates = []
    for minor in range(40):
        if "" in minors or str(minor) in minors:
            candidates += [f"3.{minor}.{patch}" for patch in range(30)]
    if not requirement or not candidates or any(map(admitted.contains, candidates)):
        return
    pythons = "3" if "" in minors else listed(f"3.{minor}" for minor in sorted(minors))
    yield Fault(
        wheel,
        member="(Requires-Python)",
        declared=f"Python {pythons}",
        source="its tag",
        found=f"Requires-Python {requirement}",
        message="No Python meets both, so pip refuses the wheel. Mend Requires-Python, or do not build this wheel.",
        subjects=("requires-python",),
    )


def _natives_for_any(wheel: Artifact, tags: list[Tag]) -> Outcomes:
    if not any(tag.platform == "any" for tag in tags):
        return
    natives = [library for library in wheel.libraries if not library.managed]
    # Some other wheels pack a library for each system, and pick one at run time.
    if wheel.product or any(role_of(library) or ModuleTag.of(library.name).python for library in natives):
        platforms = sorted({wheel.platform_of(library) for library in natives})
        if platforms:
            yield Fault(
                wheel,
                member="(platform tag)",
                declared="any platform",
                source="its tag",
                found=f"native libraries for {listed(platforms)}",
                message="pip installs it on every other platform too, and there it cannot load. "
                "Tag it for its platform.",
                subjects=tuple(platforms),
            )


def _modules(wheel: Artifact, tags: list[Tag]) -> Outcomes:
    """A wheel may hold one module in several builds, of which Python picks the one that fits."""
    builds: dict[str, list[Library]] = defaultdict(list)
    for library in wheel.libraries:
        if ModuleTag.of(library.name).python or library.name.endswith(".pyd"):
            builds[posixpath.join(library.folder, library.name.partition(".")[0])].append(library)
    for modules in builds.values():
        unserved = []
        for tag in tags:
            if not any(_serves(module, tag, wheel) for module in modules):
                unserved.append(str(tag))
        if unserved:
            module = modules[0]
            built_for = ModuleTag.of(module.name, module.imports)
            yield Fault(
                wheel,
                module,
                declared=listed(sorted(unserved), 3),
                source="its tag",
                found=f"a module only for Python {built_for.python} {built_for.platform}".strip(),
                evidence=module.name,
                message="The import fails for some or all whom the tag admits. "
                "Build the module for the tag, or tag the wheel for the module.",
                subjects=("module",),
            )


def _serves(module: Library, tag: Tag, wheel: Artifact) -> bool:
    built_for = ModuleTag.of(module.name, module.imports)
    # provider-missing compares ORT's own module with the one Python of its wheel.
    judged_elsewhere = role_of(module) == PYTHON and bool(wheel.python)
    if built_for.python not in ("", f"3.{_only_minor(tag)}") and not judged_elsewhere:
        return False
    promised = wheel.platforms if tag.platform.startswith("linux_") else parse_platform(tag.platform)
    return not promised or any(map(built_for.is_found_on, promised))


def compiled_for_another_python(artifact: Artifact) -> Outcomes:
    promised = artifact.python.removesuffix("t")
    if not promised:
        return
    for module in artifact.libraries:
        if not _passes_for(module, promised):
            continue
        if module.partial:
            yield Unchecked("--quick does not read which Python a module was compiled for", "quick")
        elif module.python_versions and promised not in module.python_versions:
            compiled_for = listed(module.python_versions, last=" or ")
            yield Fault(
                artifact,
                module,
                declared=f"Python {promised}",
                source="the wheel's tag",
                found=f"a module compiled for Python {compiled_for}",
                message=f"The import fails on Python {promised}. Build each wheel in a clean folder.",
                subjects=("python",),
            )


def _passes_for(library: Library, python: str) -> bool:
    """Whether it is a module that shows no other Python outright, by its suffix or by the python3x.dll it imports."""
    if library.format == "pe" or not any(name.startswith("PyInit_") for name in library.exports or ()):
        return False
    return ModuleTag.of(library.name).python.removesuffix("t") in (python, "")


def python_package_faults(wheel: Artifact) -> Outcomes:
    installed = {installed_path(path) for path in wheel.manifest.files}
    if wheel.official or any(role_of(library) == PYTHON for library in wheel.libraries):
        wanted = "onnxruntime/__init__.py"
        # Another maker may keep ORT's module inside a package of its own.
        other_maker = not wheel.official and any(
            re.fullmatch(r"(?!onnxruntime/)\w+/__init__\.py", p) for p in installed
        )
        held = wanted in installed or other_maker
    elif wheel.product and wheel.libraries:
        wanted = "a package with an __init__.py"
        held = any(re.fullmatch(r"onnxruntime\w*/__init__\.py", path) for path in installed)
    else:
        return
    if held:
        return
    elsewhere = sorted((path for path in installed if re.search(r"/onnxruntime\w*/__init__\.py$", path)), key=len)
    yield Fault(
        wheel,
        member="(Python package)",
        declared=wanted,
        source="what users import",
        found=f"it is at {elsewhere[0]}" if elsewhere else "none",
        message="The wheel installs, and the import fails or gives an empty package. Pack it at the top of the wheel.",
        subjects=("__init__.py",),
    )


def impossible_requirements(artifact: Artifact) -> Outcomes:
    by_name = defaultdict(list)
    for dependency in artifact.manifest.dependencies:
        by_name[canonicalize_name(dependency.name)].append(dependency)
    impossible: dict[Dependency, None] = {}
    for lines in by_name.values():
        # Lines under two markers may never hold together.
        for marker in list(dict.fromkeys(each.marker for each in lines))[:_MOST_BOUNDS]:
            together = [each for each in lines if each.marker in ("", marker)]
            if not _admits_something(",".join(each.requirement for each in together if each.requirement)):
                impossible |= dict.fromkeys(together)
    if impossible:
        yield Fault(
            artifact,
            member="(requirements)",
            declared=listed(f"{each.name} {each.requirement}" for each in impossible),
            source="its dependencies",
            found="no version can meet it",
            message="pip cannot resolve it, and refuses the install. Mend the bounds.",
            subjects=tuple(dict.fromkeys(each.name for each in impossible)),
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
