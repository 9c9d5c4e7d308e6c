"""Publishes real packages to gitea on loopback, and audits each channel through its own protocol.

    python -m scripts.real_servers FOLDER...

docs/testing.md says which packages the folders must hold. It exits 1 when an audit ends otherwise than expected.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditor import load_report
from scripts import repack
from scripts.gitea import running_gitea

_GPU = "Microsoft.ML.OnnxRuntime.Gpu"
_REAL = ("onnxruntime*-1.18.0-*.whl", "onnxruntime_gpu-*[0-9].jar", "*.nupkg", "onnxruntime-*-1.30.0.tgz")
# The owner of the feeds, the arguments, the exit code, and how often each rule must fire.
_AUDITS: list[tuple[str, str, int, dict[str, int]]] = [
    ("real", "1.18.0 --channel pypi", 0, {"cuda-major": 0}),
    ("real", "1.17.1 --channel maven", 0, {"cuda-major": 0}),
    ("real", "1.18.0 --channel maven", 0, {"cuda-major": 0}),
    ("real", "latest --channel maven", 0, {"undeclared": 2}),
    ("real", "1.30.0 --channel npm", 0, {"broken-dependency": 0}),
    ("real", "1.32.0 --channel nuget", 0, {"cuda-major": 0}),
    ("real", "1.32.0 --channel nuget --cuda 12", 1, {"cuda-major": 2}),
    ("real", "1.17.2 --channel pypi", 3, {}),
    ("mixed", "1.18.0 --channel nuget --channel github", 1, {"cuda-major": 1, "channel-drift": 1}),
    ("mixed", f"1.18.0 --channel nuget --package {_GPU} --platform win --quick --no-cache", 1, {"cuda-major": 1}),
    ("mended", "1.18.0 --channel nuget --channel github", 0, {"cuda-major": 0, "channel-drift": 0}),
]


def _find(folders: list[Path], pattern: str) -> list[Path]:
    found = {path.name: path for folder in folders for path in folder.rglob(pattern)}
    return sorted(found.values()) or sys.exit(f"no {pattern} in the folders")


def _uploads(folders: list[Path], work: Path) -> dict[str, list[Path]]:
    [jar] = _find(folders, "onnxruntime_gpu-1.18.0.jar")
    [meta], [windows], [linux] = (_find(folders, f"*.gpu{part}.1.32.0.nupkg") for part in ("", ".windows", ".linux"))
    wheels = {"win-x64": "onnxruntime_gpu-1.18.0-cp311-*win*", "linux-x64": "onnxruntime_gpu-1.18.0-cp311-*linux*"}
    cuda_11 = {on: repack.libraries(jar, on, work / on, _find(folders, name)[0]) for on, name in wheels.items()}
    cuda_12 = repack.libraries(jar, "win-x64", work / "cuda-12")
    both = [repack.nupkg(meta, [], work), repack.nupkg(linux, cuda_11["linux-x64"], work)]
    both += [repack.archive(platform, natives, work) for platform, natives in cuda_11.items()]
    return {
        "real": [path for pattern in _REAL for path in _find(folders, pattern)],
        "mixed": [*both, repack.nupkg(windows, cuda_12, work / "mixed")],
        "mended": [*both, repack.nupkg(windows, cuda_11["win-x64"], work / "mended")],
    }


def _as_expected(arguments: str, urls: dict[str, str], work: Path, code: int, counts: dict[str, int]) -> bool:
    flags = [f"--url={channel}={url}" for channel, url in urls.items()]
    flags += [f"--cache-dir={work / 'cache'}", f"--output=json={work / 'report.json'}"]
    ended = subprocess.run([sys.executable, "-m", "auditor", *arguments.split(), *flags], check=False).returncode
    rules = [finding.rule for finding in load_report(work / "report.json").findings]
    return ended == code and all(rules.count(rule) == count for rule, count in counts.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    folders = parser.parse_args().folders
    program = shutil.which("gitea") or sys.exit("gitea is not on PATH")
    surprises = 0
    with tempfile.TemporaryDirectory() as work, running_gitea(program) as gitea:
        urls = {}
        for owner, paths in _uploads(folders, Path(work)).items():
            urls[owner] = gitea.add_owner(owner)
            for path in paths:
                gitea.publish(owner, path)
        for owner, arguments, code, counts in _AUDITS:
            print(f"\n==== {owner} feeds: ort-audit {arguments}", flush=True)
            if not _as_expected(arguments, urls[owner], Path(work), code, counts):
                print(f"==== UNEXPECTED: it should exit {code} with {counts}")
                surprises += 1
    print(f"\n{len(_AUDITS) - surprises} of {len(_AUDITS)} audits ended as expected")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
