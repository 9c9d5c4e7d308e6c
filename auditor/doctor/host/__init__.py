"""The machine that ort-audit runs on. Only `doctor` and `which --this-machine` look at it; an audit never does."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import field, replace
from pathlib import Path, PurePath
from typing import Literal

from auditor.binaries import read_libraries
from auditor.doctor.host.description import Host
from auditor.doctor.host.environments import active_environments
from auditor.doctor.host.folders import pip_folders, searched_files
from auditor.errors import ReadError, UsageError
from auditor.model.platforms import parse_platform
from auditor.model.versions import numbers
from auditor.policy import Policy, load_policy
from auditor.policy.gpus import Gpu, find_gpu
from auditor.policy.nvidia import NvidiaLibrary
from auditor.records import record

__all__ = ["Host", "Machine", "this_host", "this_machine"]
_NVIDIA_SMI_SECONDS = 15


@record(kw_only=True)
class Machine:
    platform: str
    glibc: str | None
    python: str
    driver: str | None
    gpus: tuple[Gpu, ...]
    # The majors that the loader or pip's packages offer, oldest first.
    cuda: tuple[int, ...]
    cudnn: tuple[int, ...]
    # By family and major, the newest minor whose functions they have, such as 12.3.
    minors: dict[tuple[str, int], str] = field(default_factory=dict)

    def releases(self, family: Literal["cuda", "cudnn"]) -> tuple[int | str, ...]:
        return tuple(self.minors.get((family, major), major) for major in getattr(self, family))


def this_host(policy: Policy | None = None) -> Host:
    policy = policy or load_policy()
    c_library, c_library_version = platform.libc_ver()
    driver, gpus = _ask_driver(policy.gpus)
    return Host(
        platform=_this_platform(),
        environ=dict(os.environ),
        current_folder=str(Path.cwd()),
        home=os.path.expanduser("~"),  # noqa: PTH111 - Path.home raises for a user without one
        glibc=c_library_version if c_library == "glibc" else None,
        macos=platform.mac_ver()[0] or None,
        driver=driver,
        gpus=gpus,
        policy=policy,
    )


def this_machine() -> Machine:
    host = this_host()
    environment = active_environments(host)[0]
    machine = machine_of(host, environment.site_packages)
    return replace(machine, python=environment.version.removesuffix("t") or machine.python)


def machine_of(host: Host, site_packages: Sequence[PurePath]) -> Machine:
    files = searched_files(host)
    for folder in pip_folders(host, site_packages):
        files += host.entries(folder)
    cuda: set[int] = set()
    cudnn: set[int] = set()
    minors: dict[tuple[str, int], str] = {}
    for file in files:
        library = host.policy.nvidia.identify(file.name)
        if not library or library.stem not in ("cudart", "cublas", "cudnn"):
            continue
        (cudnn if library.family == "cudnn" else cuda).update(library.majors)
        if "." in (minor := _minor_of(host, file, library)):
            key = library.family, numbers(minor)[0]
            minors[key] = max(minor, minors.get(key, minor), key=numbers)
    return Machine(
        platform=host.platform,
        glibc=host.glibc,
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        driver=host.driver,
        gpus=host.gpus,
        cuda=tuple(sorted(cuda)),
        cudnn=tuple(sorted(cudnn)),
        minors=minors,
    )


def _minor_of(host: Host, file: PurePath, named: NvidiaLibrary) -> str:
    """Empty for a file that cannot be read."""
    with suppress(OSError, ReadError), host.disk.open(file) as opened:
        for library in read_libraries(opened, partial=True):
            return host.policy.nvidia.release_of(named, library)
    return ""


def _this_platform() -> str:
    system = platform.system()
    if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
        system = "musl"
    name = f"{system}-{platform.machine()}".lower()
    known = parse_platform(name)
    return known[0] if known else name


def _ask_driver(known: Sequence[Gpu]) -> tuple[str | None, tuple[Gpu, ...]]:
    """The driver's version and the GPUs; nothing where nvidia-smi is absent or reaches no driver."""
    # WSL does not always have its folder on PATH.
    program = shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")
    if not program:
        return None, ()
    # Drivers before 510 do not know compute_cap.
    for fields in ("driver_version,name,compute_cap", "driver_version,name"):
        command = [program, f"--query-gpu={fields}", "--format=csv,noheader"]
        try:
            reply = subprocess.run(
                command, capture_output=True, text=True, errors="replace", timeout=_NVIDIA_SMI_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired):
            break
        if reply.returncode == 0:
            return parse_gpus(reply.stdout, known)
    return None, ()


def parse_gpus(table: str, known: Sequence[Gpu]) -> tuple[str | None, tuple[Gpu, ...]]:
    driver = None
    gpus: list[Gpu] = []
    for line in table.splitlines():
        cells = [cell.strip() for cell in line.split(",")]
        if len(cells) < 2 or not cells[0][:1].isdigit():
            continue
        driver, name, *capability = cells
        gpu = _identify_gpu(known, [*capability, name])
        if gpu:
            gpus.append(replace(gpu, cards=(name,)))
    return driver, tuple(dict.fromkeys(gpus))


def _identify_gpu(known: Sequence[Gpu], descriptions: Sequence[str]) -> Gpu | None:
    """By the first description that is understood."""
    for text in descriptions:
        with suppress(UsageError):
            return find_gpu(known, text)
    return None
