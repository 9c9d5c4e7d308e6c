from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Aspect
from auditor.analysis.needs import Needs
from auditor.checks.base import QUICK_BUT_REQUIRED, Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.compare.declaring import dropped_row
from auditor.compare.kinds import Floor, SetOf, Topic, Upgrade, Values
from auditor.compare.requirements import REQUIRABLE, RequiredArtifact
from auditor.compare.topics import package_build
from auditor.model.filenames import parse_file_name
from auditor.model.listing import Listing
from auditor.model.platforms import selects
from auditor.model.versions import Version, parse_all
from auditor.policy.contents import ExpectedPackage
from auditor.policy.declarations import package_matches
from auditor.prose import listed

_SOURCE = "required by the configuration"
# These have a file for each platform. The others pack all their platforms into one.
_FILE_PER_PLATFORM = ("pypi", "github")


def _check(audit: Audit) -> Outcomes:
    if not (audit.published or audit.release or audit.requirements.artifacts):
        yield Skip("the files are not said to be a whole release; give --release to look for missing packages")
    yield from _missing_requirements(audit)
    yield from _missing_inside_packages(audit)
    yield from _missing_from_channels(audit)


def _missing_requirements(audit: Audit) -> Outcomes:
    newest = _newest_releases(audit)
    # What an earlier build left in the folder stands in for nothing. A nightly feed numbers its packages apart.
    current = [
        artifact
        for artifact in audit.artifacts
        if audit.published or not artifact.product or _is_of(newest.get(artifact.product), artifact.release)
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
        if absent and newest.get(audit.product) in parse_all(audit.policy.partial):
            yield Skip(f"{newest[audit.product]} is declared partial", "partial-release")
        elif absent:
            yield Fault(
                Listing(required.channel.lower(), name, str(newest.get(audit.product, ""))),
                declared=name,
                source=_SOURCE,
                found=f"no file for {listed(absent, 12)}" if any(absent) else "no such file",
                message="The release would go out without it. Look for a build job that failed or was skipped.",
                subjects=tuple(absent),
            )
        for artifact in held:
            for topic in filter(required.values, REQUIRABLE):
                yield from _unmet_topic(audit, required, topic, artifact)


def _is_of(release: Version | None, version: Version | None) -> bool:
    return release.fits(version) if release and version else release == version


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
    return not protocols or any(policy.protocol_of(name) in protocols for name in channels)


def _fills(artifact: Artifact, platform: str, python: str) -> bool:
    if python and artifact.python not in (python, ""):
        return False
    return not platform or any(selects(platform, build.platform) for build in artifact.builds if build.platform)


def _unmet_topic(audit: Audit, required: RequiredArtifact, topic: Topic, artifact: Artifact) -> Outcomes:
    """A requirement stands in for an earlier build, and what this one has lost since is unmet."""
    if isinstance(topic, SetOf) and not artifact.complete:
        return
    wanted = required.values(topic)
    builds = [build for build in artifact.builds if build.platform and required.holds_for(artifact, build.platform)]
    has_no_natives = not any(build.platform for build in artifact.builds)
    if topic.of_package or (topic.measure and has_no_natives):
        builds = [package_build(artifact, audit.policy)]
    for build in builds:
        answerable = topic.answerable(wanted, build, audit.policy)
        if answerable != wanted and audit.selection.has_platform([build.platform]):
            if artifact.quick:
                yield Unchecked(f"--quick does not read enough to check `{topic.name}`", QUICK_BUT_REQUIRED)
            else:
                yield Unchecked(f"{artifact.file} does not show enough to check `{topic.name}`")
        has = topic.of(build) or ()
        unmet = topic.lost(answerable, has, audit.policy)
        if unmet:
            fault = Fault(artifact, member=f"({topic.name})", platform=build.platform, source=_SOURCE)
            if isinstance(topic, SetOf):
                yield _lacks(fault, topic, required.as_typed(topic), unmet)
            elif not _is_declared(audit, topic, artifact, build):
                yield _needs_another(fault, topic, unmet[0], listed(has))


def _is_declared(audit: Audit, topic: Topic, artifact: Artifact, build: Needs) -> bool:
    """Whether the configuration that requires one floor has since declared a higher one."""
    declared = audit.policy.declared_by_configuration(artifact.channel, artifact.package, artifact.release)
    upgrade = Upgrade(build, build, audit.policy, declared)
    return isinstance(topic, Floor) and all(topic.announcement(floor, upgrade) for floor in topic.of(build) or ())


def _lacks(fault: Fault, topic: SetOf, wanted: Values, absent: Values) -> Fault:
    harm = topic.harm.format(old=listed(absent), new="")
    words = topic.when_required or (f"the {topic.label} {{}}", "no {}", f"{harm} Pack it, or take it off the list.")
    declared, found, message = words
    return replace(
        fault,
        declared=declared.format(listed(wanted)),
        found=found.format(listed(absent, last=" or ")),
        message=message,
        # Spelled as the loss is, the scan files one issue for both.
        subjects=absent if topic.when_required else tuple(map(topic.subject, absent)),
    )


def _needs_another(fault: Fault, topic: Topic, wanted: str, needed: str) -> Fault:
    return replace(
        fault,
        declared=f"a build for {topic.subject(wanted)}",
        found=f"one that needs {topic.subject(needed)}",
        message="Older systems cannot install or load it. Build for them, or raise the requirement.",
        subjects=(topic.subject(needed),),
    )


def _missing_inside_packages(audit: Audit) -> Outcomes:
    for artifact in audit.artifacts:
        expected = _expected_of(audit, artifact)
        if expected is None:
            continue
        lacking = _lacking(audit, expected, [build.platform for build in artifact.builds])
        if lacking:
            yield Fault(
                artifact,
                member=Aspect.PLATFORMS,
                declared=listed(expected.platforms, 12),
                source=expected.platforms[lacking[0]],
                found=f"no library for {listed(lacking, 12)}",
                message="There it installs, and has nothing to load. Pack that build's output.",
                subjects=tuple(lacking),
                declare=dropped_row(artifact, platforms=lacking),
            )
        dependencies = [dependency.name for dependency in artifact.manifest.dependencies]
        parts = [part for part in expected.parts if not any(package_matches(name, [part]) for name in dependencies)]
        if parts:
            yield Fault(
                artifact,
                member="(dependencies)",
                declared=f"depends on {listed(expected.parts)}",
                source=expected.parts[parts[0]],
                found=f"no dependency on {listed(parts)}",
                message="Users who install it do not get that part. Add the dependency.",
                subjects=tuple(parts),
                declare=dropped_row(artifact, parts=parts),
            )


def _expected_of(audit: Audit, artifact: Artifact) -> ExpectedPackage | None:
    if not (artifact.product and artifact.release and artifact.complete):
        return None
    if artifact.protocol in _FILE_PER_PLATFORM:
        return None
    # On a channel of the user's own, a package should still hold what it does on its protocol's default one.
    for channel in (artifact.channel, artifact.protocol):
        for expected in audit.policy.expected(channel, artifact.release, artifact.product):
            if package_matches(expected.name, [artifact.package]):
                return expected
    return None


def _missing_from_channels(audit: Audit) -> Outcomes:
    for channel, version in _whole_releases(audit):
        if version in parse_all(audit.policy.partial):
            yield Skip(f"{version} is declared partial", "partial-release")
            continue
        for expected in audit.policy.expected(channel, version, audit.product):
            if _was_asked(audit, channel, version, expected.name):
                yield from _missing_package(audit, channel, version, expected)


def _whole_releases(audit: Audit) -> list[tuple[str, Version]]:
    """Each channel of which the audit has all that there is of a version."""
    if audit.release:
        channels = {*audit.selection.channels, *(each.channel for each in audit.artifacts if each.channel)}
        return [(channel, audit.release) for channel in sorted(channels)]
    if not audit.published:
        return []
    begun = set()
    for listing in audit.listings:
        version = Version.parse(listing.version)
        if listing.files and version and version.stable and not audit.policy.channels[listing.channel].nightly:
            begun.add((listing.channel, version))
    return sorted(begun)


def _was_asked(audit: Audit, channel: str, version: Version, name: str) -> bool:
    if not audit.published:
        return audit.selection.has_package(name)
    for listing in _listings(audit, channel, version):
        # A package that --package names and the channel lacks is a problem already.
        if package_matches(name, [listing.package]) and (listing.files or not audit.selection.packages):
            return True
    return False


def _missing_package(audit: Audit, channel: str, version: Version, expected: ExpectedPackage) -> Outcomes:
    files = _platforms_by_file(audit, channel, version, expected.name)
    per_platform = audit.policy.protocol_of(channel) in _FILE_PER_PLATFORM
    if files and not per_platform:
        return
    lacking = _lacking(audit, expected, [platform for platforms in files for platform in platforms])
    if not lacking and (files or expected.platforms):
        return
    listing = Listing(channel, expected.name, version.padded)
    advice = ""
    if version.is_patch:
        advice = f' For a patch that is meant to be partial, start the configuration with partial = ["{version}"].'
    # A file of another version shows that the package is not meant to be dropped.
    is_given = not files and any(
        each.channel == channel and package_matches(expected.name, [each.package]) for each in audit.artifacts
    )
    yield Fault(
        listing,
        member=Aspect.PLATFORMS if files else Aspect.PACKAGE,
        declared=f"{expected.name} for {listed(expected.platforms, 12)}" if files else expected.name,
        source=expected.platforms[lacking[0]] if files else expected.source,
        found=f"no file for {listed(lacking, 12)}" if files else f"not in {version} on {channel}",
        message=f"Its users cannot get this release. Look for a build or upload job that failed.{advice}",
        subjects=tuple(lacking),
        # Real patch releases often leave packages out.
        severity="warning" if version.is_patch and audit.published else None,
        declare="" if is_given else dropped_row(listing, is_left_out=True, platforms=lacking if files else []),
    )


def _platforms_by_file(audit: Audit, channel: str, version: Version, name: str) -> list[tuple[str, ...]]:
    """An entry for each file of the package, also for one that was not selected or could not be read."""
    files = []
    for artifact in audit.artifacts:
        if (
            artifact.channel == channel
            and _is_of(version, artifact.release)
            and package_matches(name, [artifact.package])
        ):
            files.append(artifact.platforms)
    for listing in _listings(audit, channel, version):
        for file in listing.files:
            parsed = parse_file_name(file.name)
            if parsed and package_matches(name, [parsed.package]):
                files.append(parsed.platforms)
    return files


def _listings(audit: Audit, channel: str, version: Version) -> list[Listing]:
    return [each for each in audit.listings if each.channel == channel and _is_of(version, Version.parse(each.version))]


def _lacking(audit: Audit, expected: ExpectedPackage, present: list[str]) -> list[str]:
    lacking = []
    for platform in expected.platforms:
        if audit.selection.has_platform([platform]) and not any(selects(platform, each) for each in present if each):
            lacking.append(platform)
    return lacking


RULE = Rule(
    id="artifact-missing",
    severity="error",
    summary="a package, a platform or a part that the release should hold is not there",
    checks="rules/contents.toml says what a release holds. In any run, a package for several platforms must have each "
    "of them, and a meta package each of its parts. In a published audit, and under `check --release`, each channel "
    "must have its packages. For a patch that is published already, that is a warning. Each entry of the "
    "configuration's require.artifacts must be met too. What lies outside --channel, --package, --platform and "
    "--python is skipped.",
    why="Every file can be sound while one build job's output never arrived.",
    example="The Maven jar of 1.24.1 has no library for macOS. PyPI has onnxruntime 1.17.3 and no onnxruntime-gpu.",
    remedy="Rerun the job that makes the file. If it was dropped on purpose, declare that in a [[dropped]] row.",
    run=_check,
    traits=Traits(absence=True, can_be_meant=True, worth_waiting=True, found_is_title=True),
)
