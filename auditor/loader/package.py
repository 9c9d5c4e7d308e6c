"""A package as the place that the loader runs in: its own files, those of its dependencies, and nothing else."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath, PurePosixPath

from auditor.analysis.artifacts import Artifact, linux_floors
from auditor.analysis.dependencies import Companions, companions_of
from auditor.errors import BinaryError, LimitError
from auditor.loader.binding import Binder, Binding
from auditor.loader.outside import Outside, program_that_opens
from auditor.loader.search import OWN_FOLDER, Attempt, Module, Search, base_name, search_path_entries, stem_of
from auditor.loader.walk import Link, Load, Process, StepBudget
from auditor.model.filenames import oldest_python
from auditor.model.library import Library
from auditor.model.package_paths import installed_path, resolve_links
from auditor.model.platforms import HOST_CPUS, system_of
from auditor.model.python_modules import ModuleTag
from auditor.model.roles import CORE, JNI, LOADERS, PROVIDER, SHARED, role_of
from auditor.policy import Policy
from auditor.records import record

# The step that finds a library where no loader would, so that the finding can say where it is.
OUT_OF_REACH = "out of reach"
_RPATH = "@rpath/"
_OF_WINDOWS = (".dll", ".drv", ".exe", ".pyd")
_OWN_PLACE = "/0"
_NOWHERE = PurePosixPath("/system")
_PROGRAM_OF_KIND = {"wheel": "python", "npm": "node", "jar": "java", "nupkg": "dotnet"}
_DECLARED_FLOORS = {"MSVC": "msvc", "cuda": "cuda_minor", "cudnn": "cudnn_minor"}


@dataclass
class Linked:
    """How one library fares. One that several others bring in has the best outcome of those loads."""

    library: Library
    # By the name of each import.
    links: dict[str, Link] = field(default_factory=dict)
    binding: Binding | None = None
    # By an undefined symbol, a library in the package or in a dependency that defines it, and is not imported.
    unimported: dict[str, str] = field(default_factory=dict)
    # One of ORT's own libraries brings it in, so no code of the package can have loaded anything for it.
    is_loaded_by_ort: bool = False
    # Only for one that a program opens.
    load: Load | None = None

    @property
    def may_be_helped(self) -> bool:
        """Code outside ORT may first load what such a library lacks, which cannot be seen."""
        return not self.is_loaded_by_ort and not role_of(self.library)


@record
class Linkage:
    artifact: Artifact
    companions: Companions
    libraries: list[Linked]
    # Why none was linked.
    refusal: str = ""


def link_package(artifact: Artifact, given: Sequence[Artifact], policy: Policy) -> Linkage:
    companions = companions_of(artifact, given, policy)
    try:
        return Linkage(artifact, companions, _Linker(artifact, companions, policy).link())
    except LimitError as error:
        return Linkage(artifact, companions, [], str(error))


class _PackageFiles:
    """Each package lies in a folder of its own: /0 for the one that is judged, /1 and on for its dependencies."""

    def __init__(self, artifacts: Sequence[Artifact]) -> None:
        # Empty for a file that was not read as a library.
        self._slices: dict[str, list[Library]] = {}
        self._links: dict[str, str] = {}
        for place, artifact in enumerate(artifacts):
            self._add(artifact, f"/{place}")
        self._any_case = {path.lower(): path for path in self._slices if path.lower().endswith(_OF_WINDOWS)}
        self.names = {base_name(path).lower() for path in self._slices}
        self._by_name: dict[tuple[str, str], list[PurePath]] = defaultdict(list)
        for place, artifact in enumerate(artifacts):
            self._index(artifact, f"/{place}")

    def _add(self, artifact: Artifact, place: str) -> None:
        for link, target in artifact.manifest.links.items():
            self._links[_placed(artifact, place, link)] = _placed(artifact, place, target)
        for member in artifact.manifest.files:
            self._slices[_placed(artifact, place, member)] = []
        for library in artifact.libraries:
            self._slices.setdefault(_placed(artifact, place, library.path), []).append(library)

    def _index(self, artifact: Artifact, place: str) -> None:
        # Java, .NET and a dependency's own code open a library by its path. Then the loader knows its soname.
        by_soname_too = artifact.manifest.kind in ("jar", "nupkg") or place != _OWN_PLACE
        for member in dict.fromkeys([*(library.path for library in artifact.libraries), *artifact.manifest.links]):
            path = self.locate(PurePosixPath(_placed(artifact, place, member)))
            if path is None:
                continue
            for library in self._slices[str(path)]:
                for name in filter(None, (member, library.soname if by_soname_too else None)):
                    self._by_name[base_name(name).lower(), artifact.platform_of(library)].append(path)

    def named(self, name: str, platform: str) -> list[PurePath]:
        """The libraries of this name, in whatever folder."""
        return self._by_name.get((base_name(name).lower(), platform), [])

    def locate(self, path: PurePath) -> PurePath | None:
        real = resolve_links(posixpath.normpath(path), self._links) or ""
        if real not in self._slices:
            real = self._any_case.get(real.lower(), "")
        return PurePosixPath(real) if real else None

    def read(self, path: PurePath) -> list[Library]:
        slices = self._slices.get(str(path))
        if not slices:
            raise BinaryError("it could not be read")
        return slices


def _placed(artifact: Artifact, place: str, member: str) -> str:
    return f"{place}/{installed_path(member) if artifact.manifest.kind == 'wheel' else member}"


class _PackageSearch(Search):
    def __init__(self, policy: Policy, artifact: Artifact, files: _PackageFiles, platform: str, cpu: str) -> None:
        super().__init__(policy, cpu)
        self._artifact = artifact
        self._files = files
        self._platform = platform

    def key(self, name: str) -> str:
        return name.lower() if system_of(self._platform) == "win" else name

    def spell(self, path: PurePath) -> str:
        return "/".join(path.parts[2:])

    def given(self, name: str) -> str:
        return "loaded first by the package" if name in self._artifact.manifest.preloads else ""

    def candidates(self, name: str, chain: Sequence[Module], late: bool) -> Iterator[Attempt]:
        if base_name(name).lower() in self._files.names:
            yield from self._within_reach(name, chain)
        importer, namesakes = chain[-1], self._files.named(name, self._platform)
        if not namesakes or self.policy.systems.provides(importer.library.system or system_of(self._platform), name):
            return
        for path in namesakes:
            if not path.is_relative_to(_OWN_PLACE):
                yield Attempt(path, "a dependency")
            elif self._is_added_by_python(importer, path):
                yield Attempt(path, "a folder that the package adds")
            else:
                yield Attempt(path, OUT_OF_REACH)

    def _within_reach(self, name: str, chain: Sequence[Module]) -> Iterator[Attempt]:
        importer = chain[-1]
        if importer.library.format == "pe" or system_of(self._platform) == "android":
            for module in (importer, chain[0]):
                yield Attempt(module.path.parent / name, "its own folder")
        elif OWN_FOLDER.match(name):
            yield Attempt(_from_folder_of(importer, name), "its path")
        elif name.startswith(_RPATH) if importer.library.format == "macho" else "/" not in name:
            for entry in search_path_entries(chain):
                # Any other entry leads out of the package.
                folder = _from_folder_of(entry.owner, entry.text) if OWN_FOLDER.match(entry.text) else _NOWHERE
                yield Attempt(folder / name.removeprefix(_RPATH), entry.tag)

    def _is_added_by_python(self, importer: Module, path: PurePath) -> bool:
        """A wheel's Python code can add any of its folders to the DLL search. ORT's own code adds none."""
        if importer.library.format != "pe" or self._artifact.manifest.kind != "wheel":
            return False
        return not importer.role or ".libs/" in str(path)


def _from_folder_of(module: Module, path: str) -> PurePath:
    """`path` starts with $ORIGIN or @loader_path."""
    return module.path.parent / OWN_FOLDER.sub(".", path)


class _Linker:
    """Opens each library of a package as a program would."""

    def __init__(self, artifact: Artifact, companions: Companions, policy: Policy) -> None:
        self._artifact = artifact
        self._companions = companions
        self._policy = policy
        self._files = _PackageFiles([artifact, *companions.given])
        self._budget = StepBudget()
        self._modules = []
        for library in artifact.libraries:
            if not library.managed and (library.arch in HOST_CPUS or library.format == "pe"):
                self._modules.append(Module(PurePosixPath(_placed(artifact, _OWN_PLACE, library.path)), library))
        self._linked = {_key(module): Linked(module.library) for module in self._modules}

    def link(self) -> list[Linked]:
        imported = {base_name(name).lower() for module in self._modules for name in module.library.imports}
        # A program opens ORT's own libraries, and those that no other imports. Any that is left is opened last.
        for module in self._modules:
            names = {module.name.lower(), base_name(module.library.soname or "").lower()}
            if module.role or imported.isdisjoint(names):
                self._open(module)
        for module in self._modules:
            if self._linked[_key(module)].binding is None:
                self._open(module)
        for linked in self._linked.values():
            for unbound in linked.binding.undefined if linked.binding else ():
                if not unbound.library and (definer := self._any_definer(linked, unbound.name)):
                    linked.unimported[unbound.name] = definer
        return list(self._linked.values())

    def _any_definer(self, linked: Linked, symbol: str) -> str:
        """Another copy or version of a library that it does import is of no help."""
        importer = linked.library
        imported = {stem_of(name) for name in importer.imports}
        for artifact in (self._artifact, *self._companions.given):
            for library in artifact.libraries:
                self._budget.spend(1)
                fits = (library.format, library.arch) == (importer.format, importer.arch)
                if (
                    fits
                    and library.symbols
                    and library.symbols.defines(symbol)
                    and stem_of(library.name) not in imported
                ):
                    return library.name
        return ""

    def _open(self, root: Module) -> None:
        platform = self._artifact.platform_of(root.library)
        search = _PackageSearch(self._policy, self._artifact, self._files, platform, root.library.cpus[0])
        process = Process(search, self._files, self._budget)
        for module in self._opened_before(root):
            process.open(module)
            if module.role == SHARED:
                process.shared.append(module)
        load = process.open(root)
        self._linked[_key(root)].load = load
        binder = Binder(process, load, self._outside(root, platform))
        for module in load.modules:
            if linked := self._linked.get(_key(module)):
                linked.is_loaded_by_ort |= is_orts_own(self._artifact, root.library)
                self._note(linked, module, process, binder)

    def _note(self, linked: Linked, module: Module, process: Process, binder: Binder) -> None:
        links = process.links_of[module.path]
        followed = {link.node.name for link in links}
        late = [name for name in module.library.delay_imports if name not in followed]
        links += [process.resolve(name, [module], late=True) for name in late]
        for link in links:
            known = linked.links.get(link.node.name)
            if known is None or _rank(link) > _rank(known):
                linked.links[link.node.name] = link
        before = linked.binding
        if before is None or before.undefined or before.never_loaded:
            binding = binder.bind(module)
            if before is None or _shortfall(binding) < _shortfall(before):
                linked.binding = binding

    def _opened_before(self, root: Module) -> list[Module]:
        """Java opens the core before the JNI library. The core opens providers_shared before a provider."""
        if root.role != JNI and not root.role.startswith(PROVIDER):
            return []
        roles = (CORE,) if root.role == JNI else (*LOADERS, SHARED)
        first: dict[str, Module] = {}
        for module in self._modules:
            is_beside = module.library.folder == root.library.folder and module.library.arch == root.library.arch
            if is_beside and module.library.format == root.library.format and module.role in roles:
                first.setdefault(module.role, module)
        return list(first.values())

    def _outside(self, root: Module, platform: str) -> Outside:
        artifact, library = self._artifact, root.library
        floors = linux_floors(artifact, library.arch, self._policy.systems)
        for family, topic in _DECLARED_FLOORS.items():
            if topic in artifact.declared:
                floors[family] = artifact.declared[topic].value
        outside = Outside(
            policy=self._policy,
            system=library.system or system_of(platform),
            cpu=library.cpus[0],
            program=program_that_opens(library, _PROGRAM_OF_KIND.get(artifact.manifest.kind, "native")),
            package=artifact.package,
            floors=floors,
            python=ModuleTag.of(library.name, library.imports).python or oldest_python(artifact.tags),
            preloads=artifact.manifest.preloads,
            has_ort=self._companions.brings_ort,
        )
        if is_orts_own(artifact, library):
            return outside
        return replace(outside, unknown_packages=self._companions.unknown)


def is_orts_own(artifact: Artifact, library: Library) -> bool:
    """How these are loaded is known, and no dependency lends them anything."""
    return artifact.official and bool(role_of(library))


def _key(module: Module) -> tuple[PurePath, str]:
    return module.path, module.library.arch


def _rank(link: Link) -> tuple[bool, bool]:
    return link.module is not None, link.node.detail != OUT_OF_REACH


def _shortfall(binding: Binding) -> tuple[int, int]:
    return len(binding.never_loaded), len(binding.undefined)
