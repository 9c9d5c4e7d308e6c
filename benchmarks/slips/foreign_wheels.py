"""Slips in the wheels whose libraries cannot all be loaded here: those for Windows, macOS and CUDA."""

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import renamed, through
from benchmarks.slips.slip import Base, Damage, Edit, change, copy, move, overwrite, remove, rewrite
from benchmarks.slips.wheels import METADATA, MODULE

_WINDOWS = Base("windows-wheel", sources.windows_wheel)
_MAC = Base("mac-wheel", sources.mac_wheel)
_GPU = Base("gpu-wheel", sources.gpu_wheel)
_PYTHON_DLL = f"python{sources.PYTHON.replace('.', '')}.dll"
_CUDA = "*/libonnxruntime_providers_cuda.so"
_SHARED = "*/libonnxruntime_providers_shared.so"
_NO_IMPORT = "the import fails"
_NO_CUDA = "the CUDA provider does not load"


def _mac_module(change_made: Damage) -> Edit:
    return change(MODULE, lambda data: damage.signed_again(change_made(data)))


_WINDOWS_SLIPS = [
    _WINDOWS.untouched(),
    _WINDOWS.slip(
        "debug-runtime", "configure", change(MODULE, renamed("MSVCP140_1.dll", "MSVCP140D.dll")), breaks=_NO_IMPORT
    ),
    _WINDOWS.slip("another-python", "link", change(MODULE, renamed(_PYTHON_DLL, "python39.dll")), breaks=_NO_IMPORT),
    _WINDOWS.slip(
        "mingw-runtime", "link", change(MODULE, renamed("VCRUNTIME140_1.dll", "libstdc++-6.dll")), breaks=_NO_IMPORT
    ),
    _WINDOWS.slip(
        "unsigned", "sign", change("*/onnxruntime.dll", damage.without_certificate), risks="policies block it"
    ),
    _WINDOWS.slip(
        "changed-after-signing", "sign", change("*/onnxruntime.dll", damage.one_bit_flipped), risks="policies block it"
    ),
    _WINDOWS.slip("module-for-linux", "stage", overwrite(MODULE, MODULE, of=sources.linux_wheel), breaks=_NO_IMPORT),
    _WINDOWS.slip("module-cut-short", "stage", change(MODULE, damage.cut_in_half), breaks=_NO_IMPORT),
    _WINDOWS.slip(
        "names-that-differ-in-case",
        "stage",
        copy("*/onnxruntime_providers_shared.dll", "onnxruntime/capi/OnnxRuntime.dll"),
        breaks="one file overwrites the other",
    ),
    _WINDOWS.slip("metadata-in-utf16", "pack", change(METADATA, damage.as_utf16)),
    _WINDOWS.slip("module-named-dll", "rename", move(r"\.pyd$", ".dll"), breaks=_NO_IMPORT),
]
_MAC_SLIPS = [
    _MAC.untouched(),
    _MAC.slip("signed-again", "control", _mac_module(renamed("/usr/lib/libiconv.2.dylib", "/usr/lib/libiconv.dylib"))),
    _MAC.slip("deployment-target-unset", "configure", _mac_module(damage.for_macos(26)), breaks="macOS 14 fails"),
    _MAC.slip("built-for-ios", "configure", _mac_module(damage.for_ios), breaks=_NO_IMPORT),
    _MAC.slip(
        "homebrew-library",
        "link",
        _mac_module(renamed("/usr/lib/libsqlite3.dylib", "/opt/homebrew/libz.dylib")),
        breaks=_NO_IMPORT,
    ),
    _MAC.slip("changed-after-signing", "sign", change(MODULE, damage.one_bit_flipped), breaks="macOS kills it"),
    _MAC.slip("signature-removed", "sign", change(MODULE, damage.without_code_signature), breaks="macOS refuses it"),
]
_GPU_SLIPS = [
    _GPU.untouched(),
    _GPU.slip("no-gpu-targets", "configure", change(_CUDA, damage.without_gpu_code), breaks="no kernel runs"),
    _GPU.slip("extra-of-another-cuda", "configure", rewrite(METADATA, "cudnn-cu13", "cudnn-cu12"), breaks=_NO_CUDA),
    _GPU.slip("mixed-cuda", "link", change(_CUDA, renamed("libcublas.so.13", "libcublas.so.12")), breaks=_NO_CUDA),
    _GPU.slip("module-needs-cuda", "link", change(MODULE, through("patchelf", "--add-needed", "libcudart.so.13"))),
    _GPU.slip("cpu-module", "stage", overwrite(MODULE, MODULE, of=sources.linux_wheel)),
    _GPU.slip("without-cuda-provider", "stage", remove(_CUDA), breaks=_NO_CUDA),
    _GPU.slip("without-providers-shared", "stage", remove(_SHARED), breaks=_NO_CUDA),
    _GPU.slip("providers-shared-as-provider", "stage", overwrite(_CUDA, _SHARED), breaks=_NO_CUDA),
]
SLIPS = _WINDOWS_SLIPS + _MAC_SLIPS + _GPU_SLIPS
