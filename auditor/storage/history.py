"""The releases that came before an audited one, as far as they are known."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import Build
from auditor.model.versions import Version, parse_all
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.storage.entries import Catalogue, Entry, Place, Wheels, joined_wheels

Origin = Literal["against", "scan", "listing", "catalogue"]
_ORIGIN_NAMES: dict[Origin, str] = {
    "against": "given by --against",
    "scan": "from this scan",
    "listing": "from the channel's listing",
    "catalogue": "from the catalogue",
}
# ORT's CUDA packages count as one, since their natives have moved between packages and their names have changed.
ORT_CUDA_LINE = "ort:cuda"


def line_of(policy: Policy, channel: str, package: str, version: Version | None) -> str:
    """What stays the same from one release of a package to the next. Each product has its own versions."""
    known = None
    if channel in policy.channels:
        known = policy.any_package(policy.channels[channel].protocol, package, version)
    if known is None:
        return package_key(package)
    if known.product == ORT and known.cuda and not known.optional:
        return ORT_CUDA_LINE
    return f"{known.product}:{package_key(package)}"


@dataclass(frozen=True, kw_only=True)
class KnownRelease:
    """One version of one line of packages, on one channel."""

    channel: str
    # As it is spelled. A file that has no version goes by its name.
    name: str
    version: Version
    origin: Origin
    # What was read, and what was only listed. Either may be empty.
    builds: tuple[Entry, ...] = ()
    files: tuple[Wheels, ...] = ()

    @property
    def served(self) -> set[str]:
        """Its platforms and .NET target frameworks."""
        if self.files:
            return {file.platform for file in self.files}
        served = set()
        for build in self.builds:
            served.add(build.platform)
            served.update(build.frameworks)
        return served - {""}

    def __str__(self) -> str:
        return f"{self.name} ({self.channel or 'no channel'}, {_ORIGIN_NAMES[self.origin]})"


@dataclass(frozen=True)
class EarlierBuild:
    release: KnownRelease
    entry: Entry


@dataclass(frozen=True)
class KnownBuilds:
    """What one place knows."""

    origin: Origin
    catalogue: Catalogue


def known_releases(sources: Sequence[KnownBuilds], policy: Policy, channel: str, line: str) -> list[KnownRelease]:
    """Newest first. Where sources differ on one release, the first that knows a thing is believed."""

    @cache
    def is_line(package: str, version: str) -> bool:
        # Most packages are ruled out by their name, which spares looking each of their versions up.
        if line != ORT_CUDA_LINE and not line.endswith(package_key(package)):
            return False
        return line_of(policy, channel, package, Version.parse(version)) == line

    def on_line(place: Place) -> bool:
        return place.channel == channel and is_line(place.package, place.version)

    builds: dict[Version, dict[tuple[str, str], Entry]] = defaultdict(dict)
    files: dict[Version, list[Wheels]] = {}
    read_from: dict[Version, Origin] = {}
    listed_from: dict[Version, Origin] = {}
    for source in sources:
        for entry in filter(on_line, source.catalogue.builds):
            builds[entry.release].setdefault((package_key(entry.package), entry.platform), entry)
            read_from.setdefault(entry.release, source.origin)
        for file in filter(on_line, source.catalogue.wheels):
            listed_from.setdefault(file.release, source.origin)
            files.setdefault(file.release, []).append(file)

    releases = []
    origins = listed_from | read_from
    for version in sorted(origins, reverse=True):
        read = tuple(builds[version].values())
        releases.append(
            KnownRelease(
                channel=channel,
                name=version.text or read[0].file,
                version=version,
                origin=origins[version],
                builds=read,
                # Lists add up, since a mirror may hold only some of a release's files.
                files=joined_wheels(files.get(version, ())),
            )
        )
    return releases


@dataclass(frozen=True, kw_only=True)
class History:
    """For each audited artifact, the releases to compare it with."""

    # By artifact id, newest first.
    releases: Mapping[str, Sequence[KnownRelease]]
    # The user named the release, so it is a fault when it has none of the audited packages.
    named: bool = False
    # Whether the audit holds a file for every platform, and for every Python, that its release has.
    all_platforms: bool = False
    all_pythons: bool = False

    def of(self, artifact: Artifact) -> Sequence[KnownRelease]:
        return self.releases.get(artifact.id, ())

    def last_whole(self, artifact: Artifact, policy: Policy) -> KnownRelease | None:
        """The release that shows which platforms and Pythons were served. One that is declared partial does not."""
        partial = [] if self.named else parse_all(policy.partial)
        releases = [release for release in self.of(artifact) if release.version not in partial]
        if not releases:
            return None
        last = releases[0]
        if artifact.release and artifact.release.series != last.version.series:
            # A patch often leaves platforms out, which the next series is expected to have again.
            for release in releases:
                if release.version.series == last.version.series and release.served > last.served:
                    last = release
        return last

    def last_build(self, artifact: Artifact, build: Build) -> EarlierBuild | None:
        """The newest release in which this package was read on this platform."""
        for release in self.of(artifact):
            entry = _counterpart(artifact, build, release.builds)
            if entry:
                return EarlierBuild(release, entry)
        return None

    def last_builds(self, artifact: Artifact) -> list[EarlierBuild]:
        """For each of its platforms that has one."""
        found = [self.last_build(artifact, build) for build in artifact.builds]
        return [each for each in found if each]

    def compared_with(self, artifacts: Iterable[Artifact], policy: Policy) -> tuple[str, ...]:
        """Each release that is used, and where it was found."""
        used = []
        for artifact in artifacts:
            used += [last.release for last in self.last_builds(artifact)]
            whole = self.last_whole(artifact, policy)
            if whole and (self.all_platforms or not artifact.platforms):
                used.append(whole)
        used.sort(key=lambda release: release.channel)
        used.sort(key=lambda release: release.version, reverse=True)
        return tuple(dict.fromkeys(map(str, used)))


def _counterpart(artifact: Artifact, build: Build, entries: Sequence[Entry]) -> Entry | None:
    """The package of the same name; or else one for the same CUDA, as GitHub's archives have been renamed."""
    entries = [entry for entry in entries if entry.platform == build.platform and entry.complete]
    names = {package_key(artifact.package), package_key(artifact.meta_package)}
    for entry in entries:
        if package_key(entry.package) in names:
            return entry
    for entry in entries:
        if entry.cuda == build.cuda or artifact.manifest.kind != "archive":
            return entry
    return None
