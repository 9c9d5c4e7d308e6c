"""What a build needs of the machine, and what it offers, worked out from its libraries."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING, ClassVar

from auditor.model.dotnet import without_sdk_level
from auditor.model.filenames import tag_floor
from auditor.model.platforms import cpu_of, folder_platform
from auditor.model.roles import CUDA_PROVIDER, LOADERS, PROVIDER, TENSORRT_PROVIDER, role_of
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.policy.gpus import Targets
from auditor.policy.nvidia import Family, Nvidia, NvidiaLibrary
from auditor.policy.systems import CPP_RUNTIME
from auditor.records import record

if TYPE_CHECKING:
    from auditor.model.library import Library
    from auditor.model.manifest import Framework


@record(kw_only=True)
class Needs:
    """What one package needs on one platform. Managed assemblies have the empty platform."""

    platform: str
    gpu: bool = False
    # Every major that fits the imports: none when they show none, or contradict each other.
    cuda: tuple[int, ...] = ()
    mixed: bool = False
    cudnn: tuple[int, ...] = ()
    tensorrt: tuple[int, ...] = ()
    # The oldest releases that have every function that it imports, such as 12.8. Empty where that is not known.
    cuda_minor: str = ""
    cudnn_minor: str = ""
    glibc: str | None = None
    macos: str | None = None
    targets: Targets = field(default_factory=Targets)

    # The floors in a wheel's oldest tag.
    tag_glibc: str = ""
    tag_macos: str = ""
    # The newest toolset among the libraries that use the Visual C++ runtime, or the older runtime that they opt for.
    msvc: str = ""
    # Those that it has as libraries of their own. None where they were not looked for.
    providers: tuple[str, ...] | None = None
    # Those that are linked into its core, as DirectML is. None where the core was not read far enough to tell.
    built_in: tuple[str, ...] | None = ()
    # The .NET target frameworks, less their SDK level: net9.0-android.
    frameworks: tuple[str, ...] = ()
    # By name, the topics of compare/topics.py that have no field here. One that is absent is unknown.
    topics: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    # Why `targets` cannot tell which GPUs are served, such as "was read with --quick". Empty when they can.
    unread_gpus: str = ""

    # A report has the facts that these follow from, and its reader works them out again.
    NOT_IN_JSON: ClassVar[tuple[str, ...]] = (
        "tag_glibc", "tag_macos", "msvc", "providers", "built_in", "frameworks", "topics", "unread_gpus",
    )  # fmt: skip

    @property
    def least_glibc(self) -> str:
        if not self.platform.startswith("linux"):
            return ""
        return max(self.glibc or "", self.tag_glibc, key=numbers)

    @property
    def least_macos(self) -> str:
        return max(self.macos or "", self.tag_macos, key=numbers)


@record
class LoadSet:
    """The libraries of one platform in one folder, which load together. The CUDA provider comes first."""

    platform: str
    libraries: tuple[Library, ...]
    imports: tuple[tuple[Library, NvidiaLibrary], ...]
    nvidia: Nvidia = field(compare=False, repr=False)

    @property
    def gpu(self) -> bool:
        return bool(self.evidence("cuda")) or role_of(self.libraries[0]) in (CUDA_PROVIDER, TENSORRT_PROVIDER)

    @property
    def cuda(self) -> frozenset[int]:
        allowed = [found.majors for _, found in self.evidence("cuda")]
        if not allowed:
            return frozenset()
        return frozenset.intersection(*allowed)

    @property
    def mixed(self) -> bool:
        return bool(self.evidence("cuda")) and not self.cuda

    def evidence(self, family: Family) -> list[tuple[Library, NvidiaLibrary]]:
        return [(library, found) for library, found in self.imports if found.family == family and found.majors]

    def majors(self, family: Family) -> frozenset[int]:
        if family == "cuda":
            return self.cuda
        majors: set[int] = set()
        for _, found in self.evidence(family):
            majors.update(found.majors)
        return frozenset(majors)

    def least_minor(self, family: Family) -> str:
        """Empty where no function dates it, or where its majors contradict each other."""
        releases: set[str] = set()
        for library, found in self.evidence(family):
            for imports in library.symbols.imports if library.symbols else ():
                if imports.library in ("", found.name):
                    releases.update(self.nvidia.first_release(found, name) for name in imports.names)
        newest = _newest(releases) or ""
        return newest if "." in newest and len(self.majors(family)) == 1 else ""


def promised_platforms(library: Library, package_platforms: Sequence[str]) -> Sequence[str]:
    """The platforms that a library's folder, or else its package's tag or name, says it is for."""
    if library.managed:
        return ()
    promised = folder_platform(library.path)
    # npm's prebuilt addons for both C libraries share a folder.
    if library.name.endswith(".musl.node"):
        promised = tuple(platform.replace("linux-", "musl-") for platform in promised)
    return promised or package_platforms


def platform_of(library: Library, package_platforms: Sequence[str] = ()) -> str:
    """The platform whose users get this library: the promised one, or else the one it was built for."""
    if library.managed:
        return ""
    promised = promised_platforms(library, package_platforms)
    for platform in promised:
        if cpu_of(platform) == library.arch:
            return platform
    if promised:
        return promised[0]
    # glibc's is libc.so.6, and Android's libraries have a note that says whose they are.
    system = library.system or ("musl" if "libc.so" in library.imports else "linux")
    return f"{system}-{library.arch.replace('arm64x', 'arm64')}"


def nvidia_imports(library: Library, nvidia: Nvidia, preloads: Iterable[str] = ()) -> list[NvidiaLibrary]:
    """Old Linux wheels strip CUDA from DT_NEEDED; the names survive in the version needs and the preloads."""
    names = {*library.imports, *library.delay_imports, *preloads}
    names.update(need.file for need in library.version_needs)
    imports = []
    for name in sorted(names, key=str.lower):
        found = nvidia.identify(name)
        if found:
            imports.append(found)
    return imports


def load_sets(
    libraries: Iterable[Library], nvidia: Nvidia, package_platforms: Sequence[str] = (), preloads: Sequence[str] = ()
) -> list[LoadSet]:
    groups: dict[tuple[str, str], list[Library]] = defaultdict(list)
    for library in libraries:
        groups[platform_of(library, package_platforms), library.folder].append(library)
    sets = []
    for (platform, _), members in sorted(groups.items()):
        members.sort(key=_providers_first)
        imports = []
        for library in members:
            preloaded = preloads if role_of(library) == CUDA_PROVIDER else ()
            for found in nvidia_imports(library, nvidia, preloaded):
                imports.append((library, found))
        together = [found for _, found in imports]
        imports = [(library, nvidia.in_light_of(found, together)) for library, found in imports]
        sets.append(LoadSet(platform, tuple(members), tuple(imports), nvidia))
    return sets


def _providers_first(library: Library) -> int:
    return {CUDA_PROVIDER: 0, TENSORRT_PROVIDER: 1}.get(role_of(library), 2)


def builds_of(sets: Sequence[LoadSet], frameworks: Sequence[Framework] | None = None) -> tuple[Needs, ...]:
    by_platform = defaultdict(list)
    for load_set in sets:
        by_platform[load_set.platform].append(load_set)
    builds = {platform: _build(platform, its_sets) for platform, its_sets in by_platform.items()}
    for framework in frameworks or ():
        for framework_slice in framework.slices:
            for platform in framework_slice.platforms:
                builds.setdefault(platform, Needs(platform=platform))
    return tuple(builds[platform] for platform in sorted(builds))


def _build(platform: str, sets: list[LoadSet]) -> Needs:
    libraries: list[Library] = []
    for load_set in sets:
        libraries += load_set.libraries
    return Needs(
        platform=platform,
        gpu=any(each.gpu for each in sets),
        cuda=_majors(sets, "cuda"),
        mixed=any(each.mixed for each in sets),
        cudnn=_majors(sets, "cudnn"),
        tensorrt=_majors(sets, "tensorrt"),
        cuda_minor=_newest(each.least_minor("cuda") for each in sets) or "",
        cudnn_minor=_newest(each.least_minor("cudnn") for each in sets) or "",
        glibc=_newest(library.glibc for library in libraries),
        macos=_newest(library.minimum_os for library in libraries if library.system == "osx"),
        targets=Targets.of(kernel_library(libraries).gpu),
    )


def kernel_library(libraries: Iterable[Library]) -> Library:
    """The one whose GPU code stands for the build. The TensorRT provider's few kernels follow the CUDA provider's."""
    return max(libraries, key=lambda library: (role_of(library) == CUDA_PROVIDER, library.gpu.containers))


def _majors(sets: list[LoadSet], family: Family) -> tuple[int, ...]:
    majors: set[int] = set()
    for load_set in sets:
        majors |= load_set.majors(family)
    return tuple(sorted(majors))


def _newest(versions: Iterable[str | None]) -> str | None:
    return max(filter(None, versions), key=numbers, default=None)


def wants_executable_stack(library: Library) -> bool:
    if library.stack is None:
        return library.format == "elf" and library.system != "android" and library.arch in ("x64", "x86", "arm")
    return "E" in library.stack


def with_offers(build: Needs, libraries: Sequence[Library], tags: tuple[str, ...], policy: Policy) -> Needs:
    """Fills the fields that a report leaves out. `libraries` are those of the build's platform."""
    roles = {role_of(library) for library in libraries}
    is_partial = build.gpu and any(library.partial for library in libraries)
    return replace(
        build,
        tag_glibc=tag_floor(tags, "manylinux"),
        tag_macos=tag_floor(tags, "macosx"),
        msvc=_toolset(libraries, policy),
        providers=tuple(sorted(role.removeprefix(PROVIDER) for role in roles if role.startswith(PROVIDER))),
        built_in=_built_in(libraries, policy),
        frameworks=_frameworks(libraries),
        unread_gpus="was read with --quick" if is_partial else build.unread_gpus,
    )


def _toolset(libraries: Sequence[Library], policy: Policy) -> str:
    systems = policy.systems
    users = [library for library in libraries if CPP_RUNTIME in map(str.lower, library.imports)]
    recent = [library for library in users if numbers(library.linker or "") >= numbers(systems.mutex_toolset)]
    if systems.opts_out_of_new_mutex(recent):
        return systems.runtime_before_mutex
    return _newest(library.linker for library in users) or ""


def _built_in(libraries: Sequence[Library], policy: Policy) -> tuple[str, ...] | None:
    found: set[str] = set()
    for library in libraries:
        if role_of(library) not in LOADERS:
            continue
        if library.partial or library.exports is None:
            return None
        found.update(library.built_in or ())
        found.update(each.key for each in policy.exports.providers if not each.role and each.symbol in library.exports)
    return tuple(sorted(found))


def _frameworks(libraries: Sequence[Library]) -> tuple[str, ...]:
    frameworks = set()
    for library in libraries:
        folder = re.match(r"lib/([^/]+)/", library.path)
        if folder and library.managed:
            frameworks.add(without_sdk_level(folder[1]))
    return tuple(sorted(frameworks))
