"""Conda packages, in either of their two formats."""

from auditor.extractors.tree import Tree
from auditor.model.manifest import Claim, Dependency, Manifest

_INDEX_PATH = "info/index.json"


def read_manifest(tree: Tree) -> Manifest | None:
    if _INDEX_PATH not in tree.documents:
        return None
    index = tree.json_object(_INDEX_PATH)
    name = index.get("name")
    version = index.get("version")
    depends = index.get("depends", [])
    if not isinstance(name, str) or not isinstance(version, str) or not isinstance(depends, list):
        return None
    dependencies = []
    for line in depends:
        dependency, _, requirement = str(line).partition(" ")
        dependencies.append(Dependency(dependency, requirement))
    claims = (Claim("version", version, _INDEX_PATH),)
    return Manifest(kind="conda", name=name, version=version, dependencies=tuple(dependencies), claims=claims)
