"""One release of one package, be it audited or known from before, and which earlier one it is compared with."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
from functools import cache
from typing import Literal

from auditor.analysis.artifacts import Artifact, expectations
from auditor.analysis.findings import Finding
from auditor.analysis.needs import Needs, nvidia_imports
from auditor.compare.entries import Catalogue, Entry, Place, Wheels, joined_wheels
from auditor.model.filenames import companion, parse_file_name, tag_floor, tag_python
from auditor.model.listing import ListedFile, Listing
from auditor.model.versions import Version, in_order, parse_all
from auditor.policy import Policy
from auditor.policy.channels import ORT, Package
from auditor.policy.declarations import Stated, package_key
from auditor.policy.gpus import Targets
from auditor.records import record

Origin = Literal["against", "scan", "listing", "catalogue", "audit", "declared"]
_ORIGIN_NAMES: dict[Origin, str] = {
    "against": "given by --against",
    "scan": "from this scan",
    "listing": "from the channel's listing",
    "catalogue": "from the catalogue",
}
# ORT's CUDA packages count as one, since their natives have moved between packages and their names have changed.
ORT_CUDA_LINE = "ort:cuda"
# A file with no version sorts before every release.
_NO_VERSION = Version((), 0, (), "")


def line_of(policy: Policy, channel: str, package: str, version: Version | None) -> str:
    """What stays the same from one release of a package to the next. Each product has its own versions."""
    known = policy.package_on(channel, package, version)
    if known is None:
        return package_key(package)
    if known.product == ORT and known.cuda and not known.optional:
        return ORT_CUDA_LINE
    return f"{known.product}:{package_key(package)}"


@record(kw_only=True)
class Release:
    """One version of one line of packages, on one channel."""

    channel: str
    # What `line_of` gives, or the one package of it that was asked for.
    package: str
    # As it is spelled. A file that has no version goes by its name.
    name: str
    version: Version
    origin: Origin
    # What was read, and what was only listed. Either may be empty.
    builds: tuple[Entry, ...] = ()
    files: tuple[Wheels, ...] = ()
    # Of an audited one: its files, and all that the channel has of it, also what was narrowed away or not read.
    artifacts: tuple[Artifact, ...] = ()
    offered: tuple[ListedFile, ...] = ()

    @property
    def served(self) -> set[str]:
        """Its platforms and .NET target frameworks."""
        served = {file.platform for file in self.files}
        for build in self.builds:
            served.update([build.platform], build.frameworks)
        return served - {""}

    def is_partial(self, policy: Policy) -> bool:
        return self.version in parse_all(policy.partial)

    def __str__(self) -> str:
        return f"{self.name} ({self.channel or 'no channel'}, {_ORIGIN_NAMES[self.origin]})"


@record
class EarlierBuild:
    release: Release
    entry: Entry


@record
class KnownBuilds:
    """What one place knows."""

    origin: Origin
    catalogue: Catalogue


def audited_releases(artifacts: Iterable[Artifact], listings: Sequence[Listing], policy: Policy) -> list[Release]:
    groups = defaultdict(list)
    for artifact in artifacts:
        line = line_of(policy, artifact.channel, artifact.package, artifact.release)
        groups[artifact.channel, line, artifact.release].append(artifact)
    return [_audited_release(line, tuple(files), listings, policy) for (_, line, _), files in groups.items()]


def _audited_release(
    line: str, artifacts: tuple[Artifact, ...], listings: Sequence[Listing], policy: Policy
) -> Release:
    channel, version = artifacts[0].channel, artifacts[0].release

    def is_on_line(package: str) -> bool:
        return line_of(policy, channel, package, version) == line

    offered: list[ListedFile] = []
    for listing in listings:
        # GitHub's one listing holds the archives of every package.
        same_release = listing.channel == channel and Version.parse(listing.version) == version
        if same_release and ("*" in listing.package or is_on_line(listing.package)):
            offered += listing.files
    files = files_named(channel, [file.name for file in offered], policy)
    return Release(
        channel=channel,
        package=line,
        name=artifacts[0].version,
        version=version or _NO_VERSION,
        origin="audit",
        builds=tuple(entry_of(artifact, build, policy) for artifact in artifacts for build in artifact.builds),
        files=tuple(file for file in files if is_on_line(file.package)),
        artifacts=artifacts,
        offered=tuple(offered),
    )


def known_releases(sources: Sequence[KnownBuilds], policy: Policy, channel: str, line: str) -> list[Release]:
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
            Release(
                channel=channel,
                package=line,
                name=version.text or read[0].file,
                version=version,
                origin=origins[version],
                builds=read,
                # Lists add up, since a mirror may hold only some of a release's files.
                files=joined_wheels(files.get(version, ())),
            )
        )
    return releases


@record(kw_only=True)
class History:
    """For each audited artifact, the releases to compare it with."""

    # By artifact id, newest first.
    releases: Mapping[str, Sequence[Release]]
    # The user named the release, so it is a fault when it has none of the audited packages.
    named: bool = False
    # Whether the audit holds a file for every platform, and for every Python, that its release has.
    all_platforms: bool = False
    all_pythons: bool = False
    # The files are known to be all that there is, and not only taken to be. A lost file is then an error.
    is_whole: bool = False

    def of(self, artifact: Artifact) -> Sequence[Release]:
        return self.releases.get(artifact.id, ())

    def last_whole(self, artifact: Artifact, policy: Policy) -> Release | None:
        """The release that shows which platforms and Pythons were served. One that is declared partial does not."""
        releases = [release for release in self.of(artifact) if self.named or not release.is_partial(policy)]
        if not releases:
            return None
        last = releases[0]
        if artifact.release and artifact.release.series != last.version.series:
            # A patch often leaves platforms out, which the next series is expected to have again.
            for release in releases:
                if release.version.series == last.version.series and release.served > last.served:
                    last = release
        return last

    def last_build(self, artifact: Artifact, build: Needs) -> EarlierBuild | None:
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

    def marked(self, finding: Finding, artifact: Artifact) -> Finding:
        """With `also_in` if the last release had this fault too, and with `new` if it is known to have been free."""
        earlier = self._builds_to_have_had(finding, artifact)
        for last in earlier:
            if last.entry.had(finding):
                return replace(finding, also_in=last.release.name)
        # An entry that lacks facts was made before the rules on them. One wheel tells nothing of a whole grid.
        whole = [last for last in earlier if last.entry.providers is not None and not last.entry.unread_gpus]
        return replace(finding, new=bool(finding.platform and whole))

    def _builds_to_have_had(self, finding: Finding, artifact: Artifact) -> list[EarlierBuild]:
        """The one for the finding's platform or, for a fault of the whole package, those for all of its platforms."""
        if not artifact.builds:
            read = next((release for release in self.of(artifact) if release.builds), None)
            return [EarlierBuild(read, entry) for entry in read.builds] if read else []
        earlier = self.last_builds(artifact)
        if any(build.platform == finding.platform for build in artifact.builds):
            return [last for last in earlier if last.entry.platform == finding.platform]
        return earlier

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


def _counterpart(artifact: Artifact, build: Needs, entries: Sequence[Entry]) -> Entry | None:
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


def entry_of(artifact: Artifact, build: Needs, policy: Policy) -> Entry:
    """One build, without its flaws. A saved report is read without the configuration, so its row is looked up anew."""
    package = policy.package_on(artifact.channel, artifact.package, artifact.release)
    libraries = artifact.libraries_on(build.platform)
    gpu = build.gpu or artifact.cuda_package or bool(artifact.product and package and package.cuda)
    needs = {field.name: getattr(build, field.name) for field in fields(Needs)}
    needs |= {"gpu": gpu, "glibc": build.glibc or "", "macos": build.macos or ""}
    if any(library.partial for library in libraries):
        # The few kernels of another library must not stand for the CUDA provider's.
        needs["targets"] = Targets()
    return Entry(
        channel=artifact.channel,
        package=_asked_for(artifact, package),
        version=artifact.version,
        product=package.product if package else "",
        flavour=package.flavour if package else "",
        declared=_declared_majors(artifact) if gpu else {},
        file=artifact.file,
        sha256=artifact.sha256,
        complete=artifact.complete,
        size=artifact.size,
        imports=tuple(sorted({found.name for each in libraries for found in nvidia_imports(each, policy.nvidia)})),
        requires=_requirements(artifact) if gpu else (),
        pythons=in_order([artifact.python]),
        **needs,
    )


def _declared_majors(artifact: Artifact) -> dict[str, Stated]:
    declared = {}
    for topic in ("cuda", "cudnn"):
        stated = next(expectations(artifact, topic), None)
        if stated:
            declared[topic] = stated
    return declared


def _requirements(artifact: Artifact) -> tuple[str, ...]:
    """What pip installs with a wheel when no extra is asked for."""
    if artifact.manifest.kind != "wheel":
        return ()
    return tuple(each.name + each.requirement for each in artifact.manifest.dependencies if not each.extra)


def _asked_for(artifact: Artifact, package: Package | None) -> str:
    """The package as people ask for it: Gpu for its part Gpu.Linux."""
    if package is None or "*" in package.name:
        return artifact.package
    if package.system and package.product == ORT:
        return package.name.rpartition(".")[0]
    return package.name


def files_named(channel: str, names: Iterable[str], policy: Policy) -> list[Wheels]:
    """What these names tell. Only those of wheels and release archives tell a platform."""
    files = []
    for text in names:
        name = parse_file_name(text)
        if name is None or companion(text):
            continue
        package = policy.package_on(channel, name.package, Version.parse(name.version))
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
                    tag_glibc=tag_floor(name.tags, "manylinux"),
                )
            )
    return list(joined_wheels(files))
