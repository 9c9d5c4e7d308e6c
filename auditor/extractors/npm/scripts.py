"""Follows what Node would load from an npm package's entry points and install scripts."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from auditor import limits
from auditor.errors import LimitError
from auditor.extractors.tree import Tree
from auditor.model.manifest import Claim, Defect, InstallDownload, OutsideImport
from auditor.model.platforms import folder_platform

if TYPE_CHECKING:
    from auditor.extractors.npm.javascript import Loaded

REQUIRE_ENDINGS = ("", ".js", ".json", ".node", "/index.js", "/index.json", "/index.node")
# It names the release of the NuGet package from which onnxruntime-node takes its providers.
_VERSIONS_TO_FETCH = "/install-metadata-versions.js"
# A folder's name in a template, and the platforms that Node may fill in.
_PER_PLATFORM = "${process.platform}/${process.arch}"
_NODE_SPELLINGS = {"win": "win32", "osx": "darwin", "x86": "ia32"}
# Node's own modules that need no node: before their name.
_BUILT_IN = re.compile(
    r"node:.*|(assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel|dns"
    r"|domain|events|fs|http|http2|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring|readline"
    r"|repl|stream|string_decoder|sys|timers|tls|trace_events|tty|url|util|v8|vm|wasi|worker_threads|zlib)(/.*)?"
)


@dataclass
class FollowedScripts:
    defects: list[Defect] = field(default_factory=list)
    outside: list[OutsideImport] = field(default_factory=list)
    downloads: list[InstallDownload] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    unparsed: list[str] = field(default_factory=list)


def resolve(tree: Tree, path: str, endings: Iterable[str] = REQUIRE_ENDINGS) -> str | None:
    """The member that Node would take for a path."""
    for ending in endings:
        member = posixpath.normpath(path + ending)
        if member in tree.files:
            return member
    return None


def follow_scripts(tree: Tree, entries: list[str], *, es_modules: bool) -> FollowedScripts:
    """`es_modules` is for a package whose type is module."""
    followed = FollowedScripts()
    pending = list(dict.fromkeys(entries))
    seen = set(pending)
    parsed_bytes = 0
    while pending:
        member = pending.pop(0)
        if member not in tree.sources:
            if not member.endswith((".json", ".node")) and member not in tree.links:
                followed.unparsed.append(member)
            continue
        parsed_bytes += len(tree.sources[member])
        if parsed_bytes > limits.PARSED_SOURCES_BYTES:
            raise LimitError(
                f"the scripts that it loads first are over {limits.limit_text(limits.PARSED_SOURCES_BYTES)}"
            )
        for target in _read_script(tree, member, _is_es_module(tree, member, es_modules), followed):
            if target not in seen:
                seen.add(target)
                pending.append(target)
    return followed


def _is_es_module(tree: Tree, member: str, by_default: bool) -> bool:
    if not member.endswith(".js"):
        return member.endswith(".mjs")
    folder = posixpath.dirname(member)
    while "/" in folder:
        # A nearer package.json has the say, and it is not read.
        if f"{folder}/package.json" in tree.files:
            return False
        folder = posixpath.dirname(folder)
    return by_default


def _read_script(tree: Tree, member: str, es_module: bool, followed: FollowedScripts) -> list[str]:
    """Adds what the script shows to `followed`, and returns the members that it always loads."""
    # The parser is imported only for a package that has scripts.
    from auditor.extractors.npm.javascript import Script

    script = Script(tree.sources[member], member)
    line = script.error_line()
    if line is not None:
        followed.defects.append(Defect("script-invalid", member, (f"line {line}",)))
        return []
    if es_module and script.is_commonjs():
        followed.defects.append(Defect("commonjs-as-module", member))
        return []
    followed.downloads += script.downloads(member)
    if member.endswith(_VERSIONS_TO_FETCH):
        followed.claims += [Claim("version", version, member) for version in script.versions()[:8]]
    loads = [loaded for loaded in dict.fromkeys(script.loads()) if loaded.need == "always"]
    if len(loads) > limits.TABLE_ENTRIES:
        raise LimitError(f"{member} loads more than {limits.TABLE_ENTRIES} modules")
    targets = []
    for loaded in loads:
        if not loaded.specifier.startswith("."):
            followed.outside += _package_named(loaded.specifier, member)
            continue
        for path in _paths(tree, member, loaded):
            target = resolve(tree, path, ("",) if loaded.exact else REQUIRE_ENDINGS)
            if target:
                targets.append(target)
            elif not resolve(tree, path, ("/package.json",)):
                followed.defects.append(Defect("import-absent", member, (path,)))
    return targets


def _package_named(specifier: str, member: str) -> list[OutsideImport]:
    package = re.match(r"(@[\w.-]+/)?\w[\w.-]*(?=/|$)", specifier)
    if not package or _BUILT_IN.fullmatch(specifier):
        return []
    return [OutsideImport(package[0], member)]


def _paths(tree: Tree, member: str, loaded: "Loaded") -> list[str]:
    """The paths that a relative specifier stands for. A binding's template gives one for each platform shipped."""
    path = posixpath.normpath(posixpath.join(posixpath.dirname(member), loaded.specifier))
    if "${" not in path:
        return [path]
    if "${" in path.replace(_PER_PLATFORM, ""):
        return []
    folders = set()
    for library in tree.libraries:
        if library.name != posixpath.basename(path):
            continue
        for platform in folder_platform(library.path) or [f"{library.system or 'linux'}-{library.arch}"]:
            folders.add("/".join(_NODE_SPELLINGS.get(part, part) for part in platform.split("-")))
    return [path.replace(_PER_PLATFORM, folder) for folder in sorted(folders)[:16]]
