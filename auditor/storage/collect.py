"""Turns audit reports and lists of wheels into catalogue entries."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.claims import expectations, oldest_tag
from auditor.analysis.findings import Finding, Report
from auditor.analysis.needs import Build, nvidia_imports, target_frameworks
from auditor.model.filenames import companion, parse_file_name, tag_python
from auditor.model.library import Library
from auditor.model.roles import LOADERS, PROVIDER, role_of
from auditor.model.versions import Version, in_order, numbers
from auditor.policy import Policy, load_policy
from auditor.policy.channels import ORT, Package
from auditor.policy.declarations import Stated
from auditor.policy.gpus import Targets
from auditor.policy.systems import CPP_RUNTIME
from auditor.storage.entries import Catalogue, Entry, Flaw, Wheels, joined_wheels

# The member that platform-gap gives to a platform which the last release had.
LOST_PLATFORMS = "(platforms)"
_WHEEL_NAME = re.compile(r"(?<![\w.+-])[\w.+-]{1,250}\.whl")
# The entry has the targets already, and a build machine's folders are long and help nobody to choose.
_EVIDENCE_LEFT_OUT = ("gpu-coverage", "search-path")


def catalogue_of(report: Report, policy: Policy, artifacts: Iterable[Artifact] | None = None) -> Catalogue:
    """What the report read, or these artifacts of it, and what its channels listed."""
    files = []
    for listing in report.listings:
        files += files_named(listing.channel, [file.name for file in listing.files], policy)
    return Catalogue(builds=tuple(entries_of(report, policy, artifacts)), wheels=joined_wheels(files))


def entries_of(report: Report, policy: Policy, artifacts: Iterable[Artifact] | None = None) -> list[Entry]:
    """An entry for each package and platform of the report, or of these artifacts of it."""
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.artifact].append(finding)
    siblings = defaultdict(list)
    for artifact in report.artifacts if artifacts is None else artifacts:
        builds = _builds(artifact, findings[artifact.id])
        for build in builds:
            flaws = _flaws(build, builds, findings[artifact.id])
            entry = replace(entry_of(artifact, build, policy), flaws=flaws)
            siblings[entry.key].append(entry)
    return [_joined(entries) for entries in siblings.values()]


def is_comparison(finding: Finding) -> bool:
    """Whether it tells a change since another release, which is no fact about the build itself."""
    return finding.rule == "regression" or (finding.rule, finding.member) == ("platform-gap", LOST_PLATFORMS)


def member_name(finding: Finding) -> str:
    return posixpath.basename(finding.member)


def _builds(artifact: Artifact, findings: list[Finding]) -> list[Build]:
    """A platform that is promised and has no library gets an entry too, to hold that fault."""
    if not artifact.builds:
        return [Build(platform=platform) for platform in artifact.platforms or [""]]
    at_fault = {finding.platform for finding in findings} - {build.platform for build in artifact.builds}
    return [*artifact.builds, *(Build(platform=platform) for platform in artifact.platforms if platform in at_fault)]


def _joined(siblings: list[Entry]) -> Entry:
    """The wheels of several Pythons become one entry: the worst of them, with the faults of all."""
    flaws: list[Flaw] = []
    pythons: list[str] = []
    for entry in siblings:
        flaws += entry.flaws
        pythons += entry.pythons
    return replace(
        max(siblings, key=_badness),
        flaws=_joined_flaws(flaws),
        complete=all(entry.complete for entry in siblings),
        pythons=in_order(pythons),
    )


def _joined_flaws(flaws: Iterable[Flaw]) -> tuple[Flaw, ...]:
    """One flaw for the same fault in several libraries."""
    joined: dict[Flaw, Flaw] = {}
    for flaw in flaws:
        known = joined.get(flaw, flaw)
        joined[flaw] = replace(
            flaw,
            members=tuple(sorted({*known.members, *flaw.members})),
            subjects=tuple(sorted({*known.subjects, *flaw.subjects})),
        )
    return tuple(joined.values())


def _badness(entry: Entry) -> tuple[int, int]:
    errors = [flaw for flaw in entry.flaws if flaw.severity == "error"]
    return len(errors), len(entry.flaws)


def entry_of(artifact: Artifact, build: Build, policy: Policy) -> Entry:
    """The facts of one build, without its flaws."""
    package = _package(policy, artifact.channel, artifact.package, artifact.release)
    libraries = [library for library in artifact.libraries if artifact.platform_of(library) == build.platform]
    gpu = build.gpu or artifact.cuda_package or bool(artifact.product and package and package.cuda)
    return Entry(
        channel=artifact.channel,
        package=_asked_for(artifact, package),
        version=artifact.version,
        platform=build.platform,
        product=package.product if package else "",
        flavour=package.flavour if package else "",
        gpu=gpu,
        declared=_declared_majors(artifact) if gpu else {},
        file=artifact.file,
        sha256=artifact.sha256,
        complete=artifact.complete,
        cuda=build.cuda,
        cudnn=build.cudnn,
        tensorrt=build.tensorrt,
        glibc=build.glibc or "",
        macos=build.macos or "",
        msvc=_newest_toolset(libraries),
        providers=_providers(libraries),
        built_in=_built_in(libraries),
        frameworks=frameworks_of(libraries),
        size=artifact.size,
        # Where the CUDA provider was read in part, the few kernels of another library must not stand for its own.
        targets=Targets() if any(library.partial for library in libraries) else build.targets,
        imports=_nvidia_names(libraries, policy),
        requires=_requirements(artifact) if gpu else (),
        pythons=in_order([artifact.python]),
        tag_glibc=_tag_floor(artifact.tags, "manylinux"),
        tag_macos=_tag_floor(artifact.tags, "macosx"),
    )


def _declared_majors(artifact: Artifact) -> dict[str, Stated]:
    declared = {}
    for topic in ("cuda", "cudnn"):
        stated = next(expectations(artifact, topic), None)
        if stated:
            declared[topic] = stated
    return declared


def _flaws(build: Build, builds: list[Build], findings: list[Finding]) -> tuple[Flaw, ...]:
    other_platforms = {each.platform for each in builds} - {build.platform, ""}
    flaws = []
    for finding in findings:
        if finding.severity != "note" and finding.platform not in other_platforms and not is_comparison(finding):
            flaws.append(_flaw(finding))
    return _joined_flaws(flaws)


def _flaw(finding: Finding) -> Flaw:
    return Flaw(
        rule=finding.rule,
        severity=finding.severity,
        declared=finding.declared,
        found=finding.found,
        evidence="" if finding.rule in _EVIDENCE_LEFT_OUT else finding.evidence,
        excused=finding.excused,
        members=(member_name(finding),),
        subjects=finding.subjects,
    )


def _newest_toolset(libraries: list[Library]) -> str:
    toolsets = [library.linker or "" for library in libraries if CPP_RUNTIME in map(str.lower, library.imports)]
    return max(toolsets, key=numbers, default="")


def _providers(libraries: list[Library]) -> tuple[str, ...]:
    roles = {role_of(library) for library in libraries}
    return tuple(sorted(role.removeprefix(PROVIDER) for role in roles if role.startswith(PROVIDER)))


def _built_in(libraries: list[Library]) -> tuple[str, ...] | None:
    without_library = [provider for provider in load_policy().exports.providers if not provider.role]
    found: set[str] = set()
    for library in libraries:
        if role_of(library) not in LOADERS:
            continue
        if library.partial or library.exports is None:
            return None
        found.update(library.built_in or ())
        for provider in without_library:
            if provider.symbol in library.exports:
                found.add(provider.flavour or provider.name.lower())
    return tuple(sorted(found))


def frameworks_of(libraries: Iterable[Library]) -> tuple[str, ...]:
    """The .NET target frameworks less their SDK level: net9.0-android for net9.0-android35.0."""
    return tuple(sorted({re.sub(r"(-[a-z]+)[\d.]+$", r"\1", each) for each in target_frameworks(libraries)}))


def _nvidia_names(libraries: list[Library], policy: Policy) -> tuple[str, ...]:
    names = set()
    for library in libraries:
        for found in nvidia_imports(library, policy.nvidia):
            names.add(found.name)
    return tuple(sorted(names))


def _requirements(artifact: Artifact) -> tuple[str, ...]:
    """What pip installs with a wheel when no extra is asked for."""
    if artifact.manifest.kind != "wheel":
        return ()
    return tuple(each.name + each.requirement for each in artifact.manifest.dependencies if not each.extra)


def _tag_floor(tags: tuple[str, ...], system: str) -> str:
    tag = oldest_tag(tags, system)
    return tag.value if tag else ""


def _package(policy: Policy, channel: str, name: str, version: Version | None) -> Package | None:
    if channel not in policy.channels:
        return None
    return policy.any_package(policy.channels[channel].protocol, name, version)


def _asked_for(artifact: Artifact, package: Package | None) -> str:
    """The package as people ask for it: Gpu for its part Gpu.Linux."""
    if package is None or "*" in package.name:
        return artifact.package
    if package.system and package.product == ORT:
        return package.name.rpartition(".")[0]
    return package.name


def wheels_in(channel: str, text: str, policy: Policy) -> list[Wheels]:
    """Every wheel that a text names: a listing, an index page or pip's verbose log."""
    return files_named(channel, sorted(set(_WHEEL_NAME.findall(text))), policy)


def files_named(channel: str, names: Iterable[str], policy: Policy) -> list[Wheels]:
    """What these names tell. Only those of wheels and release archives tell a platform."""
    files = []
    for text in names:
        name = parse_file_name(text)
        if name is None or companion(text):
            continue
        package = _package(policy, channel, name.package, Version.parse(name.version))
        spelled = package.name if package and "*" not in package.name else name.package
        for platform in name.platforms:
            files.append(
                Wheels(
                    channel=channel,
                    package=spelled,
                    version=name.version,
                    platform=platform,
                    product=package.product if package else "",
                    flavour=package.flavour if package else "",
                    pythons=in_order([tag_python(name.tags)]),
                    tag_glibc=_tag_floor(name.tags, "manylinux"),
                )
            )
    return list(joined_wheels(files))
