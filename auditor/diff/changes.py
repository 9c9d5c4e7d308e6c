"""What differs between two builds for one platform."""

import re
from collections import defaultdict

from auditor.analysis.artifacts import Artifact
from auditor.analysis.needs import nvidia_imports
from auditor.compare.kinds import Change, Upgrade, difference, name_key
from auditor.compare.topics import changes
from auditor.diff.model import Size
from auditor.diff.slots import SlotFile, timeless
from auditor.model.library import Library
from auditor.model.roles import CUDA_PROVIDER, role_of, role_of_name
from auditor.policy import Policy

# The parts of the Universal CRT are installed together.
_UCRT = re.compile(r"^api-ms-win-crt-.*", re.IGNORECASE)


def changes_between(old: SlotFile, new: SlotFile, policy: Policy) -> list[Change]:
    """The topics, and then details that are never a loss. Of a file that lacks a member, only the imports."""
    found = []
    are_single = old.artifact.manifest.kind == new.artifact.manifest.kind == "library"
    if old.artifact.complete and new.artifact.complete:
        found += changes(Upgrade(old.build, new.build, policy))
        if not old.build.unread_gpus and not new.build.unread_gpus:
            found += difference("gpu-code", _gpu_code(old), _gpu_code(new))
        if not are_single:
            found += difference("libraries", _shipped(old), _shipped(new))
    imported, imports = _imports(old, policy), _imports(new, policy)
    if are_single:
        # Two single libraries are compared whatever they are called.
        imported = dict(zip(imports, imported.values(), strict=False))
    for library in sorted(imported.keys() & imports.keys()):
        found += difference("imports", imported[library], imports[library], library)
    return found


def size_of(olds: list[SlotFile], news: list[SlotFile]) -> Size | None:
    """Of siblings, the largest on each side."""
    parts = olds + news
    if all(part.artifact.size and _is_for_one_platform(part.artifact) for part in parts):
        return Size("file", max(part.artifact.size for part in olds), max(part.artifact.size for part in news))
    if all(part.artifact.complete for part in parts):
        return Size("libraries", max(map(_size_of_libraries, olds)), max(map(_size_of_libraries, news)))
    return None


def _is_for_one_platform(artifact: Artifact) -> bool:
    return len(set(map(artifact.platform_of, artifact.libraries))) <= 1


def _size_of_libraries(part: SlotFile) -> int:
    return sum(library.size for library in part.libraries)


def _gpu_code(part: SlotFile) -> list[str]:
    targets = part.build.targets
    return [*targets.labels("cubin"), *(f"PTX {label}" for label in targets.labels("ptx"))]


def _shipped(part: SlotFile) -> list[str]:
    return sorted({timeless(library.name) for library in part.libraries})


def _imports(part: SlotFile, policy: Policy) -> dict[str, list[str]]:
    shipped = set(_shipped(part))
    found: dict[str, set[str]] = defaultdict(set)
    for library in part.libraries:
        names = {*library.imports, *library.delay_imports, *library.pinvokes}
        preloads = part.artifact.manifest.preloads if role_of(library) == CUDA_PROVIDER else ()
        names.update(each.name for each in nvidia_imports(library, policy.nvidia, preloads))
        found[name_key(timeless(library.name))].update(_import_name(name, library, shipped) for name in names)
    return {library: sorted(names, key=lambda name: (name.lower(), name)) for library, names in found.items()}


def _import_name(name: str, importer: Library, shipped: set[str]) -> str:
    if timeless(name) in shipped or role_of_name(name):
        shown = timeless(name)
    else:
        shown = _UCRT.sub("api-ms-win-crt-*.dll", name)
    if name in importer.delay_imports and name not in importer.imports:
        return f"{shown} (delayed)"
    return shown
