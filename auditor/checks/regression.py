from collections import defaultdict
from collections.abc import Iterator

from auditor.analysis.artifacts import Artifact
from auditor.analysis.claims import oldest_tag
from auditor.analysis.needs import Build
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.checks.support.losses import Loss, is_size_jump, losses
from auditor.checks.support.releases import AuditedRelease, audited_releases
from auditor.checks.support.wheel_grid import excludes
from auditor.limits import size_text
from auditor.model.versions import in_order
from auditor.policy.declarations import Stated
from auditor.storage.collect import entry_of
from auditor.storage.history import History, KnownRelease


def _check(audit: Audit) -> Outcomes:
    history = audit.previous
    if history is None or not any(history.releases.values()):
        yield Skip("no earlier release is known; give --against", "no-previous")
        return
    for artifact in audit.artifacts:
        if artifact.complete:
            yield from _of_builds(audit, history, artifact)
    if history.all_pythons:
        for release in audited_releases(audit):
            if not release.is_stray(audit) and not release.is_partial(audit.policy):
                yield from _lost_pythons(audit, history, release)


def _of_builds(audit: Audit, history: History, artifact: Artifact) -> Outcomes:
    declared = _announced(audit, artifact)
    for build in artifact.builds:
        last = history.last_build(artifact, build)
        if last is None:
            continue
        if last.entry.targets.lacks_groups:
            reason = f"{last.release.name} was stored by ort-audit 0.1.0, so a lost GPU would not show; audit it again"
            yield Unchecked(reason, "stored-without-groups")
        elif last.entry.targets.groups and _gpu_code_unread(artifact, build):
            yield Unchecked("--quick does not read GPU code, so a lost GPU would not show", "quick")
        for loss in losses(last.entry, entry_of(artifact, build, audit.policy), declared, audit.policy):
            yield _fault(artifact, build.platform, loss, last.release)
    yield from _size(history, artifact)


def _size(history: History, artifact: Artifact) -> Outcomes:
    """A file for several platforms is told once, and may grow by as much as it has gained platforms."""
    last = max(history.last_builds(artifact), key=lambda each: (each.release.version, each.entry.size), default=None)
    if last is None:
        return
    platforms_before = [entry for entry in last.release.builds if entry.file == last.entry.file]
    gain = max(len(artifact.builds) / len(platforms_before), 1)
    if is_size_jump(round(last.entry.size * gain), artifact.size):
        loss = Loss(
            had=size_text(last.entry.size),
            has=f"grew to {size_text(artifact.size)}",
            harm="Every install downloads it.",
            remedy="Look for symbols or a library that is packed twice",
            subjects=("size",),
        )
        yield _fault(artifact, "", loss, last.release)


def _gpu_code_unread(artifact: Artifact, build: Build) -> bool:
    return any(library.partial and artifact.platform_of(library) == build.platform for library in artifact.libraries)


def _announced(audit: Audit, artifact: Artifact) -> dict[str, Stated]:
    """The build writes a wheel's tag, which rises by itself on a newer build machine. So a tag announces nothing."""
    declared = dict(artifact.declared)
    if "glibc" in declared and declared["glibc"] == oldest_tag(artifact.tags, "manylinux"):
        del declared["glibc"]
        if artifact.channel and not audit.self_built:
            return audit.policy.declared(artifact.channel, artifact.package, artifact.release) | declared
    return declared


def _lost_pythons(audit: Audit, history: History, release: AuditedRelease) -> Iterator[Fault]:
    """A Python that is gone from only some platforms is a hole in the grid, which platform-gap reports."""
    first = release.artifacts[0]
    before = history.last_whole(first, audit.policy)
    if before is None or first.manifest.kind != "wheel":
        return
    now = release.listed(audit)
    # A wheel that names no Python serves them all.
    if not now or not all(file.pythons for file in now):
        return
    kept = {python for file in now for python in file.pythons}
    platforms = {file.platform for file in now if audit.selection.has_platform([file.platform])}
    had = {python for file in before.files if file.platform in platforms for python in file.pythons}
    requirement = first.manifest.requires_python
    lost_by_announcement: dict[Stated | None, list[str]] = defaultdict(list)
    for python in in_order(had - kept):
        if audit.selection.has_python(python):
            announced = Stated(requirement, "Requires-Python") if excludes(requirement, python) else None
            lost_by_announcement[announced].append(python)
    for announced, pythons in lost_by_announcement.items():
        named = ", ".join(pythons)
        loss = Loss(
            had=f"wheels for Python {named}",
            has=f"no wheel for Python {named}",
            harm="There, pip stays on the older release.",
            remedy="Publish those wheels",
            subjects=tuple(pythons),
            announced=announced,
        )
        yield _fault(first, "", loss, before)


def _fault(artifact: Artifact, platform: str, loss: Loss, before: KnownRelease) -> Fault:
    if loss.announced:
        message = f"{loss.harm} This is declared by {loss.announced.source}."
    else:
        message = f"{loss.harm} {loss.remedy}, or announce the change."
    return Fault(
        artifact,
        member="(since the last release)",
        platform=platform,
        declared=loss.had,
        source=f"in {before.name}",
        found=loss.has,
        evidence=loss.evidence,
        message=message,
        subjects=loss.subjects,
        severity="note" if loss.announced else None,
        one_of_several=True,
    )


RULE = Rule(
    id="regression",
    severity="warning",
    summary="users lose something that the last release had",
    checks="Each build is compared with the newest earlier release that is known from the catalogue or the channel's "
    "listing, or with the one that --against names. A loss is a GPU, wholly or in part, PTX for future GPUs, a "
    "provider or a Python; a higher glibc, macOS or Visual C++ floor, or a newer driver for a GPU; another CUDA, cuDNN "
    "or TensorRT major; or a file that has grown by half. What a declaration announces is a note. Pythons are compared "
    "only when the whole release is there.",
    why="Each build can be sound by itself, and still break those who upgrade to it.",
    example="The Windows GPU wheels of 1.29.0 have no code for the H100, which 1.28.0 had.",
    remedy="Restore what was lost. If the change is meant, announce it, and declare or waive it in ort-audit.toml.",
    run=_check,
)
