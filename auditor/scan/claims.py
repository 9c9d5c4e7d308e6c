"""Which issue each strand belongs to. The markers remember the releases that have left the window."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from auditor.model.versions import Version
from auditor.scan.audited import token
from auditor.scan.faults import TrackedFault, are_related, faults_of
from auditor.scan.filed import Filed
from auditor.scan.marker import Track
from auditor.scan.strands import Strand


@dataclass
class ClaimedStrands:
    # The strands that the issue describes.
    owned: list[Strand] = field(default_factory=list)
    # Those that it fits too, and that another issue describes.
    shared: list[Strand] = field(default_factory=list)


def claim(issues: Sequence[Filed], strands: Sequence[Strand]) -> tuple[dict[Filed, ClaimedStrands], list[TrackedFault]]:
    """What each issue has, and the faults that none has."""
    claims = {filed: ClaimedStrands() for filed in issues}
    unclaimed = []
    for strand in strands:
        fitting = [filed for filed in issues if _continues(strand, filed)]
        if fitting:
            _share(strand, fitting, claims)
        elif not all(sighting.is_echo for sighting in strand.sightings):
            unclaimed.append(strand)
    new = []
    for fault in faults_of(unclaimed):
        owner = _issue_to_join(fault, claims) or _issue_of_same_place(fault, claims)
        if owner:
            claims[owner].owned += fault.strands
        else:
            new.append(fault)
    return claims, new


def filed_twice(issues: Sequence[Filed]) -> dict[Filed, Filed]:
    """Each issue that repeats an earlier one, with that one. Two scans at once can both find a fault new."""
    twins: dict[Filed, Filed] = {}
    originals: list[Filed] = []
    for later in sorted(issues, key=lambda filed: filed.issue.number):
        # Whoever closes the first of two and leaves the second open has chosen the second.
        firsts = [each for each in originals if (each.is_open or not later.is_open) and _are_twins(each, later)]
        if firsts:
            twins[later] = firsts[0]
        else:
            originals.append(later)
    return twins


def _are_twins(one: Filed, other: Filed) -> bool:
    """They name one strand in one release. A fault that came back in a later release is another."""
    if (one.product, one.scope) != (other.product, other.scope):
        return False
    if one.body.marker.strands.isdisjoint(other.body.marker.strands):
        return False
    for track in one.body.marker.tracks:
        theirs = other.body.marker.track(track.channel)
        if theirs and (one.scope.nightly or (track.first <= theirs.last and theirs.first <= track.last)):
            return True
    return False


def _is_in_scope(strand: Strand, filed: Filed) -> bool:
    return strand.scope == filed.scope and filed.concerns(strand.release)


def _continues(strand: Strand, filed: Filed) -> bool:
    """Whether the issue already names this strand."""
    marker = filed.body.marker
    track = marker.track(strand.channel)
    if not track or not _is_in_scope(strand, filed):
        return False
    if not marker.names(strand.key, strand.subjects):
        return False
    if strand.scope.nightly or _overlaps(strand, track):
        return True
    if strand.last_bad < track.first:
        return strand.mended_in is None or strand.mended_in > track.first
    return _is_unbroken(strand, track, filed)


def _overlaps(strand: Strand, track: Track) -> bool:
    return strand.first_bad <= track.last and strand.last_bad >= track.first


def _is_unbroken(later: Strand, track: Track, filed: Filed) -> bool:
    """Whether no release between the issue's and the strand's is known to be without the fault."""
    if later.last_good:
        return later.last_good < track.last
    gone_in = Version.parse(track.gone_in)
    if gone_in and gone_in > track.last:
        return False
    # The marker of an issue that a person closed is no longer kept current. It must not hide an error of years later.
    finding = later.sightings[0].finding
    return filed.is_open or finding.severity != "error" or token(finding.declared) in filed.body.marker.declared


def _share(strand: Strand, fitting: list[Filed], claims: dict[Filed, ClaimedStrands]) -> None:
    """Several issues fit where each release once got its own. The newest one follows the fault from there on."""

    def track_of(filed: Filed) -> Track:
        track = filed.body.marker.track(strand.channel)
        assert track
        return track

    if strand.scope.nightly:
        owner = min(fitting, key=lambda filed: not filed.is_open)
    else:
        overlapping = [filed for filed in fitting if _overlaps(strand, track_of(filed))]
        owner = max(overlapping or fitting, key=lambda filed: (filed.is_open, track_of(filed).first))
    for filed in fitting:
        if filed is not owner:
            claims[filed].shared.append(strand)
    if len(fitting) > 1 and not strand.scope.nightly and _overlaps(strand, track_of(owner)):
        strand = strand.since(track_of(owner).first)
    claims[owner].owned.append(strand)


def _issue_to_join(fault: TrackedFault, claims: dict[Filed, ClaimedStrands]) -> Filed | None:
    """The issue of the same fault on other channels, packages or platforms. An open one comes first."""
    for filed in sorted(claims, key=lambda filed: not filed.is_open):
        if any(_joins(strand, filed, claims[filed].owned) for strand in fault.strands):
            return filed
    return None


def _joins(strand: Strand, filed: Filed, owned: list[Strand]) -> bool:
    marker = filed.body.marker
    if not _is_in_scope(strand, filed):
        return False
    if strand.subjects.isdisjoint(marker.subjects) and not any(are_related(strand, each) for each in owned):
        return False
    if strand.scope.nightly:
        return True
    if strand.mended_in and strand.mended_in <= filed.onset.first_bad:
        return False
    if not strand.onset.may_be(filed.onset):
        return False
    track = marker.track(strand.channel)
    if track:
        # A strand that begins after the issue's releases was brought by a later one.
        return strand.first_bad <= track.last
    last_bad = [each.last for each in marker.tracks] + [each.last_bad for each in owned]
    return strand.first_bad <= max(last_bad)


def _issue_of_same_place(fault: TrackedFault, claims: dict[Filed, ClaimedStrands]) -> Filed | None:
    """A release's library that is wrong in a new way, such as CUDA 13 for 12, has changed its evidence."""
    if fault.scope.nightly:
        return None
    for filed, held in claims.items():
        marker = filed.body.marker
        if not filed.is_open or held.owned or held.shared or fault.places.isdisjoint(marker.places):
            continue
        for strand in fault.strands:
            track = marker.track(strand.channel)
            if track and _is_in_scope(strand, filed) and _overlaps(strand, track):
                return filed
    return None
