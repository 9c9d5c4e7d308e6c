"""Holds the answer on GPU code against what a real GPU did: python -m benchmarks.gpu_truth FOLDER

The folder has libraries, and a truth.json with the GPU, its driver, and what launching each library's kernels gave.
"""

import json
import sys
from pathlib import Path

from auditor import inspect
from auditor.model.versions import numbers
from auditor.policy import load_policy
from auditor.policy.gpus import Gpu, Targets, find_gpu

_NO_KERNEL, _NEW_PTX, _RAN = "cudaErrorNoKernelImageForDevice", "cudaErrorUnsupportedPtxVersion", "cudaSuccess"


def predicted(library: Path, gpu: Gpu, driver: str, kernels: int) -> list[str]:
    """Each kernel's result, sorted. A library that fails in part must have one kernel in each group."""
    coverage = Targets.of(inspect(library).libraries[0].gpu).coverage(gpu)
    if coverage.extent == "none":
        return [_NO_KERNEL] * kernels
    if numbers(driver) < numbers(load_policy().nvidia.driver_for_ptx(coverage.ptx_version)):
        return [_NEW_PTX] * kernels
    return [_NO_KERNEL] * coverage.lacking + [_RAN] * (kernels - coverage.lacking)


def main(folder: Path) -> int:
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    card, _, driver = truth["gpu"].rpartition(", ")
    gpu = find_gpu(load_policy().gpus, card)
    agreeing = 0
    for name, launched in truth["libraries"].items():
        real = sorted(launched["kernels"])
        agrees = predicted(folder / name, gpu, driver, len(real)) == real
        agreeing += agrees
        print(f"{name}: {real.count(_RAN)} of {len(real)} kernels ran; {'agrees' if agrees else 'DISAGREES'}")
    print(f"{agreeing} of {len(truth['libraries'])} agree with {gpu} on driver {driver}")
    return int(agreeing < len(truth["libraries"]))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
