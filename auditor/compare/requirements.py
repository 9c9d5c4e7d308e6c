"""What the configuration demands of a release."""

import re
from dataclasses import make_dataclass, replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from auditor.analysis.artifacts import Artifact
from auditor.analysis.selection import Selection, parse_python
from auditor.compare.kinds import SetOf, Topic, Values
from auditor.compare.topics import TOPICS
from auditor.model.platforms import parse_selector
from auditor.model.versions import numbers
from auditor.policy.channels import Channel
from auditor.policy.declarations import package_key, package_matches
from auditor.policy.nvidia import parse_driver
from auditor.policy.validation import Table, as_value_error
from auditor.records import record

_SIZE_UNITS = {"kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}


REQUIRABLE = tuple(topic for topic in TOPICS if topic.requirable)

if TYPE_CHECKING:
    _ByTopic = Table
else:
    # A key for each such topic: a list for a set, and otherwise a version.
    _keys = [
        (each.name, tuple[str, ...], ()) if isinstance(each, SetOf) else (each.name, str, "") for each in REQUIRABLE
    ]
    _ByTopic = make_dataclass("_ByTopic", _keys, bases=(Table,), kw_only=True, eq=False, repr=False)


@record(kw_only=True)
class RequiredArtifact(_ByTopic):
    """There must be a file for each platform and each Python."""

    channel: str = ""
    package: str = ""
    file: str = ""
    platforms: tuple[str, ...] = ()
    pythons: tuple[str, ...] = ()
    # These hold for each file that matches, on `platforms`.
    gpus: tuple[str, ...] = ()
    # The oldest NVIDIA driver that must run it, on each of the GPUs that this driver supports.
    driver: str = ""
    max_size: str = ""

    def __post_init__(self) -> None:
        if not self.package and not self.file:
            raise ValueError("name a package or a file")
        with as_value_error():
            self.cells()
        self.max_bytes()
        for topic in REQUIRABLE:
            self.values(topic)
        if self.driver:
            with as_value_error():
                parse_driver(self.driver)

    def as_typed(self, topic: Topic) -> Values:
        given = getattr(self, topic.name)
        return given if isinstance(given, tuple) else tuple(filter(None, [given]))

    def values(self, topic: Topic) -> Values:
        """What must be served of a topic. Empty when nothing is required."""
        return tuple(map(topic.parse, self.as_typed(topic)))

    def cells(self) -> list[tuple[str, str]]:
        platforms = self._selectors() or ("",)
        pythons = [parse_python(text) for text in self.pythons] or [""]
        return [(platform, python) for platform in platforms for python in pythons]

    def max_bytes(self) -> int | None:
        if not self.max_size:
            return None
        match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([kmg]i?b)", self.max_size.strip().lower(), re.ASCII)
        if not match:
            raise ValueError(f"max_size '{self.max_size}' is not a size with a unit; write it like \"250 MB\"")
        return round(float(match[1]) * _SIZE_UNITS[match[2]])

    def matches(self, artifact: Artifact) -> bool:
        return (
            self.channel.lower() in ("", artifact.channel)
            and package_matches(artifact.package, [self.package or "*"])
            and fnmatchcase(artifact.file.lower(), self.file.lower() or "*")
        )

    def holds_for(self, artifact: Artifact, platform: str) -> bool:
        return self.matches(artifact) and Selection(platforms=self._selectors()).has_platform([platform])

    def _selectors(self) -> tuple[str, ...]:
        return tuple(selector for text in self.platforms for selector in parse_selector(text))


@record
class Requirements(Table):
    artifacts: tuple[RequiredArtifact, ...] = ()
    gpus: tuple[str, ...] = ()

    def also_on(self, name: str, channel: Channel) -> "Requirements":
        """A feed is held to the rows of the channel that it follows, where it has none of its own for the package."""
        own = {(package_key(each.package), each.file) for each in self.artifacts if each.channel.lower() == name}
        added = []
        for each in self.artifacts:
            is_followed = bool(channel.follows) and each.channel.lower() == channel.follows.lower()
            if is_followed and (package_key(each.package), each.file) not in own:
                added.append(replace(each, channel=name))
        return replace(self, artifacts=(*self.artifacts, *added))

    def gpus_for(self, artifact: Artifact, platform: str) -> list[str]:
        """The names, in lower case, of the GPUs that one build must run on."""
        names = list(self.gpus)
        for required in self.artifacts:
            if required.holds_for(artifact, platform):
                names += required.gpus
        return [name.strip().lower() for name in names]

    def driver_for(self, artifact: Artifact, platform: str) -> str:
        """The oldest driver that one build must run with. Empty when none is required."""
        drivers = [
            parse_driver(each.driver) for each in self.artifacts if each.driver and each.holds_for(artifact, platform)
        ]
        return min(drivers, key=numbers, default="")
