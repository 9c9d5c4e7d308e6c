"""Holds `ort-audit doctor` against Linux's own loader. Unlike doctor, this loads the libraries that it is given.

    python scripts/doctor_vs_loader.py WORK_FOLDER WHEEL... [--nuget NUPKG...]

It needs x86-64, the `test` extra, NumPy 1 (for 1.18) and wheels for this Python.
NVIDIA's wheels for CUDA 11, 12 and 13 are installed under WORK_FOLDER on first use (7 GB). The NuGet packages are laid
out as a .NET output folder and never loaded: doctor's answer is held against dlopen of the wheel of their release.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))
from fixtures.toolchain import assemble, zig

_PARTS = ("cublas", "cuda-runtime", "cuda-nvrtc", "cufft", "curand")
_WHEELS = {
    11: [*(f"nvidia-{part}-cu11" for part in _PARTS), "nvidia-cudnn-cu11==8.*"],
    12: [*(f"nvidia-{part}-cu12" for part in _PARTS), "nvidia-cudnn-cu12==9.*"],
    13: [*(f"nvidia-{p}=={n}.*" for p, n in zip(_PARTS, (13, 13, 13, 12, 10), strict=True)), "nvidia-cudnn-cu13==9.*"],
}
# A provider's start-up code calls into the core, so ORT must first connect the two. Asking for the absent TensorRT
# does that and no more.
_CHILD = """
import contextlib, ctypes, os, sys
sys.path.insert(0, sys.argv[1])
import onnxruntime
if sys.argv[2] == "preload":
    onnxruntime.preload_dlls()
with contextlib.suppress(Exception):
    onnxruntime.capi._pybind_state.register_tensorrt_plugins_as_custom_ops(onnxruntime.SessionOptions(), {})
folder = sys.argv[1] + "/onnxruntime/capi/"
libc = ctypes.CDLL(None)
libc.dlopen.restype, libc.dlerror.restype = ctypes.c_void_p, ctypes.c_char_p
if libc.dlopen(os.fsencode(folder + "libonnxruntime_providers_cuda.so"), os.RTLD_NOW):
    print("loaded", *sorted({line.split()[-1] for line in open("/proc/self/maps") if "/nvidia/" in line}), flush=True)
else:
    print("failed", libc.dlerror().decode(), flush=True)
os._exit(0)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("wheels", type=Path, nargs="+")
    parser.add_argument("--nuget", type=Path, nargs="+", default=[])
    given = parser.parse_args()
    work = given.work.resolve()
    dotnet, dotnet_version = None, ""
    if given.nuget:
        dotnet = lay_out(given.nuget, work / "dotnet")
        _, report = doctor(dotnet, "")
        dotnet_version = report["artifacts"][0]["version"]
    agreed = []
    for wheel in given.wheels:
        version = wheel.name.split("-")[1]
        site = work / f"ort-{version}"
        if not site.is_dir():
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(site)
        for label, folder, search, preload in situations(site, work):
            reply = dlopen(folder, search, preload)
            agreed.append(compare(f"{version} wheel, {label}", reply, *doctor(folder, search, preload)))
            if dotnet and version == dotnet_version and folder == site:
                agreed.append(compare(f"{version} .NET, {label}", reply, *doctor(dotnet, search)))
    print(f"{sum(agreed)} of {len(agreed)} agree")
    return 0 if all(agreed) else 1


def situations(site: Path, work: Path) -> Iterator[tuple[str, Path, str, bool]]:
    _, report = doctor(site, "")
    [right] = report["artifacts"][0]["builds"][0]["cuda"]
    yield "no CUDA", site, "", False
    for major in _WHEELS:
        search = ":".join(map(str, sorted(toolkit(work, major).glob("*/lib"))))
        yield f"CUDA {major} ({'right' if major == right else 'wrong'})", site, search, False
    driver = ""
    if any(node["name"] == "libcuda.so.1" and node["state"] == "missing" for node in nodes(provider_tree(report))):
        (work / "driver").mkdir(exist_ok=True)
        (work / "driver/libcuda.so.1").write_bytes(stand_in_driver(site))
        driver = str(work / "driver")
        search = ":".join(map(str, [*sorted(toolkit(work, right).glob("*/lib")), driver]))
        yield f"CUDA {right}, stand-in driver", site, search, False
    with tempfile.TemporaryDirectory() as folder:
        for entry in (*site.iterdir(), toolkit(work, right)):
            Path(folder, entry.name).symlink_to(entry)
        yield f"CUDA {right} from pip", Path(folder), driver, False
        if "def preload_dlls" in (site / "onnxruntime/__init__.py").read_text():
            yield f"CUDA {right} from pip, preloaded", Path(folder), driver, True


def stand_in_driver(site: Path) -> bytes:
    """It has each function of the driver that the provider names, and each returns CUDA_ERROR_STUB_LIBRARY."""
    provider = (site / "onnxruntime/capi/libonnxruntime_providers_cuda.so").read_bytes()
    names = sorted({name.decode() for name in re.findall(rb"(cu[A-Z]\w{2,60})\0", provider)})
    source = "".join(f".globl {name}\n{name}:\n" for name in names) + "mov $34, %eax\nret\n"
    inputs = {"in.o": assemble("x86_64-linux-gnu", source)}
    return zig("ld.lld", "-shared", "-soname", "libcuda.so.1", "-o", "out", "in.o", inputs=inputs)


def toolkit(work: Path, major: int) -> Path:
    target = work / f"cu{major}"
    if not target.is_dir():
        subprocess.run([sys.executable, "-m", "pip", "install", "--no-deps", "-t", target, *_WHEELS[major]], check=True)
    return target / "nvidia"


def lay_out(packages: list[Path], folder: Path) -> Path:
    for package in packages:
        with zipfile.ZipFile(package) as archive:
            archive.extractall(folder, [name for name in archive.namelist() if name.startswith("runtimes/")])
            assembly = "lib/net8.0/Microsoft.ML.OnnxRuntime.dll"
            if assembly in archive.namelist():
                (folder / Path(assembly).name).write_bytes(archive.read(assembly))
    return folder


def run(search: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"LD_LIBRARY_PATH": search, "HOME": "/", "ORT_DISABLE_TELEMETRY": "1"}
    return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, text=True)


def doctor(path: Path, search: str, preload: bool = False) -> tuple[int, Any]:
    flags = ["--format", "json"]
    if preload:
        flags.append("--preload")
    done = run(search, "-m", "auditor", "doctor", path, *flags)
    return done.returncode, json.loads(done.stdout)


def dlopen(site: Path, search: str, preload: bool) -> str:
    done = run(search, "-c", _CHILD, site, "preload" if preload else "plain")
    if done.returncode > 0:
        sys.exit(done.stderr)
    if done.returncode < 0:
        return "crashed"
    return done.stdout.splitlines()[-1]


def provider_tree(report: Any) -> Any:
    return next(tree["root"] for tree in report["tree"] if tree["role"] == "provider:cuda")


def nodes(node: Any) -> list[Any]:
    """All that dlopen maps, below one node. cuDNN opens its parts itself, at the first call."""
    found = []
    for child in node["needs"]:
        is_part = node["name"].startswith("libcudnn.so") and child["name"].startswith("libcudnn_")
        if not child["late"] and not is_part:
            found += [child, *nodes(child)]
    return found


def compare(label: str, reply: str, code: int, report: Any) -> bool:
    """The verdict must agree, and so must the first missing name, or else the files that were taken."""
    outcome, _, rest = reply.partition(" ")
    tree = nodes(provider_tree(report))
    if outcome == "loaded":
        taken = {os.path.realpath(node["path"]) for node in tree if "/nvidia/" in node["path"]}
        unmapped = taken - set(rest.split())
        same = code == 0 and bool(taken) and not unmapped
        said = " but not ".join(["loads", *sorted(map(os.path.basename, unmapped))])
    elif outcome == "crashed":
        # That the driver is the cause shows in the next situation, which only adds one.
        same = code == 1 and [node["name"] for node in tree if node["state"] == "missing"] == ["libcuda.so.1"]
        said = "crashes in start-up code"
    else:
        first = next((node["name"] for node in tree if node["state"] not in ("found", "loaded")), None)
        said = re.sub(": cannot open shared.*", " not found", rest)
        same = code == 1 and said == f"{first} not found"
    rules = ", ".join(finding["rule"] for finding in report["findings"] if finding["severity"] == "error")
    print(f"{'agree ' if same else 'DIFFER'}  {label:44}  dlopen: {said:28}  doctor: exit {code} {rules}", flush=True)
    return same


if __name__ == "__main__":
    sys.exit(main())
