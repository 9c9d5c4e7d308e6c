"""Whether Node and Java have what stands between them and the core."""

from collections.abc import Iterator
from pathlib import PurePath

from auditor.doctor import remedies
from auditor.doctor.context import Context
from auditor.doctor.host import Host
from auditor.doctor.results import Cause
from auditor.model.roles import JNI, NODE

_NPM_PACKAGE = "onnxruntime-node"
_NPM_DEPENDENCY = "onnxruntime-common"


def binding_causes(context: Context) -> Iterator[Cause]:
    install = context.install
    if install.package == _NPM_PACKAGE:
        if not install.module(NODE):
            yield _no_binding(context, NODE, f"Requiring {_NPM_PACKAGE} fails.")
        yield from _npm_dependency(context)
    # In any other folder of a jar, the core serves a JNI library of the application's own.
    elif install.runtime == "java" and install.folder.match("ai/onnxruntime/native/*") and not install.module(JNI):
        outcome = "Java throws UnsatisfiedLinkError, unless the program names a folder that has it."
        yield _no_binding(context, JNI, outcome)


def _no_binding(context: Context, role: str, outcome: str) -> Cause:
    name = context.file_name(role)
    message = f"{context.host.spell(context.install.folder)} lacks {name}. {outcome}"
    return Cause("provider-missing", message, (remedies.reinstall(context),), name, needed=name, found="nothing")


def _npm_dependency(context: Context) -> Iterator[Cause]:
    host = context.host
    for package in context.install.folder.parents:
        # A bundler may have taken the JavaScript, and left only the libraries here.
        if package.name != _NPM_PACKAGE or not host.is_file(package / "dist" / "index.js"):
            continue
        if not _may_find_dependency(host, host.real(package)):
            message = f"{_NPM_PACKAGE} requires {_NPM_DEPENDENCY}, which is not installed where Node looks."
            remedy = (remedies.reinstall(context),)
            yield Cause("damaged", message, remedy, _NPM_DEPENDENCY, needed=_NPM_DEPENDENCY, found="nothing")


def _may_find_dependency(host: Host, package: PurePath) -> bool:
    # Electron and Yarn keep packages without native code in archives.
    if any(part.endswith(".asar.unpacked") or part == "unplugged" for part in package.parts):
        return True
    folders = [folder / "node_modules" for folder in (package, *package.parents)] + host.folders_in("NODE_PATH")
    return any(host.is_folder(folder / _NPM_DEPENDENCY) for folder in folders)
