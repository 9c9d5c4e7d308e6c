"""Release archives, and any other tree of files without a manifest."""

import re

from auditor.extractors.tree import Tree
from auditor.model.filenames import companion
from auditor.model.manifest import Claim, Manifest

VERSION_NUMBER = re.compile(r"([^/]+/)?VERSION_NUMBER")


def read_manifest(tree: Tree) -> Manifest:
    """The name is that of the one top folder, which can differ from the archive's own."""
    claims = []
    for path in tree.matching(VERSION_NUMBER):
        claims.append(Claim("version", tree.text(path).strip()[:80], path))
    version = claims[0].value if claims else ""
    return Manifest(kind="archive", name=_top_folder(tree), version=version, claims=tuple(claims))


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
