"""Whether this run has read enough to say what became of the things that an issue names."""

from collections.abc import Sequence
from typing import Literal

from auditor.analysis.selection import Selection
from auditor.checks import traits_of
from auditor.model.platforms import cpu_of
from auditor.model.versions import Version
from auditor.records import record
from auditor.scan.audited import ChannelAudit, union
from auditor.scan.filed import Filed
from auditor.scan.marker import EVERYTHING, Track
from auditor.scan.strands import Strand
from auditor.scan.survey import Survey

_NOT_AUDITED = "its release was not audited in this run"
_NARROWED = "--package, --platform or --python narrowed the audit to less than the issue names"
_NOT_SEEN = "a package, file or channel that it names was not seen in this run, is corrupt, or is not in the state file"


@record
class Ending:
    """How the fault ended on one channel, provided that no strand of it is left standing."""

    # "gone" from the release itself, "mended" by a later release, or "withdrawn" with its release.
    how: Literal["gone", "mended", "withdrawn"]
    version: Version


@record
class Doubt:
    reason: str


def ending_of(filed: Filed, track: Track, strands: Sequence[Strand], survey: Survey) -> Ending | Doubt:
    if track.channel not in survey.channels:
        return Doubt(f"it also names {track.channel}, which this run did not scan")
    line = [each for each in survey.releases if each.channel == track.channel and filed.concerns(each)]
    line.sort(key=lambda release: release.version)
    # No release from before the fault was last seen can show it gone.
    releases = [each for each in line if each.version >= track.last]
    if not _takes_in(survey.selection, track):
        return Doubt(_NARROWED)
    own = [strand for strand in strands if strand.channel == track.channel]
    if survey.is_withdrawn(filed.product, track.channel, track.last):
        if not all(release.complete for release in line):
            return Doubt("the audit is incomplete")
        return _mended(own) or Ending("withdrawn", track.last)
    if filed.scope.version:
        releases = [each for each in releases if each.version == track.last]
    if not releases:
        return Doubt(_NOT_AUDITED)
    if not all(release.complete for release in releases):
        return Doubt("the audit is incomplete")
    ending = _from_releases(filed.scope.rule, track, releases, own)
    if ending == Doubt(_NOT_SEEN) and survey.selection.packages:
        return Doubt(f"{_NOT_SEEN}; --package may have narrowed the audit too far")
    if isinstance(ending, Doubt):
        return ending
    return _mended(own) or ending


def _takes_in(selection: Selection, track: Track) -> bool:
    if selection.packages:
        for package in track.packages - set(selection.packages):
            if package == EVERYTHING or not selection.has_package(package):
                return False
    if selection.platforms:
        for platform in track.platforms - set(selection.platforms):
            if not cpu_of(platform) or not selection.has_platform([platform]):
                return False
    return not selection.pythons or track.pythons <= set(selection.pythons)


def _mended(strands: list[Strand]) -> Ending | None:
    """The strands know best, where the faulty releases are still in the window."""
    versions = [strand.mended_in for strand in strands if strand.mended_in]
    return Ending("mended", max(versions)) if versions else None


def _from_releases(rule: str, track: Track, releases: list[ChannelAudit], strands: list[Strand]) -> Ending | Doubt:
    oldest = releases[0]
    is_same_release = oldest.version == track.last
    if is_same_release and track.witnesses and track.witnesses <= oldest.withdrawn:
        return Ending("withdrawn", track.last)
    judges = [release for release in releases if release.can_judge(rule, track.skip_codes, track.witnesses)]
    if is_same_release and oldest in judges:
        seen = oldest.witnesses | oldest.withdrawn
        if traits_of(rule).recorded:
            # A file that is still replaced or removed is accounted for.
            for strand in strands:
                seen |= union(each.witnesses for each in strand.sightings)
        if track.witnesses and track.witnesses <= seen:
            return Ending("gone", track.last)
    known_since = Version.parse(track.gone_in)
    if known_since and known_since > track.last:
        return Ending("mended", known_since)
    offered: frozenset[str] = frozenset()
    for release in judges:
        if release.version > track.last:
            offered |= release.witnesses
            if track.proofs and track.proofs <= offered:
                return Ending("mended", release.version)
    if not judges:
        return Doubt(f"{rule} was skipped")
    if not is_same_release:
        return Doubt(f"{_NOT_AUDITED}, and no later one shows it mended")
    return Doubt(_NOT_SEEN)
