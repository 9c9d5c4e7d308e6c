"""Where a system keeps its libraries, and where pip puts NVIDIA's."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from auditor.host.description import Host, entries

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER, _CACHE_ENTRY = struct.Struct("=20sI24x"), struct.Struct("=4xII4xQ")
_MULTIARCH = {"x64": "x86_64-linux-gnu", "x86": "i386-linux-gnu", "arm64": "aarch64-linux-gnu"}
_PIP_FOLDERS = ("nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*/", "torch/lib", "tensorrt*_libs")
_LINUX_TOOLKITS = ("/usr/local/cuda*/lib64", "/opt/cuda*/lib64", "/usr/local/nvidia/lib64", "/usr/local/TensorRT*/lib")
_WINDOWS_TOOLKITS = ("NVIDIA GPU Computing Toolkit/CUDA/v*/bin", "NVIDIA/CUDNN/v*/bin")


def loader_cache(host: Host) -> list[tuple[str, str]]:
    """Each name in /etc/ld.so.cache with its path, in the order in which the loader tries them."""
    try:
        data = host.path("/etc/ld.so.cache").read_bytes()
        # Before glibc 2.32 a table in an older format comes first.
        data = data[data.index(_CACHE_MAGIC) :]
        _, count = _CACHE_HEADER.unpack_from(data)
        table = _CACHE_ENTRY.iter_unpack(data[_CACHE_HEADER.size :][: count * _CACHE_ENTRY.size])

        def text(offset: int) -> str:
            return os.fsdecode(data[offset : data.index(b"\0", offset)])

        # An entry with hardware capabilities is a tuned copy of a plain one.
        return [(text(name), text(path)) for name, path, capabilities in table if not capabilities]
    except (OSError, ValueError, struct.error):
        return []


def default_folders(host: Host) -> list[Path]:
    """Those that Linux's loader has built in."""
    if host.system == "musl":
        return [host.path(folder) for folder in ("/lib", "/usr/local/lib", "/usr/lib")]
    multiarch = f"lib/{_MULTIARCH.get(host.cpu, 'arm-linux-gnueabihf')}"
    names = (multiarch, "lib") if host.path(f"/usr/{multiarch}").is_dir() else ("lib64", "lib")
    return [host.path(f"{prefix}/{name}") for name in names for prefix in ("", "/usr")]


def windows_folders(host: Host, cpu: str) -> list[Path]:
    """System32 as a process for that CPU sees it, the 16-bit system folder, and the Windows folder."""
    top = host.environ.get("SYSTEMROOT", "C:\\Windows")
    system = "SysWOW64" if cpu == "x86" != host.cpu else "System32"
    return [host.path(f"{top}\\{name}") for name in (system, "System", "")]


def pip_folders(site_packages: Iterable[Path]) -> list[Path]:
    """The folders of NVIDIA's wheels and of PyTorch. No loader searches them unasked."""
    return [folder for site in site_packages for pattern in _PIP_FOLDERS for folder in sorted(site.glob(pattern))]


def toolkit_folders(host: Host) -> list[Path]:
    """Where NVIDIA's installers put CUDA and cuDNN, whether or not they are on a search path."""
    if not host.windows:
        homes = host.folders_in("CUDA_HOME") + host.folders_in("CUDA_PATH")
        return [home / "lib64" for home in homes] + [each for name in _LINUX_TOOLKITS for each in host.matching(name)]
    top = host.environ.get("PROGRAMFILES", "C:\\Program Files")
    bins = [home / "bin" for home in host.folders_in("CUDA_PATH")]
    bins += [folder for pattern in _WINDOWS_TOOLKITS for folder in host.matching(f"{top}/{pattern}")]
    bins += [host.path(quoted) for quoted in host.environ.get("PATH", "").split('"')[1::2]]
    # CUDA 13 has its DLLs in bin/x64, and cuDNN 9 in bin/12.9 or bin/13.0/x64.
    return [each for folder in bins for each in (folder, *sorted(folder.glob("*/")), *sorted(folder.glob("*/x64")))]


def searched_files(host: Host) -> list[Path]:
    """All that the loader offers to any program."""
    if host.windows:
        folders = windows_folders(host, host.cpu) + host.folders_in("PATH")
    else:
        folders = host.folders_in("LD_LIBRARY_PATH") + default_folders(host)
    cached = [] if host.windows else [host.path(path) for _, path in loader_cache(host)]
    return [file for folder in folders for file in entries(folder)] + cached
