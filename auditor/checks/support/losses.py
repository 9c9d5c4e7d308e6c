"""What one build has lost since an earlier one. A fact that was not read on either side is never a loss."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditor.analysis.needs import Build
from auditor.checks.support.majors import load_failure
from auditor.model.versions import numbers
from auditor.policy import Policy, load_policy
from auditor.policy.declarations import MAJOR_TOPICS, Stated, named_majors
from auditor.policy.gpus import Coverage, Gpu, Targets, gaps_in_words
from auditor.prose import listed
from auditor.storage.entries import Entry

_PROVIDER_NAMES = {
    "cuda": "CUDA",
    "tensorrt": "TensorRT",
    "directml": "DirectML",
    "openvino": "OpenVINO",
    "migraphx": "MIGraphX",
    "qnn": "QNN",
    "webgpu": "WebGPU",
}
_MEGABYTE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Loss:
    # What the earlier release had, and what this one has instead.
    had: str
    has: str
    # Who is hurt, and what to do if it was not meant.
    harm: str
    remedy: str
    subjects: tuple[str, ...]
    evidence: str = ""
    # The declaration that announces it.
    announced: Stated | None = None


def lost_gpus(before: Targets, now: Targets, gpus: Sequence[Gpu]) -> list[Coverage]:
    """What is left for each GPU that is served less than it was."""
    lost = []
    for gap in now.gaps(before.worth_naming(gpus)):
        if before.coverage(gap.gpu).extent not in ("none", gap.extent):
            lost.append(gap)
    return [gap for gap in lost if not any(_goes_with(gap.gpu, other.gpu) for other in lost)]


def _goes_with(gpu: Gpu, other: Gpu) -> bool:
    """A B300 runs the B200's code, so losing both is one loss."""
    return other.watched and not gpu.watched and not gpu.tegra and other.sm // 10 == gpu.sm // 10 and other.sm < gpu.sm


def lost_drivers(before: Entry | Build, now: Entry | Build, policy: Policy) -> dict[Gpu, str]:
    """The GPUs that need a newer driver than they did, with that driver. Another CUDA major is a loss of its own."""
    if before.cuda != now.cuda or before.targets.lacks_ptx_versions:
        return {}
    served = before.targets.served(policy.gpus)
    old = policy.raised_drivers(before.targets, before.cuda, served)
    lost = {}
    for gpu, driver in policy.raised_drivers(now.targets, now.cuda, served).items():
        if numbers(driver) > numbers(old.get(gpu, "")):
            lost[gpu] = driver
    return lost


def is_size_jump(before: int, now: int) -> bool:
    return load_policy().sizes.is_jump(before, now)


def losses(before: Entry, now: Entry, declared: dict[str, Stated], policy: Policy) -> Iterator[Loss]:
    """`declared` is what was announced for the later build, by topic."""
    yield from _gpus(before, now, declared.get("cuda"), policy)
    yield from _providers(before, now)
    for topic in MAJOR_TOPICS:
        yield from _major(topic, before, now, declared.get(topic))
    yield from _glibc(before, now, declared.get("glibc"), policy)
    yield from _macos(before, now, declared.get("macos"))
    yield from _msvc(before, now, declared.get("msvc"), policy)


def _gpus(before: Entry, now: Entry, cuda: Stated | None, policy: Policy) -> Iterator[Loss]:
    # A provider with no GPU code at all is gpu-coverage's error.
    if not before.targets.groups or not now.targets.groups:
        return
    lost = lost_gpus(before.targets, now.targets, policy.gpus)
    left_behind = _left_behind([gap.gpu for gap in lost], before, now, cuda)
    if left_behind:
        yield Loss(
            had=f"code for {listed(left_behind, 12)}",
            has=f"no code for {listed(left_behind, 12, ' or ')}",
            harm=f"{named_majors('cuda', now.cuda)} cannot compile for them.",
            remedy="",
            subjects=tuple(f"sm_{gpu.sm}" for gpu in left_behind),
            announced=cuda,
        )
    for gap in lost:
        if gap.gpu not in left_behind:
            what = "inference fails" if gap.extent == "none" else "a model that uses those kernels fails"
            yield Loss(
                had=f"code for {gap.gpu}",
                has=gaps_in_words([gap]),
                harm=f'There, {what} with "no kernel image is available".',
                remedy="Build for it again",
                subjects=(gap.subject,),
                evidence=str(now.targets),
            )
    for gpu, driver in lost_drivers(before, now, policy).items():
        yield Loss(
            had=f"{gpu} with an older driver",
            has=f"needs driver {driver} on {gpu}",
            harm="Only PTX serves it, which an older driver cannot compile.",
            remedy="Add a cubin for it",
            subjects=(f"sm_{gpu.sm} driver {driver}",),
            evidence=str(now.targets),
        )
    if before.targets.serves_future_gpus and not now.targets.serves_future_gpus:
        yield Loss(
            had="PTX for future GPUs",
            has="no PTX for future GPUs",
            harm="It will not run on the next generation of GPUs.",
            remedy="Add plain PTX for the newest target",
            subjects=("PTX",),
            evidence=str(now.targets),
        )


def _left_behind(lost: list[Gpu], before: Entry, now: Entry, cuda: Stated | None) -> list[Gpu]:
    """Those that a declared move to another CUDA major takes with it."""
    if cuda is None or int(cuda.value) not in now.cuda or before.cuda == now.cuda:
        return []
    oldest = load_policy().nvidia.oldest_gpu_of(int(cuda.value))
    return [gpu for gpu in lost if gpu.sm < oldest]


def _providers(before: Entry, now: Entry) -> Iterator[Loss]:
    """A provider may move from the core into a library of its own, or back."""
    if before.providers is None or now.providers is None:
        return
    had = set(before.providers)
    if now.built_in is not None:
        had.update(before.built_in or ())
    for provider in sorted(had - {*now.providers, *(now.built_in or ())}):
        name = _PROVIDER_NAMES.get(provider, provider)
        yield Loss(
            had=f"the {name} provider",
            has=f"no {name} provider",
            harm="Sessions that ask for it fail, or fall back to another provider.",
            remedy="Build and pack it again",
            subjects=(f"provider:{provider}",),
        )


def _major(topic: str, before: Entry, now: Entry, stated: Stated | None) -> Iterator[Loss]:
    old, new = getattr(before, topic), getattr(now, topic)
    if not old or not new or set(old) & set(new):
        return
    # A major that contradicts its declaration is an error of cuda-major and its like already.
    if stated and int(stated.value) not in new:
        return
    yield Loss(
        had=named_majors(topic, old),
        has=f"needs {named_majors(topic, new)}",
        harm=f"With {named_majors(topic, old)} installed, loading fails with {load_failure(now.platform)}.",
        remedy=f"Build against {named_majors(topic, old)}",
        subjects=(named_majors(topic, new),),
        announced=stated,
    )


def _glibc(before: Entry, now: Entry, stated: Stated | None, policy: Policy) -> Iterator[Loss]:
    old, new = before.least_glibc, now.least_glibc
    if not before.glibc or not now.glibc or numbers(new) <= numbers(old):
        return
    still_served = policy.systems.distributions_from(new)
    lost = [each.name for each in policy.systems.distributions_from(old) if each not in still_served]
    systems = listed(lost, 4, " or ") or "systems with an older one"
    yield Loss(
        had=f"glibc {old}",
        has=f"needs glibc {new}",
        harm=f"It no longer installs or loads on {systems}.",
        remedy="Build it on the older system",
        subjects=(f"glibc {new}",),
        announced=_covering(stated, new),
    )


def _macos(before: Entry, now: Entry, stated: Stated | None) -> Iterator[Loss]:
    old, new = before.least_macos, now.least_macos
    if old and new and numbers(new) > numbers(old):
        yield Loss(
            had=f"macOS {old}",
            has=f"needs macOS {new}",
            harm=f"It no longer installs or loads on macOS before {new}.",
            remedy="Lower the deployment target",
            subjects=(f"macOS {new}",),
            announced=_covering(stated, new),
        )


def _msvc(before: Entry, now: Entry, stated: Stated | None, policy: Policy) -> Iterator[Loss]:
    """Toolsets rise with most releases, and only this one step has broken older runtimes."""
    step = policy.systems.mutex_toolset
    if before.msvc and now.msvc and numbers(before.msvc) < numbers(step) <= numbers(now.msvc):
        yield Loss(
            had=f"MSVC toolset {before.msvc}",
            has=f"needs Visual C++ runtime {step}",
            harm="With an older msvcp140.dll, such as a JDK brings, it may crash at its first lock.",
            remedy="Define _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR",
            subjects=(f"MSVC {step}",),
            evidence=f"toolset {now.msvc}",
            announced=_covering(stated, step),
        )


def _covering(stated: Stated | None, floor: str) -> Stated | None:
    if stated and numbers(stated.value) >= numbers(floor):
        return stated
    return None
