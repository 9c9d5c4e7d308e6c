"""Copies of ONNX Runtime that each would load alone, and that one program would load together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from auditor.doctor.commands import argument, command_step
from auditor.doctor.context import Context
from auditor.doctor.install import NPM_PACKAGE
from auditor.doctor.results import Cause, Step
from auditor.model.facts import NESTED
from auditor.model.roles import CORE
from auditor.model.versions import numbers
from auditor.prose import listed
from auditor.records import record

_MODULES = "node_modules"


@record
class Clash:
    # The copy that the finding is filed under.
    context: Context
    cause: Cause


def clashes(contexts: Sequence[Context]) -> Iterator[Clash]:
    node_projects: dict[PurePath, list[Context]] = defaultdict(list)
    java_programs: dict[str, list[Context]] = defaultdict(list)
    for context in contexts:
        install = context.install
        if not install.core:
            continue
        if install.runtime == "node" and _MODULES in install.folder.parts:
            node_projects[_project_of(install.folder)].append(context)
        elif install.runtime == "java" and install.folder.as_posix().count(NESTED) > 1:
            java_programs[install.folder.as_posix().partition(NESTED)[0]].append(context)

    for project, copies in node_projects.items():
        if len({copy.install.version for copy in copies}) > 1:
            yield Clash(copies[-1], _in_node(project, copies))
    for copies in java_programs.values():
        if len(copies) > 1:
            yield Clash(copies[-1], _in_java(copies))


def _project_of(folder: PurePath) -> PurePath:
    """The folder above the outermost node_modules."""
    return next(parent.parent for parent in reversed(folder.parents) if parent.name == _MODULES)


def _dependent(copy: Context) -> str:
    """The package that has this copy for itself. Empty for the project's own, and where pnpm hides it."""
    folders = copy.install.folder.as_posix().split(f"/{_MODULES}/")
    if len(folders) < 3 or folders[-2].startswith(".pnpm"):
        return ""
    return folders[-2]


def _in_node(project: PurePath, copies: Sequence[Context]) -> Cause:
    described = []
    for copy in copies:
        under = f" (under {_dependent(copy)})" if _dependent(copy) else ""
        described.append(f"{copy.install.version}{under}")
    found = listed(described, last=" and ")
    message = f"The project has {NPM_PACKAGE} {found}."
    shares_a_name = _cores_share_a_name(copies)
    if shares_a_name:
        message += " A process keeps one core of that name, so the second to be required gets the wrong one, and fails."
    else:
        message += " Their cores have different names and load side by side, but such programs are known to crash."
    return Cause(
        "clashing-copies",
        message,
        (_keep_one_release(project, copies),),
        needed="one release",
        found=found,
        severity="error" if shares_a_name else "warning",
    )


def _cores_share_a_name(copies: Sequence[Context]) -> bool:
    """Old releases, and those for macOS, have their whole version in the name that the binding imports."""
    releases_of = defaultdict(set)
    for copy in copies:
        for module in copy.install.modules:
            if module.role == CORE:
                releases_of[copy.search.key(module.library.soname or module.name)].add(copy.install.version)
    return any(len(releases) > 1 for releases in releases_of.values())


def _keep_one_release(project: PurePath, copies: Sequence[Context]) -> Step:
    """A dependency pins the release that it was tested with, so the project follows it."""
    host = copies[0].host
    pinned = {copy.install.version for copy in copies if _dependent(copy)}
    version = max(pinned or {copy.install.version for copy in copies}, key=numbers)
    if not numbers(version) or not version.replace(".", "").replace("-", "").isalnum():
        return Step(f"Have every dependency use one release of {NPM_PACKAGE}.")
    if any(".pnpm" in copy.install.folder.parts for copy in copies):
        return Step(f"Set pnpm's `overrides` to {NPM_PACKAGE} {version}, or to the release that a dependency pins.")
    npm = f"npm --prefix {argument(host, project)}"
    commands = [f"{npm} install --save-exact {NPM_PACKAGE}@{version}"]
    if len(pinned) > 1:
        commands += [f"{npm} pkg set overrides.{NPM_PACKAGE}={version}", f"{npm} install"]
    return command_step(host, f"Use {version} everywhere:", [*commands, f"{npm} dedupe"])


def _in_java(copies: Sequence[Context]) -> Cause:
    found = listed(
        (f"{copy.install.package or 'ONNX Runtime'} {copy.install.version}" for copy in copies), last=" and "
    )
    return Cause(
        "clashing-copies",
        f"The program has {found}. Their libraries have the same paths, and the first jar on the class path wins.",
        (Step("Exclude all but one from the dependencies. onnxruntime_gpu serves the CPU too."),),
        needed="one jar",
        found=found,
        severity="warning",
    )
