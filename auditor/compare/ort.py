"""Which release of ORT a product such as genai gets, as pip or NuGet would choose it, and what that release needs."""

from collections.abc import Mapping, Sequence

from packaging.specifiers import SpecifierSet

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import least_version
from auditor.compare.entries import Entry
from auditor.compare.releases import KnownBuilds, Release, known_releases, line_of
from auditor.model.manifest import Dependency
from auditor.model.versions import Version, numbers
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.records import record

# The member of a finding on how a product and its ORT fit.
ITS_ORT = "(the ORT that it runs on)"
# Android and iOS have packages of their own on most channels.
DESKTOP_SYSTEMS = ("linux", "win", "osx")


def is_product(artifact: Artifact) -> bool:
    """A product beside ORT, which runs on it."""
    return artifact.product not in ("", ORT)


def ort_requirements(artifact: Artifact, policy: Policy) -> list[Dependency]:
    """A product's dependencies on ORT's packages, less those of an extra."""
    if not is_product(artifact) or artifact.manifest.kind not in ("wheel", "nupkg"):
        return []
    needed = [each for each in artifact.manifest.dependencies if not each.extra]
    needed = [each for each in needed if policy.package(artifact.protocol, each.name, least_version(each))]
    # A wheel names a package twice under two markers, and which of them holds is not kept.
    names = [package_key(each.name) for each in needed]
    return [each for each in needed if names.count(package_key(each.name)) == 1]


@record
class KnownOrt:
    """Where a release was never read, its declarations stand in."""

    policy: Policy
    sources: Sequence[KnownBuilds]
    # By channel and package key: what the audit learned by asking the channel.
    versions: Mapping[tuple[str, str], tuple[Version, ...]]

    def releases(self, artifact: Artifact, package: str) -> list[Release]:
        """The stable ones, newest first. Where the channel was asked for its versions, that answer holds."""
        known = self._known(artifact, package)
        versions = sorted(self.listed_versions(artifact, package) or known, reverse=True)
        return [self._release(artifact, package, version, known) for version in versions if version.stable]

    def listed_versions(self, artifact: Artifact, package: str) -> tuple[Version, ...]:
        """Empty unless the audit asked the channel on which the product's users get ORT."""
        return self.versions.get((self._channel(artifact), package_key(package)), ())

    def fitting(self, artifact: Artifact, dependency: Dependency) -> list[Release]:
        """In the order in which the client tries them. pip starts from the newest, and NuGet takes only the lowest."""
        if artifact.manifest.kind == "wheel":
            admitted = SpecifierSet(dependency.requirement)
            releases = self.releases(artifact, dependency.name)
            return [release for release in releases if any(admitted.filter([release.version.text]))]
        least = least_version(dependency)
        if least is None:
            return []
        return [self._release(artifact, dependency.name, least, self._known(artifact, dependency.name))]

    def beside(self, artifact: Artifact, platform: str) -> Release | None:
        """What its requirement brings or, with none, the newest ORT that its users would add themselves."""
        for dependency in ort_requirements(artifact, self.policy):
            for release in self.fitting(artifact, dependency):
                if self.serves(release, platform, artifact.python):
                    return release
        return self.newest(artifact, cuda=artifact.row is not None and artifact.row.cuda)

    def newest(self, artifact: Artifact, *, cuda: bool) -> Release | None:
        """rules/packages.toml names each channel's main CPU and CUDA packages first."""
        for package in self.policy.packages:
            if (package.product, package.protocol, package.cuda) == (ORT, artifact.protocol, cuda):
                return next(iter(self.releases(artifact, package.name)), None)
        return None

    def serves(self, release: Release, platform: str, python: str = "") -> bool:
        """What is not known counts as served, unless its drop is declared."""
        if not release.served:
            return not self.policy.drop_of(release.channel, release.package, release.version, platform)
        if not release.files:
            return platform in release.served
        files = [file for file in release.files if file.platform == platform]
        return any(not python or not file.pythons or python in file.pythons for file in files)

    def cuda(self, release: Release, platform: str) -> tuple[int, ...]:
        if build := _build_on(release, platform):
            return build.cuda
        declared = self.declared(release, "cuda")
        return (int(declared),) if declared else ()

    def glibc(self, release: Release, platform: str) -> str:
        """What its libraries or its wheel's tag need. Empty when neither is known."""
        build = _build_on(release, platform)
        floors = [file.tag_glibc for file in release.files if file.platform == platform]
        return max([build.least_glibc if build else "", *floors], key=numbers)

    def declared(self, release: Release, topic: str) -> str:
        stated = self.policy.declared(release.channel, release.package, release.version).get(topic)
        return stated.value if stated else ""

    def _channel(self, artifact: Artifact) -> str:
        """Where the product's users get ORT: on a side feed from that feed, and otherwise from the default channel."""
        name = self.policy.channels[artifact.channel].follows.lower() or artifact.channel
        channel = self.policy.channels[name]
        return name if channel.releases else channel.protocol

    def _known(self, artifact: Artifact, package: str) -> dict[Version, Release]:
        channel = self._channel(artifact)
        line = line_of(self.policy, channel, package, None)
        return {release.version: release for release in known_releases(self.sources, self.policy, channel, line)}

    def _release(self, artifact: Artifact, package: str, version: Version, known: dict[Version, Release]) -> Release:
        read = known.get(version)
        return Release(
            channel=self._channel(artifact),
            package=package,
            name=f"{package.rpartition(':')[2]} {version}",
            version=version,
            origin=read.origin if read else "declared",
            builds=read.builds if read else (),
            files=read.files if read else (),
        )


def _build_on(release: Release, platform: str) -> Entry | None:
    return next((build for build in release.builds if build.platform == platform), None)
