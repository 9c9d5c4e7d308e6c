"""Publishes real packages to gitea on loopback, and audits each channel through its own protocol.

    python -m scripts.real_servers FOLDER...

docs/evidence.md says which packages the folders must hold. It exits 1 when an audit ends otherwise than expected.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from auditor import load_report
from fixtures.builds import ort_managed
from scripts import repack
from scripts.gitea import running_gitea

_GPU = "Microsoft.ML.OnnxRuntime.Gpu"
# The feeds hold only the GPU packages of most releases, and a whole audit would miss the others.
_JAR = "--channel maven --package onnxruntime_gpu"
_MIX_UP = f"1.18.0 --channel nuget --channel github --package {_GPU} --package onnxruntime-gpu"
# Zeroing a library's code has broken its signature.
_CONFIG = '[severities]\nbroken-signature = "note"\n'
_REAL = ("onnxruntime*-1.18.0-*.whl", "onnxruntime_gpu-*[0-9].jar", "*.nupkg", "onnxruntime-*-1.30.0.tgz")


@dataclass(frozen=True)
class _Expected:
    # The owner of the feeds.
    owner: str
    arguments: str
    exit_code: int
    # How often each rule must fire.
    counts: dict[str, int]


_AUDITS = [
    _Expected("real", "1.18.0 --channel pypi --package onnxruntime-gpu", 0, {"cuda-major": 0}),
    _Expected("real", f"1.17.1 {_JAR}", 0, {"cuda-major": 0}),
    _Expected("real", f"1.18.0 {_JAR}", 0, {"cuda-major": 0}),
    _Expected("real", f"latest {_JAR}", 0, {"undeclared": 2}),
    _Expected("real", "1.30.0 --channel npm", 0, {"broken-dependency": 0}),
    _Expected("real", "1.32.0 --channel nuget", 0, {"cuda-major": 0}),
    _Expected("real", "1.32.0 --channel nuget --cuda 12", 1, {"cuda-major": 2}),
    _Expected("real", "1.17.2 --channel pypi", 3, {}),
    _Expected("mixed", _MIX_UP, 1, {"cuda-major": 1, "channel-drift": 1}),
    _Expected(
        "mixed", f"1.18.0 --channel nuget --package {_GPU} --platform win --quick --no-cache", 1, {"cuda-major": 1}
    ),
    _Expected("mended", _MIX_UP, 0, {"cuda-major": 0, "channel-drift": 0}),
]


def _find(folders: list[Path], pattern: str) -> list[Path]:
    by_name = {}
    for folder in folders:
        for path in folder.rglob(pattern):
            by_name[path.name] = path
    if not by_name:
        sys.exit(f"no {pattern} in the folders")
    return sorted(by_name.values())


def _uploads(folders: list[Path], work: Path) -> dict[str, list[Path]]:
    [jar] = _find(folders, "onnxruntime_gpu-1.18.0.jar")
    [meta] = _find(folders, "*.gpu.1.32.0.nupkg")
    [windows] = _find(folders, "*.gpu.windows.1.32.0.nupkg")
    [linux] = _find(folders, "*.gpu.linux.1.32.0.nupkg")
    cuda_11 = {}
    for platform, tag in (("win-x64", "win"), ("linux-x64", "linux")):
        [wheel] = _find(folders, f"onnxruntime_gpu-1.18.0-cp311-*{tag}*")
        cuda_11[platform] = repack.libraries(jar, platform, work / platform, wheel)
    cuda_12 = repack.libraries(jar, "win-x64", work / "cuda-12")

    common = [repack.nupkg(meta, [], work), repack.nupkg(linux, cuda_11["linux-x64"], work)]
    common.append(ort_managed(work, repack.VERSION))
    for platform, natives in cuda_11.items():
        common.append(repack.archive(platform, natives, work))
    real = []
    for pattern in _REAL:
        real += _find(folders, pattern)
    return {
        "real": real,
        "mixed": [*common, repack.nupkg(windows, cuda_12, work / "mixed")],
        "mended": [*common, repack.nupkg(windows, cuda_11["win-x64"], work / "mended")],
    }


def _ends_as_expected(expected: _Expected, urls: dict[str, str], work: Path) -> bool:
    flags = [f"--url={channel}={url}" for channel, url in urls.items()]
    (work / "ort-audit.toml").write_text(_CONFIG, encoding="utf-8")
    flags += [
        f"--config={work / 'ort-audit.toml'}",
        f"--cache-dir={work / 'cache'}",
        f"--output=json={work / 'report.json'}",
    ]
    ended = subprocess.run([sys.executable, "-m", "auditor", *expected.arguments.split(), *flags], check=False)
    rules = [finding.rule for finding in load_report(work / "report.json").findings]
    counts = {rule: rules.count(rule) for rule in expected.counts}
    return ended.returncode == expected.exit_code and counts == expected.counts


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
        for expected in _AUDITS:
            print(f"\n==== {expected.owner} feeds: ort-audit {expected.arguments}", flush=True)
            if not _ends_as_expected(expected, urls[expected.owner], Path(work)):
                print(f"==== UNEXPECTED: it should exit {expected.exit_code} with {expected.counts}")
                surprises += 1
    print(f"\n{len(_AUDITS) - surprises} of {len(_AUDITS)} audits ended as expected")
    return 1 if surprises else 0


if __name__ == "__main__":
    sys.exit(main())
