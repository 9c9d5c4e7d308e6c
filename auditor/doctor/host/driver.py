"""NVIDIA's driver and GPUs, as nvidia-smi reports them."""

import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from auditor.errors import UsageError
from auditor.policy.gpus import Gpu, find_gpu

_SECONDS = 15


def ask_driver(known: Sequence[Gpu]) -> tuple[str | None, tuple[Gpu, ...]]:
    """The driver's version and the GPUs; nothing where nvidia-smi is absent or reaches no driver."""
    # WSL does not always have its folder on PATH.
    program = shutil.which("nvidia-smi") or shutil.which("/usr/lib/wsl/lib/nvidia-smi")
    if not program:
        return None, ()
    # Drivers before 510 do not know compute_cap.
    for fields in ("driver_version,name,compute_cap", "driver_version,name"):
        command = [program, f"--query-gpu={fields}", "--format=csv,noheader"]
        try:
            reply = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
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
        gpu = _identify(known, [*capability, name])
        if gpu:
            gpus.append(replace(gpu, cards=(name,)))
    return driver, tuple(dict.fromkeys(gpus))


def _identify(known: Sequence[Gpu], descriptions: Sequence[str]) -> Gpu | None:
    """By the first description that is understood."""
    for text in descriptions:
        with suppress(UsageError):
            return find_gpu(known, text)
    return None
