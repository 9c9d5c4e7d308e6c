from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.model.library import Library
from auditor.policy import load_policy
from auditor.policy.systems import WindowsVersion
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    if not audit.libraries(_is_native_dll):
        yield Skip("no Windows library")
        return
    yield from _functions_not_read(audit)
    for artifact in audit.artifacts:
        for library in filter(_is_native_dll, artifact.libraries):
            if library.partial and library.system_calls is None:
                yield Unchecked(f"--quick does not read as far as the functions that {library.name} imports", "quick")
            yield from _lacking(artifact, library, audit.policy.systems.windows)


def _functions_not_read(audit: Audit) -> Outcomes:
    """A configuration may add a Windows version, but the readers keep only the functions of rules/systems.toml."""
    for windows in audit.policy.systems.windows:
        unread = [
            name for name in windows.lacks_functions if name not in load_policy().watched_symbols.windows_functions
        ]
        if unread:
            yield Unchecked(
                f"imports of {listed(unread)} are not read, as rules/ does not name them", "function-unread"
            )


def _is_native_dll(library: Library) -> bool:
    return library.format == "pe" and not library.managed


def _lacking(artifact: Artifact, library: Library, versions: tuple[WindowsVersion, ...]) -> Outcomes:
    dlls: list[str] = []
    functions: list[str] = []
    lost = []
    beside = artifact.names_beside(library)
    for windows in versions:
        lacking_dlls, lacking_functions = windows.lacking(library, beside)
        if lacking_dlls or lacking_functions:
            lost.append(windows.name)
        dlls += lacking_dlls
        functions += lacking_functions
    if not lost:
        return

    # 126 is "module not found" and 127 "procedure not found". The loader looks for modules first.
    sentences = [f"Loading fails with error {126 if dlls else 127} on {listed(lost, last=' and ')}."]
    if dlls:
        sentences.append("Delay-load it.")
    if functions:
        sentences.append(f"Look {listed(functions, last=' and ')} up with GetProcAddress.")
    yield Fault(
        artifact,
        library,
        declared="loads on the Windows versions in use",
        found=f"a hard import of {listed(dlls + functions)}",
        message=" ".join(sentences),
        subjects=(*sorted({name.lower() for name in dlls}), *sorted(set(functions))),
    )


RULE = Rule(
    id="windows-floor",
    severity="warning",
    summary="a hard import is missing from a Windows version in use",
    checks="Hard imports of DLLs, and of functions by any DLL or API set, against what each Windows version in "
    "rules/systems.toml lacks, whatever ORT declared. "
    "Delay imports, and DLLs shipped beside the library, are no finding.",
    why="Servers stay on one Windows version for years, and the whole library fails for one optional feature.",
    example="1.22.0 imports dxcore.dll, which Server 2019 lacks, and 1.15.0 SetThreadDescription, which Server 2016 "
    "lacks. 1.22.1 and 1.15.1 do not.",
    remedy="Link with /DELAYLOAD for that DLL, or look the function up with GetProcAddress, and cope with its absence.",
    run=_check,
    traits=Traits(can_be_meant=True),
)
