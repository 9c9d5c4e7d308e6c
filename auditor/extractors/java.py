"""Maven's jars, and Android's aars and apps."""

import re
from collections.abc import Iterator
from email.parser import HeaderParser

from auditor.errors import LimitError, ReadError
from auditor.extractors.java_classes import read_classes
from auditor.extractors.tree import Tree
from auditor.extractors.xml import parse_xml, text_of
from auditor.model.manifest import Claim, Defect, Manifest

_JAR_MANIFEST = re.compile(r"META-INF/MANIFEST\.MF")
_POM = re.compile(r"META-INF/maven/[^/]+/[^/]+/pom\.xml")
_ANDROID_MANIFEST = "AndroidManifest.xml"
DOCUMENTS = (_JAR_MANIFEST, _POM, re.compile(re.escape(_ANDROID_MANIFEST)))
# An aar has none of these: its classes are in a jar, and its libraries under jni/.
_APP_MEMBER = re.compile(r"classes\d*\.dex|resources\.arsc|lib/[^/]+/[^/]+\.so")
_BUNDLE_MANIFEST = "base/manifest/AndroidManifest.xml"
# A blank line, a header, or the rest of the header above.
_MANIFEST_LINE = re.compile(rb"|[\w-]{1,70}: .*| .*")
_LONGEST_MANIFEST_LINE = 511


def read_manifest(tree: Tree) -> Manifest | None:
    if _BUNDLE_MANIFEST in tree.files:
        return Manifest(kind="apk")
    if _ANDROID_MANIFEST not in tree.files:
        return _jar(tree)
    if "classes.jar" not in tree.files and any(map(_APP_MEMBER.fullmatch, tree.files)):
        return Manifest(kind="apk")
    classes = read_classes(tree)
    # An aar states neither its name nor its version.
    return Manifest(kind="aar", defects=(*_android_manifest_defects(tree), *classes.defects), unparsed=classes.unparsed)


def _jar(tree: Tree) -> Manifest | None:
    poms = tree.matching(_POM)
    manifests = tree.matching(_JAR_MANIFEST)
    if not poms and not manifests and not any(path.startswith("ai/onnxruntime/") for path in tree.files):
        return None
    name = ""
    versions = {}
    # A shaded jar has the POM of everything in it, and none of them is its own for certain.
    if len(poms) == 1:
        project = parse_xml(tree.documents[poms[0]], poms[0])
        name = f"{text_of(project, 'groupId')}:{text_of(project, 'artifactId')}".strip(":")
        versions[poms[0]] = text_of(project, "version")
    for path in manifests:
        headers = HeaderParser().parsestr(tree.text(path))
        versions[path] = headers.get("Implementation-Version", "").strip()
    claims = tuple(Claim("version", version, path) for path, version in versions.items() if version)
    classes = read_classes(tree)
    return Manifest(
        kind="jar",
        name=name,
        version=claims[0].value if claims else "",
        claims=claims,
        defects=(*_jar_manifest_defects(tree), *classes.defects),
        java=classes.java,
        unparsed=classes.unparsed,
    )


def _jar_manifest_defects(tree: Tree) -> Iterator[Defect]:
    for path in tree.matching(_JAR_MANIFEST):
        for number, line in enumerate(tree.documents[path].splitlines(), 1):
            if len(line) > _LONGEST_MANIFEST_LINE or not _MANIFEST_LINE.fullmatch(line):
                yield Defect("jar-manifest-invalid", path, (f"line {number}",))
                break


def _android_manifest_defects(tree: Tree) -> Iterator[Defect]:
    if _ANDROID_MANIFEST not in tree.documents:
        return
    try:
        root = parse_xml(tree.documents[_ANDROID_MANIFEST], _ANDROID_MANIFEST)
    except LimitError:
        raise
    except ReadError:
        yield Defect("android-manifest-invalid", _ANDROID_MANIFEST, ("it is not XML",))
        return
    if root.tag != "manifest" or not root.get("package"):
        yield Defect("android-manifest-invalid", _ANDROID_MANIFEST, ("it names no package",))
