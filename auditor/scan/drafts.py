"""What an issue should say: the fields of each kind of write."""

from collections.abc import Mapping
from dataclasses import replace

from auditor.checks import traits_of
from auditor.model.versions import Version, parse_all
from auditor.policy.gpus import Gpu
from auditor.records import record
from auditor.scan.audited import token, union
from auditor.scan.endings import Doubt, Ending
from auditor.scan.faults import TrackedFault
from auditor.scan.filed import Filed
from auditor.scan.marker import Body, Marker, Track, digest
from auditor.scan.strands import Onset
from auditor.scan.survey import Survey
from auditor.scan.wording import closing_note, text_of, title_of

# The rest of GitHub's limit is left for what people add.
_TEXT_CHARACTERS = 30_000


@record
class Draft:
    title: str
    body: Body


@record
class Drafter:
    login: str
    gpus: tuple[Gpu, ...]
    survey: Survey

    def new(self, fault: TrackedFault) -> Draft:
        tracks = [self._track(fault.on(channel), None) for channel in fault.channels]
        marker, title = self._marker(fault, tracks, self.login)
        return Draft(title, _filled(Body(marker, ""), marker, fault))

    def revised(self, fault: TrackedFault, filed: Filed, endings: Mapping[str, Ending | Doubt]) -> Draft:
        old = filed.body.marker
        tracks = []
        for track in old.tracks:
            ending = endings[track.channel]
            if track.channel in fault.channels:
                tracks.append(self._track(fault.on(track.channel), track))
            elif isinstance(ending, Ending) and ending.how == "mended":
                tracks.append(replace(track, gone_in=str(ending.version)))
        for channel in fault.channels:
            if not old.track(channel):
                tracks.append(self._track(fault.on(channel), None))
        marker, title = self._marker(fault, tracks, old.author)
        # A loss made it an error, which no longer shows once the last good release has left the window.
        has_left = any(track.last_good for track in old.tracks) and not any(each.last_good for each in fault.current)
        if traits_of(old.rule).can_be_meant and old.severity == "error" and has_left:
            marker = replace(marker, severity="error")
        if digest(filed.issue.title) != old.title:
            title = filed.issue.title
        return Draft(title, _filled(filed.body.cleared(), marker, fault))

    def _marker(self, fault: TrackedFault, tracks: list[Track], author: str) -> tuple[Marker, str]:
        """The marker, and the title whose digest it holds."""
        release = "" if fault.scope.nightly else str(min(track.first for track in tracks))
        title = title_of(fault, release, self.gpus)
        findings = [each.finding for each in fault.evidence]
        marker = Marker(
            channel=tracks[0].channel,
            product=fault.product,
            release=release,
            rule=fault.scope.rule,
            severity=fault.severity,
            subjects=frozenset(token(each.subject) for each in fault.latest),
            strands=frozenset(strand.key for strand in fault.strands),
            declared=frozenset(token(finding.declared) for finding in findings),
            places=fault.places,
            evidence=frozenset(token(finding.artifact, finding.platform, finding.member) for finding in findings),
            author=author,
            title=digest(title),
        )
        return marker.with_tracks(tracks), title

    def _track(self, fault: TrackedFault, old: Track | None) -> Track:
        """Of a fault on one channel."""
        latest = fault.latest
        onset = self._onset(fault, old)
        mended_in = [strand.mended_in for strand in fault.strands if strand.mended_in]
        return Track(
            channel=fault.channels[0],
            witnesses=union(each.witnesses for each in latest),
            proofs=union(each.proofs for each in latest),
            skip_codes=union(each.release.skips(fault.scope.rule) for each in latest),
            packages=union(each.packages for each in latest),
            platforms=union(each.platforms for each in latest),
            pythons=union(each.pythons for each in latest),
            first_bad=str(onset.first_bad),
            last_bad=str(fault.last_bad),
            last_good=str(onset.last_good or ""),
            gone_in="" if fault.standing else str(max(mended_in)),
        )

    def _onset(self, fault: TrackedFault, old: Track | None) -> Onset:
        """The issue remembers releases that have left the window."""
        strands = fault.current if fault.scope.nightly else fault.strands
        seen = min(strands, key=lambda strand: strand.first_bad).onset
        if not old:
            return seen
        good: list[Version] = parse_all([str(seen.last_good or ""), old.last_good])
        gone_in = Version.parse(old.gone_in)
        if gone_in and gone_in < seen.first_bad and not self.survey.is_withdrawn(fault.product, old.channel, gone_in):
            good.append(gone_in)
        first_bad = seen.first_bad
        is_still_bad = all(version < old.first for version in good)
        if is_still_bad and not self.survey.is_withdrawn(fault.product, old.channel, old.first):
            first_bad = min(first_bad, old.first)
        return Onset(max((version for version in good if version < first_bad), default=None), first_bad)


def _filled(frame: Body, marker: Marker, fault: TrackedFault) -> Body:
    room = min(frame.holding(marker, "").room, _TEXT_CHARACTERS)
    return frame.holding(marker, text_of(fault, marker, room))


def closing(filed: Filed, endings: Mapping[str, Ending], times_closed: int) -> Draft:
    """The marker counts this closing, which tells it from any that a person makes later."""
    old = filed.body.marker
    tracks = [replace(track, gone_in=str(endings[track.channel].version)) for track in old.tracks]
    marker = replace(old.with_tracks(tracks), closing=times_closed + 1)
    note = closing_note(endings, nightly=filed.scope.nightly)
    noted = filed.body.holding(marker, f"{note}\n\n{filed.body.text}")
    if filed.body.edited:
        # The old digest goes on saying so.
        noted = replace(noted, marker=marker)
    if noted.room < 0:
        noted = replace(filed.body, marker=marker)
    return Draft(filed.issue.title, noted)


def duplicate(later: Filed, first: Filed) -> Draft:
    noted = replace(later.body, before=f"Duplicate of #{first.issue.number}\n\n{later.body.before}")
    return Draft(later.issue.title, noted if noted.room >= 0 else later.body)
