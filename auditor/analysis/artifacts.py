"""One file on one channel: its facts, and what it is held to by declarations and by its own claims."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar

from auditor.analysis.needs import Needs, platform_of
from auditor.model.filenames import tag_floors, tag_python
from auditor.model.library import FAMILIES, Library
from auditor.model.manifest import FrameworkSlice, Manifest
from auditor.model.versions import Version, numbers
from auditor.policy.channels import Package
from auditor.policy.declarations import Stated, package_key, stated_value
from auditor.policy.systems import Systems


@dataclass(frozen=True, kw_only=True)
class Artifact:
    id: str
    file: str
    channel: str
    package: str
    version: str
    purl: str
    # Empty when the file was read in part, and for a folder.
    sha256: str
    size: int = 0
    # What its tags or its name promise.
    platforms: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # One of ORT's own packages, and so held to ORT's declarations.
    official: bool = False
    # The product that it belongs to, such as ort or genai. Empty for a package that rules/ does not know.
    product: str = ""
    # The provider that its name promises, other than CUDA: directml, openvino, qnn, webgpu or migraphx.
    flavour: str = ""
    # An official package that must hold the CUDA provider.
    cuda_package: bool = False
    declared: dict[str, Stated] = field(default_factory=dict)
    # False when a member could not be read.
    complete: bool = True
    # Read by --quick: no digest was verified, and DLLs were read only as far as their imports.
    quick: bool = False
    builds: tuple[Needs, ...] = ()
    libraries: tuple[Library, ...]
    manifest: Manifest
    # Its channel's protocol, and its package's row in rules/packages.toml, which a self-built file has too.
    protocol: str = ""
    row: Package | None = None
    # For a file on disk: its path, as the user gave it.
    path: str = field(default="", compare=False)

    NOT_IN_JSON: ClassVar[tuple[str, ...]] = ("protocol", "row", "path")

    @property
    def release(self) -> Version | None:
        return Version.parse(self.version)

    @property
    def python(self) -> str:
        return tag_python(self.tags)

    @property
    def meta_package(self) -> str:
        """The package that users ask for: .Gpu for .Gpu.Windows, and otherwise this one."""
        parent, _, last = self.package.rpartition(".")
        return parent if self.cuda_package and last.lower() in ("windows", "linux") else self.package

    @property
    def family(self) -> str:
        """CUDA packages count as one, since their natives have moved between packages and their names have changed."""
        return "cuda" if self.cuda_package else package_key(self.package)

    def platform_of(self, library: Library) -> str:
        return platform_of(library, self.platforms)

    def libraries_on(self, platform: str) -> list[Library]:
        return [library for library in self.libraries if self.platform_of(library) == platform]

    def names_beside(self, library: Library) -> set[str]:
        """Of the libraries in its folder, in lower case."""
        return {each.name.lower() for each in self.libraries if each.folder.lower() == library.folder.lower()}

    def slices_on(self, platform: str) -> list[FrameworkSlice]:
        """Those of its xcframeworks."""
        slices = [each for framework in self.manifest.frameworks or () for each in framework.slices]
        return [each for each in slices if platform in each.platforms]


def oldest_tag(tags: tuple[str, ...], system: str) -> Stated | None:
    """The floor that a wheel's oldest `manylinux` or `macosx` tag promises."""
    return _oldest([Stated(floor, f"the tag {platform}") for platform, floor in tag_floors(tags, system).items()])


def linux_floors(artifact: Artifact, arch: str, systems: Systems) -> dict[str, str]:
    """The newest version of GLIBC, GLIBCXX, CXXABI and GCC that the oldest system promised has.

    A tag brings its manylinux policy. Any other floor brings the libstdc++ of the distributions that meet it.
    """
    floor = artifact.declared.get("glibc")
    if floor is None:
        return {}
    if floor == oldest_tag(artifact.tags, "manylinux"):
        for policy in systems.manylinux:
            if policy.glibc == floor.value:
                glibc = (arch == "arm64" and policy.arm64_glibc) or policy.glibc
                return {family: policy.newest(family) for family in FAMILIES} | {"GLIBC": glibc}
    promised = systems.distributions_from(floor.value)
    floors = {family: min((each.newest(family) for each in promised), key=numbers) for family in FAMILIES if promised}
    return floors | {"GLIBC": floor.value}


def macos_floor(artifact: Artifact) -> Stated | None:
    """The oldest macOS that users are promised: by the wheel's tag or by the declaration, whichever is older."""
    promises = (oldest_tag(artifact.tags, "macosx"), artifact.declared.get("macos"))
    return _oldest([promise for promise in promises if promise])


def _oldest(floors: list[Stated]) -> Stated | None:
    return min(floors, key=lambda floor: numbers(floor.value), default=None)


def cuda_in_name(package: str) -> Stated | None:
    match = re.search(r"(?<![a-z])cu(?:da)?[-_]?(\d\d)(?!\d)", package.lower())
    if not match:
        return None
    return Stated(match[1], "the package's own name")


def expectations(artifact: Artifact, topic: str) -> Iterator[Stated]:
    """Each major that the artifact is held to: the declared one first, then its own claims."""
    if topic in artifact.declared:
        yield artifact.declared[topic]
    named = cuda_in_name(artifact.package)
    if topic == "cuda" and named:
        yield named
    for claim in artifact.manifest.claims:
        if claim.topic == topic:
            with suppress(ValueError):
                yield Stated(stated_value(topic, claim.value), claim.source)
