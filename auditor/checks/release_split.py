from collections import Counter, defaultdict

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import QUICK, Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.model.versions import Version, same_commit
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.prose import listed
from auditor.records import record

# Ids come at several lengths, and this is the shortest.
_SHORT = 7


@record
class _Origin:
    artifact: Artifact
    commit: str
    member: str


def _check(audit: Audit) -> Outcomes:
    if audit.commit:
        yield from _other_commits(audit)
    elif len(audit.artifacts) < 2 and not any(len(_origins(each)) > 1 for each in audit.artifacts):
        yield Skip("it takes several files of one release, or --commit")
    else:
        yield from _split_commits(audit)
    for release in audit.releases:
        wheels = defaultdict(list)
        for artifact in release.artifacts:
            if artifact.manifest.kind == "wheel":
                wheels[package_key(artifact.package)].append(artifact)
        for siblings in wheels.values():
            yield from _differing_requirements(siblings)


def _origins(artifact: Artifact) -> list[_Origin]:
    """A core tells ORT's commit, which is not that of another maker's package around it."""
    origins = [
        _Origin(artifact, each.value, each.source) for each in artifact.manifest.claims if each.topic == "commit"
    ]
    if not artifact.package or (artifact.row and artifact.row.product == ORT):
        origins += [_Origin(artifact, each.commit, each.path) for each in artifact.libraries if each.commit]
    return origins


def _other_commits(audit: Audit) -> Outcomes:
    # Other products come from other repositories, and so may a package that rules/ does not know.
    own = [each for each in audit.artifacts if each.product == audit.product] or audit.artifacts
    for artifact in own:
        origins = _origins(artifact)
        if not origins:
            yield Unchecked(f"{artifact.file} does not say which commit it is from", "no-commit")
        if wrong := [origin for origin in origins if not same_commit(origin.commit, audit.commit)]:
            yield Fault(
                artifact,
                member="(commit)",
                declared=f"commit {audit.commit[:12]}",
                source="--commit",
                found=_named(wrong),
                evidence=listed((origin.member for origin in wrong), 2),
                message="Its users get other code than the release was tested with. Build it from that commit.",
                subjects=("commit",),
                severity="error",
            )


def _split_commits(audit: Audit) -> Outcomes:
    if any(artifact.quick for artifact in audit.artifacts):
        yield Unchecked("--quick does not read which commit a large library was built from", QUICK)
    releases: dict[tuple[str, Version | None], list[_Origin]] = defaultdict(list)
    for artifact in audit.artifacts:
        if artifact.release and artifact.product:
            is_named = audit.release is not None and audit.release.fits(artifact.release)
            releases[artifact.product, audit.release if is_named else artifact.release] += _origins(artifact)
    for origins in releases.values():
        # Each package has one vote, however many wheels it has.
        ballots = sorted(
            {(origin.commit[:_SHORT], origin.artifact.channel, origin.artifact.package) for origin in origins}
        )
        votes = Counter(commit for commit, _, _ in ballots)
        files = Counter(origin.commit[:_SHORT] for origin in origins)
        usual = max(votes, key=lambda commit: (votes[commit], files[commit]), default="")
        others = defaultdict(list)
        for origin in origins:
            if not same_commit(origin.commit, usual):
                others[origin.artifact.id].append(origin)
        for odd in others.values():
            yield Fault(
                odd[0].artifact,
                member="(commit)",
                declared=f"commit {usual}",
                source=f"as in {listed((package for commit, _, package in ballots if commit == usual), 2)}",
                found=_named(odd),
                evidence=listed((origin.member.rpartition("/")[2] for origin in odd), 1),
                message="A fix may be in some files of this release and not in others. Build all from one commit, "
                "and name it with --commit.",
                subjects=("commit",),
            )


def _named(origins: list[_Origin]) -> str:
    longest = {
        origin.commit[:_SHORT]: origin.commit[:12] for origin in sorted(origins, key=lambda each: len(each.commit))
    }
    return f"commit {listed(longest.values(), 3, ' and ')}"


def _differing_requirements(wheels: list[Artifact]) -> Outcomes:
    """uv and Poetry read the requirements of one wheel, and take them for those of all."""
    lines = {wheel.id: _requirements(wheel) for wheel in wheels}
    usual = Counter(lines.values()).most_common(1)[0][0]
    model = next(wheel for wheel in wheels if lines[wheel.id] == usual)
    for wheel in wheels:
        lacking, added = sorted(usual - lines[wheel.id]), sorted(lines[wheel.id] - usual)
        if lacking or added:
            yield Fault(
                wheel,
                member="(Requires-Dist)",
                declared=listed((line for _, line in lacking), 3) or f"no {listed((name for name, _ in added), 3)}",
                source=f"as in {model.file}",
                found=listed((line for _, line in added), 3) or f"no {listed((name for name, _ in lacking), 3)}",
                message="uv and Poetry lock one wheel's requirements for all, so some users get the wrong ones. "
                "Give every wheel the same lines, with markers.",
                subjects=tuple(sorted({name for name, _ in lacking + added})),
            )


def _requirements(wheel: Artifact) -> frozenset[tuple[str, str]]:
    """Each name, with its whole line. broken-dependency holds NVIDIA's wheels to each build's own CUDA."""
    return frozenset(
        (package_key(each.name), f"{package_key(each.name)}{each.requirement}; {each.marker}".rstrip("; "))
        for each in wheel.manifest.dependencies
        if not package_key(each.name).startswith("nvidia-")
    )


RULE = Rule(
    id="release-split",
    severity="warning",
    summary="the files of one release are from several commits, or its wheels have different requirements",
    checks='The commit that each file names: in the core\'s "ORT Build Info", in the nuspec, or in GIT_COMMIT_ID. With '
    "--commit, any other is an error. Also, the wheels of one package must have the same Requires-Dist.",
    why="Users take one version number for one program, and lock files take one wheel for all.",
    example="In 1.32.0 the CPU wheels and the NuGet packages are from fab30a4, and the GPU wheels from adf4e9713.",
    remedy="Build every file from the release's commit, and write what differs by platform as markers.",
    run=_check,
)
