"""What NuGet and .NET ask of a package: its folders, its dependencies and the names in its P/Invokes."""

import posixpath
import re
from collections import defaultdict
from datetime import date, timedelta

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import ort_dependencies
from auditor.checks.base import Audit, Fault, Outcomes
from auditor.checks.formats import MOST_SYMBOLS, subjects_of
from auditor.loader.package import Linkage
from auditor.model.library import Library
from auditor.model.platforms import system_of
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.policy.declarations import is_among, package_matches
from auditor.policy.entry_points import EntryPoints
from auditor.prose import listed

_NAMES_ORT = re.compile(r"(lib)?onnxruntime(\.dll|\.so|\.dylib)?", re.IGNORECASE)
_ORT_ASSEMBLY = "microsoft.ml.onnxruntime.dll"
_LINKED_STATICALLY = "__Internal"
# On Linux and macOS .NET may add lib and the system's suffix, and never drops a .dll. iOS links statically.
_FINDS = {
    "Windows": re.compile(r"onnxruntime(\.dll)?", re.IGNORECASE),
    "Linux": re.compile(r"(lib)?onnxruntime(\.so)?"),
    "macOS": re.compile(r"(lib)?onnxruntime(\.dylib)?", re.IGNORECASE),
    "Android": re.compile(r"(lib)?onnxruntime(\.so)?"),
    "iOS": re.compile(_LINKED_STATICALLY),
}
_SERVED_BY_FOLDER = {
    r"android": ("Android",),
    r"ios|maccatalyst|tvos": ("iOS",),
    r"-windows|(^|/)(net\d\d+|uap[\d.]*|win(-\w+)?)(/|$)": ("Windows",),
    r"-macos|(^|/)osx(-\w+)?(/|$)": ("macOS",),
    r"(^|/)linux(-\w+)*(/|$)": ("Linux",),
}
_SYSTEM_NAMES = {"win": "Windows", "linux": "Linux", "musl": "Linux", "osx": "macOS", "android": "Android"}
MANAGED = ["*.Managed"]


def ort_names(assembly: Library) -> list[str]:
    names = [name for name in assembly.pinvokes if _NAMES_ORT.fullmatch(name)]
    if not names and assembly.name.lower() == _ORT_ASSEMBLY and _LINKED_STATICALLY in assembly.pinvokes:
        return [_LINKED_STATICALLY]
    return names


def unserved_systems(assembly: Library) -> list[str]:
    """The systems that the assembly's folder serves, and on which none of its names finds ORT."""
    if not ort_names(assembly):
        return []
    unserved = []
    for system in _systems_served(assembly.folder.lower()):
        if not any(_FINDS[system].fullmatch(name) for name in assembly.pinvokes):
            unserved.append(system)
    return unserved


def _systems_served(folder: str) -> tuple[str, ...]:
    for pattern, systems in _SERVED_BY_FOLDER.items():
        if re.search(pattern, folder):
            return systems
    return ("Windows", "Linux", "macOS")


def pinvoke_faults(linkage: Linkage, known: EntryPoints) -> Outcomes:
    """The native libraries of a package, against the assemblies in it and in the dependencies that were given."""
    package = linkage.artifact
    assemblies = [each for owner in (package, *linkage.companions.given) for each in owner.libraries if each.managed]
    builds = defaultdict(list)
    for library in package.libraries:
        if not library.managed and library.symbols and library.symbols.exports is not None:
            builds[_module_name(library.name)].append(library)
    for module, libraries in builds.items():
        lacking = [_lacking(each, package.platform_of(each), module, assemblies) for each in libraries]
        for library, names in zip(libraries, lacking, strict=True):
            # Others often declare every platform's functions in one assembly, and call each only on its own.
            if not package.product:
                names = {name: by for name, by in names.items() if all(name in others for others in lacking)}
            names = {name: by for name, by in names.items() if not is_among(name, known.optional)}
            if names:
                yield Fault(
                    package,
                    library,
                    declared="a function for each P/Invoke",
                    source=listed(names.values(), 2),
                    found=f"no {listed(names, MOST_SYMBOLS)}",
                    message="The call throws EntryPointNotFoundException. Take both files from one build.",
                    subjects=subjects_of(names),
                )


def _lacking(library: Library, platform: str, module: str, assemblies: list[Library]) -> dict[str, str]:
    """Each function that it does not export, with the assembly that calls it."""
    lacking = {}
    for assembly in assemblies:
        if not library.symbols or _SYSTEM_NAMES.get(system_of(platform)) not in _systems_served(
            assembly.folder.lower()
        ):
            continue
        for calls in assembly.symbols.imports if assembly.symbols else ():
            for name in calls.names if _module_name(calls.library) == module else ():
                # On Windows .NET also tries the names for wide and for narrow text.
                if not any(library.symbols.defines(name + ending) for ending in ("", "W", "A")):
                    lacking[name] = assembly.name
    return lacking


def _module_name(name: str) -> str:
    return re.sub(r"^lib|\.(dll|so|dylib)$", "", name.lower())


def managed_package_absent(artifact: Artifact) -> Outcomes:
    """A package with build files for .NET brings the assembly by a dependency."""
    manifest = artifact.manifest
    if not artifact.official or package_matches(artifact.package, ["*.Managed"]):
        return
    serves_dotnet = any(re.match(r"build\w*/netstandard[^/]*/", path) for path in manifest.files)
    if serves_dotnet and not ort_dependencies(manifest) and not any(each.managed for each in artifact.libraries):
        yield Fault(
            artifact,
            member="(dependencies)",
            declared="a dependency on Microsoft.ML.OnnxRuntime.Managed",
            source="its build files for .NET",
            found="none",
            message="A .NET project that references it gets no assembly, and does not compile. Add the dependency.",
            subjects=("Managed",),
        )


def client_faults(package: Artifact, policy: Policy) -> Outcomes:
    """The next major may have come out since rules/ was written."""
    wanted, newest = package.manifest.least_client, policy.systems.dotnet.newest_nuget
    if numbers(wanted)[:1] > (newest,):
        yield Fault(
            package,
            member=package.manifest.claims[0].source,
            declared=f"a minClientVersion of at most {newest}.x",
            source="the newest NuGet that is known",
            found=wanted,
            message="Older clients refuse the package. Lower it, or raise systems.dotnet.newest_nuget in the "
            "configuration.",
            subjects=("client-too-new",),
            severity="warning" if numbers(wanted)[0] == newest + 1 else "error",
        )


def future_dates(package: Artifact, today: date) -> Outcomes:
    """The gallery allows a day, for clocks and time zones."""
    newest = package.manifest.newest_member
    if today < date.max and newest > str(today + timedelta(days=1)):
        yield Fault(
            package,
            member="(member dates)",
            declared="no member dated in the future",
            source="the NuGet gallery",
            found=f"one dated {newest}",
            message="The gallery refuses the upload. Set the build machine's clock, and pack it again.",
            subjects=("future date",),
        )


def unpicked_runtime_folders(audit: Audit, artifact: Artifact) -> Outcomes:
    folders = set()
    for path in artifact.manifest.files:
        match = re.match(r"runtimes/([^/]+)/", path)
        if match:
            folders.add(match[1])
    for runtime in sorted(folders):
        if not audit.policy.systems.dotnet.picks(runtime.lower()):
            yield Fault(
                artifact,
                member=f"runtimes/{runtime}",
                declared="a portable runtime folder, such as linux-arm64 or win-x64",
                source=".NET 8 and later",
                found=runtime,
                message=".NET never picks this folder, so its users get DllNotFoundException. Rename it.",
            )


def empty_frameworks(artifact: Artifact) -> Outcomes:
    """NuGet picks a framework's folder when it has any file, and `_._` says that it is empty on purpose."""
    if artifact.manifest.kind != "nupkg" or not artifact.product:
        return
    folders = defaultdict(list)
    for path in artifact.manifest.files:
        if re.fullmatch(r"lib/[^/]+/[^/]+", path):
            folders[posixpath.dirname(path)].append(posixpath.basename(path))
    frameworks = [posixpath.basename(folder) for folder in folders]
    # Such as net9.0-android35.0, monoandroid11.0 and xamarinios10.
    for_one_system = all(re.search(r"-|^mono|^xamarin", framework) for framework in frameworks)
    if frameworks and for_one_system and package_matches(artifact.package, MANAGED):
        yield Fault(
            artifact,
            member="lib",
            declared="an assembly for .NET on any system, such as net8.0 or netstandard2.0",
            found=f"only {listed(frameworks)}",
            message="A desktop or server project cannot use the package (NU1202). Pack the portable assemblies.",
            subjects=("portable assembly",),
        )
    for folder, names in folders.items():
        if not any(name == "_._" or name.lower().endswith((".dll", ".winmd")) for name in names):
            yield Fault(
                artifact,
                member=folder,
                declared="an assembly in each framework's folder",
                found=f"only {listed(names, 3)}",
                message="A project for this framework gets no assembly, or another framework's. Pack the assembly.",
                subjects=("assembly",),
            )
