"""Where each system's loader looks for a library, and in which order."""

from auditor.doctor.host import Host
from auditor.doctor.install import Install
from auditor.doctor.search.base import SYSTEM_FOLDER, Search
from auditor.doctor.search.linux import LOADER_CACHE, AndroidSearch, GlibcSearch, MuslSearch
from auditor.doctor.search.macos import MacSearch
from auditor.doctor.search.windows import REDISTRIBUTABLE, WindowsSearch

__all__ = ["LOADER_CACHE", "REDISTRIBUTABLE", "SYSTEM_FOLDER", "Search", "search_for"]
_BY_SYSTEM: dict[str, type[Search]] = {
    "win": WindowsSearch,
    "osx": MacSearch,
    "musl": MuslSearch,
    "android": AndroidSearch,
}


def search_for(host: Host, install: Install, cpu: str) -> Search:
    return _BY_SYSTEM.get(host.system, GlibcSearch)(host, install, cpu)
