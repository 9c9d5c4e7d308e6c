"""A .NET output folder: flat, or with runtimes/ for every system."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from auditor.doctor.discovery.reader import InstallReader
from auditor.doctor.host import Host
from auditor.doctor.install import Install
from auditor.model.roles import ASSEMBLY

# As a key. The same name stands in lower case as the value of `path`.
_NUGET_PACKAGE = re.compile(
    r'"(Microsoft\.ML\.OnnxRuntime(?:\.Gpu|\.DirectML)?)(?:\.Windows|\.Linux)?/([\w.-]+)"\s*:', re.IGNORECASE
)


def is_managed_assembly(file: PurePath) -> bool:
    return file.name.lower() == "microsoft.ml.onnxruntime.dll"


def in_dotnet_folder(reader: InstallReader, folder: PurePath, files: Sequence[PurePath]) -> list[Install]:
    """`files` are ORT's under the folder, the assembly among them."""
    modules = reader.modules(reader.for_this_system(folder, files))
    assembly = next((module for module in modules if is_managed_assembly(module.path)), None)
    installs = reader.installs(folder, [module for module in modules if module.role != ASSEMBLY])
    if not assembly:
        return installs
    packages = _nuget_packages(reader.host, folder)
    return [
        replace(install, runtime="dotnet", assembly=assembly, packages=packages, program_folder=folder)
        for install in installs or [Install(runtime="dotnet", folder=folder)]
    ]


def _nuget_packages(host: Host, folder: PurePath) -> dict[str, str]:
    """ORT's native packages that the program's deps.json lists, the GPU one first."""
    found = []
    for file in host.glob(folder, "*.deps.json"):
        found += _NUGET_PACKAGE.findall(host.read_text(file))
    return dict(sorted(found, reverse=True))
