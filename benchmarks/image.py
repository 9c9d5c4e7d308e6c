"""Times `doctor --root` against decompressing the same layers, and takes its peak memory and temporary disk space.

    python -m benchmarks.image IMAGE [--tag NAME] [--rounds N]

IMAGE is an OCI layout in a folder, or a compressed tar file. scripts/build_images.py builds a large one. Decompressing
is timed twice: with the gzip or zstd program, and with the faster library that doctor itself uses.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

from auditor.extractors.archives.compression import decompressed
from auditor.extractors.archives.members import chunks_of
from benchmarks.measure import ORT_AUDIT, Command, cost_of, even_conditions, in_turns


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("image", type=Path)
    parser.add_argument("--tag")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only-decompress", action="store_true", help="what the benchmark runs as its baseline")
    given = parser.parse_args()
    blobs = layers_of(given.image, given.tag) if given.image.is_dir() else [given.image]
    if given.only_decompress:
        print(sum(map(unpacked_size, blobs)))
        return
    naming = [f"--tag={given.tag}"] if given.tag else []
    contestants: dict[str, list[Command]] = {
        "gzip or zstd --test": [[program_for(blob), "--test", blob] for blob in blobs],
        "doctor's decompressor alone": [
            [sys.executable, "-m", __spec__.name, given.image, *naming, "--only-decompress"]
        ],
        "doctor --root": [[ORT_AUDIT, "doctor", "--root", given.image, *naming, "--gpu=a100", "--driver=580.95"]],
    }
    # This also brings the files into the page cache.
    unpacked = sum(map(unpacked_size, blobs))
    print(f"{sum(blob.stat().st_size for blob in blobs) / 1e9:.2f} GB stored, {unpacked / 1e9:.2f} GB unpacked")
    with even_conditions():
        costs = in_turns([partial(cost_of, *commands) for commands in contestants.values()], given.rounds)
    print("| | wall | CPU | peak memory | temporary files | doctor's time against it |\n|---|--:|--:|--:|--:|--:|")
    for name, cost in zip(contestants, costs, strict=True):
        figures = f"{cost.wall:.1f} s | {cost.cpu:.1f} s | {cost.memory / 1e6:.0f} MB | {cost.disk / 1e6:.0f} MB"
        print(f"| {name} | {figures} | {costs[-1].wall / cost.wall:.2f} |")


def layers_of(layout: Path, tag: str | None) -> list[Path]:
    def path_of(descriptor: Any) -> Path:
        return layout / "blobs" / str(descriptor["digest"]).replace(":", "/")

    for descriptor in json.loads((layout / "index.json").read_bytes())["manifests"]:
        if not tag or tag in descriptor.get("annotations", {}).values():
            return [path_of(layer) for layer in json.loads(path_of(descriptor).read_bytes())["layers"]]
    raise SystemExit(f"{layout} has no image named {tag}")


def unpacked_size(blob: Path) -> int:
    with blob.open("rb") as file:
        return sum(map(len, chunks_of(decompressed(file))))


def program_for(blob: Path) -> str:
    with blob.open("rb") as file:
        return "gzip" if file.read(2) == b"\x1f\x8b" else "zstd"


if __name__ == "__main__":
    main()
