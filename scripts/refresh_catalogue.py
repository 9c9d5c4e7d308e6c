"""Reads the published packages that pip, npm and mvn can get into the packed catalogue. See docs/choosing.md."""

import argparse
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from auditor import Options, check
from auditor.analysis.findings import Finding, Report, verdict_of
from auditor.choose.store import updated
from auditor.compare.entries import Catalogue, Wheels
from auditor.compare.releases import files_named
from auditor.model.filenames import parse_file_name
from auditor.model.versions import Version, parse_all
from auditor.policy import load_policy
from auditor.storage.catalogue import PACKED, load_catalogue, save_catalogue
from auditor.storage.documents import to_json
from scripts import registries
from scripts.registries import Published

_MAVEN = "com.microsoft.onnxruntime:"
_OLDEST_ORT = Version.of("1.16")


@dataclass(frozen=True)
class Wanted:
    """The last patch of each series is read, and so is every release that the catalogue holds already."""

    channel: str
    package: str
    # How many of the newest series. None for all since _OLDEST_ORT.
    series: int | None = None
    # Other releases, which brought or mended a fault.
    also: tuple[str, ...] = ()
    every_patch: bool = False


_WANTED = (
    Wanted("pypi", "onnxruntime", every_patch=True),
    Wanted("pypi", "onnxruntime-gpu", every_patch=True),
    Wanted("maven", _MAVEN + "onnxruntime", every_patch=True),
    Wanted("npm", "onnxruntime-node", every_patch=True),
    Wanted("pypi", "onnxruntime-directml", 3),
    Wanted("pypi", "onnxruntime-openvino", 2),
    Wanted("pypi", "onnxruntime-migraphx", 2),
    Wanted("pypi", "onnxruntime-webgpu", 2),
    Wanted("pypi", "onnxruntime-windowsml", 2),
    Wanted("pypi", "onnxruntime-qnn", 2, also=("1.24.4",)),
    Wanted("pypi", "onnxruntime-ep-webgpu", 2),
    Wanted("pypi", "onnxruntime-genai", 3),
    Wanted("pypi", "onnxruntime-genai-cuda", 6, also=("0.13.1",)),
    Wanted("pypi", "onnxruntime-genai-directml", 2),
    Wanted("pypi", "onnxruntime-genai-winml", 2),
    Wanted("pypi", "onnxruntime-genai-core", 2),
    Wanted("pypi", "onnxruntime-extensions", 3),
    Wanted("maven", _MAVEN + "onnxruntime-extensions", 2),
    Wanted("maven", _MAVEN + "onnxruntime_gpu"),
)


class Refresh:
    """Adds one release at a time, so that only its files need be on the disk."""

    def __init__(self, folder: Path, others: list[Path], *, keep: bool) -> None:
        self.folder, self.others, self.keep = folder, others, keep
        self.catalogue = load_catalogue()
        self.policy = load_policy()
        for name in ("reports", "lists"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def add_package(self, wanted: Wanted) -> None:
        try:
            files = self._listed(wanted)
        except subprocess.CalledProcessError:
            files = []
        if not files:
            print(f"not served, so left as it was: {wanted.package}", flush=True)
        for version in _chosen_versions(wanted, files, self.catalogue):
            self._add_release([file for file in files if file.version == version])

    def add_shrunk_copies(self, folder: Path) -> None:
        """NuGet packages whose machine code was zeroed. All that a rule reads of them is as published."""
        releases = defaultdict(list)
        for path in sorted(folder.glob("*.nupkg")):
            name = parse_file_name(path.name)
            releases[name.version if name else ""].append(path)
        for version, paths in releases.items():
            report = self._read("nuget", paths)
            artifacts = tuple(replace(each, sha256="", size=0) for each in report.artifacts)
            findings = tuple(each for each in report.findings if not _comes_of_shrinking(each))
            verdict = verdict_of(findings, report.problems, report.fail_on)
            report = replace(report, artifacts=artifacts, findings=findings, verdict=verdict)
            self._add_report(f"nuget-{version}", report)

    def _listed(self, wanted: Wanted) -> list[Published]:
        if wanted.channel == "npm":
            return registries.tarballs(wanted.package)
        if wanted.channel == "maven":
            return registries.jars(wanted.package, self.folder)
        names = registries.wheel_names(wanted.package)
        (self.folder / "lists" / f"{wanted.package}.txt").write_text("\n".join(names), encoding="utf-8")
        files = registries.wheels(wanted.package, names)
        # Older lists of the other packages would only make the catalogue larger.
        oldest = min(_chosen_versions(wanted, files, self.catalogue), default=_OLDEST_ORT)
        rows = files_named("pypi", names, self.policy)
        self._add([], [row for row in rows if wanted.series is None or row.release >= oldest])
        return files

    def _add_release(self, files: list[Published]) -> None:
        paths, downloaded = [], []
        for file in files:
            held = [place / file.name for place in (self.folder, *self.others) if (place / file.name).exists()]
            try:
                if not held:
                    downloaded.append(registries.download(file, self.folder))
                paths.append(held[0] if held else downloaded[-1])
            except subprocess.CalledProcessError:
                print(f"not served: {file.name}", flush=True)
        if paths:
            first = files[0]
            name = f"{first.channel}-{first.package.rpartition(':')[2]}-{first.version}"
            self._add_report(name, self._read(first.channel, paths))
        if not self.keep:
            for path in downloaded:
                path.unlink()

    def _read(self, channel: str, paths: list[Path]) -> Report:
        return check(paths, Options(channels=[channel], against="none", cache=False))

    def _add_report(self, name: str, report: Report) -> None:
        print(f"{name}: {report.verdict}", flush=True)
        for problem in report.problems:
            print(f"  {problem.subject}: {problem.reason}", flush=True)
        (self.folder / "reports" / f"{name}.json").write_text(to_json(report), encoding="utf-8")
        self._add([report], [])

    def _add(self, reports: list[Report], wheels: list[Wheels]) -> None:
        update = updated(self.catalogue, reports, wheels, self.policy)
        self.catalogue = update.catalogue
        for notice in update.left_out:
            print(f"  {notice}", flush=True)


def _comes_of_shrinking(finding: Finding) -> bool:
    """Zeroing a library's code breaks its signature and the package's own, and changes the package's size."""
    return finding.rule in ("broken-signature", "package-size") or finding.member == ".signature.p7s"


def _chosen_versions(wanted: Wanted, files: list[Published], catalogue: Catalogue) -> list[Version]:
    served = {file.version for file in files if file.version.stable}
    if wanted.every_patch:
        return sorted(version for version in served if version >= _OLDEST_ORT)
    last_patches = {}
    for version in sorted(served):
        if wanted.series or version >= _OLDEST_ORT:
            last_patches[version.series] = version
    newest = list(last_patches.values())
    if wanted.series:
        newest = newest[-wanted.series :]
    held = [
        each.version for each in catalogue.builds if (each.channel, each.package) == (wanted.channel, wanted.package)
    ]
    return sorted(served & {*newest, *parse_all([*wanted.also, *held])})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where downloads go, and each release's report is left")
    parser.add_argument("--have", type=Path, action="append", default=[], help="a folder of earlier downloads")
    parser.add_argument("--keep", action="store_true", help="keep the downloads for the next run")
    parser.add_argument("--shrunk", type=Path, help="a folder of NuGet packages whose machine code was zeroed")
    parser.add_argument("--only", default="", help="read only the packages whose name matches this expression")
    arguments = parser.parse_args()
    refresh = Refresh(arguments.folder, arguments.have, keep=arguments.keep)
    if arguments.shrunk:
        refresh.add_shrunk_copies(arguments.shrunk)
    for wanted in _WANTED:
        if re.search(arguments.only, wanted.package):
            refresh.add_package(wanted)
        save_catalogue(refresh.catalogue, PACKED)
    print(f"{len(refresh.catalogue.builds)} builds, {PACKED.stat().st_size} bytes")


if __name__ == "__main__":
    main()
