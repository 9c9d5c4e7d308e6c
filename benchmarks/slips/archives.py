"""Slips in a stand-in for a GitHub release archive, which is packed from real libraries."""

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import compiled, needing, renamed, through
from benchmarks.slips.slip import Base, add, change, link, move, overwrite, remove, rename_file, rewrite
from benchmarks.slips.sources import ARCHIVE_TOP, VERSION

_BASE = Base("standin-archive", sources.archive)
_CORE = f"*/libonnxruntime.so.{VERSION}"
_SONAME = "*/libonnxruntime.so.1"
_ENTRY_POINT = "const void *OrtGetApiBase(void) { return OrtGetApiBase; } int main(void) { return 0; }"
slip = _BASE.slip

SLIPS = [
    _BASE.untouched(),
    slip("paths-with-dot", "control", move("^", "./")),
    slip("rpath-removed", "control", change(_CORE, through("patchelf", "--remove-rpath"))),
    slip("pkg-config-of-lib64", "configure", rewrite("*.pc", "}/lib\n", "}/lib64\n"), breaks="pkg-config misleads"),
    slip("core-for-arm64", "compile", overwrite(_CORE, _CORE, of=sources.arm_wheel)),
    slip("thread-sanitizer", "compile", change(_CORE, through("patchelf", "--add-needed", "libtsan.so.2"))),
    slip("newer-glibc", "link", change(_CORE, needing("GLIBC_2.28", "GLIBC_2.99"))),
    slip("entry-point-hidden", "link", change(_CORE, renamed("OrtGetApiBase", "hidden"))),
    slip("linked-as-program", "link", change(_CORE, compiled(_ENTRY_POINT, "-pie", "-rdynamic"))),
    slip("linked-without-dlopen", "link", change(_CORE, compiled(_ENTRY_POINT, "-shared", "-Wl,-z,nodlopen"))),
    slip("object-file-for-core", "link", change(_CORE, compiled(_ENTRY_POINT, "-c"))),
    slip("soname-of-no-file", "patchelf", change(_CORE, through("patchelf", "--set-soname", "libonnxruntime.so.2"))),
    slip("headers-alone", "stage", remove("*/lib/*")),
    slip("links-without-their-target", "stage", remove(_CORE)),
    slip("without-soname-link", "stage", remove(_SONAME), link("*/libonnxruntime.so", f"libonnxruntime.so.{VERSION}")),
    slip("without-linker-link", "stage", remove("*/libonnxruntime.so")),
    slip("link-to-build-folder", "stage", link(_SONAME, f"/build/Release/libonnxruntime.so.{VERSION}")),
    slip("link-as-text-file", "stage", add(f"{ARCHIVE_TOP}/lib/libonnxruntime.so.1", b"libonnxruntime.so.1.32.0")),
    slip("without-headers", "stage", remove("*/include/*")),
    slip("without-included-header", "stage", remove("*/onnxruntime_float16.h")),
    slip(
        "old-version-file", "stage", rewrite("*/VERSION_NUMBER", VERSION, "1.31.1"), breaks="it misstates its version"
    ),
    slip("named-for-arm64", "rename", rename_file("x64", "aarch64"), breaks="Arm users get x64 libraries"),
    slip("cut-short", "upload", file=damage.cut_in_half),
    slip("empty-file", "upload", file=damage.emptied),
]
