"""Tells the warnings that the last release had too from those that it did not."""

from collections.abc import Sequence
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding
from auditor.settings.baseline import timeless_path
from auditor.storage.collect import is_comparison, member_name
from auditor.storage.entries import Entry, Flaw
from auditor.storage.history import EarlierBuild, History


def mark_recurring(findings: Sequence[Finding], artifacts: Sequence[Artifact], history: History) -> list[Finding]:
    """Fills `also_in` and `new`."""
    by_id = {artifact.id: artifact for artifact in artifacts}
    marked = []
    for finding in findings:
        if finding.severity == "warning" and finding.artifact in by_id and not is_comparison(finding):
            finding = _marked(finding, by_id[finding.artifact], history)
        marked.append(finding)
    return marked


def _marked(finding: Finding, artifact: Artifact, history: History) -> Finding:
    earlier = _earlier_builds(finding, artifact, history)
    for last in earlier:
        if _had(last.entry, finding):
            return replace(finding, also_in=last.release.name)
    # An entry of an older catalogue may have been made before the rule was. One wheel tells nothing of a whole grid.
    current = [last for last in earlier if last.entry.providers is not None and not last.entry.targets.lacks_groups]
    known_free = bool(finding.platform) and bool(current)
    return replace(finding, new=known_free)


def _earlier_builds(finding: Finding, artifact: Artifact, history: History) -> list[EarlierBuild]:
    """The one for the finding's platform or, for a fault of the whole package, those for all of its platforms."""
    if not artifact.builds:
        read = next((release for release in history.of(artifact) if release.builds), None)
        return [EarlierBuild(read, entry) for entry in read.builds] if read else []
    earlier = history.last_builds(artifact)
    if any(build.platform == finding.platform for build in artifact.builds):
        return [last for last in earlier if last.entry.platform == finding.platform]
    return earlier


def _had(entry: Entry, finding: Finding) -> bool:
    """A fault that has spread to another library, or has gained a subject, is not the same fault."""
    flaws = [flaw for flaw in entry.flaws if flaw.rule == finding.rule and _in_same_member(flaw, finding)]
    subjects: set[str] = set()
    for flaw in flaws:
        subjects.update(_timeless(subject, entry.version) for subject in flaw.subjects)
    if finding.subjects and subjects:
        return all(_timeless(subject, finding.version) in subjects for subject in finding.subjects)
    return any(_timeless(flaw.found, entry.version) == _timeless(finding.found, finding.version) for flaw in flaws)


def _in_same_member(flaw: Flaw, finding: Finding) -> bool:
    # An older catalogue kept no members.
    if not flaw.members:
        return True
    return timeless_path(member_name(finding)) in map(timeless_path, flaw.members)


def _timeless(text: str, version: str) -> str:
    return text.replace(version, "0.0") if version else text
