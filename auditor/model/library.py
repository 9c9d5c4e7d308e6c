"""What a native library holds, read from its headers."""

import posixpath
from dataclasses import dataclass, field
from typing import Literal

Format = Literal["pe", "elf", "macho"]
SignatureState = Literal["absent", "intact", "broken"]
# A Windows DLL with code for both arm64 and x64 processes.
ARM64X = "arm64x"


@dataclass(frozen=True)
class VersionNeed:
    """A symbol version that an ELF file needs from one library, such as GLIBC_2.27 from libm.so.6."""

    file: str
    version: str
    symbols: tuple[str, ...] = ()
    weak: bool = False


@dataclass(frozen=True)
class KernelGroups:
    """The groups of kernels that have the same targets. A group is one fatbin container: one source file's kernels."""

    count: int
    cubin: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    # The version of the PTX language, such as 8.2, which the driver must know.
    ptx_version: str = ""


@dataclass(frozen=True)
class GpuCode:
    """The targets in a library's fatbins, and how many containers hold each."""

    cubin: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    containers: int = 0
    cubin_containers: dict[str, int] = field(default_factory=dict)
    ptx_containers: dict[str, int] = field(default_factory=dict)
    # The most numerous first. Empty in a report of version 0.1.0.
    groups: tuple[KernelGroups, ...] = ()


@dataclass(frozen=True)
class Signer:
    """The certificate that an Authenticode signature names. Whether anyone trusts it is not verified."""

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
    # From here to `partial`, None means that it was not read, or does not apply.
    # Of all that it exports, the entry points that rules/exports.toml names.
    exports: tuple[str, ...] | None = None
    # Of the Windows functions that it needs at load, those that some Windows in rules/systems.toml lacks.
    system_calls: tuple[str, ...] | None = None
    # Of the symbols that an ELF file must get from elsewhere, some of those that rules/exports.toml names.
    undefined_symbols: tuple[str, ...] | None = None
    # Whether an ELF file is a program, or is flagged so that dlopen refuses it.
    refuses_dlopen: bool | None = None
    # Whether a DLL matches its Authenticode signature, or a Mach-O slice its page hashes.
    # --quick leaves it None for a DLL that is signed, and leaves out the signer.
    signature: SignatureState | None = None
    # Which of numpy.core and numpy._core a Python module names. One built for NumPy 1 names only the first.
    numpy_modules: tuple[str, ...] | None = None
    # The providers, such as webgpu, that a Python module's strings show it was built with.
    built_in: tuple[str, ...] | None = None
    # The bridged providers, such as CUDA, that a Python module's strings show it can load.
    loads_providers: tuple[str, ...] | None = None
    # The versions of Python, such as 3.11, that stand as strings in a pybind11 module. It imports in only one.
    python_versions: tuple[str, ...] | None = None
    # The strings of a Python module that look like a release of ORT. Outside Windows it has no other stamp.
    release_strings: tuple[str, ...] | None = None
    # Read only as far as its imports. Its GPU code is unknown, and so are a DLL's signer and version.
    partial: bool = False

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def folder(self) -> str:
        return posixpath.dirname(self.path)

    @property
    def cpus(self) -> tuple[str, ...]:
        """The CPUs whose processes can load it, its own first."""
        if self.arch == ARM64X:
            return ("arm64", "x64")
        return (self.arch,)
