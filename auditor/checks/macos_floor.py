from auditor.analysis.artifacts import Artifact, macos_floor
from auditor.analysis.faults import Severity
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.model.library import Library
from auditor.model.versions import numbers
from auditor.policy.declarations import Stated

_FIRST_ARM64_MACOS = (11,)


def _check(audit: Audit) -> Outcomes:
    libraries = audit.libraries(lambda library: library.system == "osx" and library.minimum_os)
    if not libraries:
        yield Skip("no macOS library")
    for artifact, library in libraries:
        floor = macos_floor(artifact)
        if floor:
            yield from _past_floor(artifact, library, floor)
        else:
            name = f"{artifact.package or artifact.file} {artifact.version}".strip()
            yield Unchecked(f"no macOS floor is declared for {name}")


def _past_floor(artifact: Artifact, library: Library, floor: Stated) -> Outcomes:
    promised = numbers(floor.value)
    if library.arch == "arm64":
        promised = max(promised, _FIRST_ARM64_MACOS)
    needed = numbers(library.minimum_os or "")
    if needed <= promised:
        return
    severity: Severity | None = None
    if needed[:1] > promised[:1]:
        severity = "error"
    yield Fault(
        artifact,
        library,
        declared=f"macOS {floor.value}",
        source=floor.source,
        found=f"macOS {library.minimum_os}",
        message=f"It is promised for macOS before {library.minimum_os}, and may not load there. "
        "Lower the deployment target, or raise what is promised.",
        subjects=(f"macOS {library.minimum_os}",),
        demanded=(floor.value,),
        severity=severity,
    )


RULE = Rule(
    id="macos-floor",
    severity="warning",
    summary="the minimum macOS is above the tag or the declaration",
    checks="Each slice's minimum OS against the older of the wheel's tag and the declaration. It is an error when "
    "the major is above, since a minor is within an ordinary update.",
    why="pip installs by the tag, and the library then lacks system symbols.",
    example="The wheels from 1.20.1 to 1.23.2 are tagged macosx_13_0, and need 13.3 or 13.4.",
    remedy="Set CMAKE_OSX_DEPLOYMENT_TARGET to what is promised, or raise the promise.",
    run=_check,
    traits=Traits(topic="macos"),
)
