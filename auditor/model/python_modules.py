"""Which Python, and which platform, an extension module is for."""

import re
from collections.abc import Iterable

from auditor.model.platforms import cpu_of, parse_platform, system_of
from auditor.model.versions import numbers
from auditor.records import record

# Such as .cpython-311-x86_64-linux-gnu.so, .cpython-313t-darwin.so and .cp311-win_amd64.pyd
_SUFFIX = re.compile(r"\.(cpython-|cp)3(?P<minor>\d{1,2}t?)[dm]*(-(?P<platform>[\w-]+))?\.(so|pyd)$")
_PYTHON_DLL = re.compile(r"python3(?P<minor>\d{1,2}t?)\.dll")
# Before it, Python on musl looked for the suffix of glibc.
_FIRST_WITH_MUSL_SUFFIX = (3, 11)


@record
class ModuleTag:
    """Each part is empty where nothing shows it, as for a module that serves every Python."""

    # 3.11, or 3.13t for a free-threaded one.
    python: str = ""
    # On macOS only the system, since the suffix names no CPU.
    platform: str = ""

    @classmethod
    def of(cls, name: str, imports: Iterable[str] = ()) -> "ModuleTag":
        """By the suffix through which Python finds it or, on Windows, by the DLL that it imports."""
        if suffix := _SUFFIX.search(name.lower()):
            return cls(f"3.{suffix['minor']}", _platform_in(suffix["platform"] or ""))
        for imported in imports:
            if dll := _PYTHON_DLL.fullmatch(imported.lower()):
                return cls(f"3.{dll['minor']}")
        return cls()

    def is_found_on(self, platform: str) -> bool:
        if self.platform in ("", platform, system_of(platform)):
            return True
        is_old_musl = system_of(platform) == "musl" and numbers(self.python) < _FIRST_WITH_MUSL_SUFFIX
        return is_old_musl and self.platform == f"linux-{cpu_of(platform)}"


def _platform_in(text: str) -> str:
    if text == "darwin":
        return "osx"
    cpu, linux, libc = text.partition("-linux-")
    if linux:
        # Android's Python has a triplet too, such as aarch64-linux-android.
        system = next((name for name in ("musl", "android") if libc.startswith(name)), "linux")
        text = f"{system}-{cpu.replace('powerpc', 'ppc')}"
    return next(iter(parse_platform(text)), "")
