import re
from collections.abc import Iterator

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import is_met, least_version, ort_dependencies, supplies_module
from auditor.analysis.needs import Needs
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.checks.formats.npm import unpinned_mobile_builds
from auditor.checks.formats.nupkg import managed_package_absent
from auditor.checks.formats.wheel import impossible_requirements, numpy_1_build
from auditor.compare.ort import DESKTOP_SYSTEMS, ITS_ORT, ort_requirements
from auditor.compare.releases import Release
from auditor.model.manifest import Dependency, OutsideImport
from auditor.model.platforms import system_of
from auditor.model.versions import Version, numbers, parse_all
from auditor.policy import Policy
from auditor.policy.declarations import named_majors, package_key, package_matches
from auditor.policy.nvidia import Nvidia
from auditor.prose import listed

# A requirement that admits this version has no upper bound to speak of.
_FAR_FUTURE = "1.999"


def _check(audit: Audit) -> Outcomes:
    if not any(map(_needs_others, audit.artifacts)):
        yield Skip("no package depends on another")
    for artifact in audit.artifacts:
        yield from _unmet(audit, artifact)
        yield from _undeclared_imports(artifact, audit.policy)
        yield from unpinned_mobile_builds(artifact)
        if artifact.manifest.kind == "wheel":
            yield from impossible_requirements(artifact)
            yield from numpy_1_build(artifact)
        elif artifact.manifest.kind == "nupkg":
            yield from managed_package_absent(artifact)
    yield from _misfits_with_ort(audit)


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
        elif versions is None and _belongs_in_the_release(audit, artifact, dependency):
            broken[dependency.name] = "is not in the release"
        elif versions is None:
            yield Unchecked(f"{dependency.name} is not among the files")
        elif any(is_met(dependency, version, artifact.manifest.kind) for version in versions):
            continue
        elif audit.published:
            broken[dependency.name] = "is not published"
        else:
            broken[dependency.name] = f"is given as {listed(versions[-3:])}"
    if broken:
        yield _unmet_fault(artifact, broken)


def _belongs_in_the_release(audit: Audit, artifact: Artifact, dependency: Dependency) -> bool:
    """Under --release, a pin on this very version can be met only by a file that is given."""
    least = least_version(dependency)
    if not (audit.release and least and audit.release.fits(least) and artifact.product == audit.product):
        return False
    package = audit.policy.package_on(artifact.channel, dependency.name, artifact.release)
    if package is None or package.product != audit.product or not audit.selection.has_package(dependency.name):
        return False
    if package.system and not audit.selection.has_platform([package.system]):
        return False
    # A file that could not be read is a problem already.
    is_unread = any(package_matches(dependency.name, [each.package]) for each in audit.listings)
    return not is_unread and (audit.policy.channels[artifact.channel].default or package.cuda)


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
    if must_be_here or any(is_met(dependency, version, artifact.manifest.kind) for version in versions):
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


def _misfits_with_ort(audit: Audit) -> Outcomes:
    """The requirement brings an ORT that does not serve all of the product's users."""
    for artifact in audit.artifacts:
        for dependency in ort_requirements(artifact, audit.policy):
            releases = audit.ort.fitting(artifact, dependency)
            if not releases:
                yield from _nothing_fits(audit, artifact, dependency)
                continue
            for build in artifact.builds:
                if system_of(build.platform) in DESKTOP_SYSTEMS:
                    yield from _misfits(audit, artifact, build, dependency, releases)


def _nothing_fits(audit: Audit, artifact: Artifact, dependency: Dependency) -> Outcomes:
    """Without the channel's word, only a version that ORT has long passed is known to be absent."""
    releases = audit.ort.releases(artifact, dependency.name)
    asked = bool(audit.ort.listed_versions(artifact, dependency.name))
    if not releases or not (asked or _ort_has_passed(audit, artifact, least_version(dependency))):
        yield Unchecked(f"no known release meets {_spelled(dependency)}", "ort-unknown")
        return
    yield Fault(
        artifact,
        member=ITS_ORT,
        declared=_spelled(dependency),
        source="its dependencies",
        found=f"no such release is {'published' if asked else 'known'}; the newest is {releases[0].version}",
        message="pip cannot install it. Publish that release of ORT, or ask for one that exists.",
        subjects=(dependency.name,),
        severity=None if asked else "warning",
    )


def _ort_has_passed(audit: Audit, artifact: Artifact, version: Version | None) -> bool:
    newest = audit.ort.newest(artifact, cuda=False)
    return newest is not None and version is not None and version < newest.version


def _misfits(
    audit: Audit, artifact: Artifact, build: Needs, dependency: Dependency, releases: list[Release]
) -> Outcomes:
    def fault(found: str, message: str, subject: str) -> Fault:
        return Fault(
            artifact,
            member=ITS_ORT,
            platform=build.platform,
            declared=_spelled(dependency),
            source="its dependencies",
            found=found,
            message=message,
            subjects=(subject,),
            severity="warning",
            one_of_several=True,
        )

    serving = [release for release in releases if audit.ort.serves(release, build.platform, artifact.python)]
    if not serving and _awaits_a_later_ort(artifact, dependency, releases[0]):
        yield Unchecked(f"no known release of {dependency.name} has Python {artifact.python} yet", "ort-unknown")
        return
    if not serving:
        absent = build.platform
        if any(audit.ort.serves(release, build.platform) for release in releases):
            absent = f"Python {artifact.python} on {build.platform}"
        message = "There it cannot be installed, or has no ORT to load. Ask for a release that has it, or drop it too."
        yield fault(f"{releases[0].name} has no build for {absent}", message, absent)
        return

    chosen = serving[0]
    theirs = audit.ort.cuda(chosen, build.platform)
    if build.cuda and theirs and not set(build.cuda) & set(theirs):
        own = named_majors("cuda", build.cuda)
        message = (
            f"The product needs {own}, so with one CUDA installed one of the two does not load. "
            f"Limit the requirement to ORT's {own} releases, or build for {named_majors('cuda', theirs)}."
        )
        yield fault(
            f"it resolves to {chosen.name}, which needs {named_majors('cuda', theirs)}",
            message,
            named_majors("cuda", theirs),
        )

    # On an older system pip goes back to an older release, so the lowest floor among them counts.
    promised = artifact.declared.get("glibc")
    least = min((audit.ort.glibc(release, build.platform) for release in serving), key=numbers)
    if promised and numbers(least) > numbers(promised.value):
        message = f"The product promises glibc {promised.value}, where that ORT does not run. Raise its own floor."
        yield fault(f"{chosen.name} needs glibc {least}", message, f"glibc {least}")


def _awaits_a_later_ort(artifact: Artifact, dependency: Dependency, newest: Release) -> bool:
    """A Python newer than any that is known comes with a release of ORT that the catalogue may not have yet."""
    if not artifact.python or _FAR_FUTURE not in SpecifierSet(dependency.requirement):
        return False
    pythons = [python for file in newest.files for python in file.pythons]
    return bool(pythons) and all(numbers(artifact.python) > numbers(python) for python in pythons)


def _spelled(dependency: Dependency) -> str:
    return f"{dependency.name} {dependency.requirement}".strip()


def _undeclared_imports(artifact: Artifact, policy: Policy) -> Outcomes:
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
    return supplies_module(at_hand, name, policy)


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
    traits=Traits(worth_waiting=True),
)
