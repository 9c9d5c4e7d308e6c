"""Holds a product, such as genai, to the ORT that it runs on."""

from packaging.specifiers import SpecifierSet

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import least_version
from auditor.analysis.needs import Build
from auditor.checks.base import Audit, Fault, Outcomes, Unchecked
from auditor.checks.support.ort_resolution import (
    OrtRelease,
    fitting_releases,
    is_product,
    known_ort,
    listed_versions,
    ort_requirements,
)
from auditor.model.manifest import Dependency
from auditor.model.platforms import system_of
from auditor.model.versions import Version, numbers
from auditor.policy.channels import ORT, Package
from auditor.policy.declarations import named_majors
from auditor.prose import listed

_MEMBER = "(the ORT that it runs on)"
# Android and iOS have packages of their own on most channels.
_DESKTOP_SYSTEMS = ("linux", "win", "osx")
# A requirement that admits this version has no upper bound to speak of.
_FAR_FUTURE = "1.999"


def misfits_with_ort(audit: Audit) -> Outcomes:
    """For broken-dependency: the requirement brings an ORT that does not serve all of the product's users."""
    for artifact in audit.artifacts:
        for dependency in ort_requirements(artifact, audit.policy):
            releases = fitting_releases(audit, artifact, dependency)
            if not releases:
                yield from _nothing_fits(audit, artifact, dependency)
                continue
            for build in artifact.builds:
                if system_of(build.platform) in _DESKTOP_SYSTEMS:
                    yield from _misfits(artifact, build, dependency, releases)


def _nothing_fits(audit: Audit, artifact: Artifact, dependency: Dependency) -> Outcomes:
    """Without the channel's word, only a version that ORT has long passed is known to be absent."""
    releases = known_ort(audit, artifact, dependency.name)
    asked = bool(listed_versions(audit, artifact, dependency.name))
    if not releases or not (asked or _ort_has_passed(audit, artifact, least_version(dependency))):
        yield Unchecked(f"no known release meets {_spelled(dependency)}", "ort-unknown")
        return
    yield Fault(
        artifact,
        member=_MEMBER,
        declared=_spelled(dependency),
        source="its dependencies",
        found=f"no such release is {'published' if asked else 'known'}; the newest is {releases[0].version}",
        message="pip cannot install it. Publish that release of ORT, or ask for one that exists.",
        subjects=(dependency.name,),
        severity=None if asked else "warning",
    )


def _ort_has_passed(audit: Audit, artifact: Artifact, version: Version | None) -> bool:
    newest = _newest_plain_ort(audit, artifact, cuda=False)
    return newest is not None and version is not None and version < newest.version


def _misfits(artifact: Artifact, build: Build, dependency: Dependency, releases: list[OrtRelease]) -> Outcomes:
    def fault(found: str, message: str, subject: str) -> Fault:
        return Fault(
            artifact,
            member=_MEMBER,
            platform=build.platform,
            declared=_spelled(dependency),
            source="its dependencies",
            found=found,
            message=message,
            subjects=(subject,),
            severity="warning",
            one_of_several=True,
        )

    serving = [release for release in releases if release.serves(build.platform, artifact.python)]
    if not serving and _awaits_a_later_ort(artifact, dependency, releases[0]):
        yield Unchecked(f"no known release of {dependency.name} has Python {artifact.python} yet", "ort-unknown")
        return
    if not serving:
        absent = build.platform
        if any(release.serves(build.platform) for release in releases):
            absent = f"Python {artifact.python} on {build.platform}"
        message = "There it cannot be installed, or has no ORT to load. Ask for a release that has it, or drop it too."
        yield fault(f"{releases[0]} has no build for {absent}", message, absent)
        return

    chosen = serving[0]
    theirs = chosen.cuda(build.platform)
    if build.cuda and theirs and not set(build.cuda) & set(theirs):
        own = named_majors("cuda", build.cuda)
        message = (
            f"The product needs {own}, so with one CUDA installed one of the two does not load. "
            f"Limit the requirement to ORT's {own} releases, or build for {named_majors('cuda', theirs)}."
        )
        yield fault(
            f"it resolves to {chosen}, which needs {named_majors('cuda', theirs)}",
            message,
            named_majors("cuda", theirs),
        )

    # On an older system pip goes back to an older release, so the lowest floor among them counts.
    promised = artifact.declared.get("glibc")
    least = min((release.glibc(build.platform) for release in serving), key=numbers)
    if promised and numbers(least) > numbers(promised.value):
        message = f"The product promises glibc {promised.value}, where that ORT does not run. Raise its own floor."
        yield fault(f"{chosen} needs glibc {least}", message, f"glibc {least}")


def _awaits_a_later_ort(artifact: Artifact, dependency: Dependency, newest: OrtRelease) -> bool:
    """A Python newer than any that is known comes with a release of ORT that the catalogue may not have yet."""
    if not artifact.python or newest.known is None or _FAR_FUTURE not in SpecifierSet(dependency.requirement):
        return False
    pythons = [python for file in newest.known.files for python in file.pythons]
    return bool(pythons) and all(numbers(artifact.python) > numbers(python) for python in pythons)


def glibc_above_orts(audit: Audit) -> Outcomes:
    """For glibc-floor: the product does not load on a system that ORT serves."""
    for artifact in filter(is_product, audit.artifacts):
        for build in artifact.builds:
            if not build.glibc or system_of(build.platform) != "linux":
                continue
            ort = _ort_beside(audit, artifact, build.platform)
            if ort is None:
                continue
            theirs = ort.glibc(build.platform) or ort.declared("glibc")
            # ORT's baseline is what it promises, also where one build happens to need less.
            floor = max(theirs, ort.declared("glibc"), key=numbers)
            if not floor or numbers(build.glibc) <= numbers(floor):
                continue
            served = audit.policy.systems.distributions_from(build.glibc)
            lost = [each.name for each in audit.policy.systems.distributions_from(theirs) if each not in served]
            yield Fault(
                artifact,
                member=_MEMBER,
                platform=build.platform,
                declared=f"glibc {theirs}",
                source=f"what {ort} needs",
                found=f"glibc {build.glibc}",
                message=f"ORT runs on {listed(lost, 4, ' and ') or 'older systems'}, and this product does not. "
                "Build it on the system that ORT is built on.",
                subjects=(f"glibc {build.glibc}",),
                severity="warning",
            )


def platforms_short_of_orts(audit: Audit) -> Outcomes:
    """For platform-gap: a product's one package for all platforms lacks some that ORT's has."""
    for artifact in filter(is_product, audit.artifacts):
        held = {build.platform for build in artifact.builds if system_of(build.platform) in _DESKTOP_SYSTEMS}
        if artifact.manifest.kind not in ("jar", "nupkg") or not artifact.complete or not held:
            continue
        package = _package(audit, artifact)
        # A provider is for certain hardware, and so for some platforms alone.
        if package is None or package.cuda or package.flavour or package.optional:
            continue
        ort = _ort_beside(audit, artifact, min(held))
        if ort is None or ort.known is None:
            continue
        for platform in sorted(ort.known.served - held):
            if system_of(platform) in _DESKTOP_SYSTEMS and audit.selection.has_platform([platform]):
                yield Fault(
                    artifact,
                    member=_MEMBER,
                    declared=platform,
                    source=f"{ort} has it",
                    found=f"no {platform}",
                    message="ORT runs there, and this product has nothing to load. Build it for that platform too.",
                    subjects=(platform,),
                    one_of_several=True,
                )


def _ort_beside(audit: Audit, artifact: Artifact, platform: str) -> OrtRelease | None:
    """What its requirement brings or, with none, the newest ORT that its users would add themselves."""
    for dependency in ort_requirements(artifact, audit.policy):
        for release in fitting_releases(audit, artifact, dependency):
            if release.serves(platform, artifact.python):
                return release
    package = _package(audit, artifact)
    return _newest_plain_ort(audit, artifact, cuda=package is not None and package.cuda)


def _newest_plain_ort(audit: Audit, artifact: Artifact, *, cuda: bool) -> OrtRelease | None:
    """rules/packages.toml names each channel's main CPU and CUDA packages first."""
    protocol = audit.policy.channels[artifact.channel].protocol
    for package in audit.policy.packages:
        if (package.product, package.protocol, package.cuda) == (ORT, protocol, cuda):
            return next(iter(known_ort(audit, artifact, package.name)), None)
    return None


def _package(audit: Audit, artifact: Artifact) -> Package | None:
    protocol = audit.policy.channels[artifact.channel].protocol
    return audit.policy.any_package(protocol, artifact.package, artifact.release)


def _spelled(dependency: Dependency) -> str:
    return f"{dependency.name} {dependency.requirement}".strip()
