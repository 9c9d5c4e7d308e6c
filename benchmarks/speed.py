"""Runs ort-audit and its peers side by side on real wheels, on two cores, and prints a Markdown table.

    python -m benchmarks.speed FOLDER

FOLDER holds the ten onnxruntime-gpu 1.18.0 wheels. auditwheel and delvewheel must be on PATH. Linux only.
"""

import argparse
import math
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.link import Link, serving
from benchmarks.measure import Command, Cost, cost_of, median

_OURS: Command = [str(Path(sys.executable).with_name("ort-audit"))]
_BARE: Command = [sys.executable, "-m", "benchmarks.bare"]
Contestants = dict[str, Callable[[], Cost]]


def _compare(contestants: Contestants, rounds: int) -> None:
    """They take turns, so that a slow minute of the machine hits all of them. The first is the measure."""
    runs = [[run() for run in contestants.values()] for _ in range(rounds)]
    costs = [median(column) for column in zip(*runs, strict=True)]
    for name, cost in zip(contestants, costs, strict=True):
        disk = f"{cost.disk / 1e6:.0f}" if cost.disk else "-"
        figures = (
            f"{cost.wall:.2f} | {cost.wall / costs[0].wall:.2f} | {cost.cpu:.2f} | {cost.memory / 1e6:.0f} | {disk}"
        )
        print(f"| {name} | {figures} |", flush=True)


def _peer(wheel: Path) -> Command:
    return ["delvewheel" if "win" in wheel.name else "auditwheel", "show", wheel]


def _check(*wheels: Path) -> Callable[[], Cost]:
    return partial(cost_of, [*_OURS, "check", "--no-cache", *wheels])


def _audit(link: Link, *flags: str) -> Callable[[], Cost]:
    return partial(cost_of, [*_OURS, "1.18.0", "--channel=pypi", f"--url=pypi={link.url}/simple/", *flags])


def local(wheels: list[Path], rounds: int) -> None:
    contestants: Contestants = {
        "**ten wheels**: `check --no-cache`": _check(*wheels),
        "auditwheel and delvewheel in turn": partial(cost_of, *map(_peer, wheels)),
        "hashing and inflating alone": partial(cost_of, [*_BARE, "inflate", *wheels]),
    }
    _compare(contestants, rounds)
    for wheel in (each for each in wheels if "cp311" in each.name):
        system, peer = "Windows" if "win" in wheel.name else "Linux", _peer(wheel)
        _compare({f"**one {system} wheel**": _check(wheel), f"`{peer[0]} show`": partial(cost_of, peer)}, rounds)


def remote(wheels: list[Path], rounds: int, megabytes: float) -> None:
    with (
        serving({wheel.name: wheel for wheel in wheels}, megabytes * 1e6) as link,
        tempfile.TemporaryDirectory() as cache,
    ):

        def cold() -> Cost:
            shutil.rmtree(cache, ignore_errors=True)
            return _audit(link, f"--cache-dir={cache}")()

        alone = partial(cost_of, [*_BARE, "download", *(f"{link.url}/{wheel.name}" for wheel in wheels)])
        _compare({f"**ten wheels at {megabytes:.0f} MB/s**: download alone": alone, "audit": cold}, rounds)
        link.package_bytes = 0
        _compare({"**the same audit again**": _audit(link, f"--cache-dir={cache}")}, rounds * 3)
        print(f"| package bytes that it moved: {link.package_bytes} | | | | | |")


def start(rounds: int) -> None:
    for word in ("--help", "rules"):
        _compare({f"**`{word}`**": partial(cost_of, [*_OURS, word])}, rounds * 3)


def scale(wheels: list[Path], rounds: int) -> None:
    [linux] = (each for each in wheels if "cp311" in each.name and "linux" in each.name)
    with tempfile.TemporaryDirectory() as folder:
        sized = {times: Path(folder, f"{times}.whl") for times in (1, 10)}
        for times, path in sized.items():
            cost_of([*_BARE, "enlarge", linux, path, str(times)])
        _compare({"**a library** of the usual size": _check(sized[1]), "ten times that": _check(sized[10])}, rounds)
    # A build tag makes each name another artifact.
    copies = [linux.name.replace("-cp311", f"-{number}-cp311", 1) for number in range(40)]
    with (
        serving(dict.fromkeys(copies[:4], linux), math.inf) as few,
        serving(dict.fromkeys(copies, linux), math.inf) as many,
    ):
        contestants = {
            "**4 artifacts** over loopback, `--jobs 4`": _audit(few, "--no-cache"),
            "40 artifacts, `--jobs 4`": _audit(many, "--no-cache"),
            "40 artifacts, `--jobs 2`": _audit(many, "--no-cache", "--jobs=2"),
        }
        _compare(contestants, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--link", type=float, default=50, help="the throttled link, in MB/s")
    parser.add_argument("--only", choices=["local", "remote", "start", "scale"])
    arguments = parser.parse_args()
    wheels = sorted(arguments.folder.glob("onnxruntime_gpu-1.18.0-*.whl"))
    if len(wheels) != 10:
        parser.error(f"{arguments.folder} holds {len(wheels)} of the ten wheels")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| work | wall s | ratio | CPU s | peak MB | temporary MB |\n|---|--:|--:|--:|--:|--:|")
    parts: dict[str, Callable[[int], None]] = {
        "local": partial(local, wheels),
        "remote": partial(remote, wheels, megabytes=arguments.link),
        "start": start,
        "scale": partial(scale, wheels),
    }
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments.rounds)


if __name__ == "__main__":
    main()
