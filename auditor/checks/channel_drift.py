from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from auditor.analysis.artifacts import Artifact, cuda_in_name
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits
from auditor.model.versions import Version
from auditor.policy.declarations import named_majors
from auditor.policy.nvidia import Family
from auditor.prose import listed
from auditor.records import record

_FAMILIES: tuple[Family, ...] = ("cuda", "cudnn", "tensorrt")


@record
class _Need:
    artifact: Artifact
    platform: str
    member: str
    text: str
    # None where nothing is declared.
    as_declared: bool | None


def _check(audit: Audit) -> Outcomes:
    groups: dict[tuple[Version | None, Family], list[_Need]] = defaultdict(list)
    for family in _FAMILIES:
        for need in _needs(audit, family):
            groups[need.artifact.release, family].append(need)
    if all(len(_places(needs)) < 2 for needs in groups.values()):
        yield Skip("it takes default GPU builds of one version on two channels or platforms")
    drifts: list[tuple[_Need, Fault]] = []
    for needs in groups.values():
        drifts += _drifts(needs, list(audit.policy.channels))
    # One finding a build: a warning before a note, and CUDA before what follows from it.
    seen = set()
    for need, fault in sorted(drifts, key=lambda drift: bool(drift[0].as_declared)):
        if (need.artifact.id, need.platform) not in seen:
            seen.add((need.artifact.id, need.platform))
            yield fault


def _places(needs: list[_Need]) -> set[tuple[str, str]]:
    return {(need.artifact.channel, need.platform) for need in needs}


def _needs(audit: Audit, family: Family) -> Iterator[_Need]:
    for artifact, each in audit.load_sets:
        default = artifact.cuda_package and audit.policy.channels[artifact.channel].default
        majors = each.majors(family)
        if default and not cuda_in_name(artifact.package) and len(majors) == 1:
            stated = artifact.declared.get(family)
            as_declared = int(stated.value) in majors if stated else None
            member = each.evidence(family)[0][0].path
            yield _Need(artifact, each.platform, member, named_majors(family, majors), as_declared)


def _drifts(needs: list[_Need], channels: list[str]) -> Iterator[tuple[_Need, Fault]]:
    sound = [need for need in needs if need.as_declared]
    # Each channel has one vote for what is usual, and the first of them breaks a tie.
    ballots = sorted({(channels.index(need.artifact.channel), need.text) for need in sound})
    votes = Counter(text for _, text in ballots)
    usual = max(votes, key=votes.__getitem__, default=None)
    for need in needs:
        if need.text == usual and need.as_declared is not False:
            continue
        # A build that is as declared is not blamed for differing from one that is not.
        compared = sound if need.as_declared else needs
        others = [other for other in compared if other.text != need.text]
        if others:
            yield need, _fault(need, [other for other in others if other.text == others[0].text])


def _fault(need: _Need, others: list[_Need]) -> Fault:
    places = [f"{other.artifact.channel} {other.platform}" for other in others]
    fault = Fault(
        need.artifact,
        member=need.member,
        platform=need.platform,
        declared=others[0].text,
        source=f"as built for {listed(places, 4)}",
        found=need.text,
        message="One install cannot serve both builds of this version. "
        "Publish builds that agree, or declare the difference.",
        subjects=(need.text,),
    )
    if need.as_declared:
        message = "This difference was declared. Users of both builds need both installs."
        return replace(fault, message=message, severity="note")
    return fault


RULE = Rule(
    id="channel-drift",
    severity="warning",
    summary="the default GPU builds of one version need different majors",
    checks="The CUDA, cuDNN and TensorRT majors of the default GPU builds, across channels and platforms. Side feeds "
    "and archives named for a CUDA major are left out. Where each side is as declared, it is a note.",
    why="Users expect one version to need one CUDA, and drift exposes a mix-up even where nothing was declared.",
    example="For 1.18.0 the NuGet package needed CUDA 12 and the GitHub zip CUDA 11. Maven's CUDA 12 was declared.",
    remedy="Publish builds that agree, or declare the difference.",
    run=_check,
    traits=Traits(across_channels=True),
)
