"""Whether the parts of an install lie together and belong together."""

from collections.abc import Iterator

from auditor.analysis.findings import Skipped
from auditor.analysis.needs import platform_of
from auditor.doctor import remedies
from auditor.doctor.causes.bindings import binding_causes
from auditor.doctor.causes.exports import export_causes
from auditor.doctor.causes.python import overwritten_causes, python_causes
from auditor.doctor.causes.releases import assembly_causes, release_causes
from auditor.doctor.causes.windows_copy import cores_taken, windows_copy_causes
from auditor.doctor.context import Context
from auditor.doctor.install import needs_bridge
from auditor.doctor.results import Cause, Step
from auditor.model.roles import CORE, CUDA_PROVIDER, PROVIDER, SHARED, TENSORRT_PROVIDER, role_of_name
from auditor.prose import listed


def layout_causes(context: Context) -> Iterator[Cause | Skipped]:
    if context.install.foreign and not context.install.modules:
        yield _other_platform(context)
        return
    overwritten = list(overwritten_causes(context))
    yield from overwritten
    yield from _absent_parts(context)
    yield from binding_causes(context)
    if not any(cause.severity == "error" for cause in overwritten):
        yield from release_causes(context)
        yield from export_causes(context)
    yield from python_causes(context)
    yield from assembly_causes(context)
    yield from windows_copy_causes(context)


def _other_platform(context: Context) -> Cause:
    platform = context.host.platform
    built_for = listed(platform_of(module.library) for module in context.install.foreign)
    remedy = Step(f"Install or publish the build for {platform}.")
    if context.host.system == "musl":
        remedy = Step("ORT publishes no build for musl. Use a base image with glibc, or Alpine's own package.")
    place = "image" if context.host.image else "machine"
    return Cause(
        "wrong-arch",
        f"Its libraries are for {built_for}, and this {place} is {platform}.",
        (remedy,),
        needed=platform,
        found=built_for,
    )


def _absent_parts(context: Context) -> Iterator[Cause]:
    install = context.install
    separate = [role for role in context.required if not _is_built_in(context, role)]
    providers = [role for role in separate if not install.module(role)]
    if providers and context.host.system == "osx":
        message = f"There is no {providers[0].removeprefix(PROVIDER)} provider for macOS."
        yield Cause("provider-missing", message, (Step("Use the CPU or the CoreML provider, which are built in."),))
        return

    if install.device and not install.core:
        yield _absent_from_abi(context)
        return

    uses_bridge = _uses_bridge(context, separate)
    absent = []
    needs_core = uses_bridge or not separate
    if needs_core and not install.core and not cores_taken(context):
        absent.append(CORE)
    absent += providers
    # A CPU package may have no providers_shared either, and then the provider is the thing to name.
    if uses_bridge and not install.module(SHARED) and (not providers or install.strays):
        absent.append(SHARED)
    if absent:
        yield _absent(context, absent)


def _absent_from_abi(context: Context) -> Cause:
    core = context.file_name(CORE)
    return Cause(
        "provider-missing",
        f"The app has libraries for {context.install.device}, so such a device installs it, but no {core} for it.",
        (Step("Pack ONNX Runtime for this ABI too, or leave the ABI out with ndk.abiFilters."),),
        member=core,
        needed=core,
        found="nothing",
    )


def _is_built_in(context: Context, role: str) -> bool:
    """The wheel for an accelerator, such as WebGPU, may have its provider inside the extension module."""
    python = context.install.python
    if not python or not python.owner or context.install.module(role):
        return False
    return _is_named_for(python.owner.manifest.name, role) and context.file_name(role) not in python.owner.record


def _is_named_for(package: str, role: str) -> bool:
    return role.removeprefix(PROVIDER) in package.lower()


def _uses_bridge(context: Context, providers: list[str]) -> bool:
    """Whether a provider that was asked for is loaded by the core. One that is absent is taken to be."""
    for role in providers:
        provider = context.install.module(role)
        if provider is None or needs_bridge(provider):
            return True
    return False


def _absent(context: Context, roles: list[str]) -> Cause:
    install = context.install
    names = [_part_name(context, role) for role in roles]
    message = f"{context.host.spell(install.folder)} lacks {listed(names, last=' and ')}."
    if roles != [CORE]:
        message += " The core loads providers_shared and each provider from its own folder, and from no other."

    steps = [remedies.reinstall(context)]
    strays = [context.host.spell(module.path) for module in install.strays if module.role in roles]
    has_gpu_package = any(remedies.is_cuda_package(context, name) for name in install.packages)
    if strays:
        steps.insert(0, Step(f"Move {listed(strays)} beside the core."))
    elif CUDA_PROVIDER in roles and install.runtime == "node":
        script = context.host.policy.releases.npm_cuda
        message += f" The install script of {script.package} fetches it, and only on {script.platform}."
        if context.host.platform != script.platform:
            steps = [Step("Use another provider here.")]
    elif CUDA_PROVIDER in roles and install.packages and not has_gpu_package:
        message += f" {install.package} is not a CUDA package."
        steps = remedies.other_build(context) or steps
    elif role := _provider_of_another_package(context, roles):
        message += f" {install.package} does not have that provider."
        steps = [remedies.package_with(context, role.removeprefix(PROVIDER))]
    return Cause("provider-missing", message, remedies.either(*steps), names[0], needed=listed(names), found="nothing")


def _provider_of_another_package(context: Context, roles: list[str]) -> str:
    """Installing the same package again would not bring it."""
    packages = context.install.packages
    for role in roles:
        is_others = role.startswith(PROVIDER) and role not in (CUDA_PROVIDER, TENSORRT_PROVIDER)
        if is_others and packages and not any(_is_named_for(name, role) for name in packages):
            return role
    return ""


def _part_name(context: Context, role: str) -> str:
    if role == CORE and context.install.python:
        return "the extension module"
    # The core's file may have a version in its name, which its importers know.
    for module in context.install.modules + context.install.users:
        for name in module.library.imports:
            if role_of_name(name) == role:
                return name.rpartition("/")[2]
    return context.file_name(role)
