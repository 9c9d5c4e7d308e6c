"""Whether the parts of an install come from one release."""

from collections.abc import Iterator

from auditor.analysis.findings import Skipped
from auditor.checks.formats.nupkg import ort_names, unserved_systems
from auditor.doctor import remedies
from auditor.doctor.context import Context
from auditor.doctor.install import Distribution, needs_bridge
from auditor.doctor.library_cache import Module
from auditor.doctor.results import Cause, Step
from auditor.model.roles import CORE, PROVIDER
from auditor.model.versions import numbers
from auditor.prose import listed

_SYSTEM_NAMES = {"win": "Windows", "osx": "macOS"}


def series_of(module: Module | None) -> str:
    """The major and minor of its stamp. Empty where it has none that names a release."""
    if module is None or not module.library.version or numbers(module.library.version) <= (1,):
        return ""
    return ".".join(module.library.version.split(".")[:2])


def release_causes(context: Context) -> Iterator[Cause | Skipped]:
    install = context.install
    series = {}
    for module in install.modules:
        # A plugin provider has version numbers of its own.
        is_plugin = module.role.startswith(PROVIDER) and not needs_bridge(module)
        # Python's module has the core linked in, so a core that another wheel left beside it is never loaded.
        is_unused = module.role == CORE and install.python is not None
        if series_of(module) and not is_plugin and not is_unused:
            series[module.name] = series_of(module)

    if len(set(series.values())) > 1:
        found = listed(f"{name} {release}" for name, release in series.items())
        message = f"These come from different releases, and do not work together: {found}."
        yield Cause("version-mismatch", message, (remedies.reinstall(context),), needed="one release", found=found)
    elif install.python and install.python.owner:
        yield from _changed_since_install(context, install.python.owner)
    elif any(module.role in context.required and module.name not in series for module in install.modules):
        yield Skipped("version-mismatch", "the provider carries no version to compare with the core's", code="no-stamp")


def _changed_since_install(context: Context, owner: Distribution) -> Iterator[Cause]:
    changed = []
    for module in context.install.modules:
        recorded = owner.record.get(module.name)
        if recorded and recorded.size and recorded.size != str(module.library.size):
            changed.append(module.name)
    if changed:
        message = f"These are not as {context.install.package} installed them, and may be from another release: "
        message += f"{listed(changed)}."
        yield Cause("version-mismatch", message, (remedies.reinstall(context),), changed[0], severity="warning")


def assembly_causes(context: Context) -> Iterator[Cause]:
    """Whether .NET's managed assembly finds the core, and finds in it the API that it asks for."""
    assembly, core = context.install.assembly, context.install.core
    if not assembly or not core:
        return
    system = _SYSTEM_NAMES.get(context.host.system, "Linux")
    names = ort_names(assembly.library)
    has_that_name = any(module.name in names for module in context.install.modules)
    if system in unserved_systems(assembly.library) and not has_that_name:
        yield Cause(
            "unresolved-import",
            f"{assembly.name} asks for {listed(names)}, a name that .NET does not find on {system}.",
            (Step("Move to a newer release of the ONNX Runtime packages."),),
            member=assembly.name,
            needed=listed(names),
            found=core.name,
        )
    managed, native = series_of(assembly), series_of(core)
    if managed and native and numbers(managed) > numbers(native):
        yield Cause(
            "version-mismatch",
            f"{assembly.name} is from {managed} and asks for an API that {core.name} {native} does not have.",
            (remedies.reinstall(context),),
            member=assembly.name,
            needed=managed,
            found=native,
        )
