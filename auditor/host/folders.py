"""Where a system keeps its libraries, and where pip puts NVIDIA's."""

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from auditor.host.description import Host

_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HEADER, _CACHE_ENTRY = struct.Struct("=20sI24x"), struct.Struct("=4xII4xQ")
_MULTIARCH = {"x64": "x86_64-linux-gnu", "x86": "i386-linux-gnu", "arm64": "aarch64-linux-gnu"}
_PIP_FOLDERS = ("nvidia/*/lib", "nvidia/*/bin", "nvidia/*/bin/*/", "torch/lib", "tensorrt*_libs")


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
