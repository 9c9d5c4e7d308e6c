"""python -m benchmarks.linking WORK_FOLDER [--loaders-only]

Builds libraries with real linkers, asks a real loader whether each loads, and compares ort-audit's answer.
Needs x86-64 Linux with glibc 2.36 and CPython 3.11. Exits 1 on any disagreement, 3 if a tool is absent.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.linking.judges import LinkSetting, RealLoaders, settings

TOOLS = (
    *("gcc", "g++", "clang", "ld.lld", "lld-link", "llvm-dlltool", "patchelf", "node", "wine", "micromamba"),
    *(f"x86_64-w64-mingw32-{tool}" for tool in ("gcc", "g++", "dlltool")),
)
LINK_RULES = {"unresolved-import", "missing-export", "version-mismatch", "glibc-floor"}
BROKEN = {"error": "caught", "warning": "only warned", "silent": "missed", "unchecked": "unchecked"}


def build(setting: LinkSetting, recipe: str, folder: Path, real: RealLoaders) -> tuple[list[Path], Path]:
    """The packages, and the main library as unpacked from them."""
    shutil.rmtree(folder, ignore_errors=True)
    for name in ("build", "demo"):
        (folder / name).mkdir(parents=True)
    (folder / "build/entry.c").write_text(setting.entry)
    env = os.environ | {"MAIN": setting.main, "SYS": setting.flags, "OLD_LIBC": str(real.old_libc)}
    env["PYTHON_HEADERS"] = sysconfig.get_path("include")
    command = ["bash", "-ec", setting.prelude + recipe]
    done = subprocess.run(command, cwd=folder / "demo", env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{folder.name} did not build:\n{done.stderr}")
    packages = setting.pack(folder / "demo")
    for package in packages:
        shutil.unpack_archive(package, folder / "unpacked", "gztar" if package.suffix == ".tgz" else "zip")
    return packages, next((folder / "unpacked").rglob(setting.main))


def audit(setting: LinkSetting, packages: list[Path], library: Path, folder: Path) -> tuple[str, str]:
    """ort-audit's gravest answer about linking, and its words."""
    doctor = setting.judge == "doctor"
    check = ["check", *map(str, packages), "--no-cache", "--against", "none", *setting.options]
    arguments = ["doctor", str(library.parent)] if doctor else check
    command = [sys.executable, "-m", "auditor", *arguments, "--format", "json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)
    (folder / "report.json").write_text(done.stdout)
    if done.returncode not in (0, 1) or not done.stdout:
        return "no answer", f"exit {done.returncode}: {done.stderr.strip()[-200:]}"
    report = json.loads(done.stdout)
    findings = [found for found in report["findings"] if doctor or found["rule"] in LINK_RULES]
    for severity in ("error", "warning"):
        if said := [f"{found['rule']}: {found['message']}" for found in findings if found["severity"] == severity]:
            return severity, said[0]
    for skipped in report.get("skipped", []):
        if skipped.get("unchecked") and skipped["rule"] in LINK_RULES:
            return "unchecked", skipped["reason"]
    return "silent", ""


def outcome(refused: bool, answer: str) -> str:
    if answer == "no answer":
        return answer
    return BROKEN[answer] if refused else "false error" if answer == "error" else "passed"


def main() -> int:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--loaders-only", action="store_true", help="write cases without seeing ort-audit's answers")
    options = parser.parse_args()
    absent = [tool for tool in TOOLS if not shutil.which(tool)]
    if platform.libc_ver() != ("glibc", "2.36") or sys.version_info[:2] != (3, 11):
        absent.append("CPython 3.11 on glibc 2.36")
    if absent:
        print("Absent:", ", ".join(absent), file=sys.stderr)
        return 3
    work = options.work.resolve()
    work.mkdir(parents=True, exist_ok=True)
    real = RealLoaders(work)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for setting in settings(real):
        for name, recipe in setting.recipes.items():
            title = f"{setting.judge}, {setting.kind}: {name}"
            folder = work / "cases" / re.sub(r"\W+", "-", title)
            packages, library = build(setting, recipe, folder, real)
            refusal = re.sub(rf"{re.escape(str(work))}\S*/", "", setting.load(library))
            if options.loaders_only:
                print(f"{title} | {refusal or 'loads'}", flush=True)
                continue
            answer, words = audit(setting, packages, library, folder)
            result = outcome(bool(refusal), answer)
            for judge in (setting.judge, "all"):
                totals[judge].update([result, "broken" if refusal else "sound"])
            print(f"{result:11} {title} | loader: {refusal or 'loads'} | ort-audit: {answer} {words}", flush=True)
    for judge, count in sorted(totals.items(), key=lambda item: item[0] == "all"):
        broken = ", ".join(f"{count[result]} {result}" for result in BROKEN.values())
        sound = f"{count['passed']} passed, {count['false error']} false errors"
        print(f"{judge}: {count['broken']} broken ({broken}); {count['sound']} sound ({sound})", end="")
        print(f"; {count['no answer']} without an answer" if count["no answer"] else "")
    count = totals["all"]
    return int(count["caught"] + count["passed"] != count["broken"] + count["sound"])


if __name__ == "__main__":
    sys.exit(main())
