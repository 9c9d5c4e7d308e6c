"""Finds the definition of each symbol that a library imports, as `ldd -r` does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import PurePath

from auditor import limits
from auditor.loader.outside import NO, YES, Lookup, Outside, best
from auditor.loader.search import Module
from auditor.loader.walk import Link, Load, Process
from auditor.model.symbols import ImportGroup
from auditor.records import record


@record
class Unbound:
    name: str
    # The library that should have it, as the importer names it. Empty where any may.
    library: str
    lookup: Lookup
    # That library's file, where there is one.
    module: Module | None = None


@dataclass
class Binding:
    """What one library does not get. An import of a library that is absent or too old has nothing here."""

    module: Module
    undefined: list[Unbound] = field(default_factory=list)
    # Something that is not known might define these.
    unchecked: list[Unbound] = field(default_factory=list)
    # The libraries that it needs symbol versions of, and that nothing loads. ld.so stops with an assertion.
    never_loaded: list[str] = field(default_factory=list)

    @property
    def failures(self) -> list[Unbound]:
        """A function of a DLL that is loaded late fails only when it is called."""
        return [each for each in self.undefined if each.library not in self.module.library.delay_imports]

    @property
    def succeeds(self) -> bool:
        return not self.failures and not self.never_loaded


class Binder:
    """For the libraries of one load, in the process that has just opened it."""

    def __init__(self, process: Process, load: Load, outside: Outside) -> None:
        self._process = process
        self._opened = load.module
        self._outside = outside
        self._files: dict[PurePath, Module] = {}
        self._fileless: dict[str, None] = {}
        self._gather([*process.shared, load.module])

    def _gather(self, roots: list[Module]) -> None:
        """A symbol is sought in the shared libraries, in the one that was opened, and in all that those import."""
        for module in roots:
            if module.path not in self._files:
                self._files[module.path] = module
                for link in self._process.links_of.get(module.path, ()):
                    if link.module:
                        roots.append(link.module)
                    else:
                        self._fileless[link.node.name] = None

    @cached_property
    def _outsiders(self) -> list[str]:
        """The libraries in reach that have no file."""
        with_file = {module.library.soname for module in self._files.values()}
        return [name for name in self._outside.in_process(self._fileless) if name not in with_file]

    def bind(self, module: Module) -> Binding:
        if module.library.imports and not self._process.links_of.get(module.path):
            # Its imports were not followed.
            return Binding(module)
        binding = Binding(module, never_loaded=self._never_loaded(module))
        key = self._process.search.key
        links = {key(link.node.name): link for link in self._process.links_of.get(module.path, ())}
        for imports in module.library.symbols.imports if module.library.symbols else ():
            if imports.library in binding.never_loaded:
                continue
            for unbound in self._unbound(imports, links.get(key(imports.library))):
                (binding.undefined if unbound.lookup.defines == "no" else binding.unchecked).append(unbound)
        return binding

    def _never_loaded(self, module: Module) -> list[str]:
        process, outside = self._process, self._outside
        needed = dict.fromkeys(need.file for need in module.library.version_needs)
        stray = [name for name in needed if name not in module.library.imports and name not in process.loaded]
        if not stray or not process.search.checks_versions or outside.system != "linux" or outside.unknown_packages:
            return []
        links = chain.from_iterable(process.links_of.values())
        present = outside.in_process(link.node.name for link in links if not link.module)
        # Any other library might import it.
        if not all(map(outside.is_runtime, present)):
            return []
        return [name for name in stray if name not in present and not name.startswith(("ld-linux", "ld64"))]

    def _unbound(self, imports: ImportGroup, link: Link | None) -> Iterator[Unbound]:
        if link and imports.version and (link.lacking or not self._process.search.checks_versions):
            return
        provider = link.module if link else self._process.loaded.get(self._process.search.key(imports.library))
        for name in imports.names:
            lookup = self._look_for(name, imports, provider)
            if lookup != YES:
                yield Unbound(name, imports.library, lookup, provider)

    def _look_for(self, name: str, imports: ImportGroup, provider: Module | None) -> Lookup:
        if not imports.library:
            return best(self._from_anywhere(name))
        if provider is None:
            self._process.budget.spend(1)
            return self._outside.bound_to(imports.library, name)
        if not imports.version:
            return self._in_named_file(provider, name)
        # glibc takes a versioned symbol from any library, which is how libc could take over those of libdl.
        named_first = chain([provider] if provider.path in self._files else [], self._files.values())
        return self._in_files(named_first, name, imports.version)

    def _in_named_file(self, module: Module, name: str) -> Lookup:
        """A DLL may forward a function to another, which Windows then loads."""
        for _ in range(limits.LINK_HOPS):
            target = module.library.symbols.forwards.get(name) if module.library.symbols else None
            if not target:
                return self._in_files([module], name)
            dll, _, name = target.rpartition(".")
            dll += "" if "." in dll else ".dll"
            link = self._process.resolve(dll, [self._opened, module])
            if link.module is None and (link.node.state != "missing" or self._outside.supplies(dll)):
                return self._outside.bound_to(dll, name)
            if link.module is None or self._in_files([link.module], name) == NO:
                return Lookup("no", f"forwarded to {target}, which is not there")
            module = link.module
        return Lookup("no", "forwarded in a loop")

    def _from_anywhere(self, name: str) -> Iterator[Lookup]:
        yield self._in_files(self._files.values(), name)
        yield self._outside.in_program(name)
        for library in self._outsiders:
            self._process.budget.spend(1)
            yield self._outside.in_library(library, name)
        yield self._outside.in_anything_else(name)

    def _in_files(self, modules: Iterable[Module], name: str, version: str = "") -> Lookup:
        lookup = NO
        for module in modules:
            self._process.budget.spend(1)
            symbols = module.library.symbols
            if symbols is None or symbols.exports is None:
                lookup = Lookup("unknown", module.name)
            elif symbols.defines(name, version):
                return YES
        return lookup


@dataclass
class BoundLoad(Load):
    """A load, with the symbols of each library that it brought in."""

    bindings: list[Binding] = field(default_factory=list)

    @classmethod
    def of(cls, load: Load, process: Process, outside: Outside) -> "BoundLoad":
        binder = Binder(process, load, outside)
        return cls(**vars(load), bindings=[binder.bind(module) for module in load.modules])

    @property
    def succeeds(self) -> bool:
        return super().succeeds and all(each.succeeds or self.is_late(each.module) for each in self.bindings)

    def is_late(self, module: Module) -> bool:
        first = next((link for link in self.links if link.module and link.module.path == module.path), None)
        return first is not None and first.node.late
