"""rules/sizes.toml: how large a file each channel takes, and what counts as a jump in size."""

from urllib.parse import urlsplit

from auditor.limits import MIB
from auditor.policy.declarations import package_matches
from auditor.policy.validation import Table
from auditor.records import record


@record(kw_only=True)
class SizeLimit(Table):
    """The file's own comments describe the keys."""

    mib: int
    source: str = "the configuration"
    channels: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()
    raisable: bool = False

    @property
    def bytes(self) -> int:
        return self.mib * MIB


@record(kw_only=True)
class Sizes(Table):
    margin_percent: int
    limits: tuple[SizeLimit, ...]
    debug_megabytes: dict[str, int]
    jump_share: float
    jump_megabytes: int

    def is_jump(self, before: int, now: int) -> bool:
        growth = now - before
        return before > 0 and growth >= before * self.jump_share and growth >= self.jump_megabytes * 1_000_000

    def limit_for(self, channel: str, url: str, package: str) -> SizeLimit | None:
        """None for a channel whose limit is not known."""
        host = urlsplit(url).hostname or ""
        for limit in self.limits:
            on_channel = channel in map(str.lower, limit.channels) or host.endswith(limit.hosts)
            if on_channel and (not limit.packages or package_matches(package, limit.packages)):
                return limit
        return None
