"""Reads the release that --against names."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.errors import AuditError, UsageError
from auditor.fetchers import RemoteFile
from auditor.model.facts import Problem
from auditor.model.filenames import parse_file_name
from auditor.model.versions import Version, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.gather import gather
from auditor.pipeline.judge import audit_of, judge
from auditor.pipeline.local import gather_local
from auditor.pipeline.plan import make_plan
from auditor.pipeline.requests import Request, versions_on
from auditor.pipeline.run import Run
from auditor.storage.catalogue import load_catalogue
from auditor.storage.documents import is_json
from auditor.storage.entries import Catalogue
from auditor.storage.reports import load_report

_PREVIOUS, _NONE = "previous", "none"


def is_turned_off(run: Run) -> bool:
    return _word(run) == _NONE


def named_path(run: Run) -> Path | None:
    """None when --against is a word or a version, or is not given."""
    if not run.options.against or _word(run) in (_PREVIOUS, _NONE) or Version.parse(_word(run)):
        return None
    return Path(run.options.against).expanduser()


def _word(run: Run) -> str:
    against = run.options.against
    return against.strip().lower() if isinstance(against, str) else ""


def validate_against(run: Run) -> None:
    """Before the downloads, not after them."""
    path = named_path(run)
    if path and not path.exists():
        raise UsageError(f"--against: '{path}' is not 'previous', 'none', a version or a file that exists")


def named_catalogue(run: Run) -> Catalogue | None:
    """None unless --against names a catalogue's file, such as a scan keeps."""
    path = named_path(run)
    if path and is_json(path):
        # Any other JSON file is meant as a report, and gets that message.
        with suppress(UsageError):
            return load_catalogue(path)
    return None


def read_against(run: Run, collected: Collected) -> Report:
    """What could not be read of it is added to the problems of `collected`."""
    path = named_path(run)
    if path and is_json(path):
        return _on_audited_channels(load_report(path), collected.artifacts)
    if path:
        before = gather_local(run, [((), path)])
    else:
        before = _published(run, collected.artifacts, Version.parse(_word(run)))
    for problem in before.problems:
        collected.problems.append(replace(problem, subject=f"--against: {problem.subject}"))
    for broken in before.broken:
        collected.problems.append(Problem(f"--against: {broken.file}", broken.reason, broken.channel))
    report = judge(run, "", before, audit_of(run, before, None))
    return _on_audited_channels(report, collected.artifacts)


def _on_audited_channels(report: Report, audited: list[Artifact]) -> Report:
    """A file says nothing of its feed, so it stands for the audited channel of its own kind."""
    artifacts = []
    moved = {}
    for artifact in report.artifacts:
        channels = [each.channel for each in audited if each.manifest.kind == artifact.manifest.kind]
        if channels and artifact.channel not in channels:
            moved[artifact.channel] = channels[0]
            artifact = replace(artifact, channel=channels[0])
        artifacts.append(artifact)
    listings = [replace(each, channel=moved.get(each.channel, each.channel)) for each in report.listings]
    return replace(report, artifacts=tuple(artifacts), listings=tuple(listings))


def _published(run: Run, audited: list[Artifact], version: Version | None) -> Collected:
    """That version of the audited packages or, with none, the release before theirs."""
    requests, problems = [], []
    for channel in sorted({each.channel for each in audited if each.channel and each.package}):
        held = [each for each in audited if each.channel == channel and each.package]
        packages = tuple(dict.fromkeys(each.package for each in held))
        if run.policy.channels[channel].protocol == "github":
            packages = ("*",)
        chosen = version or _release_before(run, channel, packages, held[0].release)
        if isinstance(chosen, AuditError):
            problems.append(Problem(channel, f"the channel did not answer: {chosen}", channel))
        elif chosen:
            requests.append(Request(channel, chosen, packages, expected=False))
    plan = make_plan(run, requests)
    plan.files = _one_python_each(plan.files)
    plan.collected.problems += problems
    return gather(run, plan)


def _one_python_each(files: list[tuple[str, RemoteFile]]) -> list[tuple[str, RemoteFile]]:
    """One wheel stands for the others of its platform. The listing still tells which Pythons there were."""
    chosen = {}
    for channel, file in files:
        name = parse_file_name(file.name)
        platforms = name.platforms if name else (file.name,)
        chosen[channel, file.package, platforms] = (channel, file)
    return list(chosen.values())


def _release_before(
    run: Run, channel: str, packages: tuple[str, ...], audited: Version | None
) -> Version | AuditError | None:
    versions = versions_on(run, [channel], packages)[channel]
    if isinstance(versions, AuditError):
        return versions
    if audited is None:
        return None
    partial = parse_all(run.policy.partial)
    return max((version for version in versions if version < audited and version not in partial), default=None)
