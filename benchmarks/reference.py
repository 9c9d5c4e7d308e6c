"""Compares what ort-audit reads in real packages with what readelf, LLVM and cuobjdump say of them.

    python -m benchmarks.reference REFERENCE_DIR PACKAGES_DIR...

REFERENCE_DIR holds one JSON file a package: {"file": name, "libraries": {member: {field: value}}}.
"""

import argparse
import json
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from auditor.errors import ReadError
from auditor.extractors import read_contents
from auditor.model.library import Library, newest_need
from fixtures.memory import peak_bytes

_MACHINES = {
    "elf": {"x64": "Advanced Micro Devices X86-64", "x86": "Intel 80386", "arm64": "AArch64", "arm": "ARM"},
    "pe": {"x64": "AMD64", "x86": "I386", "arm64": "ARM64", "arm64x": "ARM64", "arm": "ARMNT"},
    "macho": {"x64": "x86_64"},
}


def described(slices: list[Library]) -> dict[str, Any]:
    """One member's facts, in the reference's words."""
    library = slices[0]
    common: dict[str, Any] = {"format": library.format, "size": library.size, "gpu": _gpu(library)}
    if library.format == "macho":
        return common | {"slices": {_machine(each): _macho_slice(each) for each in slices}}
    common |= {"machine": _machine(library), "imports": list(library.imports)}
    if library.format == "pe":
        return common | {
            "linker": library.linker,
            "delay_imports": list(library.delay_imports),
            "has_certificate": library.signer is not None,
            "managed": library.managed,
        }
    newest = {"GLIBC": library.glibc, "GLIBCXX": library.glibcxx, "CXXABI": library.cxxabi}
    newest["GCC"] = newest_need(library.version_needs, "GCC")
    return common | {
        "soname": library.soname,
        "version_need_files": list(dict.fromkeys(need.file for need in library.version_needs)),
        "rpath": ":".join(library.rpath) or None,
        "runpath": ":".join(library.runpath) or None,
        "newest_symbol_versions": {family: version for family, version in newest.items() if version},
        "stack": library.stack,
        "load_align": library.load_align,
    }


def _machine(library: Library) -> str:
    return _MACHINES[library.format].get(library.arch, library.arch)


def _macho_slice(library: Library) -> dict[str, Any]:
    imports = sorted((*library.imports, *library.delay_imports))
    return {"minimum_os": library.minimum_os, "imports": imports, "rpaths": list(library.rpath)}


def _gpu(library: Library) -> dict[str, Counter[str]] | None:
    """cuobjdump drops the f suffix."""
    targets: dict[str, Counter[str]] = {"cubin": Counter(), "ptx": Counter()}
    for kind, counts in (("cubin", library.gpu.cubin_containers), ("ptx", library.gpu.ptx_containers)):
        for target, count in counts.items():
            targets[kind][target.removesuffix("f")] += count
    return targets if library.gpu.containers else None


def disagreements(package: Path, expected: dict[str, dict[str, Any]]) -> Iterator[str]:
    try:
        with package.open("rb") as file:
            contents = read_contents(file)
    except ReadError as error:
        yield str(error)
        return
    for problem in contents.problems:
        yield f"{problem.subject} {problem.reason}"
    members: dict[str, list[Library]] = defaultdict(list)
    for library in contents.libraries:
        members[library.path].append(library)
    for path in sorted(members.keys() - expected.keys()):
        yield f"{path} is found only by ort-audit"
    for path in sorted(expected.keys() - members.keys()):
        yield f"{path} is found only by the reference"
    for path in sorted(members.keys() & expected.keys()):
        found = described(members[path])
        # The reference lists weak imports among the others, so their order cannot be compared.
        for each in expected[path].get("slices", {}).values():
            each["imports"].sort()
        for field, value in expected[path].items():
            if found.get(field) != value:
                yield f"{path}: {field} is {value} in the reference, but {found.get(field)} was read"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("reference", type=Path)
    parser.add_argument("packages", type=Path, nargs="+")
    options = parser.parse_args()
    at_hand = {path.name: path for folder in options.packages for path in folder.iterdir()}
    totals = dict.fromkeys(("packages", "libraries", "fields", "disagreements", "packages not at hand"), 0)
    for path in sorted(options.reference.glob("*.json")):
        reference = json.loads(path.read_bytes())
        name, libraries = reference["file"], reference["libraries"]
        if name not in at_hand:
            totals["packages not at hand"] += 1
            print(f"{name}: not at hand")
            continue
        totals["packages"] += 1
        totals["libraries"] += len(libraries)
        totals["fields"] += sum(map(len, libraries.values()))
        for disagreement in disagreements(at_hand[name], libraries):
            totals["disagreements"] += 1
            print(f"{name}: {disagreement}", flush=True)
    print(", ".join(f"{count} {what}" for what, count in totals.items()))
    print(f"{time.process_time():.0f} s of CPU, peak memory {peak_bytes() // 10**6} MB")
    return 1 if totals["disagreements"] or not totals["packages"] else 0


if __name__ == "__main__":
    sys.exit(main())
