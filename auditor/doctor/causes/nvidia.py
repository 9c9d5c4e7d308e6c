"""Why NVIDIA's libraries were not found: never installed, in another major, or off the loader's path."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import NamedTuple

from auditor.choose.install import PRELOAD
from auditor.doctor import remedies
from auditor.doctor.context import Context
from auditor.doctor.discovery.walk import walk_without_caches
from auditor.doctor.host.folders import pip_folders, searched_files, toolkit_folders
from auditor.doctor.results import Cause, Step
from auditor.loader.walk import ABSENT, Link, Load, true_identity
from auditor.policy.declarations import TOPIC_NAMES
from auditor.policy.nvidia import Family, NvidiaLibrary
from auditor.prose import listed
from auditor.records import record

_FAMILIES: tuple[Family, ...] = ("cuda", "cudnn", "tensorrt")
# The libraries whose presence shows that a major of the family is installed.
_TELLING_STEMS = {"cuda": ("cudart", "cublas", "cublaslt"), "cudnn": ("cudnn",), "tensorrt": ("nvinfer",)}


@record
class AbsentImport:
    """An import of one of NVIDIA's libraries that the loader does not resolve."""

    link: Link
    library: NvidiaLibrary


class _NvidiaFile(NamedTuple):
    path: PurePath
    # What its name says that it is.
    named: NvidiaLibrary


class NvidiaInventory:
    """NVIDIA's libraries wherever they are usually put on a machine, whether or not a loader looks there."""

    def __init__(self, context: Context) -> None:
        self._context = context

    @cached_property
    def _by_stem(self) -> dict[str, list[_NvidiaFile]]:
        by_stem = defaultdict(list)
        for path in _files_to_consider(self._context):
            if named := self._context.host.policy.nvidia.identify(path.name):
                by_stem[named.stem].append(_NvidiaFile(path, named))
        return by_stem

    def exactly(self, wanted: NvidiaLibrary) -> PurePath | None:
        key = self._context.search.key
        for file in self._by_stem[wanted.stem]:
            if key(file.path.name) == key(wanted.name) and self._identity(file) == file.named:
                return file.path
        return None

    def other_major(self, wanted: NvidiaLibrary) -> PurePath | None:
        for file in self._by_stem[wanted.stem]:
            if file.named.majors and file.named.majors != wanted.majors and self._identity(file):
                return file.path
        return None

    def majors(self, family: Family) -> list[int]:
        majors: set[int] = set()
        for stem in _TELLING_STEMS.get(family, ()):
            for file in self._by_stem[stem]:
                if identity := self._identity(file):
                    majors |= identity.majors
        return sorted(majors)

    def _identity(self, file: _NvidiaFile) -> NvidiaLibrary | None:
        """What the file really is. None for one that this process could not load."""
        library_cache = self._context.library_cache
        if not library_cache.locate(file.path):
            return None
        library = library_cache.slice_for(file.path, self._context.search.cpu)
        if not library:
            return None
        return true_identity(self._context.host.policy.nvidia, file.path.name, library) or file.named


def absent_nvidia(context: Context, load: Load) -> list[AbsentImport]:
    absent = []
    for link in load.faults:
        library = context.host.policy.nvidia.identify(link.node.name)
        if link.node.state in ABSENT and library and library.family != "other":
            absent.append(AbsentImport(link, library))
    return absent


def mark_whereabouts(context: Context, inventory: NvidiaInventory, load: Load) -> None:
    """Notes in the tree where the machine has an absent library, or another major of it."""
    for absent in absent_nvidia(context, load):
        if absent.link.module:
            continue
        node = absent.link.node
        if file := inventory.exactly(absent.library):
            node.state = "elsewhere"
            node.path = context.host.spell(file)
        elif file := inventory.other_major(absent.library):
            node.state = "other-major"
            node.path = context.host.spell(file)
            node.detail = ""


def nvidia_causes(context: Context, inventory: NvidiaInventory, load: Load) -> Iterator[Cause]:
    absent = absent_nvidia(context, load)
    yield from _toolkit(context, inventory, load, [each for each in absent if each.library.family != "driver"])
    for each in absent:
        if each.library.family == "driver" and not each.link.node.late:
            yield _driver(context, inventory, load, each)
            break


def _toolkit(context: Context, inventory: NvidiaInventory, load: Load, absent: list[AbsentImport]) -> Iterator[Cause]:
    installed = [each for each in absent if inventory.exactly(each.library)]
    lacking = [each for each in absent if not inventory.exactly(each.library)]
    if not _all_late(lacking):
        # Where something must be installed first, the search path is a question for the next run.
        yield _completed(_not_installed(context, inventory, _libraries(absent)), load, absent)
        return
    if installed:
        yield _completed(_not_searched(context, inventory, load, _libraries(installed)), load, installed)
    if lacking:
        yield _completed(_not_installed(context, inventory, _libraries(lacking)), load, lacking)


def _libraries(absent: Sequence[AbsentImport]) -> list[NvidiaLibrary]:
    return list(dict.fromkeys(each.library for each in absent))


def _all_late(absent: Sequence[AbsentImport]) -> bool:
    return all(each.link.node.late for each in absent)


def _completed(cause: Cause, load: Load, absent: Sequence[AbsentImport]) -> Cause:
    """Adds what the links tell: a library under another major's name, and whether the load needs any of them."""
    message = cause.message
    renamed = [each.link.node for each in absent if each.link.module]
    if renamed:
        message += f" {renamed[0].path} is {renamed[0].detail} under another major's name, which the loader refuses."
        message += " Remove every such link or copy."
    if _all_late(absent):
        lacks_cudnn = any(each.library.family == "cudnn" for each in absent)
        example = " (Conv needs cuDNN)" if lacks_cudnn else ""
        message += f" That does not stop the load, but a model that needs them{example} fails when it runs."
        cause = replace(cause, rule="late-library", severity="warning")
    return replace(cause, message=message, member=load.module.name)


def _driver(context: Context, inventory: NvidiaInventory, load: Load, absent: AbsentImport) -> Cause:
    importer, name = absent.link.importer, absent.library.name
    message = f"{importer.name} needs {name}, which comes with NVIDIA's driver and not with CUDA."
    message += " The loader does not find it."
    if name not in importer.library.imports:
        message += " This release opens it as it starts, and crashes without it."
    remedy = remedies.INSTALL_DRIVER
    if file := inventory.exactly(absent.library):
        remedy = remedies.extend_search(context.host, [file.parent])
    return Cause("driver", message, (remedy,), member=load.module.name, needed=name, found="nothing")


def _not_installed(context: Context, inventory: NvidiaInventory, wanted: Sequence[NvidiaLibrary]) -> Cause:
    lacking = [library for library in wanted if not inventory.exactly(library)]
    sentences: list[str] = []
    needed, found = [], []
    in_another_major: list[Family] = []
    for family in _FAMILIES:
        members = [library for library in lacking if library.family == family]
        if not members:
            continue
        major = remedies.major_of(members[0], context.cuda)
        name = f"{TOPIC_NAMES[family]} {major or ''}".strip()
        have = inventory.majors(family)
        opening = f"It needs {name}" if sentences else f"This build needs {name}"
        if major in have:
            sentences.append(f"{opening}, and yours lacks {listed(library.name for library in members)}.")
        elif have:
            sentences.append(f"{opening} and you have {listed(have, last=' and ')}.")
            in_another_major.append(family)
        else:
            sentences.append(f"{opening}, which is not installed.")
        needed.append(name)
        found.append(f"{TOPIC_NAMES[family]} {listed(have)}" if have else f"no {TOPIC_NAMES[family]}")

    # Wheels of two majors share their folders, so a whole set is installed.
    to_install = wanted if "cuda" in in_another_major else lacking
    steps = [*_builds_that_fit(context, inventory, in_another_major), remedies.install_nvidia(context, to_install)]
    rule = f"{in_another_major[0]}-major" if in_another_major else "library-missing"
    return Cause(rule, " ".join(sentences), remedies.either(*steps), needed=listed(needed), found=listed(found))


def _builds_that_fit(context: Context, inventory: NvidiaInventory, in_another_major: Sequence[Family]) -> list[Step]:
    """Another build, for the CUDA and cuDNN that the machine has. Failing that, one for its CUDA."""
    if "cuda" not in in_another_major and "cudnn" not in in_another_major:
        return []
    cuda = max(inventory.majors("cuda"), default=context.cuda)
    steps = remedies.other_build(context, cuda, inventory.majors("cudnn"))
    if not steps and "cuda" in in_another_major:
        return remedies.other_build(context, cuda)
    return steps


def _not_searched(context: Context, inventory: NvidiaInventory, load: Load, wanted: Sequence[NvidiaLibrary]) -> Cause:
    files = [file for file in map(inventory.exactly, wanted) if file]
    folders = [file.parent for file in files]
    rule = "not-searched"
    message = f"The loader does not look where these are installed: {listed(file.name for file in files)}."
    steps = [remedies.extend_search(context.host, folders)]
    if python := context.install.python:
        if not context.preload and _preloading_helps(context, load, wanted):
            rule = "preload"
            message += " preload_dlls() is needed to find them."
            text = "Call it before the first session. If the program already does, all is well: pass --preload."
            steps.insert(0, Step(text, PRELOAD))
        elif python.preload_folders is None:
            since = context.host.policy.releases.python.preload_dlls.since
            message += f" This release has no preload_dlls(), which came with {since}."
        else:
            message += " This build's preload_dlls() does not find them either."
        if all(folder.parts[-2:] == ("torch", "lib") for folder in folders):
            steps.append(Step("Have PyTorch load its copies first:", ("import torch", "import onnxruntime")))
    if context.host.system == "linux" and context.install.folder in folders:
        message += " Linux does not search a provider's own folder."
    return Cause(rule, message, remedies.either(*steps), needed="on the loader's path", found="elsewhere")


def _preloading_helps(context: Context, load: Load, wanted: Sequence[NvidiaLibrary]) -> bool:
    again = next(each for each in context.simulate(context.preloaded()) if each.module == load.module)
    return not any(absent.library in wanted for absent in absent_nvidia(context, again))


def _files_to_consider(context: Context) -> list[PurePath]:
    install, host = context.install, context.host
    folders = []
    if install.python:
        folders += pip_folders(host, install.python.site_packages)
    folders.append(install.folder)
    if install.program_folder:
        folders.append(install.program_folder)
    if install.python and install.program_folder:
        # Conda's folders, on Linux and on Windows.
        folders += [install.program_folder.parent / "lib", install.program_folder / "Library" / "bin"]
    files = []
    for folder in folders + toolkit_folders(host):
        files += host.entries(folder)
    files += searched_files(host)
    if host.image:
        # All its names are at hand, so no usual place need be guessed.
        for contents in walk_without_caches(host, host.path("/")):
            names = sorted(name for name in contents.files if name.startswith("lib") and ".so" in name)
            files += [host.path(contents.folder) / name for name in names]
    return files
