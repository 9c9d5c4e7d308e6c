"""Symbols that the loader cannot bind, though it finds every library."""

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault, Outcomes
from auditor.model.library import Library
from auditor.model.roles import role_of
from auditor.policy import Policy
from auditor.prose import listed


def unbound_symbols(artifact: Artifact, policy: Policy) -> Outcomes:
    by_import_name: dict[tuple[str, str], Library] = {}
    for library in artifact.libraries:
        by_import_name[library.folder, library.soname or library.name] = library
    for library in artifact.libraries:
        yield from _lacking_versions(artifact, library, by_import_name)
        if artifact.official and role_of(library):
            yield from _left_undefined(artifact, library, policy)


def _lacking_versions(artifact: Artifact, library: Library, by_import_name: dict[tuple[str, str], Library]) -> Outcomes:
    """A library that defines no versions passes, and so does a weak need."""
    lacking = []
    for need in library.version_needs:
        shipped = by_import_name.get((library.folder, need.file))
        if need.weak or shipped is None or not shipped.version_definitions:
            continue
        if need.version not in (*shipped.version_definitions, shipped.soname):
            lacking.append(need)
    if lacking:
        yield Fault(
            artifact,
            library,
            declared="the symbol versions that it needs are in the package",
            found=listed(f"{need.file} lacks {need.version}" for need in lacking),
            message="It was linked with another build of that library than the one beside it, so it does not load. "
            "Take both from one build.",
            subjects=tuple(need.version for need in lacking),
        )


def _left_undefined(artifact: Artifact, library: Library, policy: Policy) -> Outcomes:
    """ORT's libraries export none of their C++ names, so none can lend one to another."""
    own = [name for name in library.undefined_symbols or () if name.startswith(policy.exports.own_namespace)]
    if own:
        yield Fault(
            artifact,
            library,
            declared="all of ORT's own code is linked in",
            found="undefined symbols in namespace onnxruntime",
            evidence=listed(own, most=2),
            message='It fails with "undefined symbol". Add the object files that were left out, and link with -z defs.',
            subjects=("undefined symbols",),
        )
