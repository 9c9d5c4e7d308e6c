import re
from collections import defaultdict
from collections.abc import Sequence

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import promised_platforms
from auditor.checks.base import OVER_LIMIT, QUICK, Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.checks.formats import MOST_SYMBOLS, subjects_of
from auditor.checks.formats.native import import_library_faults, install_name_faults
from auditor.checks.formats.nupkg import ort_names, unserved_systems
from auditor.loader.binding import Unbound
from auditor.loader.package import OUT_OF_REACH, Linkage, Linked, is_orts_own
from auditor.loader.search import OWN_FOLDER, base_name, stem_of
from auditor.loader.walk import Link
from auditor.model.filenames import named_like_library
from auditor.model.library import Library
from auditor.model.platforms import system_of
from auditor.model.roles import BINDINGS, LOADERS, SHARED, role_of, role_of_name
from auditor.policy import Policy
from auditor.prose import listed
from auditor.records import record

_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:[/\\]")
_SYSTEM_FOLDER = re.compile(r"/(usr/)?lib(32|64)?/")
_LIBPYTHON = re.compile(r"libpython3[\w.]*\.so[\d.]*")
# What auditwheel and delvewheel make of the name of a library that they bundle.
_BUNDLED = re.compile(r"-[0-9a-f]{8,32}\.(so|dll)")
_NOT_KNOWN = "is neither in the package nor a known system library"
_UNKNOWN_SUPPLIER = "unknown-supplier"


@record
class _Unresolved:
    name: str
    # The rest of a sentence that starts with the name.
    why: str
    # False when a user may well have the library.
    certain: bool = True
    # The dependencies that were not given, and might have it.
    may_be_in: tuple[str, ...] = ()


def _check(audit: Audit) -> Outcomes:
    if not audit.linkage:
        yield Skip("no library")
    for linkage in audit.linkage:
        artifact = linkage.artifact
        if linkage.refusal:
            yield Unchecked(f"{artifact.file}: {linkage.refusal}", OVER_LIMIT)
        judge = _LibraryJudge(linkage, audit.policy)
        for linked in linkage.libraries:
            absent = list(judge.faults(linked))
            yield from absent
            yield from _lacking_versions(artifact, linked)
            yield from _symbol_faults(artifact, linked)
            if not absent:
                yield from _left_unchecked(linkage, linked)
        for library in artifact.libraries:
            if library.managed:
                yield from _pinvokes(artifact, library)
        yield from import_library_faults(artifact)
        yield from install_name_faults(artifact)


class _LibraryJudge:
    """Judges the libraries that the loader did not find in one package."""

    def __init__(self, linkage: Linkage, policy: Policy) -> None:
        self._artifact = linkage.artifact
        self._companions = linkage.companions
        self._policy = policy
        self._by_stem = {stem_of(path): path for path in self._artifact.manifest.files if named_like_library(path)}
        links = [link for linked in linkage.libraries for link in linked.links.values()]
        self._found_by_some = {
            link.node.name for link in links if link.node.state == "found" and not _is_out_of_reach(link)
        }

    def faults(self, linked: Linked) -> Outcomes:
        library = linked.library
        fatal: list[_Unresolved] = []
        risky: list[_Unresolved] = []
        for name, link in linked.links.items():
            if unresolved := self._unresolved(linked, link):
                (fatal if unresolved.certain and name in library.imports else risky).append(unresolved)
        found = fatal + risky
        yield from self._left_to_ort(linked)
        if not found:
            return
        if fatal:
            message = "It does not load from this package. "
            message += "Ship what it imports where its loader looks, or link without it."
            if any(each.why == _NOT_KNOWN for each in fatal):
                message += " Declare what users must install under [[linking.supplied]]"
                message += ", in a row that names this package." if self._must_load_anywhere(library) else "."
            if library.format == "elf" and any(_is_out_of_reach(linked.links[each.name]) for each in fatal):
                message += " A RUNPATH that starts with $ORIGIN reaches the package's own folders."
        elif all(_is_out_of_reach(linked.links[each.name]) for each in risky):
            message = "It fails unless that library is loaded first. Put it where the importer's loader looks."
        elif dependencies := listed((name for each in risky for name in each.may_be_in), 3, " or "):
            message = f"It fails unless {dependencies} has this. Give the dependency too, and that is checked."
            message += " If users install it themselves, declare it under [[linking.supplied]]."
        else:
            message = "It fails where the user does not happen to have this. Ship it, or tell users to install it."
        yield Fault(
            self._artifact,
            library,
            declared="every import is shipped within reach, or is the system's",
            found=listed(each.name for each in found),
            evidence=listed((f"{each.name} {each.why}" for each in found), most=3, last="; "),
            message=message,
            subjects=tuple(each.name for each in found),
            severity="error" if fatal else "warning",
        )

    def _left_to_ort(self, linked: Linked) -> Outcomes:
        """A product's requirement on ORT is judged by broken-dependency."""
        if self._companions.brings_ort and not self._artifact.product and self._artifact.manifest.dependencies:
            for name, link in linked.links.items():
                if link.node.state == "missing" and role_of_name(name):
                    yield Unchecked(f"whether ORT's package has {name} is unknown; give it too", _UNKNOWN_SUPPLIER)

    def _unresolved(self, linked: Linked, link: Link) -> _Unresolved | None:
        """None when it is found, or comes from elsewhere. A file that could not be read is a problem already."""
        artifact, systems, library, name = self._artifact, self._policy.systems, linked.library, link.node.name
        if link.node.state != "missing" and not _is_out_of_reach(link):
            return None
        # Another maker's library is loaded by, or after, the one that brings in what it needs.
        if linked.may_be_helped and name in self._found_by_some and link.module:
            return None
        # Where a platform is promised, a library for another CPU is wrong-arch's to report.
        if not link.module and link.node.detail and promised_platforms(library, artifact.platforms):
            return None
        system = library.system or system_of(artifact.platform_of(library))
        if what := systems.never_installed_as(system, base_name(name)):
            return _Unresolved(name, f"is {what}")
        if _LIBPYTHON.fullmatch(name) and any("manylinux" in tag for tag in artifact.tags):
            return _Unresolved(name, "is absent from many Python installs, so manylinux forbids it")
        if systems.provides(system, name):
            return None
        if name in systems.left_to_applications:
            return _Unresolved(name, "must be packed by the application", certain=artifact.manifest.kind == "apk")
        if _ABSOLUTE.match(name):
            if (library.format == "elf" and _SYSTEM_FOLDER.match(name)) or self._is_declared(library, name):
                return None
            return _Unresolved(name, "is an absolute path outside the system")
        if "/" in name and not name.startswith(("@", "$")):
            return _Unresolved(name, "is looked for from the current folder")
        # A conda package finds the libraries of its dependencies in the prefix that they share.
        if self._policy.nvidia.identify(name) or artifact.manifest.kind == "conda":
            return None
        return self._not_in_reach(linked, link)

    def _not_in_reach(self, linked: Linked, link: Link) -> _Unresolved | None:
        library, name = linked.library, link.node.name
        if namesake := link.node.path or self._by_stem.get(stem_of(name)):
            why = f"is out of the loader's reach (the package has {namesake})"
            return _Unresolved(name, why, certain=not (linked.may_be_helped and link.module))
        unknown = () if is_orts_own(self._artifact, library) else self._companions.unknown
        if role_of_name(name):
            if (
                self._companions.brings_ort
                or unknown
                or (not self._artifact.official and self._is_declared(library, name))
            ):
                return None
            given = listed((each.package for each in self._companions.given), 2, " or ")
            return _Unresolved(name, f"is not in the package, nor in {given}" if given else "is not in the package")
        # A single file was taken out of its package, and left its neighbours there.
        is_alone = self._artifact.manifest.kind == "library"
        if OWN_FOLDER.match(name) or _BUNDLED.search(name):
            return None if is_alone else _Unresolved(name, "is not in the package")
        if self._is_declared(library, name):
            return None
        return _Unresolved(name, _NOT_KNOWN, certain=not unknown and not is_alone, may_be_in=unknown)

    def _is_declared(self, library: Library, name: str) -> bool:
        rows = self._policy.linking.supplied_to(self._artifact.package)
        return any(row.has(name) for row in rows if row.packages or not self._must_load_anywhere(library))

    def _must_load_anywhere(self, library: Library) -> bool:
        """A provider may ask users for its maker's libraries. ORT's core asks for nothing."""
        return self._artifact.official and role_of(library) in (*LOADERS, *BINDINGS, SHARED)


def _is_out_of_reach(link: Link) -> bool:
    return link.node.detail == OUT_OF_REACH


def _lacking_versions(artifact: Artifact, linked: Linked) -> Outcomes:
    lacking = [(name, version) for name, link in linked.links.items() for version in link.lacking]
    if lacking:
        yield Fault(
            artifact,
            linked.library,
            declared="the symbol versions that it needs are in the package",
            found=listed(f"{name} lacks {version}" for name, version in lacking),
            message="It was linked with another build of that library than the one beside it, so it does not load. "
            "Take both from one build.",
            subjects=tuple(version for _, version in lacking),
        )


def _symbol_faults(artifact: Artifact, linked: Linked) -> Outcomes:
    library, binding = linked.library, linked.binding
    if binding is None:
        return
    if binding.never_loaded:
        yield Fault(
            artifact,
            library,
            declared="each library whose symbol versions it needs is imported",
            found=f"no import of {listed(binding.never_loaded)}",
            message="ld.so stops the program with an assertion. Put the import back, or link without that library.",
            subjects=tuple(binding.never_loaded),
        )
    if not binding.undefined:
        return
    fatal = [each for each in binding.failures if not (linked.may_be_helped and each.name in linked.unimported)]
    undefined = sorted(binding.undefined, key=lambda each: (each.name in linked.unimported, not each.lookup.why))
    if fatal and all(each.lookup.why for each in fatal):
        message = (
            f"It fails with {_failure(library)}. Build against the oldest version promised, or promise a later one."
        )
    elif fatal:
        message = f"It fails with {_failure(library)}. Link what defines each."
        if not role_of(library) and not any(each.library for each in fatal):
            message += " Declare what its program defines under [[linking.supplied]]."
    else:
        message = "It fails unless that library is loaded first, or the function is never called. Link what it uses."
    yield Fault(
        artifact,
        library,
        declared="every symbol that it imports is defined",
        found=f"undefined: {listed((each.name for each in undefined), MOST_SYMBOLS)}",
        evidence=_evidence(undefined, linked.unimported),
        message=message,
        subjects=subjects_of(each.name for each in undefined),
        severity="error" if fatal else "warning",
    )


def _evidence(undefined: list[Unbound], unimported: dict[str, str]) -> str:
    """Symbols that fail for one reason share it."""
    names = defaultdict(list)
    for each in undefined[:MOST_SYMBOLS]:
        if each.name in unimported:
            why = f"only in {unimported[each.name]}, which it does not import"
        elif each.library:
            why = each.lookup.why or f"not in {base_name(each.library)}"
        else:
            why = each.lookup.why or "in none of its imports, nor in the program"
        names[why].append(each.name)
    return "; ".join(why if len(names) == 1 else f"{listed(its)}: {why}" for why, its in names.items())


def _failure(library: Library) -> str:
    return {"elf": '"undefined symbol"', "pe": "error 127", "macho": '"Symbol not found"'}[library.format]


def _left_unchecked(linkage: Linkage, linked: Linked) -> Outcomes:
    library = linked.library
    unchecked: Sequence[Unbound] = linked.binding.unchecked if linked.binding else ()
    if library.symbols is None or any(each.module and each.module.library.partial for each in unchecked):
        code = QUICK if linkage.artifact.quick else _UNKNOWN_SUPPLIER
        yield Unchecked(f"the symbols that {library.name} imports, or their libraries' exports, were not read", code)
    elif unchecked:
        suppliers = listed((each.lookup.why for each in unchecked), 2, " or ")
        names = listed((each.name for each in unchecked), 1)
        yield Unchecked(f"whether {suppliers} has what {library.name} imports is unknown: {names}", _UNKNOWN_SUPPLIER)


def _pinvokes(artifact: Artifact, assembly: Library) -> Outcomes:
    lost = unserved_systems(assembly)
    if lost:
        yield Fault(
            artifact,
            assembly,
            declared=f"finds ORT's library on {listed(lost, last=' and ')}",
            source="its target framework",
            found=f"P/Invoke names {listed(ort_names(assembly))}",
            message=f"The first call throws DllNotFoundException on {listed(lost, last=' and ')}. "
            'Import "onnxruntime" without a suffix ("__Internal" on iOS).',
            subjects=tuple(lost),
        )


RULE = Rule(
    id="unresolved-import",
    severity="error",
    summary="a library imports a library or a symbol that nothing supplies",
    checks="Each library is opened as its loader would open it. Every import must be in the package and within the "
    "loader's reach, or in a dependency that was given too, or be declared: the system's, NVIDIA's, the program's, or "
    "what users install themselves (`linking.supplied`). Then every strong symbol must be defined: by those files, by "
    "the oldest C and C++ runtime promised, by the Python of the tag, by Node-API, or by the declared CUDA minor. "
    "Where a dependency that was not given might supply it, a library is a warning and a symbol is unchecked. "
    "These are errors too: an absolute path outside the system, a debug or sanitizer runtime, the other C library, "
    "libpython in a "
    "manylinux wheel, a P/Invoke name that misses ORT's library, an import library that does not fit its DLL, and an "
    "archive with no file for its core's install name.",
    why="It loads on the build machine, where the library or the function lies about, and nowhere else.",
    example="Microsoft.ML.OnnxRuntime.Managed 1.24.1 names onnxruntime.dll, which .NET cannot find on Linux or macOS.",
    remedy="Ship the library beside its importer, with a search path of $ORIGIN or @loader_path. Link with -z defs.",
    run=_check,
)
