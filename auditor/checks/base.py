"""What a rule is given, and what it gives back. Rules only report: they do no I/O and set no verdict."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from datetime import date
from functools import cached_property
from typing import Literal

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Severity
from auditor.analysis.needs import LoadSet, load_sets
from auditor.analysis.selection import Selection
from auditor.analysis.trials import Trial
from auditor.compare.ort import KnownOrt
from auditor.compare.releases import History, KnownBuilds, Release, audited_releases
from auditor.compare.requirements import Requirements
from auditor.loader.package import Linkage, link_package
from auditor.model.library import Library
from auditor.model.listing import BrokenFile, Listing
from auditor.model.versions import Version
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.records import record


@record
class Recorded:
    """A file as an earlier scan saw it."""

    channel: str
    package: str
    version: str
    file: str
    sha256: str


@record(kw_only=True)
class Audit:
    policy: Policy
    artifacts: tuple[Artifact, ...]
    # False for files that are not uploaded yet.
    published: bool = False
    product: str = ORT
    # From --release: the files are the whole of this release of the product.
    release: Version | None = None
    # From --commit.
    commit: str = ""
    # By UTC.
    today: date = date.max
    listings: tuple[Listing, ...] = ()
    broken: tuple[BrokenFile, ...] = ()
    # By channel and package key: the versions of the packages that the artifacts depend on.
    dependency_versions: Mapping[tuple[str, str], tuple[Version, ...]] = field(default_factory=dict)
    selection: Selection = field(default_factory=Selection)
    requirements: Requirements = field(default_factory=Requirements)
    self_built: bool = False
    # None with --against none.
    previous: History | None = None
    # What is known of ORT's own releases. Filled only where a product beside ORT is audited.
    known: Sequence[KnownBuilds] = ()
    recorded: tuple[Recorded, ...] | None = None
    # Empty without --run.
    trials: tuple[Trial, ...] = ()

    @cached_property
    def load_sets(self) -> list[tuple[Artifact, LoadSet]]:
        found = []
        for artifact in self.artifacts:
            preloads = artifact.manifest.preloads
            for each in load_sets(artifact.libraries, self.policy.nvidia, artifact.platforms, preloads):
                found.append((artifact, each))
        return found

    @cached_property
    def releases(self) -> list[Release]:
        """The artifacts, grouped into the releases of one package that they make up."""
        return audited_releases(self.artifacts, self.listings, self.policy)

    @cached_property
    def ort(self) -> KnownOrt:
        """For the products that run on ORT."""
        return KnownOrt(self.policy, self.known, self.dependency_versions)

    @cached_property
    def linkage(self) -> list[Linkage]:
        """Each artifact that has native libraries, as a loader would meet it."""
        return [link_package(each, self.artifacts, self.policy) for each in self.artifacts if each.libraries]

    def is_stray(self, release: Release) -> bool:
        """A file of another version among those of --release is no whole release."""
        return self.release is not None and not self.release.fits(release.version)

    def severity_of_lost_file(self, version: Version) -> Severity:
        """A published patch often leaves files out, and nothing can be done about it then."""
        is_whole = self.previous is not None and self.previous.is_whole
        return "error" if is_whole and not (self.published and version.is_patch) else "warning"

    def libraries(self, wanted: Callable[[Library], object]) -> list[tuple[Artifact, Library]]:
        found = []
        for artifact in self.artifacts:
            for library in artifact.libraries:
                if wanted(library):
                    found.append((artifact, library))
        return found


@record
class Fault:
    """A finding, less what the rule and the artifact already say. See Finding for the fields."""

    about: Artifact | Listing | Recorded | BrokenFile
    library: Library | None = None
    member: str = ""
    platform: str = ""
    declared: str = ""
    source: str = ""
    found: str = ""
    evidence: str = ""
    output: tuple[str, ...] = ()
    message: str = ""
    subjects: tuple[str, ...] = ()
    required: tuple[str, ...] = ()
    demanded: tuple[str, ...] = ()
    # Where it differs from the rule's own.
    severity: Severity | None = None
    # The rule gives one member a finding for each subject, so the subjects are part of the fingerprint.
    one_of_several: bool = False
    declare: str = ""


@record
class Skip:
    """The rule does not apply."""

    reason: str
    # For programs, which must not read `reason`. A rule that can skip for several causes gives each its own.
    code: str = "nothing-to-judge"


@record
class Unchecked(Skip):
    """The rule applies, and lacks its input."""

    code: str = "input-lacking"


# The codes of what --quick left unread, and of such a part that the configuration requires, which rules out a pass.
QUICK, QUICK_BUT_REQUIRED = "quick", "quick-but-required"
# The code of what a limit of ours left unchecked, which rules out a pass too.
OVER_LIMIT = "over-limit"

Outcomes = Iterable[Fault | Skip]


@record(kw_only=True)
class Traits:
    """What other code must know of a rule. The defaults suit one that judges a file by itself."""

    # The declaration that it holds a build to, and is unchecked without: cuda, glibc and so on.
    topic: str = ""
    # Its findings on this member are losses since the last release. A loss is reported for one release only, so the
    # scan closes its issue when the thing is back, and not when the next release is silent.
    losses_under: str = ""
    # Its findings can be about something that was given up on purpose, and [[dropped]] rows then make them notes.
    can_be_meant: bool = False
    # It judges all the files of a package together, and a finding with no platform names any one of them.
    across_files: bool = False
    # It compares channels, so only an audit of them all can show that a fault is gone.
    across_channels: bool = False
    # It reports what is absent. That is the doing of one release's upload, and an incomplete audit cannot tell it.
    absence: bool = False
    # It compares a file's name, or its bytes, with the scan's state. No later release mends such a fault.
    recorded: Literal["", "name", "bytes"] = ""
    # Mending its fault can leave it nothing to judge, so the scan takes its Skip as proof that the fault is gone.
    mended_by_absence: bool = False
    # A channel that is still indexing a release looks like this, so --wait waits for it to go away.
    worth_waiting: bool = False
    # Its `found` can stand alone as an issue's title, as "no wheel for 3.12 on win-x64" can.
    found_is_title: bool = False
    # It judges only with --run, so without that a waiver of it is not unused.
    needs_running: bool = False
    # False where the evidence is long, and helps nobody to choose a package.
    catalogues_evidence: bool = True


@record(kw_only=True)
class Rule:
    """The one source of a rule's entry in `ort-audit rules` and in the docs."""

    id: str
    severity: Severity
    summary: str
    checks: str
    why: str
    example: str
    remedy: str
    run: Callable[[Audit], Outcomes]
    traits: Traits = Traits()
