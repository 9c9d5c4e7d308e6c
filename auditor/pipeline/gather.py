"""Reads the files of a plan: what the cache has first, then the downloads, each read as soon as it is there."""

import re
from dataclasses import dataclass, replace

from auditor.errors import AuditError
from auditor.fetchers import RemoteFile
from auditor.limits import size_text
from auditor.model.facts import Problem
from auditor.model.listing import BrokenFile
from auditor.pipeline.collected import Collected
from auditor.pipeline.identify import artifact_id, artifact_of, identity_of
from auditor.pipeline.plan import Plan
from auditor.pipeline.reading import Unsound, can_tell_whole, fetch, has_index, look_up
from auditor.pipeline.run import Run
from auditor.policy.channels import PROTOCOL_OF
from auditor.storage.cache import Read

_LOOK_UPS_AT_ONCE = 8
_LARGE_DOWNLOAD_BYTES = 200_000_000
# Round figures from the GPU wheels in docs/evidence.md. A DLL's imports lie deeper than an ELF library's.
_LINUX_BYTES = 2_500_000
_WINDOWS_BYTES = 25_000_000
_LINUX = re.compile(r"linux", re.IGNORECASE)
_WINDOWS = re.compile(r"[-.]win(dows|32)?[-_.]", re.IGNORECASE)
_GPU = re.compile(r"gpu|cuda", re.IGNORECASE)


@dataclass
class _PlannedFile:
    channel: str
    file: RemoteFile
    # None while it is still to be read.
    outcome: Read | AuditError | None = None


def gather(run: Run, plan: Plan) -> Collected:
    planned = [_PlannedFile(channel, file) for channel, file in plan.files]
    _look_up_all(run, planned)
    _announce(run, planned)
    _read_the_rest(run, planned)
    for each in planned:
        if isinstance(each.outcome, Read):
            _add_artifact(run, plan.collected, each, each.outcome)
        elif isinstance(each.outcome, Unsound):
            _add_damage(plan.collected, each, str(each.outcome))
        else:
            plan.collected.problems.append(Problem(each.file.name, str(each.outcome), each.channel))
    return plan.collected


def _look_up_all(run: Run, planned: list[_PlannedFile]) -> None:
    results = run.each(lambda each: look_up(run, each.file), planned, jobs=_LOOK_UPS_AT_ONCE)
    for each, result in zip(planned, results, strict=True):
        if isinstance(result, RemoteFile):
            each.file = result
        else:
            each.outcome = result


def _announce(run: Run, planned: list[_PlannedFile]) -> None:
    downloads = [each.file for each in planned if each.outcome is None and isinstance(each.file.location, str)]
    cached = [each for each in planned if isinstance(each.outcome, Read)]
    if not downloads and not cached:
        return
    whole = sum(file.size or 0 for file in downloads)
    in_part = sum(map(_quick_bytes, downloads))
    run.progress.planned(len(downloads), whole, len(cached))
    if run.options.quick and in_part < whole:
        run.progress.notice(f"--quick fetches only about {size_text(in_part)} of that")
    elif whole >= _LARGE_DOWNLOAD_BYTES and in_part < whole / 2:
        run.progress.notice(
            f"`ort-audit VERSION --quick` would fetch about {size_text(in_part)} of that. "
            "It checks CUDA, glibc and the other imports, but not GPU code, signatures or digests"
        )


def _read_the_rest(run: Run, planned: list[_PlannedFile]) -> None:
    def read(each: _PlannedFile) -> Read:
        name = artifact_id(each.channel, each.file.name)
        run.progress.started(name, each.file.size)
        try:
            return fetch(run, name, each.file)
        finally:
            run.progress.finished(name)

    def cost(each: _PlannedFile) -> int:
        if run.options.quick:
            return _quick_bytes(each.file)
        return each.file.size or 0

    # The largest first, so that no long download is left to run alone at the end.
    unread = sorted((each for each in planned if each.outcome is None), key=cost, reverse=True)
    for each, result in zip(unread, run.each(read, unread), strict=True):
        each.outcome = result


def _add_artifact(run: Run, collected: Collected, planned: _PlannedFile, read: Read) -> None:
    file = planned.file
    manifest = read.contents.manifest
    protocol = run.policy.protocol_of(planned.channel)
    past_our_limits = [problem for problem in read.contents.problems if problem.over_limit]
    if protocol != "github" and PROTOCOL_OF.get(manifest.kind) != protocol:
        if past_our_limits:
            # The member that was left unread may be the metadata.
            first = past_our_limits[0]
            collected.problems.append(Problem(file.name, f"{first.subject} {first.reason}", planned.channel))
        else:
            _add_damage(collected, planned, f"not a package of this channel's kind: it has no {protocol} metadata")
        return
    # Users ask the channel for this name and version, whatever the file says of itself.
    identity = replace(identity_of(file.name, manifest), package=file.package, version=file.version)
    artifact = artifact_of(run, planned.channel, file.name, read, identity, quick=not read.sha256)

    for problem in read.contents.problems:
        if not problem.over_limit:
            _add_damage(collected, planned, f"{problem.subject} {problem.reason}")
    collected.add(artifact, replace(read, contents=replace(read.contents, problems=tuple(past_our_limits))), file)


def _add_damage(collected: Collected, planned: _PlannedFile, reason: str) -> None:
    """It is the publisher's fault only if the file is known to have arrived whole."""
    file = planned.file
    if can_tell_whole(file):
        collected.broken.append(BrokenFile(planned.channel, file.package, file.version, file.name, reason))
    else:
        collected.problems.append(Problem(file.name, reason, planned.channel))


def _quick_bytes(file: RemoteFile) -> int:
    """How much of it --quick would fetch, told from its name and size alone."""
    size = file.size or 0
    if not has_index(file):
        return size
    if _LINUX.search(file.name):
        return min(size, _LINUX_BYTES)
    if _WINDOWS.search(file.name):
        return min(size, _WINDOWS_BYTES)
    if _GPU.search(file.name):
        return min(size, _LINUX_BYTES + _WINDOWS_BYTES)
    # Libraries for macOS and archives inside a package are fetched whole.
    return size
