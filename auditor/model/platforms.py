"""One spelling for platforms, `linux-x64`, out of the many that tags and folders use."""

import re
from functools import lru_cache
from itertools import pairwise

from auditor.errors import UsageError

_SYSTEMS = {
    "linux": "linux",
    "manylinux": "linux",
    "musl": "musl",
    "musllinux": "musl",
    "win": "win",
    "windows": "win",
    "osx": "osx",
    "macos": "osx",
    "macosx": "osx",
    "mac": "osx",
    "darwin": "osx",
    "android": "android",
    "ios": "ios",
    "iossimulator": "iossimulator",
    "maccatalyst": "maccatalyst",
}
# Only an xcframework's plist tells these apart from ios. A library's own header is read as ios for all three.
_IOS_VARIANTS = ("iossimulator", "maccatalyst")
# No other system names a folder so, whatever stands above it: jni in an aar, lib in an APK.
_ANDROID_ONLY_ABIS = ("arm64-v8a", "armeabi-v7a")
_CPUS = {
    "x64": ("x64", "x86_64", "x86-64", "amd64"),
    "x86": ("x86", "i386", "i686", "ia32"),
    "arm64": ("arm64", "aarch64", "arm64-v8a", "arm64x"),
    "arm": ("arm", "armv7l", "armeabi-v7a", "armeabi"),
    "ppc64": ("ppc64", "ppc64le"),
    "s390x": ("s390x",),
    "riscv64": ("riscv64",),
    "loongarch64": ("loongarch64",),
    "universal2": ("universal2",),
}
HOST_CPUS = frozenset(_CPUS) - {"universal2"}
_CPU_SPELLINGS = "|".join(map("|".join, _CPUS.values()))
_PLATFORM = re.compile(rf"(?P<system>{'|'.join(_SYSTEMS)})[\d._]*[-_/](?P<cpu>{_CPU_SPELLINGS})")


def parse_platform(text: str) -> tuple[str, ...]:
    """The platforms that a wheel tag, a runtime identifier or a folder name stands for; universal2 is two."""
    text = text.strip().lower().replace("linux-musl", "musl").replace("linux-bionic", "android")
    if text == "win32":
        return ("win-x86",)
    match = _PLATFORM.fullmatch(text)
    if not match:
        return ()
    system = _SYSTEMS[match["system"]]
    cpu = _cpu_spelt(match["cpu"])
    if cpu == "universal2":
        return (f"{system}-arm64", f"{system}-x64")
    return (f"{system}-{cpu}",)


def _cpu_spelt(word: str) -> str:
    """Empty for a word that names no CPU."""
    for cpu, spellings in _CPUS.items():
        if word in spellings:
            return cpu
    return ""


def folder_platform(path: str) -> tuple[str, ...]:
    """What the folders above a member promise: runtimes/win-x64, native/osx-aarch64, darwin/arm64, jni/x86."""
    return _platform_of_folders(tuple(path.split("/")[:-1]))


@lru_cache(maxsize=256)
def _platform_of_folders(folders: tuple[str, ...]) -> tuple[str, ...]:
    innermost_first = reversed(list(pairwise(["", *folders])))
    for parent, folder in innermost_first:
        system = "android" if parent == "jni" or folder in _ANDROID_ONLY_ABIS else parent
        platforms = parse_platform(f"{system}/{folder}")
        if not platforms and "-" in folder:
            platforms = parse_platform(folder)
        if platforms and system_of(platforms[0]) not in _IOS_VARIANTS:
            return platforms
    return ()


def system_of(platform: str) -> str:
    return platform.partition("-")[0]


def cpu_of(platform: str) -> str:
    return platform.partition("-")[2]


def parse_selector(text: str) -> tuple[str, ...]:
    """What a user typed: a platform, a system alone or a CPU alone."""
    word = text.strip().lower()
    if word == "universal2":
        word = "osx-universal2"
    platforms = parse_platform(word)
    if platforms:
        return platforms
    system_or_cpu = _SYSTEMS.get(word) or _cpu_spelt(word)
    if system_or_cpu:
        return (system_or_cpu,)
    raise UsageError(f"'{text}' is not a platform; write it like linux-x64, win-arm64, osx or arm64")


def selects(selector: str, platform: str) -> bool:
    """A platform that names only its system, as `win` does, may hold any CPU."""
    if not cpu_of(platform):
        return selector in HOST_CPUS or system_of(selector) == platform
    return selector in (platform, system_of(platform), cpu_of(platform))


def load_failure(platform: str) -> str:
    return "error 126" if platform.startswith("win") else '"cannot open shared object file"'
