"""What a release holds, and what was dropped from it on purpose."""

from auditor.model.platforms import parse_selector, selects
from auditor.model.versions import Version
from auditor.policy.declarations import Span, package_matches
from auditor.policy.validation import as_value_error
from auditor.records import record


@record(kw_only=True)
class _PackageRow(Span):
    # No channel means all of them.
    channels: tuple[str, ...] = ()
    package: str
    platforms: tuple[str, ...] = ()
    # The packages that it must depend on.
    parts: tuple[str, ...] = ()
    source: str = "the configuration"

    def __post_init__(self) -> None:
        super().__post_init__()
        with as_value_error():
            self.selectors()

    def selectors(self) -> list[str]:
        return [selector for text in self.platforms for selector in parse_selector(text)]

    def holds_for(self, channels: set[str], version: Version | None) -> bool:
        named = {name.lower() for name in self.channels}
        return self.covers(version) and (not named or bool(named & channels))


@record(kw_only=True)
class Held(_PackageRow):
    """These releases have this package, with these platforms and parts. Rows for one package add up."""


@record(kw_only=True)
class Dropped(_PackageRow):
    """These releases lack these platforms, parts or other things on purpose. With none, they lack the whole package."""

    # As the findings name them: sm_90, provider:tensorrt, 3.10.
    lost: tuple[str, ...] | None = None
    # The platforms on which those are lost. Empty for all.
    on: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lost is not None and not all(map(str.strip, self.lost or [""])):
            raise ValueError("`lost` is empty, or has an empty name; name what is gone, or take the row out")
        if self.on and not self.lost:
            raise ValueError("`on` says where the things under `lost` are gone; to drop a platform, write `platforms`")
        if self.lost and self.platforms:
            raise ValueError("`platforms` drops those platforms whole; to say where `lost` holds, write `on`")
        with as_value_error():
            self.places()

    def places(self) -> list[str]:
        return [selector for text in self.on for selector in parse_selector(text)]

    def names(self, package: str) -> bool:
        return package_matches(package, [self.package])

    @property
    def is_whole_package(self) -> bool:
        return not self.platforms and not self.parts and not self.lost

    def drops_platform(self, platform: str) -> bool:
        return self.is_whole_package or any(selects(selector, platform) for selector in self.selectors())


@record
class ExpectedPackage:
    """One package of one release on one channel. Each platform and part has the source that declares it."""

    name: str
    source: str
    platforms: dict[str, str]
    parts: dict[str, str]


def expected_packages(held: list[Held], dropped: list[Dropped]) -> list[ExpectedPackage]:
    """Adds up the rows that hold for one release on one channel."""
    packages: list[ExpectedPackage] = []
    for row in held:
        drops = [drop for drop in dropped if drop.names(row.package)]
        if any(drop.is_whole_package for drop in drops):
            continue
        package = next((each for each in packages if package_matches(each.name, [row.package])), None)
        if package is None:
            package = ExpectedPackage(row.package, row.source, {}, {})
            packages.append(package)
        for platform in row.selectors():
            if not any(drop.drops_platform(platform) for drop in drops):
                package.platforms.setdefault(platform, row.source)
        for part in row.parts:
            if not any(package_matches(part, drop.parts) for drop in drops):
                package.parts.setdefault(part, row.source)
    return packages
