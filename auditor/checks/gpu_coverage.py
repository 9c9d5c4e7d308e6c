from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Subject
from auditor.analysis.needs import LoadSet, kernel_library
from auditor.checks.base import QUICK, QUICK_BUT_REQUIRED, Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.model.library import Library
from auditor.model.roles import CUDA_PROVIDER, role_of
from auditor.model.versions import numbers
from auditor.policy.gpus import Coverage, Gpu, Targets, find_gpu, gaps_in_words
from auditor.prose import listed

_NO_KERNEL = 'inference fails with "no kernel image is available"'


def _check(audit: Audit) -> Outcomes:
    judged = False
    for artifact, libraries in audit.load_sets:
        library = kernel_library(libraries.libraries)
        required = audit.requirements.gpus_for(artifact, libraries.platform)
        driver = audit.requirements.driver_for(artifact, libraries.platform)
        if libraries.gpu and any(each.partial for each in libraries.libraries if _may_hold_kernels(each, library)):
            judged = True
            if audit.selection.has_platform([libraries.platform]):
                yield Unchecked("--quick does not read GPU code", QUICK_BUT_REQUIRED if required or driver else QUICK)
        elif library.gpu.groups:
            judged = True
            yield from _gaps(audit, artifact, library, required)
            too_new = _required_driver(audit, artifact, library, libraries, required, driver) if driver else None
            yield from [too_new] if too_new else _raised_drivers(audit, artifact, library, libraries)
        elif role_of(library) == CUDA_PROVIDER:
            judged = True
            yield Fault(
                artifact,
                library,
                declared="a CUDA provider",
                source="its name",
                found="no GPU code at all",
                message=f"On every GPU, {_NO_KERNEL}. Build it with CMAKE_CUDA_ARCHITECTURES set.",
                subjects=("no GPU code",),
                severity="error",
            )
    if not judged:
        yield Skip("no GPU code was found")


def _may_hold_kernels(library: Library, kernels: Library) -> bool:
    return library is kernels or role_of(kernels) != CUDA_PROVIDER


def _gaps(audit: Audit, artifact: Artifact, library: Library, required: list[str]) -> Outcomes:
    targets = Targets.of(library.gpu)
    named = _named(audit, required)
    needs_ptx = len(named) < len(required)
    watched = [gpu for gpu in audit.policy.gpus if gpu.watched and gpu.sm > targets.oldest]
    needed = _unserved(targets, named)
    gaps = _unserved(targets, watched + named)

    found, demands = [gaps_in_words(gaps)], [str(gap.gpu) for gap in needed]
    subjects: list[str] = [Subject.of_gap(gap) for gap in gaps]
    required_subjects: list[str] = [Subject.of_gap(gap) for gap in needed]
    if not targets.serves_future_gpus:
        found.append("no PTX for future GPUs")
        subjects.append(Subject.FUTURE_GPUS)
        if needs_ptx:
            demands.append("future GPUs")
            required_subjects.append(Subject.FUTURE_GPUS)
    if not subjects:
        return
    yield Fault(
        artifact,
        library,
        declared=f"runs on {listed(demands)}" if demands else f"runs on every GPU from sm_{targets.oldest}",
        source="the configuration" if demands else "its oldest target",
        found="; ".join(filter(None, found)),
        evidence=str(targets),
        message=f"There, {_NO_KERNEL}. Add the targets, and plain PTX for the newest.",
        subjects=tuple(subjects),
        required=tuple(required_subjects),
        severity="error" if demands else None,
    )


def _named(audit: Audit, required: list[str]) -> list[Gpu]:
    """All but the name that stands for future GPUs."""
    return [
        find_gpu(audit.policy.gpus, name)
        for name in required
        if Subject.of_gpu_named(name, audit.policy.gpus) != Subject.FUTURE_GPUS
    ]


def _unserved(targets: Targets, gpus: list[Gpu]) -> list[Coverage]:
    """One for each architecture, under the name that comes last."""
    by_architecture = {gpu.sm: gpu for gpu in gpus}
    return targets.gaps(by_architecture[sm] for sm in sorted(by_architecture))


def _required_driver(
    audit: Audit, artifact: Artifact, library: Library, libraries: LoadSet, required: list[str], driver: str
) -> Fault | None:
    targets, policy = Targets.of(library.gpu), audit.policy
    gpus = _named(audit, required) or targets.worth_naming(policy.gpus)
    usual, raised = policy.nvidia.driver_for_cuda(libraries.cuda), policy.raised_drivers(targets, libraries.cuda, gpus)
    needs = {}
    for gpu in filter(targets.serves, gpus):
        least = raised.get(gpu, usual)
        if numbers(least) > max(numbers(driver), numbers(gpu.least_driver)):
            needs[gpu] = least
    if not needs:
        return None
    subjects = tuple(Subject.of_driver(gpu, each) for gpu, each in needs.items())
    return Fault(
        artifact,
        library,
        declared=f"driver {driver}",
        source="the configuration",
        found=f"needs driver {max(needs.values(), key=numbers)} on {listed(needs)}",
        evidence=str(targets),
        message="An older driver cannot run its CUDA, or compile its PTX. Add a cubin for a GPU that only PTX serves, "
        "or require a newer driver.",
        subjects=subjects,
        required=subjects,
        severity="error",
        one_of_several=True,
    )


def _raised_drivers(audit: Audit, artifact: Artifact, library: Library, libraries: LoadSet) -> Outcomes:
    targets, policy = Targets.of(library.gpu), audit.policy
    usual = policy.nvidia.driver_for_cuda(libraries.cuda)
    raised = policy.raised_drivers(targets, libraries.cuda, targets.worth_naming(policy.gpus))
    if raised and usual:
        yield Fault(
            artifact,
            library,
            declared=f"driver {usual}",
            source=f"the oldest for CUDA {min(libraries.cuda)}",
            found=f"needs driver {max(raised.values(), key=numbers)} on {listed(raised)}",
            evidence=str(targets),
            message="Only PTX serves it, which an older driver cannot compile. Add a cubin, or name that driver.",
            subjects=tuple(map(Subject.of_driver, raised)),
            severity="note",
            one_of_several=True,
        )


RULE = Rule(
    id="gpu-coverage",
    severity="warning",
    summary="a GPU newer than the oldest target has no code, or no PTX serves future ones",
    checks="Each group of kernels, as the driver picks from it, against the GPUs watched in rules/gpus.toml. A cubin "
    "serves its own major from its minor up, plain PTX every later GPU, an `a` target one architecture and an `f` "
    "target its family. A GPU has no code when no ordinary group serves it, and is served in part when some groups "
    "lack it. Groups for newer GPUs alone, or for certain architectures alone, are no gap. It is an error for a GPU "
    "or a driver that the configuration requires, and for a CUDA provider with no GPU code at all. PTX that needs a "
    "newer driver than its CUDA does is a note.",
    why="The provider loads, and fails at its first kernel on a card that users assume is supported.",
    example="From 1.29.0, the ordinary kernels of the Windows wheels have no code for the H100.",
    remedy="Add the architecture to CMAKE_CUDA_ARCHITECTURES, and keep one -virtual target without a suffix.",
    run=_check,
    traits=Traits(can_be_meant=True, catalogues_evidence=False),
)
