"""The files that a NuGet package's props and targets name."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from auditor.extractors.patterns import MSBUILD_FILE
from auditor.extractors.tree import Tree
from auditor.extractors.xml import parse_xml
from auditor.model.manifest import Reference, ReferenceKind
from auditor.records import record

_HERE = "$(msbuildthisfiledirectory)"
_CPP_SETTINGS = ("AdditionalIncludeDirectories", "AdditionalDependencies", "AdditionalLibraryDirectories")
_GUARDS_KEPT = 32
_EXISTS = re.compile(r"(?<![!\w])Exists\s*\(\s*'([^']*)'", re.IGNORECASE)
_TARGET_TEST = re.compile(r"'\$\(PlatformTarget\)'\s*([=!])=\s*'(\w{1,32})'", re.IGNORECASE)


@record
class _Setting:
    kind: ReferenceKind
    # Paths with semicolons between them.
    value: str
    # The files whose existence it, or an element around it, tests for.
    guards: tuple[str, ...]
    # The values of PlatformTarget that the innermost such test asks for.
    platform_targets: tuple[str, ...]


def references(tree: Tree) -> Iterator[Reference]:
    accepted = _accepted_targets(tree)
    for source, project in _projects(tree):
        for setting in _settings(source, project, accepted):
            for text in setting.value.split(";"):
                target = _package_path(source, text)
                if target:
                    yield Reference(setting.kind, source, (target,), setting.guards, setting.platform_targets)


def _projects(tree: Tree) -> Iterator[tuple[str, Element]]:
    """One at a time, as a parsed project takes many times the size of its text."""
    for path in tree.matching(MSBUILD_FILE):
        yield path, parse_xml(tree.documents[path], path)


def _accepted_targets(tree: Tree) -> set[str]:
    """The package's targets refuse any other PlatformTarget before an item is copied. Empty when they refuse none."""
    accepted = set()
    for _, project in _projects(tree):
        for error in project.iter("Error"):
            accepted |= _platform_targets(error.get("Condition", ""), "!")
    return accepted


def _settings(source: str, project: Element, accepted: set[str]) -> Iterator[_Setting]:
    """Each path-valued setting that can take effect."""
    pending: list[tuple[Element, tuple[str, ...], tuple[str, ...]]] = [(project, (), ())]
    while pending:
        element, guards, only_for = pending.pop()
        condition = element.get("Condition", "")
        targets = _platform_targets(condition, "=")
        if accepted and targets and not targets & accepted:
            continue
        tested_files = [_package_path(source, text) for text in _EXISTS.findall(condition)]
        if None in tested_files:
            # What lies behind a test that cannot be judged cannot be judged either.
            continue
        guards = (*guards, *filter(None, tested_files))[-_GUARDS_KEPT:]
        only_for = tuple(sorted(targets))[:_GUARDS_KEPT] or only_for
        if element.tag in _CPP_SETTINGS:
            yield _Setting("msbuild-c++", element.text or "", guards, only_for)
        elif element.tag == "Import":
            yield _Setting("msbuild-item", _imported(element), guards, only_for)
        else:
            yield _Setting("msbuild-item", element.get("Include", ""), guards, only_for)
        for child in reversed(element):
            pending.append((child, guards, only_for))


def _imported(element: Element) -> str:
    """Unlike an item's, an import's relative path starts from the importing file, unless it names an SDK."""
    project = element.get("Project", "").strip()
    if re.match(r"[\w.]", project) and ":" not in project and "Sdk" not in element.attrib:
        return _HERE + project
    return project


def _platform_targets(condition: str, operator: str) -> set[str]:
    return {value.lower() for found, value in _TARGET_TEST.findall(condition) if found == operator}


def _package_path(source: str, text: str) -> str | None:
    """None for a path that cannot be judged: it has a wildcard or another property, or leaves the package."""
    text = text.strip()
    rest = text[len(_HERE) :].replace("\\", "/")
    if not text.lower().startswith(_HERE) or re.search(r"[*?]|[$%@]\(", rest):
        return None
    path = posixpath.normpath(f"{posixpath.dirname(source)}/{rest}")
    if path.startswith(".."):
        return None
    return path
