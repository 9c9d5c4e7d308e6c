"""Tells apart the applications under one folder, which in an image is the whole file system."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from auditor.doctor.discovery.archives import in_found_archives
from auditor.doctor.discovery.dotnet import in_dotnet_folder, is_managed_assembly
from auditor.doctor.discovery.frozen import is_frozen
from auditor.doctor.discovery.native import in_native_folders, programs_in
from auditor.doctor.discovery.pythons import in_site
from auditor.doctor.discovery.reader import InstallReader
from auditor.doctor.discovery.walk import Sightings
from auditor.doctor.host import Host
from auditor.doctor.install import Install
from auditor.doctor.library_cache import Module
from auditor.model.roles import role_of_name


def in_applications(
    reader: InstallReader, top: PurePath, sightings: Sightings, given: Module | None = None
) -> list[Install]:
    """`given` is the file that the user named, if it was one."""
    host = reader.host
    sites = [file.parents[2] for file in sightings.libraries if file.parent.match("onnxruntime/capi")]
    sites = list(dict.fromkeys(sites))
    frozen = [site for site in sites if is_frozen(host, site)]
    dotnet: dict[PurePath, list[PurePath]] = {f.parent: [] for f in sightings.libraries if is_managed_assembly(f)}
    node: dict[PurePath, list[PurePath]] = defaultdict(list)
    loose = []
    for file in sightings.libraries:
        # PyInstaller links some of the package's libraries into its top folder.
        if file.parent.match("onnxruntime/capi") or file.parent in frozen:
            continue
        if package := _npm_package_of(file):
            node[package].append(file)
        elif folder := next((parent for parent in file.parents if parent in dotnet), None):
            dotnet[folder].append(file)
        else:
            loose.append(file)

    found = [in_site(reader, site) for site in sites]
    for package, files in node.items():
        found += _in_npm_package(reader, package, files)
    found += in_found_archives(reader, sightings.archives)
    if not given:
        programs = programs_in(reader, top, sightings.programs)
    elif role_of_name(given.name):
        programs = []
    else:
        programs = [given]
    found += in_native_folders(reader, top, loose, programs)
    without_natives = []
    for folder, files in dotnet.items():
        for install in in_dotnet_folder(reader, folder, files):
            # A class library has the assembly alone, and leaves the native libraries to the program that uses it.
            if install.modules or install.foreign or host.glob(folder, "*.runtimeconfig.json"):
                found.append(install)
            else:
                without_natives.append(install)
    return found or without_natives[:1]


def _npm_package_of(file: PurePath) -> PurePath | None:
    for folder in file.parents:
        is_scoped = folder.parent.name.startswith("@") and folder.parent.parent.name == "node_modules"
        if folder.parent.name == "node_modules" or is_scoped:
            return folder
    return None


def _in_npm_package(reader: InstallReader, package: PurePath, files: Sequence[PurePath]) -> list[Install]:
    installs = reader.installs(package, reader.modules(reader.for_this_system(package, files)))
    if package.name != "onnxruntime-node":
        return installs
    packages = {package.name: _npm_version(reader.host, package)}
    return [replace(install, runtime="node", packages=packages) for install in installs]


def _npm_version(host: Host, package: PurePath) -> str:
    """Empty if package.json does not say. The library's own stamp then serves."""
    try:
        return str(json.loads(host.read_text(package / "package.json"))["version"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
