"""What to do about each fault and each issue. Nothing is written here."""

from collections.abc import Callable
from typing import Literal

from auditor.model.versions import Version
from auditor.policy.gpus import Gpu
from auditor.records import record
from auditor.scan.claims import ClaimedStrands, claim, filed_twice
from auditor.scan.drafts import Draft, Drafter, closing, duplicate
from auditor.scan.endings import Doubt, Ending, ending_of
from auditor.scan.faults import TrackedFault
from auditor.scan.filed import Filed, Register
from auditor.scan.marker import MOST_TOKENS, Marker
from auditor.scan.strands import Strand, strands_of
from auditor.scan.survey import Survey
from auditor.scan.windows import ScanRequest

Kind = Literal["create", "update", "reopen", "close", "keep", "defer"]
_WARNING = "it is a warning, and --warnings was not given"
_REASONS_TO_CLOSE = {
    "gone": "the fault is gone",
    "mended": "a later release has mended it",
    "withdrawn": "its release is withdrawn",
}


@record
class Decision:
    kind: Kind
    reason: str
    filed: Filed | None = None
    draft: Draft | None = None
    is_duplicate: bool = False


@record
class Decider:
    request: ScanRequest
    survey: Survey
    register: Register
    gpus: tuple[Gpu, ...]
    # Costs a request, so it is asked only of an issue that may be closed or reopened.
    times_closed: Callable[[int], int | None]

    @property
    def _drafter(self) -> Drafter:
        return Drafter(self.register.login, self.gpus, self.survey)

    def steps(self) -> list[Decision]:
        issues = [filed for filed in self.register.filed if self._is_of_this_run(filed)]
        twins = filed_twice(issues)
        issues = [filed for filed in issues if filed not in twins]
        claims, new = claim(issues, strands_of(self.survey.releases))
        steps = self._for_new(new)
        steps += [self._for_twin(later, first) for later, first in twins.items() if later.is_open]
        for filed in issues:
            step = self._for_issue(filed, claims[filed])
            if step:
                steps.append(step)
        return steps

    def _is_of_this_run(self, filed: Filed) -> bool:
        return filed.product in self.survey.products or any(map(filed.concerns, self.survey.releases))

    def _for_twin(self, later: Filed, first: Filed) -> Decision:
        reason = f"issue {first.issue.number} has the same fault"
        if self.times_closed(later.issue.number):
            return Decision("keep", f"{reason}, but a person reopened this one", later)
        return Decision("close", reason, later, duplicate(later, first), is_duplicate=True)

    def _for_new(self, faults: list[TrackedFault]) -> list[Decision]:
        """Errors first, and of those the newest, should the cap be reached."""
        steps, wanted = [], []
        blocked = {problem.channel for problem in self.register.problems}
        for fault in faults:
            held = TrackedFault([strand for strand in fault.strands if strand.channel in blocked])
            free = TrackedFault([strand for strand in fault.strands if strand.channel not in blocked])
            if self._deserves_issue(held):
                reason = "an issue of this channel has a marker that cannot be read or trusted"
                steps.append(Decision("defer", reason, draft=self._drafter.new(held)))
            if self._deserves_issue(free):
                wanted.append(free)
        wanted.sort(key=lambda fault: (fault.severity == "error", fault.last_bad), reverse=True)
        most = self.request.max_new
        for fault in wanted[:most]:
            steps.append(Decision("create", "a new fault", draft=self._drafter.new(fault)))
        for fault in wanted[most:]:
            reason = f"over --max-new {most}; a later run files it"
            steps.append(Decision("defer", reason, draft=self._drafter.new(fault)))
        return steps

    def _deserves_issue(self, fault: TrackedFault) -> bool:
        """People stay on a faulty release after the next has mended it. Nobody stays on a nightly build."""
        if not fault.evidence or not self.request.covers(fault.severity):
            return False
        return bool(fault.standing) or not fault.scope.nightly

    def _for_issue(self, filed: Filed, held: ClaimedStrands) -> Decision | None:
        marker, fault = filed.body.marker, TrackedFault(held.owned)
        endings = {}
        for track in marker.tracks:
            endings[track.channel] = ending_of(filed, track, held.owned + held.shared, self.survey)
        if fault.standing or any(_is_backported(filed, strand) for strand in fault.strands):
            return self._for_standing(filed, fault, endings)
        if not filed.is_open:
            return None
        if TrackedFault(held.shared).standing:
            return Decision("keep", "another issue has it", filed)
        # An issue that named the fix from the start would be closed before anyone has read it.
        was_filed_late = not marker.closing and all(track.gone_in for track in marker.tracks)
        if was_filed_late and fault.strands:
            return self._for_standing(filed, fault, endings)
        return self._for_gone(filed, endings)

    def _for_standing(self, filed: Filed, fault: TrackedFault, endings: dict[str, Ending | Doubt]) -> Decision:
        old = filed.body.marker
        if not fault.evidence:
            return Decision("keep", "the fault is waived", filed)
        if not self.request.covers(fault.severity):
            return Decision("keep", _WARNING, filed)
        draft = self._drafter.revised(fault, filed, endings)
        if not filed.is_open:
            if not self._closed_by_scan(filed):
                return Decision("keep", "a person closed it", filed)
            if not any(self._is_back(filed, strand) for strand in fault.current):
                return Decision("keep", "a later release has mended it", filed)
            return Decision("reopen", "the fault is back", filed, draft)
        if draft.body.marker.text == old.text and not old.closing:
            return Decision("keep", "nothing has changed", filed)
        doubt = _first_doubt(endings)
        if doubt and not _only_adds(old, draft.body.marker):
            return Decision("keep", doubt.reason, filed)
        return Decision("update", "the evidence has changed", filed, draft)

    def _is_back(self, filed: Filed, strand: Strand) -> bool:
        """A strand also stands when the release that mended it could not be read this time."""
        track = filed.body.marker.track(strand.channel)
        gone_in = Version.parse(track.gone_in) if track else None
        if gone_in is None or strand.last_bad >= gone_in or _is_backported(filed, strand):
            return True
        return self.survey.is_withdrawn(filed.product, strand.channel, gone_in)

    def _for_gone(self, filed: Filed, endings: dict[str, Ending | Doubt]) -> Decision:
        marker = filed.body.marker
        if not self.request.covers(marker.severity):
            return Decision("keep", _WARNING, filed)
        doubt = _first_doubt(endings)
        if doubt:
            return Decision("keep", doubt.reason, filed)
        if marker.closing:
            return Decision("keep", "the fault is gone, but a person reopened it", filed)
        ended = {channel: ending for channel, ending in endings.items() if isinstance(ending, Ending)}
        draft = closing(filed, ended, self.times_closed(filed.issue.number) or 0)
        return Decision("close", _REASONS_TO_CLOSE[ended[marker.channel].how], filed, draft)

    def _closed_by_scan(self, filed: Filed) -> bool:
        closing = filed.body.marker.closing
        completed = filed.issue.state_reason in (None, "completed")
        return completed and closing > 0 and self.times_closed(filed.issue.number) in (closing, None)


def _is_backported(filed: Filed, strand: Strand) -> bool:
    """A patch of an older series has the fault, and came out after the release that closed the issue."""
    track = filed.body.marker.track(strand.channel)
    gone_in = Version.parse(track.gone_in) if track else None
    return bool(track and gone_in and not filed.is_open and track.last < strand.last_bad < gone_in)


def _first_doubt(endings: dict[str, Ending | Doubt]) -> Doubt | None:
    for ending in endings.values():
        if isinstance(ending, Doubt):
            return ending
    return None


def _only_adds(old: Marker, new: Marker) -> bool:
    """Whether the new marker names all that the old one did."""
    pairs = [(old.subjects, new.subjects), (old.evidence, new.evidence)]
    for track in old.tracks:
        successor = new.track(track.channel)
        if not successor:
            return False
        pairs.append((track.witnesses, successor.witnesses))
    return all(len(before) < MOST_TOKENS and before <= now for before, now in pairs)
