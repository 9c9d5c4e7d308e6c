"""What a run has gathered so far."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Skipped
from auditor.fetchers import RemoteFile
from auditor.model.facts import Problem
from auditor.model.listing import BrokenFile, Listing
from auditor.storage.cache import Read

NOT_SELECTED = "outside --package, --platform and --python"


@dataclass
class Collected:
    artifacts: list[Artifact] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    broken: list[BrokenFile] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # The channels that files were taken to be bound for, as the user named none.
    assumed_channels: set[str] = field(default_factory=set)
    # By an artifact's id, for --run.
    origins: dict[str, Path | RemoteFile] = field(default_factory=dict)

    def add(self, artifact: Artifact, read: Read, origin: Path | RemoteFile) -> None:
        """Two folders can hold files of one name, and ids must differ."""
        if twins := sum((each.channel, each.file) == (artifact.channel, artifact.file) for each in self.artifacts):
            artifact = replace(artifact, id=f"{artifact.id}#{twins + 1}")
        self.artifacts.append(artifact)
        self.origins[artifact.id] = origin
        for problem in read.contents.problems:
            self.problems.append(Problem(artifact.file, f"{problem.subject} {problem.reason}", artifact.channel))

    def stray(self, channel: str, version: str, file: str) -> None:
        reason = "a release asset with no version in its name, as a pipeline's own artifacts have"
        self.broken.append(BrokenFile(channel, file, version, file, reason))

    def skip(self, subject: str, reason: str) -> None:
        self.skipped.append(Skipped("", reason, subject))
