"""The machine that ort-audit runs on. Only `doctor` and `which --this-machine` look at it; an audit never does."""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath

from auditor.doctor.host.description import Host
from auditor.doctor.host.environments import active_environments
from auditor.doctor.host.folders import pip_folders, searched_files
from auditor.errors import UsageError
from auditor.model.platforms import parse_platform
from auditor.policy import Policy, load_policy
from auditor.policy.gpus import Gpu, find_gpu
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
    for file in files:
        library = host.policy.nvidia.identify(file.name)
        if library and library.stem in ("cudart", "cublas"):
            cuda |= library.majors
        elif library and library.stem == "cudnn":
            cudnn |= library.majors
    return Machine(
        platform=host.platform,
        glibc=host.glibc,
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        driver=host.driver,
        gpus=host.gpus,
        cuda=tuple(sorted(cuda)),
        cudnn=tuple(sorted(cudnn)),
    )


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
