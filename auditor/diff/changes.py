"""What differs between two builds for one platform."""

import re
from collections import defaultdict
from collections.abc import Iterable

from auditor.analysis.artifacts import Artifact
from auditor.analysis.claims import oldest_tag
from auditor.analysis.needs import Build, nvidia_imports, target_frameworks
from auditor.checks.support.losses import lost_drivers, lost_gpus
from auditor.diff.model import Change, Size
from auditor.diff.slots import SlotFile, timeless
from auditor.model.library import Library
from auditor.model.roles import CUDA_PROVIDER, role_of, role_of_name
from auditor.model.versions import numbers
from auditor.policy import Policy

# The parts of the Universal CRT are installed together.
_UCRT = re.compile(r"^api-ms-win-crt-.*", re.IGNORECASE)
FUTURE_GPUS = "future GPUs (PTX)"


def changes_between(old: SlotFile, new: SlotFile, policy: Policy) -> list[Change]:
    """Of a file that lacks a member, only the libraries that were read are compared."""
    changes = []
    if old.artifact.complete and new.artifact.complete:
        before, after = _needs(old), _needs(new)
        for topic in before:
            if before[topic] != after[topic]:
                changes.append(Change(topic, before[topic], after[topic]))
        changes += _java_change(old.artifact, new.artifact)
        if not why_gpus_are_unknown(old) and not why_gpus_are_unknown(new):
            changes += _gpu_changes(old.build, new.build, policy)
            changes += difference("gpu-code", _gpu_code(old), _gpu_code(new))
        changes += difference("frameworks", target_frameworks(old.libraries), target_frameworks(new.libraries))
        changes += difference("libraries", _shipped(old), _shipped(new))
    imported, imports = _imports(old, policy), _imports(new, policy)
    if old.artifact.manifest.kind == new.artifact.manifest.kind == "library":
        # Two single libraries are compared whatever they are called.
        imported = dict(zip(imports, imported.values(), strict=False))
        changes = [change for change in changes if change.topic != "libraries"]
    for library in sorted(imported.keys() & imports.keys()):
        changes += difference("imports", imported[library], imports[library], library)
    return changes


def difference(topic: str, old: Iterable[str], new: Iterable[str], library: str = "") -> list[Change]:
    before = {_key(name): name for name in old}
    after = {_key(name): name for name in new}
    lost = tuple(name for key, name in before.items() if key not in after)
    gained = tuple(name for key, name in after.items() if key not in before)
    if lost or gained:
        return [Change(topic, lost, gained, library)]
    return []


def _key(name: str) -> str:
    """Windows ignores letter case."""
    return name.lower() if ".dll" in name.lower() else name


def why_gpus_are_unknown(part: SlotFile) -> str:
    if part.build.gpu and any(library.partial for library in part.libraries):
        return "was read with --quick, which leaves out GPU code"
    if part.build.targets.lacks_groups:
        return "was stored by ort-audit 0.1.0, which left out the groups of its GPU code"
    return ""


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


def _needs(part: SlotFile) -> dict[str, tuple[str, ...]]:
    build = part.build
    return {
        "cuda": ("mixed",) if build.mixed else tuple(map(str, build.cuda)),
        "cudnn": tuple(map(str, build.cudnn)),
        "tensorrt": tuple(map(str, build.tensorrt)),
        "glibc": _newest([build.glibc]),
        "glibcxx": _newest(library.glibcxx for library in part.libraries),
        "cxxabi": _newest(library.cxxabi for library in part.libraries),
        "macos": _newest([build.macos]),
        "ios": _newest(each.minimum_os for each in part.framework_slices),
        "wheel-tag": _wheel_tag(part.artifact),
    }


def _newest(versions: Iterable[str | None]) -> tuple[str, ...]:
    known = [version for version in versions if version]
    if not known:
        return ()
    return (max(known, key=numbers),)


def _wheel_tag(artifact: Artifact) -> tuple[str, ...]:
    for system, name in (("manylinux", "manylinux"), ("macosx", "macOS")):
        floor = oldest_tag(artifact.tags, system)
        if floor:
            return (f"{name} {floor.value}",)
    return ()


def _java_change(old: Artifact, new: Artifact) -> list[Change]:
    """An older saved report does not say which Java."""
    if old.manifest.java is None or new.manifest.java is None:
        return []
    return difference("java", [str(old.manifest.java)], [str(new.manifest.java)])


def _gpu_changes(old: Build, new: Build, policy: Policy) -> list[Change]:
    return difference("gpus", _served_only_by(old, new, policy), _served_only_by(new, old, policy))


def _served_only_by(one: Build, other: Build, policy: Policy) -> list[str]:
    served = []
    for gap in lost_gpus(one.targets, other.targets, policy.gpus):
        is_all_or_nothing = gap.extent == "none" and one.targets.serves(gap.gpu)
        served.append(str(gap.gpu) if is_all_or_nothing else f"some kernels for {gap.gpu}")
    for gpu, driver in lost_drivers(one, other, policy).items():
        served.append(f"{gpu} with a driver before {driver}")
    if one.targets.serves_future_gpus and not other.targets.serves_future_gpus:
        served.append(FUTURE_GPUS)
    return served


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
        found[_key(timeless(library.name))].update(_import_name(name, library, shipped) for name in names)
    return {library: sorted(names, key=lambda name: (name.lower(), name)) for library, names in found.items()}


def _import_name(name: str, importer: Library, shipped: set[str]) -> str:
    if timeless(name) in shipped or role_of_name(name):
        shown = timeless(name)
    else:
        shown = _UCRT.sub("api-ms-win-crt-*.dll", name)
    if name in importer.delay_imports and name not in importer.imports:
        return f"{shown} (delayed)"
    return shown
