"""Holds the answer on GPU code against what a real GPU did: python -m benchmarks.gpu_truth FOLDER

The folder has libraries, and a truth.json with the GPU, its driver, and what launching each library's kernels gave.
Kernels that it marks as `specialised` do not count, since a program would not launch them on that GPU.
"""

import json
import sys
from pathlib import Path

from auditor import inspect
from auditor.model.versions import numbers
from auditor.policy import load_policy
from auditor.policy.gpus import Gpu, Targets, find_gpu

_NEW_PTX, _RAN = "cudaErrorUnsupportedPtxVersion", "cudaSuccess"
_OLD_DRIVER = "the driver is too old"


def predicted(library: Path, gpu: Gpu, driver: str) -> str:
    coverage = Targets.of(inspect(library).libraries[0].gpu).coverage(gpu)
    if numbers(driver) < numbers(load_policy().nvidia.driver_for_ptx(coverage.ptx_version)):
        return _OLD_DRIVER
    return coverage.extent


def observed(kernels: list[str], specialised: list[bool]) -> str:
    results = {result for result, is_left_out in zip(kernels, specialised, strict=True) if not is_left_out}
    if _NEW_PTX in results:
        return _OLD_DRIVER
    if _RAN not in results:
        return "none"
    return "whole" if results == {_RAN} else "part"


def main(folder: Path) -> int:
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    card, _, driver = truth["gpu"].rpartition(", ")
    gpu = find_gpu(load_policy().gpus, card)
    agreeing = 0
    for name, launched in truth["libraries"].items():
        kernels = launched["kernels"]
        real = observed(kernels, launched.get("specialised", [False] * len(kernels)))
        ours = predicted(folder / name, gpu, driver)
        agreeing += ours == real
        print(f"{name}: {real}" + ("" if ours == real else f", but ort-audit says {ours}"))
    print(f"{agreeing} of {len(truth['libraries'])} agree with {gpu} on driver {driver}")
    return int(agreeing < len(truth["libraries"]))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
