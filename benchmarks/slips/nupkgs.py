"""Slips in NuGet packages."""

import random

from benchmarks.slips import damage, sources
from benchmarks.slips.damage import renamed
from benchmarks.slips.package import Package
from benchmarks.slips.slip import Base, add, change, copy, inside, move, overwrite, remove, rewrite, wrong_checksum
from benchmarks.slips.sources import VERSION

_CPU = Base("nupkg", sources.cpu_nupkg, sources.managed_nupkg)
_MANAGED = Base("managed-nupkg", sources.managed_nupkg, sources.cpu_nupkg)
_META = Base("meta-nupkg", sources.gpu_meta_nupkg)
_GPU = Base("gpu-nupkg", sources.gpu_windows_nupkg)
_NUSPEC = "*.nuspec"
_LINUX_CORE = "runtimes/linux-x64/native/libonnxruntime.so"
_WINDOWS_CORE = "runtimes/win-x64/native/onnxruntime.dll"
_ASSEMBLY = "lib/net8.0/*.dll"
_IOS = "*.xcframework.zip"
_GALLERY = "the gallery refuses it"
_NO_CUDA = "the CUDA provider does not load"


def _with_test_data(package: Package) -> None:
    add("testdata/model.bin", random.Random(0).randbytes(260_000_000))(package)


_CPU_SLIPS = [
    _CPU.untouched(),
    _CPU.slip("nuspec-without-bom", "control", change(_NUSPEC, lambda text: text.decode("utf-8-sig").encode())),
    _CPU.slip("entry-point-hidden", "link", change(_LINUX_CORE, renamed("OrtGetApiBase", "hidden"))),
    _CPU.slip("without-linux-x64", "stage", remove("runtimes/linux-x64/*")),
    _CPU.slip("without-win-x64", "stage", remove("runtimes/win-x64/*"), breaks="Windows has no library"),
    _CPU.slip("arm64-in-x64-folder", "stage", overwrite(_LINUX_CORE, "*/linux-arm64/native/libonnxruntime.so")),
    _CPU.slip("core-of-an-older-release", "stage", overwrite(_LINUX_CORE, "*/linux-x64/*runtime.so", of=sources.jar)),
    _CPU.slip("without-licence-file", "stage", remove("LICENSE"), breaks=_GALLERY),
    _CPU.slip("without-icon", "stage", remove("*.png"), breaks=_GALLERY),
    _CPU.slip("without-included-header", "stage", remove("*/onnxruntime_float16.h"), breaks="C++ does not compile"),
    _CPU.slip("without-import-library", "stage", remove("*/win-x64/*/onnxruntime.lib"), risks="C++ does not link"),
    _CPU.slip("empty-xcframework", "stage", inside(_IOS, remove("*")), breaks="iOS has no library"),
    _CPU.slip("without-ios-slice", "stage", inside(_IOS, remove("*/ios-arm64/*")), breaks="Xcode refuses it"),
    _CPU.slip(
        "plist-without-minimum-os",
        "configure",
        inside(_IOS, rewrite("*/ios-arm64/*/Info.plist", "MinimumOSVersion", "Other")),
        risks="the App Store refuses an app that embeds it; .NET itself links it statically",
    ),
    _CPU.slip("one-group-without-managed", "pack", rewrite(_NUSPEC, r'(NETCoreApp0.0">)\s*<dependency[^>]*>', r"\1")),
    _CPU.slip("without-nuspec", "pack", remove(_NUSPEC)),
    _CPU.slip("two-nuspecs", "pack", copy(_NUSPEC, "NativeNuget.nuspec")),
    _CPU.slip("unescaped-nuspec", "pack", rewrite(_NUSPEC, "Release Def:", "R&D:")),
    _CPU.slip("unexpanded-version", "pack", rewrite(_NUSPEC, f"<version>{VERSION}", "<version>$version$")),
    _CPU.slip(
        "malformed-version-range",
        "pack",
        rewrite(_NUSPEC, f'version="{VERSION}"', f'version="[{VERSION}"'),
        breaks=_GALLERY,
    ),
    _CPU.slip("without-managed-dependency", "pack", rewrite(_NUSPEC, "<dependency [^>]*>", "")),
    _CPU.slip("needs-a-later-client", "pack", rewrite(_NUSPEC, "<metadata>", '<metadata minClientVersion="99.0">')),
    _CPU.slip("malformed-props", "pack", change("build/netstandard2.1/*.props", damage.cut_in_half)),
    _CPU.slip(
        "targets-import-absent-file",
        "pack",
        rewrite("build/netstandard2.1/*.targets", "</Project>", '<Import Project="Common.targets" /></Project>'),
    ),
    _CPU.slip("too-large", "pack", _with_test_data, breaks=_GALLERY),
    _CPU.slip("unknown-runtime-folder", "rename", move("/linux-x64/", "/linux-x86_64/")),
    _CPU.slip("outside-native-folder", "rename", move("/linux-x64/native/", "/linux-x64/")),
    _CPU.slip("core-with-version-suffix", "rename", move(r"(linux-x64/native/libonnxruntime\.so)", rf"\1.{VERSION}")),
    _CPU.slip("core-with-bad-checksum", "upload", wrong_checksum(_LINUX_CORE), breaks="strict unpackers refuse it"),
    _CPU.slip("cut-short", "upload", file=damage.cut_in_half),
]
_MANAGED_SLIPS = [
    _MANAGED.untouched(),
    _MANAGED.slip("without-assemblies", "stage", remove("lib/*")),
    _MANAGED.slip("only-mobile-assemblies", "stage", remove("lib/net8.0/*"), remove("lib/netstandard2.0/*")),
    _MANAGED.slip("ios-assembly-for-desktop", "stage", overwrite(_ASSEMBLY, "lib/*-ios*/*.dll")),
    _MANAGED.slip("native-dll-as-assembly", "stage", overwrite(_ASSEMBLY, "*_shared.dll", of=sources.windows_wheel)),
    _MANAGED.slip("empty-assembly", "stage", change(_ASSEMBLY, damage.emptied)),
]
_GPU_SLIPS = [
    _META.untouched(),
    _META.slip(
        "without-linux-part", "pack", rewrite(_NUSPEC, "<dependency [^>]*Linux[^>]*>", ""), breaks="Linux fails"
    ),
    _META.slip(
        "part-of-an-older-release",
        "pack",
        rewrite(_NUSPEC, f'Windows" version="{VERSION}', 'Windows" version="1.31.1'),
        breaks="Windows gets the older release",
    ),
    _GPU.untouched(),
    _GPU.slip(
        "built-for-cuda-12",
        "configure",
        change("*_cuda.dll", renamed("cublas64_13.dll", "cublas64_12.dll")),
        change("*_cuda.dll", renamed("cublasLt64_13.dll", "cublasLt64_12.dll")),
        breaks=_NO_CUDA,
    ),
    _GPU.slip("cpu-core", "stage", overwrite(_WINDOWS_CORE, _WINDOWS_CORE, of=sources.cpu_nupkg), breaks=_NO_CUDA),
]
SLIPS = _CPU_SLIPS + _MANAGED_SLIPS + _GPU_SLIPS
