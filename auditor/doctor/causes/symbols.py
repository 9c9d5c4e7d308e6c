"""Every library is found, and one lacks a symbol that another imports."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from auditor.doctor import remedies
from auditor.doctor.context import Context
from auditor.doctor.results import Cause, Step
from auditor.loader.binding import BoundLoad, Unbound
from auditor.loader.search import Module
from auditor.model.versions import numbers
from auditor.policy.declarations import TOPIC_NAMES
from auditor.prose import listed

_MOST_NAMES = 3


def symbol_causes(context: Context, load: BoundLoad) -> Iterator[Cause]:
    for binding in load.bindings:
        importer = binding.module
        by_library = defaultdict(list)
        for unbound in binding.failures:
            by_library[unbound.library].append(unbound)
        causes = [
            _older_nvidia(context, importer, each) or _undefined(context, importer, each)
            for each in by_library.values()
        ]
        causes += [_never_loaded(importer, name) for name in binding.never_loaded]
        for cause in causes:
            if load.is_late(importer):
                message = f"{cause.message} That does not stop the load, but a model that needs it fails when it runs."
                cause = replace(cause, rule="late-library", severity="warning", message=message)
            yield cause


def mark_lacking(load: BoundLoad) -> None:
    """Notes in the tree which library lacks what is imported from it."""
    failures = {binding.module.path: binding.failures for binding in load.bindings}
    for link in load.links:
        names = [each.name for each in failures.get(link.importer.path, ()) if each.library == link.node.name]
        if names and link.module:
            link.node.state, link.node.detail = "too-old", f"lacks {listed(names, _MOST_NAMES)}"


def _older_nvidia(context: Context, importer: Module, unbound: list[Unbound]) -> Cause | None:
    nvidia, file = context.host.policy.nvidia, unbound[0].module
    library = nvidia.identify(unbound[0].library)
    if not library or not file:
        return None
    needed = max((nvidia.first_release(library, each.name) for each in unbound), key=numbers)
    have = nvidia.release_of(library, file.library)
    if not have or numbers(needed) <= numbers(have):
        return None
    maker, path = TOPIC_NAMES[library.family], context.host.spell(file.path)
    steps = [Step(f"Update to {maker} {needed} or a later {needed.partition('.')[0]}.x, or put such a copy first.")]
    if importer.role and library.family == "cuda":
        steps += remedies.other_build(context, have)
    return Cause(
        "version-mismatch",
        f"{importer.name} needs {maker} {needed} for {_names(unbound)}, and {path} has only the functions of {have}.",
        remedies.either(*steps),
        member=importer.name,
        needed=f"{maker} {needed}",
        found=f"{maker} {have}",
    )


def _undefined(context: Context, importer: Module, unbound: list[Unbound]) -> Cause:
    first = unbound[0]
    remedy = _replace_importer(importer)
    if first.module:
        path = context.host.spell(first.module.path)
        message = f"{importer.name} imports {_names(unbound)} from {first.library}, and {path} has no such symbol."
        if not first.module.role:
            remedy = Step(f"That copy is older than the one that {importer.name} was built with. Update or remove it.")
    else:
        message = f"{importer.name} imports {_names(unbound)}, which nothing in the process defines."
        if first.lookup.why:
            message += f" {first.name} is {first.lookup.why}."
    return Cause("unresolved-import", message, (remedy,), member=importer.name, needed=_names(unbound), found="nothing")


def _never_loaded(importer: Module, name: str) -> Cause:
    message = f"{importer.name} needs symbol versions of {name}, and does not import it. ld.so stops with an assertion."
    remedy = (_replace_importer(importer),)
    return Cause("unresolved-import", message, remedy, member=importer.name, needed=name, found="nothing")


def _replace_importer(importer: Module) -> Step:
    if importer.role:
        return Step("This build is faulty, or is not for this system. Install another release, or link it again.")
    return Step(f"Link {importer.name} with every library that it uses, or put back the one that it came with.")


def _names(unbound: list[Unbound]) -> str:
    return listed((each.name for each in unbound), _MOST_NAMES)
