"""Error messages with one meaning. Windows translates its text, so its numbers are matched too."""

from auditor.doctor import remedies
from auditor.doctor.results import Cause, Step

# A pattern, in which a space stands for one or none, and what it means.
Symptom = tuple[str, Cause]
LOOK = Step(
    "On the machine where it fails, this shows what is found where. Outside Python, add the program's folder or jar:",
    ("ort-audit doctor",),
)
_REINSTALL = ("pip uninstall -y onnxruntime onnxruntime-gpu", "pip install onnxruntime-gpu")
_CPU_CORE = "The core that was loaded is a CPU build. The CPU package may have overwritten the GPU one."
_OLD_RUNTIME = Step("Java, conda and some programs bring an older msvcp140.dll of their own: update or remove it.")


def _windows(number: int, words: str) -> str:
    return rf"(?:error|winerror|code) [:=]? {number}(?!\d)|0x8007{number:04x}|{words}"


SPECIFIC: tuple[Symptom, ...] = (
    (
        "cannot enable executable stack",
        Cause(
            "exec-stack",
            "The library asks for an executable stack, which glibc refuses from 2.41 on.",
            (
                Step("Move to ONNX Runtime 1.17 or later."),
                Step(remedies.CLEAR_STACK, ("patchelf --clear-execstack LIBRARY",)),
            ),
        ),
    ),
    (
        "no kernel image|NoKernelImageForDevice",
        Cause(
            "gpu-coverage",
            "The build loaded, but holds no code for this GPU. Another driver or CUDA will not help.",
            (Step("Take a build for this GPU. This lists them:", remedies.WHICH.paste),),
        ),
    ),
    (
        "driver version is insufficient|cudaErrorInsufficientDriver",
        Cause(
            "driver",
            "NVIDIA's driver is absent, or older than the build's CUDA major allows.",
            (Step("Install or update the driver; in a container, pass the GPU in."), remedies.WHICH),
        ),
    ),
    ("_ARRAY_API not found", Cause("numpy", "A module built for NumPy 1 met NumPy 2.", (remedies.OLDER_NUMPY,))),
    (
        "no CUDA-capable device",
        Cause("no-gpu", "CUDA sees no GPU.", (Step("Check CUDA_VISIBLE_DEVICES."), remedies.INSTALL_DRIVER)),
    ),
    (
        "provider '(?:CUDA|Tensorrt)ExecutionProvider' is not in available",
        Cause("overwritten", _CPU_CORE, (Step("Remove both, then install one:", _REINSTALL),)),
    ),
    (
        "EntryPointNotFound.{0,120}Provider_CUDA",
        Cause(
            "overwritten",
            _CPU_CORE,
            (Step("Reference Microsoft.ML.OnnxRuntime.Gpu and not Microsoft.ML.OnnxRuntime, and delete bin and obj."),),
        ),
    ),
    (
        "module 'onnxruntime' has no attribute '(?:InferenceSession|SessionOptions|get_available_providers)",
        Cause(
            "damaged",
            "Python imported an onnxruntime with nothing in it. Uninstalling the CPU or the GPU package also removes "
            "the other's files; or a file or folder of yours has that name.",
            (
                Step("Remove both, then install one (onnxruntime for the CPU):", _REINSTALL),
                Step("Or rename your own onnxruntime.py or onnxruntime folder."),
            ),
        ),
    ),
    (
        "loading shared library ld-linux",
        Cause(
            "glibc-floor",
            "This build needs glibc, and the system has musl, as Alpine does.",
            (Step("Use an image with glibc, such as Debian's or Ubuntu's, or a build that was made for musl."),),
        ),
    ),
    (
        "undefined symbol: __nvJitLink",
        Cause(
            "version-mismatch",
            "The libnvJitLink that the loader takes is from an older CUDA minor than the library that needs it. "
            "Usually a system's CUDA on LD_LIBRARY_PATH comes before pip's.",
            (Step("Take the older CUDA off LD_LIBRARY_PATH, or put the folder of the newer libnvJitLink first."), LOOK),
        ),
    ),
    (
        r"requested API version \[\d+\] is not available|given version \[\d+\] is not supported|version '?VERS_1\.",
        Cause(
            "system-copy",
            "The program got the core of another release. On Windows that is usually the one in System32.",
            (Step("Put the core that the program was built with in the program's own folder."), LOOK),
        ),
    ),
    (
        r"load shared library 'onnxruntime\.dll'",
        Cause(
            "unresolved-import",
            "The managed assembly asks for onnxruntime.dll, which .NET finds only on Windows. 1.24.1 does so.",
            (Step("Move to a newer release of the ONNX Runtime packages."),),
        ),
    ),
    (
        _windows(1114, r"initialization routine fail|初始化例程失败|Initialisierungsroutine|routine d'initialisation")
        + "|初期化ルーチン|초기화 루틴|программе инициализации|rutina de inicializaci|rotina de inicializa",
        Cause(
            "msvc-runtime",
            "Error 1114: the DLL was found and failed as it started. The usual cause is an msvcp140.dll older than "
            "14.40.",
            (remedies.VC_RUNTIME, _OLD_RUNTIME, LOOK),
        ),
    ),
    (
        _windows(193, "0x8007000b|not a valid Win32|BadImageFormat|wrong ELF class|incompatible architecture")
        + r"|-bit \.dll on a",
        Cause(
            "wrong-arch",
            "A library is for another CPU than the process, such as a 64-bit DLL in a 32-bit program.",
            (Step('Use the build for the process\'s CPU. In .NET, target x64 and turn off "Prefer 32-bit".'), LOOK),
        ),
    ),
    (
        _windows(127, "specified procedure could not be found|undefined symbol: (?:cu|nv|Provider_)"),
        Cause(
            "version-mismatch",
            "A library was found but lacks a function: an older copy comes first, or the parts are of two releases.",
            (Step("Remove or update the older copy. PyTorch's cuDNN and CUDA are the usual ones."), LOOK),
        ),
    ),
)

# These name no cause. The first that matches is shown, and only where nothing above does.
GENERAL: tuple[Symptom, ...] = (
    (
        rf"(?:{_windows(126, 'Failed to load library')}).{{0,600}}providers_(?:cuda|tensorrt)\.dll",
        Cause(
            "library-missing",
            "Error 126: the provider, or a DLL that it imports, was not found; Windows does not say which. Usually "
            "the CUDA, cuDNN or TensorRT on PATH is not the major that the build needs, or the provider is not "
            "beside onnxruntime.dll.",
            (Step("Put the build's own majors on PATH, and the provider beside the core."), remedies.WHICH, LOOK),
        ),
    ),
    (
        "CUDA_PATH is set but CUDA wasn'?t able",
        Cause(
            "library-missing",
            "The CUDA provider did not load. CUDA_PATH plays no part in the search: usually the CUDA or cuDNN that "
            "the loader finds is absent, or not the major that the build needs.",
            (Step("Put the build's own majors on PATH (Linux: LD_LIBRARY_PATH)."), remedies.WHICH, LOOK),
        ),
    ),
    (
        "no onnxruntime\\w{0,10} in java.library.path",
        Cause(
            "provider-missing",
            "The jar holds no libraries for this system and CPU, or packaging has dropped ai/onnxruntime/native/.",
            (Step("Use a jar that has them, or point -Donnxruntime.native.path at a folder that does."), LOOK),
        ),
    ),
    (
        _windows(126, "find dependent libraries|specified module could not be found|找不到指定的模块")
        + "|DLL load fail|Unable to load DLL",
        Cause(
            "library-missing",
            "Windows could not load the library. Most often (error 126) it or a DLL that it imports is absent, such "
            "as the Visual C++ runtime.",
            (remedies.VC_RUNTIME, LOOK),
        ),
    ),
    (
        "DllNotFoundException|UnsatisfiedLinkError|Unable to load shared library",
        Cause(
            "library-missing",
            "The native library, or one that it imports, could not be loaded.",
            (Step("Check that the package with this platform's libraries is deployed with the program."), LOOK),
        ),
    ),
    (
        r"Failed to load shared library|Failed to create \w{1,20}ExecutionProvider|Failed to find CUDA shared provider",
        Cause(
            "library-missing",
            "A provider did not load. This message does not say why; an earlier line on stderr does.",
            (LOOK,),
        ),
    ),
)
