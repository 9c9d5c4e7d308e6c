"""Which of a repository's issues are the scan's own."""

from dataclasses import dataclass, field
from functools import cached_property

from auditor.model.facts import Problem
from auditor.model.versions import Version
from auditor.policy.channels import ORT
from auditor.scan.audited import ChannelAudit, package_witness
from auditor.scan.marker import Body, names_channel
from auditor.scan.strands import IssueScope, Onset, scope_of
from auditor.scan.tracker import LABEL, Issue, Tracker

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")


@dataclass(frozen=True, eq=False)
class Filed:
    issue: Issue
    body: Body

    @cached_property
    def scope(self) -> IssueScope:
        marker = self.body.marker
        return scope_of(marker.rule, Version.parse(marker.release), nightly=not marker.release)

    @property
    def product(self) -> str:
        return self.body.marker.product or ORT

    def concerns(self, release: ChannelAudit) -> bool:
        """Whether the release is of this issue's product. Two products can have the same version."""
        packages = {package_witness(artifact.package) for artifact in release.artifacts.values()}
        return self.body.marker.is_about(release.product, packages)

    @cached_property
    def onset(self) -> Onset:
        earliest = min(self.body.marker.tracks, key=lambda track: track.first)
        return Onset(Version.parse(earliest.last_good), earliest.first)

    @property
    def title(self) -> str:
        return self.issue.title

    @property
    def is_open(self) -> bool:
        return self.issue.state == "open"


@dataclass
class Register:
    login: str = ""
    filed: list[Filed] = field(default_factory=list)
    # A channel with an unreadable marker gets no new issue, as that could be a duplicate.
    problems: list[Problem] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def read_register(tracker: Tracker, channels: list[str]) -> Register:
    login = tracker.login()
    register = Register(login or "")
    for issue in tracker.issues(register.login):
        named = [channel for channel in channels if names_channel(issue.body or "", channel)]
        if named:
            _enter(register, issue, named, knows_itself=login is not None)
    return register


def _enter(register: Register, issue: Issue, channels: list[str], *, knows_itself: bool) -> None:
    def hold_back(reason: str) -> None:
        for channel in channels:
            text = f"{reason}. Until then nothing new is filed for {channel}"
            register.problems.append(Problem(f"issue {issue.number}", text, channel))

    trusted = _is_trusted(issue, register.login)
    try:
        body = Body.parse(issue.body or "")
    except ValueError as error:
        if trusted:
            hold_back(str(error))
        return
    if trusted or _is_signed_by_maintainer(issue, body):
        register.filed.append(Filed(issue, body))
    elif knows_itself:
        register.notices.append(f"issue {issue.number} has a marker but another author, and is left alone")
    else:
        hold_back(
            f"the server does not say whose token this is, so this may be the scan's own. Give it the label {LABEL}"
        )


def _is_trusted(issue: Issue, login: str) -> bool:
    # Only those with a role in the repository can set a label.
    if issue.has_label and not login:
        return True
    if issue.user is None:
        return False
    # Only an app that the repository has installed can write as a bot.
    is_bot = issue.user.type == "Bot" or issue.user.login.endswith("[bot]")
    return is_bot or issue.user.login == login


def _is_signed_by_maintainer(issue: Issue, body: Body) -> bool:
    """A scan with a maintainer's own token names that maintainer in the marker. A pasted marker names someone else."""
    if issue.user is None or issue.author_association not in _INSIDERS:
        return False
    return body.marker.author == issue.user.login
