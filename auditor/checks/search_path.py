import re

from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits
from auditor.loader.search import OWN_FOLDER
from auditor.model.library import Library
from auditor.prose import listed

_SYSTEM_FOLDER = re.compile(r"/(usr/)?lib(32|64)?(/swift|/\w+-linux-\w+)?/?|/System/Library/.*")


def _check(audit: Audit) -> Outcomes:
    libraries = audit.libraries(lambda library: library.format != "pe")
    if not libraries:
        yield Skip("no ELF or Mach-O library")
    for artifact, library in libraries:
        entries = library.rpath + library.runpath
        unsafe = [entry for entry in entries if not OWN_FOLDER.match(entry) and not _SYSTEM_FOLDER.fullmatch(entry)]
        if not unsafe:
            continue
        if all(entry.startswith("/") for entry in unsafe):
            harm = "Whatever lies at that path on a user's machine is loaded first."
        else:
            harm = "Libraries are searched from the current folder, where anyone may have put one."
        kinds = tuple(dict.fromkeys(_kind(entry) for entry in unsafe))
        yield Fault(
            artifact,
            library,
            declared="only the library's own folder and the system's",
            found=listed(kinds, last=" and "),
            evidence=f"{_tag(library)} {':'.join(entries)}",
            message=f"{harm} Keep only $ORIGIN or @loader_path entries.",
            subjects=kinds,
        )


def _tag(library: Library) -> str:
    if library.format == "macho":
        return "LC_RPATH"
    if library.runpath:
        return "RUNPATH"
    return "RPATH"


def _kind(entry: str) -> str:
    if not entry:
        return "an empty entry"
    if entry.startswith("/"):
        return "a build-machine folder"
    return "a relative entry"


RULE = Rule(
    id="search-path",
    severity="warning",
    summary="a library's search path has an empty, relative or build-machine entry",
    checks="Every entry of RPATH, RUNPATH and LC_RPATH must start at the library's own folder, or be a system folder.",
    why="An empty or relative entry loads code from the current folder. "
    "A build machine's folder overrides the user's setup.",
    example="The CUDA provider of 1.19.2 has the RUNPATH `/usr/local/cuda-12.2/lib:`, which ends in an empty entry.",
    remedy="Link with the install-time search path, or clean it with patchelf or install_name_tool.",
    run=_check,
    traits=Traits(catalogues_evidence=False),
)
