"""Whether a CUDA provider that loads would also run: the driver and the GPUs."""

from collections.abc import Iterator

from auditor.analysis.findings import Skipped
from auditor.doctor import remedies
from auditor.doctor.causes.nvidia import absent_nvidia
from auditor.doctor.context import Context
from auditor.doctor.results import Cause, Step
from auditor.loader.search import Module
from auditor.loader.walk import Process
from auditor.model.roles import CUDA_PROVIDER
from auditor.model.versions import numbers
from auditor.policy.gpus import Gpu, Targets, gaps_in_words
from auditor.prose import listed


def hardware_causes(context: Context) -> Iterator[Cause | Skipped]:
    provider = context.install.module(CUDA_PROVIDER)
    if not provider or CUDA_PROVIDER not in context.required:
        return
    host = context.host
    yield from _stub_driver(context, provider)
    if host.driver:
        yield from _driver_for_gpus(context, host.driver)
        yield from _driver(context, provider, host.driver)
    elif host.driver_supplied:
        yield Skipped("driver", "no --driver was given", code="no-driver-given")
    if host.driver or host.driver_supplied:
        yield from _gpus(context, provider)
        return
    yield Skipped("gpu-coverage", "nvidia-smi reports no GPU", code="no-gpu")
    if not _fails_for_lack_of_driver(context, provider):
        yield Cause(
            "no-gpu",
            "nvidia-smi is absent or reports no driver. Without a driver and a GPU the CUDA provider cannot run, even "
            "where its libraries load, and asking for it may crash the process.",
            (remedies.INSTALL_DRIVER,),
            member=provider.name,
            needed="an NVIDIA driver",
            found="none",
            severity="warning",
        )


def _fails_for_lack_of_driver(context: Context, provider: Module) -> bool:
    for load in context.loads:
        if load.module is provider:
            return any(absent.library.family == "driver" for absent in absent_nvidia(context, load))
    return False


def _driver_for_gpus(context: Context, driver: str) -> Iterator[Cause]:
    too_new = [gpu for gpu in context.host.gpus if gpu.is_too_new_for(driver)]
    if not too_new:
        return
    least = max((gpu.least_driver for gpu in too_new), key=numbers)
    yield Cause(
        "driver",
        f"Driver {driver} cannot run {listed(too_new)}, with this build or any other.",
        (_update_driver(context),),
        needed=f"driver {least}",
        found=f"driver {driver}",
        severity="error" if len(too_new) == len(context.host.gpus) else "warning",
    )


def _driver(context: Context, provider: Module, driver: str) -> Iterator[Cause | Skipped]:
    toolkit = context.host.policy.nvidia.cuda.get(context.cuda or 0)
    if not toolkit:
        yield Skipped("driver", "the least driver for this provider's CUDA is not known", code="unknown-cuda")
        return
    least, need = toolkit.least_driver, f"CUDA {context.cuda} needs driver {toolkit.least_driver} or newer"
    failure, hurts_all = "Creating a session fails.", True
    if numbers(driver) >= numbers(least):
        raised = {gpu: each for gpu, each in _raised_drivers(context).items() if numbers(driver) < numbers(each)}
        if not raised:
            return
        least = max(raised.values(), key=numbers)
        need = f"Only PTX serves {listed(raised)}. Compiling it needs driver {least} or newer"
        failure = 'Runs fail with "the provided PTX was compiled with an unsupported toolchain".'
        hurts_all = len(raised) == len(set(context.host.gpus))
    has_compat = _has_compat_package(context, provider)
    outcome = "It runs only if cuda-compat supports this GPU." if has_compat else failure
    yield Cause(
        "driver",
        f"{need} and you have {driver}. {outcome}",
        remedies.either(_update_driver(context), *remedies.other_build(context)),
        member=provider.name,
        needed=f"driver {least}",
        found=f"driver {driver}",
        severity="error" if hurts_all and not has_compat else "warning",
    )


def _raised_drivers(context: Context) -> dict[Gpu, str]:
    provider = context.install.module(CUDA_PROVIDER)
    targets = Targets.of(provider.library.gpu) if provider else Targets()
    return context.host.policy.raised_drivers(targets, [context.cuda or 0], context.host.gpus)


def _update_driver(context: Context) -> Step:
    """To one that serves the GPUs, the build's CUDA and its PTX."""
    floors = [gpu.least_driver for gpu in context.host.gpus]
    floors += [context.host.policy.nvidia.driver_for_cuda([context.cuda or 0]), *_raised_drivers(context).values()]
    return Step(f"Update the driver to {max(floors, key=numbers)} or newer.")


def _has_compat_package(context: Context, provider: Module) -> bool:
    """NVIDIA's forward-compatibility package lets a data-centre GPU run a newer CUDA on an older driver."""
    driver = _driver_library(context, provider)
    return driver is not None and "compat" in driver.path.parts


def _stub_driver(context: Context, provider: Module) -> Iterator[Cause]:
    driver = _driver_library(context, provider)
    if driver and driver.path.parent.name == "stubs":
        name, folder = context.host.policy.loading.driver.library, context.host.spell(driver.path.parent)
        yield Cause(
            "driver",
            f"The loader takes {name} from {folder}. That is CUDA's stub for linking, and every call to it fails.",
            (Step(f"Take {folder} off LD_LIBRARY_PATH, and out of /etc/ld.so.conf.d."),),
            member=name,
            needed="the driver's library",
            found="a stub",
        )


def _driver_library(context: Context, provider: Module) -> Module | None:
    name = context.host.policy.loading.driver.library
    return Process(context.search, context.library_cache).resolve(name, [provider]).module


def _gpus(context: Context, provider: Module) -> Iterator[Cause | Skipped]:
    gpus = context.host.gpus
    targets = Targets.of(provider.library.gpu)
    if not gpus:
        yield Skipped("gpu-coverage", "the GPU is not known; name it with --gpu", code="unknown-gpu")
        return
    if not targets.groups:
        yield Skipped("gpu-coverage", "the provider shows no GPU code", code="no-gpu-code")
        return
    gaps = targets.gaps(gpus)
    if not gaps:
        return
    unserved = [gap.gpu for gap in gaps]
    if all(gap.extent == "none" for gap in gaps):
        message = f'This build has {gaps_in_words(gaps)}, only {targets}. Runs fail with "no kernel image".'
    else:
        message = f'In this build, {gaps_in_words(gaps)}. A model that uses those kernels fails with "no kernel image".'
    other_builds = remedies.other_build(context, context.cuda, for_its_gpu_code=True)
    other_builds = other_builds or remedies.other_build(context, for_its_gpu_code=True)
    if any(gpu.tegra for gpu in unserved):
        jetson = Step(
            f"Take NVIDIA's arm64 build for the Jetson's JetPack from {context.host.policy.releases.jetson.builds}"
        )
        other_builds.insert(0, jetson)
    build_it = Step(f"Build ONNX Runtime with CMAKE_CUDA_ARCHITECTURES={unserved[0].sm}.")
    yield Cause(
        "gpu-coverage",
        message,
        remedies.either(*other_builds, build_it, remedies.WHICH),
        member=provider.name,
        needed=listed(unserved),
        found=str(targets),
        severity="error" if len(unserved) == len(gpus) else "warning",
    )
