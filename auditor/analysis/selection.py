"""The part of a release that the user asked for."""

import re
from collections.abc import Sequence

from auditor.errors import UsageError
from auditor.model.platforms import selects
from auditor.policy.declarations import package_matches
from auditor.records import record


def parse_python(text: str) -> str:
    """3.11 for 3.11, 3.11.4, 311, cp311 or py311; 3.13t for a free-threaded one."""
    match = re.fullmatch(r"(?:cp|py|python ?|v)?(3)\.?(\d{1,2})(?:\.\d+)?(t?)", text.strip().lower(), re.ASCII)
    if not match:
        raise UsageError(f"'{text}' is not a Python version; write it like 3.11")
    return f"{match[1]}.{match[2]}{match[3]}"


@record
class Selection:
    """An empty list selects everything. What has no platform or no Python version is always selected."""

    channels: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()

    def has_package(self, *names: str) -> bool:
        return not self.packages or any(package_matches(name, self.packages) for name in names)

    def has_platform(self, platforms: Sequence[str]) -> bool:
        named = [platform for platform in platforms if platform]
        if not self.platforms or not named:
            return True
        return any(selects(selector, platform) for selector in self.platforms for platform in named)

    def has_python(self, python: str) -> bool:
        return not (self.pythons and python) or python in self.pythons
