"""Whether a CUDA provider that loads would also run: the driver and the GPUs."""

from collections.abc import Iterator

from auditor.doctor import remedies
from auditor.doctor.case import DRIVER, Case
from auditor.doctor.nvidia import absent_nvidia
from auditor.doctor.process import Process
from auditor.doctor.results import Cause, Step
from auditor.doctor.shelf import Module
from auditor.findings import Skipped
from auditor.policy import load_policy
from auditor.policy.gpus import Targets
from auditor.prose import listed
from auditor.roles import CUDA_PROVIDER
from auditor.versions import numbers


def hardware_causes(case: Case) -> Iterator[Cause | Skipped]:
    provider = case.install.module(CUDA_PROVIDER)
    if not provider or CUDA_PROVIDER not in case.required:
        return
    if case.host.driver:
        yield from _driver(case, provider, case.host.driver)
        yield from _gpus(case, provider)
        return
    yield Skipped("gpu-coverage", "nvidia-smi reports no GPU")
    if any(
        library.family == "driver"
        for load in case.loads
        for _, library in absent_nvidia(load)
        if load.module is provider
    ):
        return
    yield Cause(
        "no-gpu",
        "nvidia-smi is absent or reports no driver. Without a driver and a GPU the CUDA provider cannot run, even "
        "where its libraries load, and asking for it may crash the process.",
        (remedies.INSTALL_DRIVER,),
        provider.name,
        "an NVIDIA driver",
        "none",
        "warning",
    )


def _driver(case: Case, provider: Module, driver: str) -> Iterator[Cause | Skipped]:
    toolkit = load_policy().nvidia.cuda.get(case.cuda or 0)
    if not toolkit:
        yield Skipped("driver", "the least driver for this provider's CUDA is not known")
    elif numbers(driver) < numbers(toolkit.least_driver):
        library = Process(case.search, case.shelf).resolve(DRIVER, [provider]).module
        # NVIDIA's forward-compatibility package lets a data-centre GPU run a newer CUDA on an older driver.
        compatible = bool(library and "compat" in library.path.parts)
        yield Cause(
            "driver",
            f"CUDA {case.cuda} needs driver {toolkit.least_driver} or newer and you have {driver}. "
            + ("It runs only if cuda-compat supports this GPU." if compatible else "Creating a session fails."),
            remedies.either(
                Step(f"Update the driver to {toolkit.least_driver} or newer."), *remedies.other_build(case)
            ),
            provider.name,
            f"driver {toolkit.least_driver}",
            f"driver {driver}",
            "warning" if compatible else "error",
        )


def _gpus(case: Case, provider: Module) -> Iterator[Cause | Skipped]:
    targets, gpus = Targets.of(provider.library.gpu), case.host.gpus
    if not gpus or targets.oldest is None:
        yield Skipped(
            "gpu-coverage", "the provider shows no GPU code" if gpus else "the GPU's architecture is not known"
        )
    elif unserved := [gpu for gpu in gpus if not targets.serves(gpu)]:
        built = Step(f"Build ONNX Runtime with CMAKE_CUDA_ARCHITECTURES={unserved[0].sm}.")
        yield Cause(
            "gpu-coverage",
            f'This build has no code for {listed(unserved)}, only {targets}. Runs fail with "no kernel image".',
            remedies.either(
                *(remedies.other_build(case, case.cuda) or remedies.other_build(case)), built, remedies.WHICH
            ),
            provider.name,
            listed(unserved),
            str(targets),
            "error" if len(unserved) == len(gpus) else "warning",
        )
