"""ONNX Runtime inside a jar, a jar in a jar, an APK or a conda package."""

import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePath

from auditor import limits
from auditor.doctor.discovery.reader import REINSTALL, InstallReader
from auditor.doctor.discovery.walk import APP_ARCHIVES
from auditor.doctor.discovery.zipped import AppArchive, open_archive
from auditor.doctor.host.disk import ORT_MARK
from auditor.doctor.install import Install
from auditor.errors import BinaryError, ReadError, describe
from auditor.extractors import java, read_contents
from auditor.extractors.tree import Tree
from auditor.loader.search import Module
from auditor.model.facts import Contents, Problem
from auditor.model.filenames import companion, parse_file_name
from auditor.model.library import Library
from auditor.model.platforms import parse_platform
from auditor.model.roles import role_of_name

_ORT_POM = re.compile(r"META-INF/maven/com\.microsoft\.onnxruntime/onnxruntime(_gpu)?/pom\.xml")
# An app bundle has one more folder, for each of its modules.
_APP_LIBRARY = re.compile(r"(?P<folder>(?:\w+/)?lib/(?P<abi>[\w-]+))/[^/]+\.so")
_JAVA_PLACES = ("META-INF/MANIFEST.MF", "META-INF/maven/", "ai/onnxruntime/", "BOOT-INF/", "WEB-INF/")


def in_archive(reader: InstallReader, path: PurePath) -> list[Install]:
    """One that the user named. It is told by its members, whatever its name."""
    installs = _in_application(reader, path)
    if installs is not None:
        return installs
    with reader.host.disk.open(path) as file:
        contents = read_contents(file)
    if contents.manifest.kind != "conda":
        raise ReadError("it is a package and not an installation: install or unpack it, or use `ort-audit inspect`")
    return _in_conda_package(reader, path, contents)


def in_found_archives(reader: InstallReader, paths: Iterable[PurePath]) -> list[Install]:
    installs = []
    for path in paths:
        try:
            if reader.host.disk.may_mention_ort(path) and not _is_broken_and_unrelated(reader, path):
                installs += _in_application(reader, path) or []
        except (OSError, ReadError) as error:
            reader.problems.append(Problem(reader.host.spell(path), describe(error)))
    return installs


def _is_broken_and_unrelated(reader: InstallReader, path: PurePath) -> bool:
    """A broken archive that has nothing to do with ORT must not stand in the way of a verdict."""
    with reader.host.disk.open(path) as file:
        if zipfile.is_zipfile(file):
            return False
    return ORT_MARK.decode() not in path.name and not reader.library_cache.contains(path, ORT_MARK)


def _in_application(reader: InstallReader, path: PurePath) -> list[Install] | None:
    """None for a file that is neither a jar nor an Android app."""
    with reader.host.disk.open(path) as file:
        if path.suffix.lower() not in APP_ARCHIVES and not zipfile.is_zipfile(file):
            return None
        with open_archive(file) as archive:
            if _is_android_app(archive.names):
                return _in_android_app(reader, path, archive)
            if _is_jar(archive.names):
                return _in_jar(reader, path, archive, depth=0)
    return None


def _is_android_app(names: Sequence[str]) -> bool:
    """An aar has a manifest too, but its libraries are under jni/."""
    has_manifest = "AndroidManifest.xml" in names or "base/manifest/AndroidManifest.xml" in names
    return has_manifest and any(_APP_LIBRARY.fullmatch(name) or name.endswith(".dex") for name in names)


def _is_jar(names: Sequence[str]) -> bool:
    return "AndroidManifest.xml" not in names and any(name.startswith(_JAVA_PLACES) for name in names)


def _in_jar(reader: InstallReader, path: PurePath, jar: AppArchive, depth: int) -> list[Install]:
    host, top = reader.host, _inside(path)
    members = {top / name: name for name in jar.names if _is_orts(name)}
    modules = []
    for file in reader.for_this_system(top, list(members)):
        modules += _read_member(reader, file, jar, members[file])
    installs = []
    if modules:
        packages = _maven_packages(path, jar)
        java_home = host.environ.get("JAVA_HOME")
        java_folder = host.path(f"{java_home}/bin") if java_home else None
        for install in reader.installs(top, modules):
            installs.append(replace(install, runtime="java", packages=packages, program_folder=java_folder))
    for name in jar.names:
        if not name.lower().endswith((".jar", ".war")) or name.startswith("/"):
            continue
        if depth >= limits.NESTING:
            raise ReadError(f"archives are nested more than {limits.NESTING} deep")
        try:
            with jar.nested(name) as inner:
                installs += _in_jar(reader, top / name, inner, depth + 1)
        except ReadError as error:
            raise ReadError(f"{name}: {error}") from error
    return installs


def _maven_packages(path: PurePath, jar: AppArchive) -> dict[str, str]:
    """By ORT's POM, which a shaded jar keeps too, or else by the jar's name. The GPU package comes first."""
    packages = {}
    for name in reversed(jar.names):
        if _ORT_POM.fullmatch(name) and (manifest := java.read_manifest(Tree(documents={name: jar.document(name)}))):
            packages[manifest.name] = manifest.version
    named = parse_file_name(path.name)
    if not packages and named and "onnxruntime" in named.package:
        packages[named.package] = named.version
    return packages


def _in_android_app(reader: InstallReader, path: PurePath, app: AppArchive) -> list[Install]:
    """One copy for each ABI. The device takes one folder, so an ABI that the app has and ORT lacks is a copy too."""
    top = _inside(path)
    folders: dict[str, list[str]] = {}
    devices = {}
    for name in app.names:
        match = _APP_LIBRARY.fullmatch(name)
        if match and (platforms := parse_platform(f"android-{match['abi']}")):
            folders.setdefault(match["folder"], []).append(name)
            devices[match["folder"]] = platforms[0]
    if not any(_is_orts(name) for names in folders.values() for name in names):
        return []
    installs = []
    for folder, names in folders.items():
        modules = []
        for name in names:
            modules += [module for module in _read_member(reader, top / name, app, name) if module.role]
        on_device = InstallReader(replace(reader.host, platform=devices[folder]))
        installs.append(replace(on_device.install("android", top / folder, modules), device=devices[folder]))
    return installs


def _in_conda_package(reader: InstallReader, path: PurePath, contents: Contents) -> list[Install]:
    top = _inside(path)
    reader.problems += contents.problems
    modules = _remember(reader, [(top / library.path, library) for library in contents.libraries])
    manifest = contents.manifest
    installs = reader.installs(top, [module for module in modules if module.role])
    if installs:
        reader.assumed.append(f"Conda installs what {manifest.name} depends on. Only glibc and the driver are yours.")
    return [replace(install, packages={manifest.name: manifest.version}, in_conda_package=True) for install in installs]


def _read_member(reader: InstallReader, file: PurePath, archive: AppArchive, name: str) -> list[Module]:
    try:
        libraries = archive.libraries(name, partial=not _is_orts(name))
    except BinaryError as error:
        # Apps also keep data under the names of libraries.
        if _is_orts(name):
            reader.problems.append(Problem(reader.host.spell(file), f"it is a corrupt library: {error}; {REINSTALL}"))
        return []
    return _remember(reader, [(file, replace(library, path=file.name)) for library in libraries])


def _remember(reader: InstallReader, libraries: Iterable[tuple[PurePath, Library]]) -> list[Module]:
    """So that the loader's search finds them, as if they had been unpacked."""
    modules = []
    for file, library in libraries:
        reader.library_cache.put(file, library)
        modules.append(Module(file, library))
    return modules


def _is_orts(name: str) -> bool:
    return "onnxruntime" in name and bool(role_of_name(name)) and not companion(name) and not name.startswith("/")


def _inside(archive: PurePath) -> PurePath:
    return archive.with_name(f"{archive.name}!")
