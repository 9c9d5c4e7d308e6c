"""Remedies that install a library, or lead the loader to one."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import PurePath

from auditor.doctor.context import Context
from auditor.doctor.host import Host
from auditor.doctor.host.folders import configured_folders
from auditor.doctor.remedies.commands import PythonTool, command_step
from auditor.doctor.results import Step
from auditor.policy.declarations import TOPIC_NAMES
from auditor.policy.doctor import RemedyData
from auditor.policy.nvidia import Nvidia, NvidiaLibrary
from auditor.prose import listed

_RUN_AGAIN = "then run doctor again to learn how to reach the libraries:"


def major_of(library: NvidiaLibrary, cuda: int | None) -> int | None:
    """The major of its family. Some of CUDA's libraries have one name in several majors, so the build's counts."""
    if library.family == "cuda":
        return cuda
    return max(library.majors, default=None)


def install_nvidia(context: Context, libraries: Sequence[NvidiaLibrary]) -> Step:
    names = set()
    for library in libraries:
        family = TOPIC_NAMES.get(library.family, library.name)
        names.add(f"{family} {major_of(library, context.cuda) or ''}".strip())
    what = listed(sorted(names), last=" and ")

    python, policy = context.install.python, context.host.policy
    if python and not python.frozen:
        tool = PythonTool(context.host, python)
        if tool.is_conda and (packages := _conda_packages(libraries, context.cuda, policy.remedies)):
            return command_step(context.host, f"Install {what}, {_RUN_AGAIN}", [tool.conda_install(packages)])
        wheels = {_wheel_of(library, context.cuda, policy.nvidia) for library in libraries} - {""}
        if wheels:
            return command_step(context.host, f"Install {what}, {_RUN_AGAIN}", [tool.add(sorted(wheels))])
    if context.host.image and (image := _base_image(libraries, context.cuda, policy.remedies)):
        return Step(f"Start from a base image that has {what}:", (f"FROM {image}",))
    return Step(f"Install {what} from NVIDIA, and put the libraries where the loader looks.")


def _wheel_of(library: NvidiaLibrary, cuda: int | None, nvidia: Nvidia) -> str:
    toolkit = nvidia.cuda.get(cuda or 0)
    major = major_of(library, cuda)
    if not toolkit or not major:
        return ""
    if library.family == "cudnn":
        return f"nvidia-cudnn-cu{cuda}=={major}.*"
    if library.family == "tensorrt":
        return f"tensorrt-cu{cuda}-libs=={major}.*"
    # cuBLASLt comes in the wheel of cuBLAS.
    stem = "cublas" if library.stem == "cublaslt" else library.stem
    wheel = next((name for name, holds in nvidia.wheels.items() if holds.lower() == stem), "")
    if not wheel:
        return ""
    if toolkit.suffixed_wheels:
        return f"{wheel}-cu{cuda}"
    return f"{wheel}=={toolkit.suffixes(library.stem)[0]}.*"


def _conda_packages(libraries: Sequence[NvidiaLibrary], cuda: int | None, known: RemedyData) -> list[str]:
    """Empty where conda-forge does not have them all."""
    if not cuda or any(library.family == "tensorrt" for library in libraries):
        return []
    packages = [f"cuda-version={cuda}"]
    for library in libraries:
        if library.family == "cudnn":
            packages.append(f"cudnn={major_of(library, cuda) or '*'}")
        elif cuda < known.conda_splits_cuda_since:
            packages.append("cudatoolkit")
        else:
            packages.append("cuda-libraries")
    return list(dict.fromkeys(packages))


def _base_image(libraries: Sequence[NvidiaLibrary], cuda: int | None, known: RemedyData) -> str:
    for image in known.base_images:
        has = {"cuda": image.cuda, "cudnn": image.cudnn}
        if image.cuda == cuda and all(has.get(each.family) == major_of(each, cuda) for each in libraries):
            return image.name
    return ""


def install_system_library(host: Host, name: str) -> Step:
    for manager in host.policy.remedies.package_managers:
        if name in manager.packages and not host.windows and host.is_file(host.path(manager.program)):
            commands = [command.format(package=manager.packages[name]) for command in manager.commands]
            return command_step(host, "Install it, as root:", commands)
    return Step(f"Install the package that holds {name}, or put its folder where the loader looks.")


def extend_search(host: Host, folders: Iterable[PurePath]) -> Step:
    spelled = list(dict.fromkeys(map(host.spell, folders)))
    if host.windows:
        value = ";".join(spelled).replace("'", "''")
        line = f"$env:PATH = '{value};' + $env:PATH"
        return Step("Put them on PATH before the program starts (PowerShell):", (line,))
    if set(spelled) <= set(map(host.spell, configured_folders(host))):
        text = f"ld.so.conf names {listed(spelled)}, but the loader's cache is out of date. Renew it, as root:"
        return command_step(host, text, ["ldconfig"])
    variable = "DYLD_LIBRARY_PATH" if host.system == "osx" else "LD_LIBRARY_PATH"
    # An empty entry would stand for the current folder, so the old value follows only where there is one.
    assignment = f"{variable}={shlex.quote(':'.join(spelled))}${{{variable}:+:${variable}}}"
    if host.image:
        return Step("Put them on the loader's path:", (f"ENV {assignment}",))
    return Step("Put them on the loader's path before the program starts:", (f"export {assignment}",))
