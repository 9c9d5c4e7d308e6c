"""Slips in the CPU wheel for Linux."""

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import needing, renamed, through
from benchmarks.slips.slip import (
    Base,
    Edit,
    add,
    change,
    copy,
    keep_record,
    link,
    move,
    overwrite,
    remove,
    rename_file,
    reverse_order,
    rewrite,
    wrong_checksum,
)
from benchmarks.slips.sources import PYTHON_TAG, VERSION

MODULE = "*/onnxruntime_pybind11_state*"
METADATA = "*.dist-info/METADATA"
_WHEEL = "*.dist-info/WHEEL"
_CORE = "*/libonnxruntime.so.*"
_INIT = "onnxruntime/__init__.py"
_PRELOADS_CUDA = b'from ctypes import CDLL\nCDLL("libcudart.so.12")\n'
_TAG = f"{PYTHON_TAG}-{PYTHON_TAG}-manylinux_2_28_x86_64"
_BASE = Base("wheel", sources.linux_wheel)
slip = _BASE.slip


def _tagged(tag: str) -> list[Edit]:
    return [rename_file(_TAG, tag), rewrite(_WHEEL, _TAG, tag)]


def _named(name: str) -> list[Edit]:
    folder = name.replace("-", "_")
    return [
        rename_file("onnxruntime-", f"{folder}-"),
        move("^onnxruntime-", f"{folder}-"),
        rewrite(METADATA, "Name: onnxruntime", f"Name: {name}"),
    ]


def _numbered(version: str) -> list[Edit]:
    return [
        rename_file(VERSION, version),
        move(f"-{VERSION}.dist-info", f"-{version}.dist-info"),
        rewrite(METADATA, f"Version: {VERSION}", f"Version: {version}"),
        rewrite(_INIT, VERSION, version),
        rewrite("*/build_and_package_info.py", VERSION, version),
    ]


def _importing(library: str) -> Edit:
    return change(MODULE, through("patchelf", "--add-needed", library))


SLIPS = [
    _BASE.untouched(),
    slip("members-reversed", "control", reverse_order),
    slip("text-with-crlf", "control", change(METADATA, damage.with_crlf), change(_INIT, damage.with_crlf)),
    slip("python-with-bom", "control", change(_INIT, damage.with_bom)),
    slip("without-section-headers", "control", change(MODULE, damage.without_section_headers)),
    slip("rpath-set-by-patchelf", "control", change(MODULE, through("patchelf", "--set-rpath", "$ORIGIN/.:$ORIGIN"))),
    slip("cpu-build-named-gpu", "configure", *_named("onnxruntime-gpu")),
    slip("cpu-build-named-openvino", "configure", *_named("onnxruntime-openvino")),
    slip("hotfix-with-old-libraries", "configure", *_numbered("1.32.1"), breaks="the hotfix lacks the fix"),
    slip("requires-a-later-python", "configure", rewrite(METADATA, "Requires-Python: .*", "Requires-Python: >=3.99")),
    slip("without-numpy-requirement", "configure", rewrite(METADATA, "Requires-Dist: numpy.*\n", "")),
    slip("numpy-only-on-windows", "configure", rewrite(METADATA, "(numpy>=[\\d.]+)", r'\1; os_name == "nt"')),
    slip("malformed-requirement", "configure", rewrite(METADATA, "numpy>=", "numpy=>")),
    slip("impossible-requirement", "configure", rewrite(METADATA, "numpy>=.*", "numpy>=2,<1.22")),
    slip("module-of-another-python", "compile", overwrite(MODULE, MODULE, of=sources.other_python_wheel)),
    slip("module-of-the-last-release", "compile", overwrite(MODULE, MODULE, of=sources.older_wheel)),
    slip("module-for-arm64", "compile", overwrite(MODULE, MODULE, of=sources.arm_wheel)),
    slip("module-for-macos", "compile", overwrite(MODULE, MODULE, of=sources.mac_wheel)),
    slip("address-sanitizer", "compile", _importing("libasan.so.8")),
    slip("built-on-alpine", "compile", _importing("libc.musl-x86_64.so.1")),
    slip("newer-glibc", "link", change(MODULE, needing("GLIBC_2.28", "GLIBC_2.99"))),
    slip("newer-libstdc++", "link", change(MODULE, needing("GLIBCXX_3.4.22", "GLIBCXX_3.4.99"))),
    slip("shared-protobuf-left-out", "link", _importing("libprotobuf-lite.so.3.21.12.0")),
    slip("import-by-build-path", "link", _importing("/build/Release/libonnxruntime_mlas.so")),
    slip(
        "object-file-left-out", "link", change(MODULE, renamed("PyUnicode_FromStringAndSize", "_ZN11onnxruntime3FooEv"))
    ),
    slip("init-function-hidden", "link", change(MODULE, renamed("PyInit_onnxruntime_pybind11_state", "hidden"))),
    slip("executable-stack", "link", change(MODULE, damage.executable_stack), breaks="glibc 2.41 refuses it"),
    slip("debug-file-for-module", "strip", change(MODULE, through("objcopy", "--only-keep-debug"))),
    slip("dynamic-section-stripped", "strip", change(MODULE, through("objcopy", "--remove-section", ".dynamic"))),
    slip(
        "searches-current-folder",
        "patchelf",
        change(MODULE, through("patchelf", "--set-rpath", "$ORIGIN:")),
        risks="it loads libraries from the current folder",
    ),
    slip("grafted-library-left-out", "patchelf", _importing("libgomp-a34b3233.so.1.0.0")),
    slip("without-capi", "stage", remove("onnxruntime/capi/*")),
    slip("without-module", "stage", remove(MODULE)),
    slip("without-init", "stage", remove(_INIT)),
    slip("without-imported-python", "stage", remove("*/onnxruntime_inference_collection.py")),
    slip("without-python-imported-in-try", "stage", remove("*/_pybind_state.py")),
    slip("without-preload-script", "stage", remove("*/_ld_preload.py")),
    slip("merge-conflict-in-python", "stage", rewrite(_INIT, "import contextlib", "<<<<<<< HEAD\nimport contextlib")),
    slip("python-in-utf16", "stage", change("*/_ld_preload.py", damage.as_utf16)),
    slip("empty-python-file", "stage", change("*/onnxruntime_inference_collection.py", damage.emptied)),
    slip("empty-init", "stage", change(_INIT, damage.emptied)),
    slip("preload-script-of-a-gpu-build", "stage", add("onnxruntime/capi/_ld_preload.py", _PRELOADS_CUDA)),
    slip("empty-module", "stage", change(MODULE, damage.emptied)),
    slip("module-cut-short", "stage", change(MODULE, damage.cut_in_half)),
    slip("module-half-zeroed", "stage", change(MODULE, damage.second_half_zeroed)),
    slip("module-as-lfs-pointer", "stage", change(MODULE, damage.lfs_pointer)),
    slip("core-in-modules-place", "stage", overwrite(MODULE, _CORE)),
    slip("module-as-symlink", "stage", copy(MODULE, "onnxruntime/capi/real.so"), link(MODULE, "real.so")),
    slip("core-packed-twice", "stage", copy(_CORE, "onnxruntime/capi/libonnxruntime.so"), risks="it is 35 MB larger"),
    slip("under-build-folder", "pack", move("^onnxruntime/", "build/lib/onnxruntime/")),
    slip("windows-separators", "pack", move("/", r"\\")),
    slip("file-and-folder-of-one-name", "pack", add("onnxruntime/LICENSE/a.txt", b"a")),
    slip("without-record", "pack", remove("*/RECORD")),
    slip("without-wheel-file", "pack", remove(_WHEEL)),
    slip("without-metadata", "pack", remove(METADATA)),
    slip("later-wheel-format", "pack", rewrite(_WHEEL, "Wheel-Version: 1.0", "Wheel-Version: 2.0")),
    slip("two-dist-infos", "pack", copy(METADATA, "onnxruntime-1.31.1.dist-info/METADATA")),
    slip("dist-info-of-another-name", "pack", move("^onnxruntime-", "ort_nightly-")),
    slip("member-outside-the-target", "pack", add("../build.log", b"done")),
    slip("unknown-data-folder", "pack", add(f"onnxruntime-{VERSION}.data/lib/a.txt", b"a")),
    slip("malformed-entry-point", "pack", rewrite("*/entry_points.txt", ":main", "")),
    slip("stale-record", "pack", keep_record, change(_INIT, damage.with_crlf), risks="strict installers refuse it"),
    slip("module-in-wrong-folder", "rename", move("capi/onnxruntime_pybind11", "onnxruntime_pybind11")),
    slip("module-suffix-of-arm64", "rename", move("x86_64-linux-gnu", "aarch64-linux-gnu")),
    slip("module-suffix-of-musl", "rename", move("linux-gnu", "linux-musl")),
    slip("module-suffix-of-another-python", "rename", move(r"cpython-3\d+", "cpython-39")),
    slip("folder-in-other-case", "rename", move("/capi/", "/CAPI/")),
    slip("file-of-another-version", "rename", rename_file(VERSION, "1.32.1"), breaks="pip refuses it from an index"),
    slip("file-of-another-name", "rename", rename_file("onnxruntime-", "onnxruntime_gpu-")),
    slip("file-with-invalid-version", "rename", rename_file(VERSION, f"{VERSION}_final_2"), breaks="PyPI refuses it"),
    slip("tagged-abi3", "rename", *_tagged(f"{PYTHON_TAG}-abi3-manylinux_2_28_x86_64"), breaks="later Pythons fail"),
    slip("tagged-pure", "rename", *_tagged("py3-none-any"), breaks="every other system fails"),
    slip("tagged-older-glibc", "rename", *_tagged(_TAG.replace("2_28", "2_17")), breaks="CentOS 7 fails"),
    slip("tagged-plain-linux", "rename", *_tagged(_TAG.replace("manylinux_2_28", "linux")), breaks="PyPI refuses it"),
    slip("local-version", "rename", *_numbered(f"{VERSION}+cpu"), breaks="PyPI refuses it"),
    slip("python-with-bad-checksum", "upload", wrong_checksum("*/tools/onnxruntime_test.py")),
    slip("bit-flipped", "upload", file=damage.one_bit_flipped),
    slip("cut-short", "upload", file=damage.cut_in_half),
    slip("sign-in-page", "upload", file=damage.error_page),
]
