"""Release archives and other trees with no manifest, and what any package ships for C and C++ builds."""

import posixpath
import re
from collections.abc import Iterator

from auditor import limits
from auditor.extractors.patterns import C_HEADER, CMAKE_SCRIPT, PKG_CONFIG_MODULE, VERSION_NUMBER
from auditor.extractors.tree import Tree
from auditor.model.filenames import companion
from auditor.model.manifest import Claim, Manifest, Reference

_CMAKE_COMMENT = re.compile(r"(?m)^[ \t]*#.*$")
_CMAKE_PATH = re.compile(
    r'\$\{(_IMPORT_PREFIX|PACKAGE_PREFIX_DIR|CMAKE_CURRENT_LIST_DIR)\}/([^";)\s]+)("?\s+OPTIONAL\b)?'
)
_CMAKE_TESTED = re.compile(r'(?<!NOT )\b(?:EXISTS|IS_DIRECTORY)\s+"?([^";)\s]+)')
_STEP_UP = re.compile(r'get_filename_component\(_IMPORT_PREFIX\s+"\$\{_IMPORT_PREFIX\}"\s+(?:PATH|DIRECTORY)\)')
_PACKAGE_PREFIX = re.compile(r'PACKAGE_PREFIX_DIR\s+"\$\{CMAKE_CURRENT_LIST_DIR\}/([^"]*)"')

# Stands for the package's root while variables are expanded.
_ROOT = "\0"
_PKG_CONFIG_LINE = re.compile(r"\s*(?P<name>[\w.]+)\s*(?P<sign>[=:])(?P<value>.*)")
_FOLDER_FLAG = re.compile(rf'-[IL]"?{_ROOT}([^\s"$]+)(?![^\s"])')

# Strings and line comments are matched too, so that a /* inside one opens no comment.
_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|("[^"\n]*")', re.DOTALL)
_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"')
_CONDITIONAL = re.compile(r"\s*#\s*(?:(?P<never>if\s+0\s*$)|(?P<if>if)|(?P<else>el)|(?P<endif>endif))")
_INCLUDE_TESTED = re.compile(r'__has_include\s*\(\s*["<]([^">\n]+)')


def read_manifest(tree: Tree) -> Manifest:
    """The name is that of the one top folder, which can differ from the archive's own."""
    claims = []
    for path in tree.matching(VERSION_NUMBER):
        claims.append(Claim("version", tree.text(path).strip()[:80], path))
    version = claims[0].value if claims else ""
    return Manifest(kind="archive", name=_top_folder(tree), version=version, claims=tuple(claims))


def references(tree: Tree) -> Iterator[Reference]:
    yield from _cmake_references(tree)
    yield from _pkg_config_references(tree)
    yield from _include_references(tree)


def _top_folder(tree: Tree) -> str:
    """Empty unless every file lies under the same one."""
    tops = set()
    for path in tree.files:
        if companion(path):
            continue
        if "/" not in path:
            return ""
        tops.add(path.partition("/")[0])
    if len(tops) != 1:
        return ""
    return tops.pop()


def _cmake_references(tree: Tree) -> Iterator[Reference]:
    """The files that a package's exported CMake configuration names."""
    scripts = {path: _CMAKE_COMMENT.sub("", tree.text(path)) for path in tree.matching(CMAKE_SCRIPT)}
    import_prefixes = _import_prefixes(scripts)
    for source, text in scripts.items():
        variables = _cmake_variables(posixpath.dirname(source), text, import_prefixes)
        tested = set(_CMAKE_TESTED.findall(text))
        for variable, rest, optional in _CMAKE_PATH.findall(text):
            if re.search(r"[*?$]", rest):
                continue
            target = posixpath.normpath(posixpath.join(variables[variable], rest))
            if optional or f"${{{variable}}}/{rest}" in tested:
                yield Reference("cmake", source, (target,), guards=(target,))
            else:
                yield Reference("cmake", source, (target,))


def _import_prefixes(scripts: dict[str, str]) -> dict[str, str]:
    """By folder: Targets.cmake computes the prefix, and the Targets-release.cmake beside it uses that."""
    prefixes = {}
    for path, text in scripts.items():
        steps_up = len(_STEP_UP.findall(text))
        if steps_up:
            folder = posixpath.dirname(path)
            prefixes[folder] = folder + "/.." * steps_up
    return prefixes


def _cmake_variables(folder: str, text: str, import_prefixes: dict[str, str]) -> dict[str, str]:
    """The folder of the package that each variable stands for, in a script in `folder`."""
    usual_prefix = re.sub(r"(^|/)(lib\w*|share)/cmake(/.*)?$", "", folder)
    package_prefix = usual_prefix
    computed = _PACKAGE_PREFIX.search(text)
    if computed:
        package_prefix = f"{folder}/{computed[1]}"
    return {
        "CMAKE_CURRENT_LIST_DIR": posixpath.normpath(folder),
        "_IMPORT_PREFIX": posixpath.normpath(import_prefixes.get(folder, usual_prefix)),
        "PACKAGE_PREFIX_DIR": posixpath.normpath(package_prefix),
    }


def _pkg_config_references(tree: Tree) -> Iterator[Reference]:
    """The folders that a package's pkg-config modules name."""
    for source in tree.matching(PKG_CONFIG_MODULE):
        for flags in _pkg_config_flags(posixpath.dirname(source), tree.text(source)):
            for path in _FOLDER_FLAG.findall(flags):
                yield Reference("pkg-config", source, (posixpath.normpath(path),))


def _pkg_config_flags(folder: str, text: str) -> Iterator[str]:
    """The values of Libs and Cflags, with their variables expanded."""
    variables = {"pcfiledir": _ROOT + folder}
    for line in text.splitlines()[: limits.TABLE_ENTRIES]:
        match = _PKG_CONFIG_LINE.match(line[: limits.NAME_BYTES])
        if not match:
            continue
        name = match["name"]
        value = _expand(match["value"].strip(), variables)
        if match["sign"] == ":":
            if name in ("Libs", "Cflags"):
                yield value
        elif name == "prefix" and not value.startswith(_ROOT):
            # An unpacked archive is used with --define-prefix, which takes the prefix from where the module lies.
            variables[name] = f"{_ROOT}{folder}/../.."
        else:
            variables[name] = value


def _expand(value: str, variables: dict[str, str]) -> str:
    expanded = re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], use[0]), value, count=32)
    return expanded[: limits.NAME_BYTES]


def _include_references(tree: Tree) -> Iterator[Reference]:
    """The quoted includes of the headers that a package ships."""
    for source in tree.matching(C_HEADER):
        without_comments = _COMMENT_OR_STRING.sub(r"\1", tree.text(source))
        text = "\n".join(_compiled_lines(without_comments))
        tested = set(_INCLUDE_TESTED.findall(text))
        folders = _include_folders(source)
        for name in _INCLUDE.findall(text):
            targets = tuple(posixpath.normpath(f"{folder}/{name}") for folder in folders)
            if name in tested:
                yield Reference("include", source, targets, guards=targets[:1])
            else:
                yield Reference("include", source, targets)


def _include_folders(header: str) -> list[str]:
    """A user's include path is the include folder, or any folder between it and the header."""
    folders = [posixpath.dirname(header)]
    while "/include/" in f"/{folders[-1]}":
        folders.append(posixpath.dirname(folders[-1]))
    return folders[:16]


def _compiled_lines(text: str) -> Iterator[str]:
    """The lines outside `#if 0`."""
    skipped_depth = 0
    for line in text.split("\n"):
        match = _CONDITIONAL.match(line)
        directive = match.lastgroup if match else None
        if not skipped_depth:
            if directive == "never":
                skipped_depth = 1
            else:
                yield line
        elif directive in ("never", "if"):
            skipped_depth += 1
        elif directive == "endif" or (directive == "else" and skipped_depth == 1):
            skipped_depth -= 1
