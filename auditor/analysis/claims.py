"""What a package promises by itself: in its tags, its name and its build info."""

import re
from collections.abc import Iterator
from contextlib import suppress

from auditor.analysis.artifacts import Artifact
from auditor.model.filenames import tag_floors
from auditor.model.versions import numbers
from auditor.policy.declarations import Stated, stated_value


def oldest_tag(tags: tuple[str, ...], system: str) -> Stated | None:
    """The floor that a wheel's oldest `manylinux` or `macosx` tag promises."""
    return _oldest([Stated(floor, f"the tag {platform}") for platform, floor in tag_floors(tags, system).items()])


def macos_floor(artifact: Artifact) -> Stated | None:
    """The oldest macOS that users are promised: by the wheel's tag or by the declaration, whichever is older."""
    promises = (oldest_tag(artifact.tags, "macosx"), artifact.declared.get("macos"))
    return _oldest([promise for promise in promises if promise])


def _oldest(floors: list[Stated]) -> Stated | None:
    return min(floors, key=lambda floor: numbers(floor.value), default=None)


def cuda_in_name(package: str) -> Stated | None:
    match = re.search(r"(?<![a-z])cu(?:da)?[-_]?(\d\d)(?!\d)", package.lower())
    if not match:
        return None
    return Stated(match[1], "the package's own name")


def expectations(artifact: Artifact, topic: str) -> Iterator[Stated]:
    """Each major that the artifact is held to: the declared one first, then its own claims."""
    if topic in artifact.declared:
        yield artifact.declared[topic]
    named = cuda_in_name(artifact.package)
    if topic == "cuda" and named:
        yield named
    for claim in artifact.manifest.claims:
        if claim.topic == topic:
            with suppress(ValueError):
                yield Stated(stated_value(topic, claim.value), claim.source)
