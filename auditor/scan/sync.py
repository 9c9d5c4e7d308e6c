"""A scan from end to end: audit, read the issues, decide, write."""

from dataclasses import replace
from pathlib import Path

from auditor.choose.store import check_catalogue, update_catalogue
from auditor.errors import AuditError, Cancelled, FetchError, UsageError, describe
from auditor.model.facts import Problem
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.progress import Progress
from auditor.scan.decide import Decider, Decision
from auditor.scan.filed import Register, read_register
from auditor.scan.report import Action, ScanReport, report_of
from auditor.scan.survey import Survey, survey
from auditor.scan.tracker import Issue, Tracker, explained
from auditor.scan.windows import ScanRequest
from auditor.settings.options import Options

_STATES = {
    "close": {"state": "closed", "state_reason": "completed"},
    "reopen": {"state": "open", "state_reason": "reopened"},
}
_INVALID = 422
_ISSUE_IS_GONE = (404, 410)


def scan(request: ScanRequest, options: Options, progress: Progress | None = None) -> ScanReport:
    if request.file_issues and request.repo is None:
        raise UsageError("--file-issues needs --repo OWNER/NAME; there is no default")
    with Run(options, progress) as run:
        tracker = None
        if request.repo is not None:
            tracker = Tracker(run.http, request.repo, writing=request.file_issues)
        if request.catalogue:
            check_catalogue(request.catalogue)
        surveyed = survey(run, request)
        if request.catalogue:
            _add_to_catalogue(run, request.catalogue, surveyed)
        register = Register()
        actions: list[Action] = []
        problems: list[Problem] = []
        try:
            run.checkpoint()
            if tracker:
                # Read after the audits, which can take long, so that the issues are fresh.
                register = read_register(tracker, surveyed.channels)
            times_closed = tracker.times_closed if tracker else lambda number: 0
            steps = Decider(request, surveyed, register, run.policy.gpus, times_closed).steps()
            actions = list(map(_action, steps))
            if tracker and request.file_issues:
                _write_all(tracker, steps, actions, problems)
        except FetchError as error:
            problems.append(Problem(f"the issues of {request.repo}", explained(error)))
        except (Cancelled, KeyboardInterrupt):
            run.stop.set()
        notices = [*register.notices, *_dry_run_notices(request)]
        return report_of(run, surveyed, actions, [*register.problems, *problems], notices)


def _add_to_catalogue(run: Run, path: Path, surveyed: Survey) -> None:
    try:
        surveyed.notices += update_catalogue(path, surveyed.reports, run.policy, surveyed.withdrawn_packages())
    except (OSError, AuditError) as error:
        surveyed.problems.append(Problem(str(path), f"the catalogue was not saved: {describe(error)}"))


def _dry_run_notices(request: ScanRequest) -> list[str]:
    if request.file_issues:
        return []
    if request.repo:
        return ["this was a dry run, so no issue was written. --file-issues writes them"]
    return ["this was a dry run without --repo, so no issue was read or written. --file-issues writes them"]


def _action(step: Decision) -> Action:
    shown = step.draft or step.filed
    assert shown
    marker = shown.body.marker
    action = Action(
        action=step.kind,
        done=False,
        reason=step.reason,
        rule=marker.rule,
        product=marker.product or ORT,
        channel=marker.channel,
        channels=tuple(track.channel for track in marker.tracks),
        version=marker.release,
        issue=None,
        url="",
        title=shown.title,
        body=str(step.draft.body) if step.draft else "",
    )
    if step.filed:
        return replace(action, issue=step.filed.issue.number, url=step.filed.issue.html_url)
    return action


def _write_all(tracker: Tracker, steps: list[Decision], actions: list[Action], problems: list[Problem]) -> None:
    """Marks each action as it is done, so that a failure leaves a true account."""
    for index, (step, action) in enumerate(zip(steps, actions, strict=True)):
        if step.kind in ("keep", "defer"):
            continue
        try:
            issue = (
                _edit(tracker, step.filed.issue, action, step.is_duplicate) if step.filed else _create(tracker, action)
            )
        except FetchError as error:
            concerns_one_issue = error.status == _INVALID or (step.filed and error.status in _ISSUE_IS_GONE)
            if not concerns_one_issue:
                # More writes would only fail too.
                raise
            problems.append(Problem(action.title, explained(error), action.channel))
            continue
        if issue:
            actions[index] = replace(action, done=True, issue=issue.number, url=issue.html_url)
        else:
            actions[index] = replace(action, action="keep", reason="it was changed during this run", body="")


def _create(tracker: Tracker, action: Action) -> Issue:
    try:
        return tracker.create(action.title, action.body)
    except FetchError as error:
        # It is never sent twice: if it is not there yet, the next run looks again.
        may_exist = error.status is None or error.status >= 500
        if may_exist:
            for issue in tracker.newest():
                if issue.body == action.body:
                    return issue
        raise


def _edit(tracker: Tracker, known: Issue, action: Action, is_duplicate: bool) -> Issue | None:
    """One request changes the marker and the state together. None if someone else got there first."""
    now = tracker.issue(known.number)
    if (now.state, now.title, now.body) != (known.state, known.title, known.body):
        return None
    changes = {"body": action.body, **_STATES.get(action.action, {})}
    if is_duplicate:
        changes["state_reason"] = "duplicate"
    if action.title != known.title:
        changes["title"] = action.title
    return tracker.edit(known.number, changes)
