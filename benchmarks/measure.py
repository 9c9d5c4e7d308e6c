"""Times a command, and watches its memory and its temporary files. Linux only."""

import os
import statistics
import subprocess
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    memory: float
    disk: float


def cost_of(*commands: Command) -> Cost:
    """Of the commands in turn. Each must exit 0, or the time would be that of a failure."""
    costs = [_run(command) for command in commands]
    return Cost(
        sum(c.wall for c in costs), sum(c.cpu for c in costs), max(c.memory for c in costs), max(c.disk for c in costs)
    )


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*(vars(cost).values() for cost in costs), strict=True)))


def _run(command: Command) -> Cost:
    start, ended, disk = time.perf_counter(), threading.Event(), [0]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:

        def watch() -> None:
            while not ended.wait(0.1):
                disk.append(_unnamed_bytes(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        ended.set()
    if status:
        raise SystemExit(f"{' '.join(map(str, command))} exited {os.waitstatus_to_exitcode(status)}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, max(disk))


def _unnamed_bytes(pid: int) -> int:
    total = 0
    with suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(OSError):
                found = descriptor.stat()
                total += 0 if found.st_nlink else found.st_blocks * 512
    return total
