"""What a C or C++ program asks of a package: import libraries, install names and a header that fit its libraries."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import QUICK, Fault, Outcomes, Unchecked
from auditor.checks.formats import MOST_SYMBOLS, subjects_of
from auditor.loader.search import OWN_FOLDER
from auditor.model.library import Library
from auditor.model.package_paths import PackagePaths
from auditor.model.roles import CORE, role_of
from auditor.model.symbols import ImportLibrary
from auditor.model.versions import numbers
from auditor.prose import listed


def import_library_faults(artifact: Artifact) -> Outcomes:
    """Only one with a DLL of its own name is judged. Others stand for DLLs that users get elsewhere."""
    dlls = defaultdict(list)
    for library in artifact.libraries:
        if library.format == "pe" and not library.managed:
            dlls[library.name.lower()].append(library)
    if artifact.quick and dlls and any(path.lower().endswith(".lib") for path in artifact.manifest.files):
        yield Unchecked("--quick does not read import libraries", QUICK)
    for stub in artifact.manifest.import_libraries:
        name = posixpath.basename(stub.path)[: -len(".lib")].lower() + ".dll"
        nearest = _nearest(stub.path, dlls.get(name, []))
        # Where bin/x64 and bin/x86 lie as far from lib/x64, the one that fits is meant.
        misfits = [next(_misfits(stub, dll), None) for dll in nearest]
        if misfits and all(misfits) and (misfit := misfits[0]):
            found, harm, subjects = misfit
            yield Fault(
                artifact,
                member=stub.path,
                platform=artifact.platform_of(nearest[0]),
                declared=f"the import library of {nearest[0].name}",
                source="by its name",
                found=found,
                message=f"{harm} Take both files from one build.",
                subjects=subjects,
            )


def _misfits(stub: ImportLibrary, dll: Library) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """What was found, its harm and its subjects."""
    no_link = "A program does not link against it."
    names = [name for each in stub.imports if each.library.lower() == dll.name.lower() for name in each.names]
    if not stub.imports:
        yield "an empty or damaged file", no_link, ("import library",)
    elif not names:
        others = tuple(each.library for each in stub.imports)
        yield f"that of {listed(others, 3)}", "A program does not link against it, or asks for another DLL.", others[:3]
    elif stub.arch and stub.arch not in dll.cpus:
        yield f"one for {stub.arch}, and a DLL for {dll.arch}", no_link, (stub.arch,)
    elif dll.symbols and dll.symbols.exports is not None:
        if absent := [name for name in names if not dll.symbols.defines(name)]:
            found = f"it names {listed(absent, MOST_SYMBOLS)}, which the DLL does not export"
            yield found, "A program that calls one links, and does not start.", subjects_of(absent)
        if role_of(dll) and (unlisted := [name for name in dll.exports or () if name not in stub.entry_points]):
            found = f"it lacks {listed(unlisted, MOST_SYMBOLS)}, which the DLL exports"
            yield found, "A program that calls one does not link.", subjects_of(unlisted)


def install_name_faults(artifact: Artifact) -> Outcomes:
    """A program imports the install name of the dylib that it was linked against.

    Only an archive is linked against: .NET, Java and Python load the core by its path. The same fault in an ELF file
    is a dangling-reference, which users' waivers name.
    """
    if artifact.manifest.kind != "archive" or not artifact.official:
        return
    paths = PackagePaths(artifact.manifest)
    for library in artifact.libraries:
        name = library.soname
        if library.format != "macho" or role_of(library) != CORE or not name:
            continue
        if not name.startswith("@rpath/") and not OWN_FOLDER.match(name):
            found = "a path that leads out of the package"
        elif not paths.holds(posixpath.join(library.folder, name.partition("/")[2])):
            found = "no such file"
        else:
            continue
        yield Fault(
            artifact,
            library,
            declared=f"a file for {name}",
            source="its install name",
            found=found,
            message="A program that links against it does not start, as it imports this name. Ship the file or a link.",
            subjects=(name,),
        )


def api_version_faults(artifact: Artifact) -> Outcomes:
    """Release 1.N serves the API versions up to N."""
    cores = [each for each in artifact.libraries if role_of(each) == CORE and len(numbers(each.version or "")) > 1]
    for claim in artifact.manifest.claims:
        for core in _nearest(claim.source, cores) if claim.topic == "api" else ():
            major, served = numbers(core.version or "")[:2]
            asked = int(claim.value)
            if major != 1 or asked == served or (asked < served and not artifact.official):
                continue
            if asked > served:
                harm = "GetApi returns NULL to a program that is compiled with this header."
            else:
                harm = f"The header is of an older release, so programs cannot use what came after 1.{asked}."
            yield Fault(
                artifact,
                member=claim.source,
                declared=f"ORT_API_VERSION {served}",
                source=f"{core.name}, which is 1.{served}",
                found=f"ORT_API_VERSION {asked}",
                message=f"{harm} Take the header and the library from one release.",
                subjects=("ORT_API_VERSION",),
                severity="error" if asked > served else "warning",
            )
            break


def _nearest(path: str, libraries: list[Library]) -> list[Library]:
    """Those that share the most folders with a file."""
    depths = [len(posixpath.commonprefix([path.split("/"), library.path.split("/")])) for library in libraries]
    deepest = max(depths, default=0)
    return [library for library, depth in zip(libraries, depths, strict=True) if depth == deepest]
