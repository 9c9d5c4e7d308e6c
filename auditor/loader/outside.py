"""What is known of the libraries in a process that have no file at hand, and of the program that opens it all."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cache, cached_property
from typing import Literal, NamedTuple

from auditor.loader.search import base_name
from auditor.model.library import Library
from auditor.model.python_modules import ModuleTag
from auditor.model.roles import JNI, NODE, PYTHON, role_of, role_of_name
from auditor.model.versions import is_later_minor, numbers
from auditor.policy import Policy
from auditor.policy.declarations import TOPIC_NAMES, is_among
from auditor.policy.linking import Supplied
from auditor.policy.nvidia import NvidiaLibrary
from auditor.policy.symbols import symbol_table
from auditor.prose import listed
from auditor.records import record

_C_LIBRARY = "libc.so.6"
_USUAL_IMPORTS = ("libdl.so.2", "libpthread.so.0", "librt.so.1", "libm.so.6", "libgcc_s.so.1", "libstdc++.so.6")
_LINUX_TABLES = ("glibc", "gcc")
# The tables were read from the libraries for these. Another CPU's have helpers of their own, such as __aeabi_idiv.
_CPUS_IN_TABLES = ("x64", "arm64")
_RESERVED = re.compile(r"_(?!Z|Py)")
_FAMILY_NAMES = {"GLIBC": "glibc ", "MSVC": "Visual C++ runtime "}

_PROGRAM_OF_ROLE = {PYTHON: "python", NODE: "node", JNI: "java"}


class Lookup(NamedTuple):
    """Whether something defines a symbol."""

    defines: Literal["yes", "unknown", "no"]
    # For unknown: what might. For no, where more can be said: such as "not in Python 3.11".
    why: str = ""


class _Known(NamedTuple):
    """What rules/ says of one library."""

    table: str
    nvidia: NvidiaLibrary | None
    # Patterns for all that it defines. Empty where that is not known.
    defines: tuple[str, ...]
    is_the_systems: bool


YES, NO = Lookup("yes"), Lookup("no")


def best(lookups: Iterable[Lookup]) -> Lookup:
    """One yes is enough, and no more are asked for."""
    found = NO
    for lookup in lookups:
        if lookup.defines == "yes":
            return lookup
        if found.defines == "no" and lookup != NO:
            found = lookup
    return found


def program_that_opens(library: Library, usual: str) -> str:
    """`usual` is the one of its package, for a library that does not show its own."""
    if role_of(library) in _PROGRAM_OF_ROLE:
        return _PROGRAM_OF_ROLE[role_of(library)]
    if library.name.endswith(".node"):
        return "node"
    if any(name.startswith(("PyInit_", "PyModExport_")) for name in library.exports or ()):
        return "python"
    return "native" if library.refuses_dlopen else usual


@record(kw_only=True)
class Outside:
    policy: Policy
    system: str
    cpu: str
    # A key of [programs] in rules/linking.toml.
    program: str
    package: str = ""
    # The oldest that must do, by family: GLIBC, GLIBCXX, CXXABI, MSVC, cuda and cudnn. Without one, any will do.
    floors: Mapping[str, str] = field(default_factory=dict)
    # Such as 3.11 or 3.13t. Empty where it is not known.
    python: str = ""
    # What the package's own code loads first, for all to use.
    preloads: tuple[str, ...] = ()
    # Whether ORT is loaded from elsewhere, and offers what a provider takes from providers_shared.
    has_ort: bool = False
    # The packages that are installed with it and may put anything into the process.
    unknown_packages: tuple[str, ...] = ()

    def in_process(self, libraries: Iterable[str]) -> list[str]:
        """These, those that the program has loaded, and all that they are known to bring."""
        names = [*libraries, *self.preloads]
        if self.system == "linux":
            names += [_C_LIBRARY, *self.policy.linking.programs[self.program].loads]
            for name in names:
                names += [each for each in self.policy.linking.brings.get(name, ()) if each not in names]
        return list(dict.fromkeys(names))

    def is_runtime(self, library: str) -> bool:
        """Whether all is known of it: its symbols, and the libraries that it imports."""
        return self.system == "linux" and self._known(library).table in _LINUX_TABLES

    def supplies(self, library: str) -> bool:
        """Whether a library that was not found may be there all the same."""
        known = self._known(library)
        is_declared = any(row.has(library) for row in self._supplied)
        return bool(known.is_the_systems or known.nvidia or is_declared or self.unknown_packages)

    def bound_to(self, library: str, name: str) -> Lookup:
        """For an import that names its library, as a symbol version does too. So the linker once saw it there.

        That is enough where there is no table, and on Linux, where glibc-floor judges the version.
        """
        known = self._known(library)
        # No table has ordinals.
        if name.startswith("#"):
            return YES
        if known.table and known.table not in _LINUX_TABLES:
            return self._in_table(known.table, library, name)
        return self._in_nvidias(known.nvidia, name) if known.nvidia else YES

    def in_library(self, library: str, name: str) -> Lookup:
        """For an import that any library may define."""
        known = self._known(library)
        if known.table:
            lookup = self._in_table(known.table, library, name)
            # The tables are glibc's. Beside musl and on Android, a library of the same name may have more.
            if lookup == YES or self.system == "linux" or known.table not in _LINUX_TABLES:
                return lookup
        if known.defines and is_among(name, known.defines):
            return self._in_nvidias(known.nvidia, name) if known.nvidia else YES
        if known.defines:
            return self._in_what_it_may_bring(library, name)
        if known.is_the_systems:
            return self._in_system(name)
        return Lookup("unknown", library)

    @cached_property
    def _known(self) -> Callable[[str], _Known]:
        """Each symbol asks about the same few libraries."""
        return cache(self._look_up)

    def _look_up(self, library: str) -> _Known:
        linking, nvidia = self.policy.linking, self.policy.nvidia.identify(library)
        rows = [row for row in self._supplied if row.has(library)]
        defines = tuple(pattern for row in rows for pattern in row.defines)
        if nvidia or role_of_name(library):
            defines += linking.nvidia_names if nvidia else linking.ort_names
        elif not all(row.defines for row in rows):
            defines = ()
        return _Known(
            linking.table_of(base_name(library)), nvidia, defines, self.policy.systems.provides(self.system, library)
        )

    def in_program(self, name: str) -> Lookup:
        program = self.policy.linking.programs[self.program]
        declared = [pattern for row in self._supplied if not row.libraries for pattern in row.defines]
        of_ort = self.policy.linking.ort_names if self.has_ort else ()
        if is_among(name, (*program.defines, *declared, *of_ort)):
            return YES
        return self._in_table(program.table, "", name) if program.table else NO

    def in_anything_else(self, name: str) -> Lookup:
        if self.unknown_packages:
            return Lookup("unknown", listed(self.unknown_packages, 2, " or "))
        if self.system != "linux":
            return self._in_system(name)
        if self.cpu not in _CPUS_IN_TABLES and _RESERVED.match(name):
            return Lookup("unknown", f"the runtime for {self.cpu}")
        return NO

    @cached_property
    def _supplied(self) -> list[Supplied]:
        return self.policy.linking.supplied_to(self.package)

    def _in_system(self, name: str) -> Lookup:
        return NO if is_among(name, self.policy.linking.never_the_systems) else Lookup("unknown", "the system")

    def _in_what_it_may_bring(self, library: str, name: str) -> Lookup:
        """Its own names are known, but not which parts of the C and C++ runtime it imports."""
        if self.system == "linux" and best(self.in_library(part, name) for part in _USUAL_IMPORTS) == YES:
            return Lookup("unknown", library)
        return NO

    def _in_nvidias(self, library: NvidiaLibrary, name: str) -> Lookup:
        nvidia, maker = self.policy.nvidia, TOPIC_NAMES.get(library.family)
        if not nvidia.has_table(library):
            return YES
        since, floor = nvidia.first_release(library, name), self.floors.get(library.family, "")
        if not since:
            return Lookup("unknown", f"a newer {maker}")
        if is_later_minor(since, floor):
            return Lookup("no", f"not in {maker} {floor} (it came with {since})")
        return YES

    def _in_table(self, table: str, library: str, name: str) -> Lookup:
        if table == "python":
            return self._in_python(ModuleTag.of("", [library]).python or self.python, name)
        if table == "node":
            return self._in_node(name)
        known = symbol_table(table)
        group = known.group_of(library.lower(), name)
        if group is None and table == "msvc":
            return self._in_no_known_msvc(library)
        if group is None:
            return NO
        family, _, since = group.since.partition("_")
        floor = self.floors.get(family)
        if floor and numbers(since) > numbers(floor):
            label = _FAMILY_NAMES.get(family, f"{family}_")
            return Lookup("no", f"not in {label}{floor}" + ("" if table == "msvc" else f" (it came with {since})"))
        return YES

    def _in_no_known_msvc(self, library: str) -> Lookup:
        known, floor = symbol_table("msvc"), self.floors.get("MSVC")
        is_covered = self.cpu == "x64" and library.lower() in known.libraries
        if is_covered and floor and numbers(floor) <= numbers(known.releases[-1]):
            return Lookup("no", f"not in Visual C++ runtime {floor}")
        # The names of C++ differ by CPU, so on another one this says nothing.
        return Lookup("unknown", "a newer Visual C++ runtime") if is_covered else YES

    def _in_python(self, python: str, name: str) -> Lookup:
        if not is_among(name, self.policy.linking.python_names):
            return NO
        known = symbol_table("python")
        group = known.group_of("python", name)
        if python not in known.releases:
            return YES if group else Lookup("unknown", f"Python {python}".strip())
        if group and python in group.releases:
            return YES
        later = [each for each in (group.releases if group else ()) if numbers(each) > numbers(python)]
        is_new = group is not None and later and later[0] == group.releases[0]
        return Lookup("no", f"not in Python {python}" + (f" (it came with {later[0]})" if is_new else ""))

    def _in_node(self, name: str) -> Lookup:
        known = symbol_table("node")
        # On Windows a name of C++ starts so, and is V8's or Node's own.
        if known.group_of("node", name) or name.startswith((*known.others, "?")):
            return YES
        return Lookup("no", "no part of Node-API") if name.startswith(("napi_", "node_api_")) else NO
