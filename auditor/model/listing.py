"""What a channel says that it offers."""

from auditor.records import record


@record
class ListedFile:
    name: str
    requires_python: str = ""


@record
class Listing:
    """What a channel offers of one package at one version, before any narrowing."""

    channel: str
    package: str
    version: str
    files: tuple[ListedFile, ...] = ()
    # The package's other versions. Looked up only when this one is absent.
    versions: tuple[str, ...] = ()
    # The channel's word for a version that it no longer offers: yanked, unlisted or deprecated.
    withdrawn: str = ""


@record
class BrokenFile:
    """A file that is on a channel, or bound for one, and is no sound package: corrupt, or a stray asset."""

    channel: str
    package: str
    version: str
    file: str
    reason: str
