"""Where a system keeps its libraries, and where pip puts NVIDIA's."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePath
from typing import NamedTuple

from auditor import limits
from auditor.doctor.host.description import Host
from auditor.errors import ReadError

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER = struct.Struct("=20sI24x")
_CACHE_ENTRY = struct.Struct("=4xII4xQ")
_LONGEST_PATH = 1_024
_MULTIARCH = {"x64": "x86_64-linux-gnu", "x86": "i386-linux-gnu", "arm64": "aarch64-linux-gnu"}
_PIP_FOLDERS = ("nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*/", "torch/lib", "tensorrt*_libs")
_LINUX_TOOLKITS = (
    "/usr/local/cuda*/lib64",
    "/opt/cuda*/lib64",
    "/usr/local/nvidia/lib64",
    "/usr/local/TensorRT*/lib",
    "/usr/local/lib",
)
_WINDOWS_TOOLKITS = ("NVIDIA GPU Computing Toolkit/CUDA/v*/bin", "NVIDIA/CUDNN/v*/bin")


class CacheEntry(NamedTuple):
    name: str
    path: str


def loader_cache(host: Host) -> list[CacheEntry]:
    """The entries of /etc/ld.so.cache, in the order in which the loader tries them."""
    try:
        return _parse_cache(host.read_bytes(host.path("/etc/ld.so.cache")))
    except (OSError, ValueError, struct.error):
        # The loader, too, goes on without a cache that it cannot read.
        return []


def _parse_cache(data: bytes) -> list[CacheEntry]:
    # Before glibc 2.32 a table in an older format comes first.
    data = data[data.index(_CACHE_MAGIC) :]
    _, count = _CACHE_HEADER.unpack_from(data)
    table = data[_CACHE_HEADER.size : _CACHE_HEADER.size + min(count, limits.MEMBERS) * _CACHE_ENTRY.size]

    def text(offset: int) -> str:
        return data[offset : data.index(b"\0", offset, offset + _LONGEST_PATH)].decode(errors="surrogateescape")

    found = []
    for name, path, capabilities in _CACHE_ENTRY.iter_unpack(table):
        # An entry with hardware capabilities is a tuned copy of a plain one.
        if not capabilities:
            found.append(CacheEntry(text(name), text(path)))
    return found


def configured_folders(host: Host) -> list[PurePath]:
    """Those of ld.so.conf. The loader knows their files only once ldconfig has put them into its cache."""
    if host.system != "linux" or not host.is_file(host.path("/sbin/ldconfig")):
        return []
    folders = []
    for file in (host.path("/etc/ld.so.conf"), *host.matching("/etc/ld.so.conf.d/*.conf")):
        with suppress(OSError, ReadError):
            lines = [line.partition("#")[0].strip() for line in host.read_text(file).splitlines()]
            folders += [host.path(line) for line in lines if line.startswith("/")]
    return folders[: limits.MEMBERS]


def default_folders(host: Host) -> list[PurePath]:
    """Those that Linux's loader searches last."""
    multiarch = _MULTIARCH.get(host.cpu, "arm-linux-gnueabihf")
    if host.system == "musl":
        folders = _musl_folders(host)
    elif host.is_folder(host.path(f"/usr/lib/{multiarch}")):
        folders = [f"/lib/{multiarch}", f"/usr/lib/{multiarch}", "/lib", "/usr/lib"]
    else:
        folders = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"]
    return [host.path(folder) for folder in folders]


def _musl_folders(host: Host) -> list[str]:
    """A path file takes the place of the folders that are built in."""
    for file in host.matching("/etc/ld-musl-*.path"):
        return host.read_text(file).replace(":", "\n").split()
    return ["/lib", "/usr/local/lib", "/usr/lib"]


def windows_folders(host: Host, cpu: str) -> list[PurePath]:
    """System32 as a process for that CPU sees it, the 16-bit system folder, and the Windows folder."""
    top = host.environ.get("SYSTEMROOT", "C:\\Windows")
    system = "System32"
    if cpu == "x86" and host.cpu != "x86":
        system = "SysWOW64"
    return [host.path(f"{top}\\{system}"), host.path(f"{top}\\System"), host.path(top)]


def pip_folders(host: Host, site_packages: Iterable[PurePath]) -> list[PurePath]:
    """The folders of NVIDIA's wheels and of PyTorch. No loader searches them unasked."""
    folders = []
    for site in site_packages:
        for pattern in _PIP_FOLDERS:
            folders += host.glob(site, pattern)
    return folders


def toolkit_folders(host: Host) -> list[PurePath]:
    """Where NVIDIA's installers put CUDA and cuDNN, whether or not they are on a search path."""
    if host.windows:
        return _windows_toolkit_folders(host)
    homes = host.folders_in("CUDA_HOME") + host.folders_in("CUDA_PATH")
    folders = [home / "lib64" for home in homes]
    for pattern in _LINUX_TOOLKITS:
        folders += host.matching(pattern)
    return folders + configured_folders(host)


def _windows_toolkit_folders(host: Host) -> list[PurePath]:
    programs = host.environ.get("PROGRAMFILES", "C:\\Program Files")
    bins = [home / "bin" for home in host.folders_in("CUDA_PATH")]
    for pattern in _WINDOWS_TOOLKITS:
        bins += host.matching(f"{programs}/{pattern}")
    quoted_entries = host.environ.get("PATH", "").split('"')[1::2]
    bins += [host.path(entry) for entry in quoted_entries]
    folders = []
    for folder in bins:
        # CUDA 13 has its DLLs in bin/x64, and cuDNN 9 in bin/12.9 or bin/13.0/x64.
        folders += [folder, *host.glob(folder, "*/"), *host.glob(folder, "*/x64")]
    return folders


def searched_files(host: Host) -> list[PurePath]:
    """All that the loader offers to any program."""
    if host.windows:
        folders = windows_folders(host, host.cpu) + host.folders_in("PATH")
    else:
        folders = host.folders_in("LD_LIBRARY_PATH") + default_folders(host)
    files = []
    for folder in folders:
        files += host.entries(folder)
    if not host.windows:
        files += [host.path(entry.path) for entry in loader_cache(host)]
    return files
