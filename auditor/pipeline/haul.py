"""What a run has gathered so far."""

from dataclasses import dataclass, field, replace

from auditor.artifacts import Artifact
from auditor.cache import Read
from auditor.facts import Listing, Problem
from auditor.findings import Skipped


@dataclass
class Haul:
    artifacts: list[Artifact] = field(default_factory=list)
    listings: list[Listing] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def add(self, artifact: Artifact, read: Read) -> None:
        """Two folders can hold files of one name, and ids must differ."""
        if twins := sum((each.channel, each.file) == (artifact.channel, artifact.file) for each in self.artifacts):
            artifact = replace(artifact, id=f"{artifact.id}#{twins + 1}")
        self.artifacts.append(artifact)
        for problem in read.contents.problems:
            self.problems.append(Problem(artifact.file, f"{problem.subject} {problem.reason}", artifact.channel))

    def skip(self, subject: str, reason: str) -> None:
        self.skipped.append(Skipped("", reason, subject))
