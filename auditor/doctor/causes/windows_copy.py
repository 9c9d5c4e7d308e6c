"""Windows ships an onnxruntime.dll of its own, in a folder that is searched before PATH."""

from collections.abc import Iterator

from auditor.doctor.causes.releases import series_of
from auditor.doctor.context import Context
from auditor.doctor.host.folders import windows_folders
from auditor.doctor.library_cache import Module
from auditor.doctor.results import Cause, Step
from auditor.errors import ReadError
from auditor.model.roles import CORE
from auditor.model.versions import numbers

_PUT_BESIDE = Step("Put your onnxruntime.dll and its providers in the folder of the program's .exe.")


def windows_copy_causes(context: Context) -> Iterator[Cause]:
    install = context.install
    if not context.host.windows:
        return
    if taken := _other_core_taken(context):
        instead = ", as none lies beside it"
        if install.core:
            instead = f", not your {install.core.library.version}"
        message = f"The program gets {context.host.spell(taken.path)} ({taken.library.version}){instead}."
        yield Cause("system-copy", message, (_PUT_BESIDE,), member=taken.name, found=taken.library.version or "")
    elif install.runtime not in ("python", "java"):
        yield from _older_copy_in_system32(context)


def cores_taken(context: Context) -> list[Module]:
    """Those that the loader gives to the application's own files."""
    cores = []
    for load in context.loads:
        if load.module in context.install.users:
            cores += [link.module for link in load.links if link.module and link.module.role == CORE]
    return cores


def _other_core_taken(context: Context) -> Module | None:
    own = context.install.core
    for core in cores_taken(context):
        is_windows_own = core.path.parent in windows_folders(context.host, context.search.cpu)
        if series_of(core) != series_of(own) and (own or is_windows_own):
            return core
    return None


def _older_copy_in_system32(context: Context) -> Iterator[Cause]:
    system32 = windows_folders(context.host, context.search.cpu)[0]
    try:
        file = context.library_cache.locate(system32 / context.file_name(CORE))
        if not file:
            return
        version = context.library_cache.read(file)[0].version
    except (OSError, ReadError):
        return
    install = context.install
    if version and (not install.core or numbers(version)[:2] < numbers(install.version)[:2]):
        message = f"{context.host.spell(file)} is {version}. A program that finds none in its own folder gets that one."
        yield Cause("system-copy", message, (_PUT_BESIDE,), member=file.name, found=version, severity="note")
