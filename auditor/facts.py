"""What a file holds. Facts say nothing of right or wrong, and take nothing from the file's name or channel."""

import posixpath
from dataclasses import dataclass, field
from typing import Literal

Format = Literal["pe", "elf", "macho"]
Kind = Literal["wheel", "nupkg", "jar", "aar", "npm", "archive", "library"]
ReferenceKind = Literal["cmake", "pkg-config", "msbuild-item", "msbuild-c++", "include", "entry-point", "types"]

# Separates an archive inside a package from its own members: outer.aar!/inner.so
NESTED = "!/"


@dataclass(frozen=True)
class VersionNeed:
    """A symbol version that an ELF file needs from one library, such as GLIBC_2.27 from libm.so.6."""

    file: str
    version: str
    symbols: tuple[str, ...] = ()
    weak: bool = False


@dataclass(frozen=True)
class GpuCode:
    """The targets in a library's fatbins, and how many containers hold each."""

    cubin: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    containers: int = 0
    cubin_containers: dict[str, int] = field(default_factory=dict)
    ptx_containers: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Signer:
    """The certificate that an Authenticode signature names. Nothing is verified."""

    subject: str
    issuer: str


@dataclass(frozen=True, kw_only=True)
class Library:
    """One native binary or managed assembly; one slice of a universal Mach-O file."""

    path: str = ""
    format: Format
    arch: str
    # Empty for an ELF file that does not show which C library it is for.
    system: str = ""
    size: int = 0
    soname: str | None = None
    # The library's own stamp: a version resource, a version definition or a dylib's current version.
    version: str | None = None
    imports: tuple[str, ...] = ()
    # Not needed at load: PE delay imports and Mach-O weak ones.
    delay_imports: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    version_needs: tuple[VersionNeed, ...] = ()
    version_definitions: tuple[str, ...] = ()
    glibc: str | None = None
    glibcxx: str | None = None
    cxxabi: str | None = None
    # The flags of PT_GNU_STACK, such as RW or RWE.
    stack: str | None = None
    load_align: int | None = None
    minimum_os: str | None = None
    linker: str | None = None
    signer: Signer | None = None
    managed: bool = False
    pinvokes: tuple[str, ...] = ()
    gpu: GpuCode = field(default_factory=GpuCode)
    # Read only as far as its imports, so the signer, the version and the GPU code are unknown.
    partial: bool = False

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)


@dataclass(frozen=True)
class Claim:
    """Something that a package says of itself, and the member that says it."""

    topic: Literal["cuda", "cudnn", "version"]
    value: str
    source: str


@dataclass(frozen=True)
class Dependency:
    name: str
    requirement: str
    extra: str = ""


@dataclass(frozen=True)
class Reference:
    """A build file, header or manifest names a path. Any one of `targets` satisfies it."""

    kind: ReferenceKind
    source: str
    targets: tuple[str, ...]
    # The reference is only followed when all of these exist.
    guards: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A package's own metadata."""

    kind: Kind
    name: str = ""
    version: str = ""
    tags: tuple[str, ...] = ()
    requires_python: str = ""
    dependencies: tuple[Dependency, ...] = ()
    claims: tuple[Claim, ...] = ()
    # Libraries that the package's Python code loads before the providers.
    preloads: tuple[str, ...] = ()
    references: tuple[Reference, ...] = ()
    files: tuple[str, ...] = ()
    # A link's path, and the path that it leads to.
    links: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem:
    """Something that could not be fetched or read."""

    subject: str
    reason: str
    channel: str = ""


@dataclass(frozen=True)
class Contents:
    """All that was read from one file. A problem's subject is a member's path."""

    manifest: Manifest
    libraries: tuple[Library, ...] = ()
    problems: tuple[Problem, ...] = ()


@dataclass(frozen=True)
class ListedFile:
    name: str
    requires_python: str = ""


@dataclass(frozen=True)
class Listing:
    """What a channel offers of one package at one version, before any narrowing."""

    channel: str
    package: str
    version: str
    files: tuple[ListedFile, ...] = ()
    # The package's other versions. Looked up only when this one is absent.
    versions: tuple[str, ...] = ()
