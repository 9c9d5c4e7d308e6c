"""The files that the configuration requires, for `artifact-missing`."""

from auditor.analysis.artifacts import Artifact
from auditor.analysis.requirements import RequiredArtifact
from auditor.checks.base import Audit, Fault, Outcomes, Skip, Unchecked
from auditor.model.listing import Listing
from auditor.model.platforms import selects
from auditor.model.roles import PROVIDER, role_of
from auditor.model.versions import Version, numbers
from auditor.policy.declarations import TOPIC_NAMES, package_matches
from auditor.prose import listed
from auditor.storage.collect import entry_of, frameworks_of

_SOURCE = "required by the configuration"


def missing_requirements(audit: Audit) -> Outcomes:
    newest = _newest_releases(audit)
    # What an earlier build left in the folder stands in for nothing. A nightly feed numbers its packages apart.
    current = [
        artifact
        for artifact in audit.artifacts
        if audit.published or not artifact.product or artifact.release == newest.get(artifact.product)
    ]
    rows = audit.requirements.artifacts
    if rows and not any(_in_scope(audit, required) for required in rows):
        yield Unchecked("no row of require.artifacts is for these channels and packages", "not-selected")
        return
    for required in rows:
        name = required.package or required.file
        cells = [
            (platform, python)
            for platform, python in required.cells()
            if audit.selection.has_platform([platform]) and audit.selection.has_python(python)
        ]
        if not cells or not _in_scope(audit, required):
            yield Skip(f"{name} is outside what was asked for", "not-selected")
            continue
        held = [artifact for artifact in current if required.matches(artifact)]
        absent = []
        for platform, python in cells:
            if not any(_fills(artifact, platform, python) for artifact in held):
                absent.append(f"{platform} {python}".strip())
        if absent:
            yield Fault(
                Listing(required.channel.lower(), name, str(newest.get(audit.product, ""))),
                declared=name,
                source=_SOURCE,
                found=f"no file for {listed(absent, 12)}" if any(absent) else "no such file",
                message="The release would go out without it. Look for a build job that failed or was skipped.",
                subjects=tuple(absent),
            )
        for artifact in held:
            yield from _missing_providers(required, artifact)
            yield from _unserved_systems(audit, required, artifact)
            yield from _missing_frameworks(required, artifact)


def _newest_releases(audit: Audit) -> dict[str, Version]:
    """By product. --release says which it is."""
    newest: dict[str, Version] = {}
    for artifact in audit.artifacts:
        if artifact.product and artifact.release:
            newest[artifact.product] = max(artifact.release, newest.get(artifact.product, artifact.release))
    if audit.release:
        newest[audit.product] = audit.release
    return newest


def _in_scope(audit: Audit, required: RequiredArtifact) -> bool:
    policy, channels = audit.policy, audit.selection.channels
    if audit.selection.packages and not audit.selection.has_package(required.package):
        return False
    known = [package for package in policy.packages if package_matches(package.name, [required.package])]
    if audit.published and known and all(package.product != audit.product for package in known):
        return False
    if not channels:
        return True
    if required.channel:
        return required.channel.lower() in channels
    protocols = {package.protocol for package in known}
    return not protocols or any(policy.channels[name].protocol in protocols for name in channels)


def _fills(artifact: Artifact, platform: str, python: str) -> bool:
    if python and artifact.python not in (python, ""):
        return False
    return not platform or any(selects(platform, build.platform) for build in artifact.builds if build.platform)


def _missing_providers(required: RequiredArtifact, artifact: Artifact) -> Outcomes:
    for build in artifact.builds:
        if not build.platform or not artifact.complete or not required.holds_for(artifact, build.platform):
            continue
        roles = {role_of(each) for each in artifact.libraries if artifact.platform_of(each) == build.platform}
        absent = [name for name in map(str.lower, required.providers) if PROVIDER + name not in roles]
        if absent:
            yield Fault(
                artifact,
                member="(providers)",
                platform=build.platform,
                declared=f"the providers {listed(required.providers)}",
                source=_SOURCE,
                found=f"no {listed(absent, last=' or ')} provider",
                message="Users who ask for it fall back to another provider. Pack it, or take it off the list.",
                subjects=tuple(absent),
            )


def _unserved_systems(audit: Audit, required: RequiredArtifact, artifact: Artifact) -> Outcomes:
    required_floors = required.floors()
    for build in artifact.builds:
        if not required_floors or not required.holds_for(artifact, build.platform):
            continue
        floors = entry_of(artifact, build, audit.policy).floors
        for topic, oldest in required_floors.items():
            system, needed = TOPIC_NAMES[topic], floors[topic]
            if numbers(needed) > numbers(oldest):
                yield Fault(
                    artifact,
                    member=f"({topic})",
                    platform=build.platform,
                    declared=f"a build for {system} {oldest}",
                    source=_SOURCE,
                    found=f"one that needs {system} {needed}",
                    message="Older systems cannot install or load it. Build for them, or raise the requirement.",
                    subjects=(f"{system} {needed}",),
                )


def _missing_frameworks(required: RequiredArtifact, artifact: Artifact) -> Outcomes:
    held = frameworks_of(artifact.libraries)
    absent = [name for name in map(str.lower, required.frameworks) if name not in held]
    if absent and artifact.complete:
        yield Fault(
            artifact,
            member="(frameworks)",
            declared=f"assemblies for {listed(required.frameworks)}",
            source=_SOURCE,
            found=f"none for {listed(absent, last=' or ')}",
            message="Projects for that framework may get no assembly. Pack it, or take it off the list.",
            subjects=tuple(absent),
        )
