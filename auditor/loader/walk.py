"""Follows the imports of a library from file to file, as a loader does."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Literal, NamedTuple

from auditor import limits
from auditor.errors import BinaryError, LimitError
from auditor.loader.search import Damaged, Files, Module, Search
from auditor.model.library import Library
from auditor.policy.declarations import TOPIC_NAMES
from auditor.policy.nvidia import Nvidia, NvidiaLibrary
from auditor.prose import listed

# `loaded`: the process has it already. `elsewhere`: on the machine, but not where the loader looks.
State = Literal["found", "loaded", "system", "missing", "elsewhere", "other-major", "too-old", "damaged", "unread"]
ABSENT: tuple[State, ...] = ("missing", "elsewhere", "other-major")
FATAL: tuple[State, ...] = (*ABSENT, "too-old", "damaged")
# Following an import, or trying a file, takes about as long as seeking this many symbols.
_STEPS_OF_A_FILE = 5


@dataclass
class Node:
    name: str
    state: State
    path: str = ""
    # The step of the search that found it, or what is wrong.
    detail: str = ""
    # Loaded on first use, so its absence does not fail the load.
    late: bool = False
    needs: list["Node"] = field(default_factory=list)


@dataclass
class Link:
    """One import, and what became of it."""

    importer: Module
    node: Node
    module: Module | None = None
    # The symbol versions that the importer needs and `module` lacks.
    lacking: tuple[str, ...] = ()


@dataclass
class Load:
    module: Module
    root: Node
    links: list[Link] = field(default_factory=list)
    # Those that this load brings into the process.
    modules: list[Module] = field(default_factory=list)

    @property
    def faults(self) -> list[Link]:
        return [link for link in self.links if link.node.state in FATAL]

    @property
    def succeeds(self) -> bool:
        """As far as its libraries go. Their symbols are for `binding`."""
        return all(link.node.late for link in self.faults)


class _Importer(NamedTuple):
    """A library whose imports are still to be followed."""

    # From the library that was opened to this one.
    chain: tuple[Module, ...]
    node: Node
    imports: Iterable[str]


class StepBudget:
    def __init__(self) -> None:
        self._steps = 0

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.LINKING_STEPS:
            raise LimitError(f"linking its libraries takes more than {limits.LINKING_STEPS} steps")


@dataclass
class Process:
    search: Search
    files: Files
    budget: StepBudget = field(default_factory=StepBudget)
    # By each name under which an import gets it.
    loaded: dict[str, Module] = field(default_factory=dict)
    # By the path of each library that was followed.
    links_of: dict[PurePath, list[Link]] = field(default_factory=dict)
    # The program, and what was opened with RTLD_GLOBAL. Every library may take symbols from these and their imports.
    shared: list[Module] = field(default_factory=list)

    def fork(self) -> "Process":
        return replace(self, loaded=dict(self.loaded), links_of=dict(self.links_of), shared=list(self.shared))

    def open(self, module: Module, hidden: Sequence[str] = (), late: Sequence[str] = ()) -> Load:
        """`hidden` and `late` are needs that the library's own tables do not show."""
        load = Load(module, Node(module.name, "found", self.search.spell(module.path)), modules=[module])
        self._keep(module)
        self.links_of[module.path] = []
        now = deque([_Importer((module,), load.root, (*module.library.imports, *hidden))])
        later = deque([_Importer((module,), load.root, (*module.library.delay_imports, *late))])
        self._follow(load, now, later)
        self._follow(load, later, later)
        return load

    def resolve(self, name: str, chain: Sequence[Module], late: bool = False) -> Link:
        importer, spell = chain[-1], self.search.spell
        self.budget.spend(_STEPS_OF_A_FILE)
        if module := self.loaded.get(self.search.key(name)):
            return Link(importer, Node(name, "loaded", spell(module.path), late=late), module)
        if reason := self.search.given(name):
            return Link(importer, Node(name, "system", detail=reason, late=late))
        passed_over = ""
        for candidate in self.search.candidates(name, chain, late):
            self.budget.spend(_STEPS_OF_A_FILE)
            path = self.files.locate(candidate.path)
            if not path:
                continue
            try:
                slices = self.files.read(path)
                if not slices or slices[0].format != importer.library.format:
                    raise Damaged("it is no library for this system")
            except OSError:
                passed_over = f"{spell(path)} may not be read"
                continue
            except Damaged as error:
                return Link(importer, Node(name, "damaged", spell(path), str(error), late))
            except BinaryError as error:
                return Link(importer, Node(name, "unread", spell(path), str(error), late))
            for library in slices:
                if self.search.cpu in library.cpus:
                    return Link(importer, Node(name, "found", spell(path), candidate.step, late), Module(path, library))
            passed_over = f"{spell(path)} is for {slices[0].arch}"
        if reason := self.search.supplied(name):
            return Link(importer, Node(name, "system", detail=reason, late=late))
        return Link(importer, Node(name, "missing", detail=passed_over, late=late))

    def _follow(self, load: Load, queue: deque[_Importer], later: deque[_Importer]) -> None:
        # Breadth first, as ld.so goes: what one library's RUNPATH found then serves every later importer.
        while queue:
            importer = queue.popleft()
            if len(importer.chain) > limits.LINK_HOPS or len(load.links) > limits.MEMBERS:
                raise LimitError(f"the imports of {load.module.name} are too many, or nested too deeply")
            for name in dict.fromkeys(importer.imports):
                link = self.resolve(name, importer.chain, late=queue is later)
                importer.node.needs.append(link.node)
                load.links.append(link)
                self.links_of[link.importer.path].append(link)
                is_found, step = link.node.state == "found", link.node.detail
                if self.search.checks_versions:
                    _check_versions(link, self.search.policy.nvidia)
                module = link.module
                if not module or not is_found or link.node.state == "other-major":
                    continue
                is_new = module.path not in self.links_of
                self._keep(module, name)
                if is_new:
                    load.modules.append(module)
                if is_new and self.search.follows(step):
                    at_once, on_use = self.search.parts_of(module)
                    chain = (*importer.chain, module)
                    queue.append(_Importer(chain, link.node, (*module.library.imports, *at_once)))
                    later.append(_Importer(chain, link.node, on_use))

    def _keep(self, module: Module, imported_as: str = "") -> None:
        """Note each name under which a later import gets this library."""
        self.links_of.setdefault(module.path, [])
        names = [imported_as, module.library.soname]
        if module.library.format == "pe":
            names.append(module.name)
        for name in names:
            if name:
                self.loaded.setdefault(self.search.key(name), module)


def _check_versions(link: Link, nvidia: Nvidia) -> None:
    """A library with no version table passes, and so does a weak need."""
    if not link.module or not link.module.library.version_definitions:
        return
    library = link.module.library
    offered = {*library.version_definitions, library.soname}
    lacking = []
    for need in link.importer.library.version_needs:
        if need.file == link.node.name and not need.weak and need.version not in offered:
            lacking.append(need.version)
    if not lacking:
        return
    link.lacking = tuple(lacking)
    if real := true_identity(nvidia, link.node.name, library):
        majors = listed(sorted(real.majors), last=" or ")
        link.node.state = "other-major"
        link.node.detail = f"{TOPIC_NAMES[real.family]} {majors}'s {real.name}"
    else:
        link.node.state = "too-old"
        link.node.detail = f"lacks {', '.join(lacking)}"


def true_identity(nvidia: Nvidia, name: str, library: Library) -> NvidiaLibrary | None:
    """What its soname says, where one major of an NVIDIA library was linked or copied to the name of another."""
    by_name = nvidia.identify(name)
    by_soname = nvidia.identify(library.soname or "")
    if not by_name or not by_soname or not by_name.majors or not by_soname.majors:
        return None
    if by_name.majors.isdisjoint(by_soname.majors):
        return by_soname
    return None
