"""Holds ort-audit to its aims for speed, beside its peers, and prints the Markdown table of docs/evidence.md.

    python -m benchmarks.speed FOLDER...

The folders hold real onnxruntime-gpu wheels. auditwheel and delvewheel must be on PATH. Linux only.
"""

import argparse
import math
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from auditor.limits import size_text
from auditor.model.versions import Version
from benchmarks.link import serving
from benchmarks.measure import BARE, audit_command, check_command, cost_of, even_conditions, in_turns, peer_command

_RELEASE = Version.of("1.32.0")
_FULLY_READ = Version.of("1.18.0")
_OLDEST_QUICK = Version.of("1.19.2")
_LINK_BYTES_PER_SECOND = 10e6
_LINK_DELAY_SECONDS = 0.05


def full_read(wheels: list[Path], rounds: int) -> None:
    wheels = _chosen(wheels, lambda version: version == _FULLY_READ)
    contestants = [partial(cost_of, check_command(wheels)), partial(cost_of, [*BARE, "inflate", *wheels])]
    ours, bare = in_turns(contestants, rounds)
    _row(
        f"`check` on {_described(wheels)} of {_FULLY_READ}, against hashing and inflating alone",
        f"{ours.wall:.1f} s against {bare.wall:.1f} s: {ours.wall / bare.wall:.2f} times",
        "at most 1.25 times",
        met=ours.wall <= 1.25 * bare.wall,
    )
    _row("its peak memory", f"{ours.memory / 1e6:.0f} MB", "under 250 MB", met=ours.memory < 250e6)


def bytes_and_requests(wheels: list[Path], rounds: int) -> None:
    """These do not vary from one round to the next."""
    wheels = _chosen(wheels, lambda version: version >= _OLDEST_QUICK)
    with serving({wheel.name: wheel for wheel in wheels}, math.inf) as link:
        for version in sorted(set(map(_version_of, wheels))):
            cost_of(audit_command(version.text, link, "--quick", "--no-cache"))
    linux = [link.bytes_of[wheel.name] / wheel.stat().st_size for wheel in wheels if "linux" in wheel.name]
    windows = [link.bytes_of[wheel.name] / wheel.stat().st_size for wheel in wheels if "linux" not in wheel.name]
    requests = [link.requests_for[wheel.name] for wheel in wheels]
    _row(
        f"`--quick` on a Linux wheel from {_OLDEST_QUICK} on ({len(linux)} wheels)",
        f"{min(linux):.1%} to {max(linux):.1%} of its bytes",
        "under 2%",
        met=min(linux) > 0 and max(linux) < 0.02,
    )
    _row(f"on a Windows wheel ({len(windows)} wheels)", f"{min(windows):.1%} to {max(windows):.1%}")
    _row("requests for one wheel", f"{min(requests)} to {max(requests)}", "at most 12", met=max(requests) <= 12)


def whole_release(wheels: list[Path], rounds: int) -> None:
    wheels = _chosen(wheels, lambda version: version == _RELEASE)
    with serving({wheel.name: wheel for wheel in wheels}, _LINK_BYTES_PER_SECOND, _LINK_DELAY_SECONDS) as link:
        # The link sets its time, so one round is enough.
        full = cost_of(audit_command(_RELEASE.text, link, "--no-cache"))
        link.reset_counts()
        [quick] = in_turns([partial(cost_of, audit_command(_RELEASE.text, link, "--no-cache", "--quick"))], rounds)
    fetched = link.bytes_of.total() / rounds
    share = fetched / sum(wheel.stat().st_size for wheel in wheels)
    _row(
        f"`--quick` on {_described(wheels)} of {_RELEASE}, at 10 MB/s with 50 ms of delay",
        f"{size_text(fetched)}: {share:.1%} of the bytes",
        "under 8%",
        met=share < 0.08,
    )
    _speed_row("the same, against a full audit", quick.wall, full.wall, times=10)


def local_wheels(wheels: list[Path], rounds: int) -> None:
    wheels = _chosen(wheels, lambda version: version >= _OLDEST_QUICK)
    # They take minutes, so one round is enough.
    peers = cost_of(*map(peer_command, wheels))
    [ours] = in_turns([partial(cost_of, check_command(wheels, "--quick"))], rounds)
    work = f"`check --quick` on {_described(wheels)} from {_OLDEST_QUICK} on"
    _speed_row(f"{work}, against `auditwheel show` and `delvewheel show` in turn", ours.wall, peers.wall, times=15)

    newest = max((wheel for wheel in wheels if "x86_64" in wheel.name), key=_version_of)
    contestants = [partial(cost_of, check_command([newest], "--quick")), partial(cost_of, peer_command(newest))]
    ours, peer = in_turns(contestants, rounds)
    _row("on one Linux wheel, which is mostly Python's start", _speeds(ours.wall, peer.wall))


def _version_of(wheel: Path) -> Version:
    return Version.of(wheel.name.split("-")[1])


def _chosen(wheels: list[Path], is_wanted: Callable[[Version], bool]) -> list[Path]:
    chosen = [wheel for wheel in wheels if is_wanted(_version_of(wheel))]
    if not chosen:
        sys.exit(f"the folders must hold onnxruntime-gpu wheels of {_FULLY_READ} and of {_RELEASE}")
    return chosen


def _described(wheels: list[Path]) -> str:
    return f"{len(wheels)} wheels ({size_text(sum(wheel.stat().st_size for wheel in wheels))})"


def _speeds(ours: float, other: float) -> str:
    return f"{ours:.1f} s against {other:.1f} s: {other / ours:.1f} times as fast"


def _speed_row(work: str, ours: float, other: float, *, times: int) -> None:
    _row(work, _speeds(ours, other), f"{times} times", met=other >= times * ours)


def _row(work: str, measured: str, aim: str = "", *, met: bool = True) -> None:
    if not met:
        aim += ": **missed**"
    print(f"| {work} | {measured} | {aim} |", flush=True)


_PARTS = {"full": full_read, "bytes": bytes_and_requests, "release": whole_release, "local": local_wheels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=_PARTS, action="append")
    arguments = parser.parse_args()
    by_name = {path.name: path for folder in arguments.folders for path in folder.glob("onnxruntime_gpu-*.whl")}
    wheels = [by_name[name] for name in sorted(by_name)]
    print("| work | measured | aim |\n|---|---|---|")
    with even_conditions():
        for name in arguments.only or _PARTS:
            _PARTS[name](wheels, arguments.rounds)


if __name__ == "__main__":
    main()
