"""The real loaders, and the kinds of package that each one judges."""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.linking import linux, packing, windows

DLOPEN = """#include <dlfcn.h>
#include <stdio.h>
int main(int n, char **v) { if (dlopen(v[1], RTLD_NOW)) return 0; puts(dlerror()); return 1; }"""
# A program that links its library, unlike one that calls dlopen, need not bring libdl along.
BARE = "int main(void) { return 0; }"
LOAD_LIBRARY = """#include <windows.h>
#include <stdio.h>
static LONG WINAPI abandon(EXCEPTION_POINTERS *e) {
    printf("the call raised %lx\\n", e->ExceptionRecord->ExceptionCode); fflush(stdout); ExitProcess(1); }
int main(int n, char **v) {
    SetUnhandledExceptionFilter(abandon);
    HMODULE dll = LoadLibraryExA(v[1], 0, LOAD_WITH_ALTERED_SEARCH_PATH);
    if (!dll) { printf("LoadLibrary gave error %lu\\n", GetLastError()); return 1; }
    *strrchr(v[1], '\\\\') = 0;
    SetDllDirectoryA(v[1]); /* A delay load does not look beside its importer. */
    GetProcAddress(dll, "run")();
    return 0; }"""
PYTHON_ENTRY = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_ext"};
PyMODINIT_FUNC PyInit__ext(void) { return PyModule_Create(&module); }"""
NODE_ENTRY = "void *napi_register_module_v1(void *env, void *exports) { return exports; }"
ORT_ENTRY = "void *OrtGetApiBase(void) { return 0; } void *OrtSessionOptionsAppendExecutionProvider_CPU() { return 0; }"
# require() binds lazily, and would put off the failure until the call.
NODE_LOAD = """try { process.dlopen({exports: {}}, process.argv[1], os.constants.dlopen.RTLD_NOW) }
catch (e) { console.log(e.message); process.exit(1) }"""


def refusal(*command: str | Path, cwd: Path | None = None) -> str:
    """The loader's complaint, or nothing if the library loaded."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("LD_")}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120)
    return (done.stdout + done.stderr or "crashed").strip().splitlines()[-1] if done.returncode else ""


class RealLoaders:
    def __init__(self, work: Path) -> None:
        self.work = work
        old = work / "old"
        if not old.exists():
            wanted = ["sysroot_linux-64=2.28", "libstdcxx-ng=8.5.0", "libgcc-ng=8.5.0"]
            subprocess.run(["micromamba", "create", "-qy", "-p", old, "-c", "conda-forge", *wanted], check=True)
        root = old / "x86_64-conda-linux-gnu/sysroot"
        self.old_libc = root / "lib64/libc.so.6"
        self.old_flags = f"--sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 -L{root}/lib64 -L{old}/lib"
        self.old_loader = [f"{root}/lib64/ld-2.28.so", "--inhibit-cache", "--library-path", f"{root}/lib64:{old}/lib"]
        self.wine_env = os.environ | {"WINEPREFIX": str(work / "wine"), "WINEDEBUG": "-all,warn+module,err+module"}
        self.compile("host", DLOPEN, "gcc")
        self.compile("old-python", DLOPEN, f"gcc {self.old_flags} -Wl,--no-as-needed -lm -ldl -lpthread -lutil")
        self.compile("host.exe", LOAD_LIBRARY, "x86_64-w64-mingw32-gcc")
        subprocess.run(["wine", "wineboot", "-i"], env=self.wine_env, capture_output=True, check=True)

    def compile(self, name: str, source: str, compiler: str) -> None:
        command = [*compiler.split(), "-o", str(self.work / name), "-x", "c", "-"]
        subprocess.run(command, input=source, text=True, check=True)

    def dlopen(self, library: Path) -> str:
        return refusal(self.work / "host", library)

    def python(self, library: Path) -> str:
        return refusal(sys.executable, "-c", "import demo._ext", cwd=library.parent.parent)

    def node(self, library: Path) -> str:
        return refusal("node", "-e", NODE_LOAD, library)

    def old_python(self, library: Path) -> str:
        return refusal(*self.old_loader, self.work / "old-python", library)

    def old_program(self, library: Path) -> str:
        flags = f"-Wl,--no-as-needed,--allow-shlib-undefined,-z,now,-rpath,{library.parent} {library}"
        self.compile("old-program", BARE, f"gcc {self.old_flags} {flags}")
        return refusal("env", "LD_BIND_NOW=1", *self.old_loader, self.work / "old-program")

    def wine(self, library: Path) -> str:
        command = ["wine", str(self.work / "host.exe"), "Z:" + str(library).replace("/", "\\")]
        log = library.parent / "wine.log"
        # A pipe would stay open for as long as the Wine server lives.
        with log.open("w") as errors:
            done = subprocess.run(command, env=self.wine_env, stdout=errors, stderr=errors, timeout=120)
        text = log.read_text(errors="replace")
        # Wine binds a stub and carries on where Windows gives error 127.
        if stub := re.search(r'(No implementation for \S+) imported from L"Z:', text):
            return stub[1]
        said = re.search(r"(LoadLibrary gave|the call raised).*", text)
        return (said[0] if said else "crashed") if done.returncode else ""


@dataclass(frozen=True)
class LinkSetting:
    """How a group of recipes is built, packed, loaded and audited."""

    judge: str
    kind: str
    recipes: dict[str, str]
    main: str
    pack: Callable[[Path], list[Path]]
    load: Callable[[Path], str]
    options: tuple[str, ...] = ()
    entry: str = ""
    flags: str = ""
    prelude: str = linux.PRELUDE


def wheels(tag: str) -> Callable[[Path], list[Path]]:
    def pack(folder: Path) -> list[Path]:
        core = folder.with_name("demo_core")
        if core.exists():
            return [packing.wheel(folder, tag, "demo_core==1.0"), packing.wheel(core, tag)]
        return [packing.wheel(folder, tag)]

    return pack


def archives(name: str) -> Callable[[Path], list[Path]]:
    return lambda folder: [packing.archive(folder, name, f"{Path(name).stem}/lib")]


def settings(real: RealLoaders) -> list[LinkSetting]:
    new, old = ("--glibc", "2.36"), ("--glibc", "2.28")
    tgz, own = archives("demo-linux-x64-1.0.0.tgz"), archives("onnxruntime-linux-x64-1.22.0.tgz")
    zipped = archives("demo-win-x64-1.0.0.zip")
    new_wheel, old_wheel = wheels("cp311-cp311-manylinux_2_36_x86_64"), wheels("cp311-cp311-manylinux_2_28_x86_64")
    module, ort, plain, flags = (
        "_ext.cpython-311-x86_64-linux-gnu.so",
        "libonnxruntime.so",
        "libmain.so",
        real.old_flags,
    )
    as_own, for_doctor = ({name: linux.ARCHIVE[name] for name in names} for names in (linux.AS_OWN, linux.FOR_DOCTOR))

    def addon(folder: Path) -> list[Path]:
        return [packing.npm(folder, "demo.node")]

    return [
        LinkSetting("glibc 2.36", "tgz", linux.ARCHIVE, plain, tgz, real.dlopen, new),
        LinkSetting("glibc 2.36", "own tgz", as_own, ort, own, real.dlopen, new, ORT_ENTRY),
        LinkSetting("glibc 2.36", "wheel", linux.MODULE, module, new_wheel, real.python, (), PYTHON_ENTRY),
        LinkSetting("glibc 2.36", "npm", linux.ADDON, "demo.node", addon, real.node, new, NODE_ENTRY),
        LinkSetting("glibc 2.28", "wheel", linux.OLD_WHEEL, plain, old_wheel, real.old_python, flags=flags),
        LinkSetting("glibc 2.28", "tgz", linux.OLD_ARCHIVE, plain, tgz, real.old_program, old, flags=flags),
        LinkSetting("Wine", "zip", windows.DLLS, "main.dll", zipped, real.wine, prelude=windows.PRELUDE),
        LinkSetting("doctor", "folder", for_doctor, ort, own, real.dlopen, entry=ORT_ENTRY),
    ]
