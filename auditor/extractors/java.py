"""Maven's jars, and Android's aars and apps.

ORT's classes in them are read too: whether each is whole, which others and which native functions it needs, and for
which Java it was compiled.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from email.parser import HeaderParser

from auditor import limits
from auditor.errors import LimitError, ReadError
from auditor.extractors.patterns import JAR_MANIFEST, JAVA_CLASS, POM
from auditor.extractors.tree import Tree
from auditor.extractors.xml import parse_xml, text_of
from auditor.model.manifest import Claim, Defect, Manifest, NativeMethod
from auditor.records import record

_ANDROID_MANIFEST = "AndroidManifest.xml"
# An aar has none of these: its classes are in a jar, and its libraries under jni/.
_APP_MEMBER = re.compile(r"classes\d*\.dex|resources\.arsc|lib/[^/]+/[^/]+\.so")
_BUNDLE_MANIFEST = "base/manifest/AndroidManifest.xml"
# A blank line, a header, or the rest of the header above.
_MANIFEST_LINE = re.compile(rb"|[\w-]{1,70}: .*| .*")
_LONGEST_MANIFEST_LINE = 511

_CLASS_MAGIC = 0xCAFEBABE
# The class file version of Java N is N plus this.
_VERSION_OFFSET = 44
_TEXT = 1
_CLASS = 7
# By tag, the bytes of each other kind of constant (the Java Virtual Machine Specification, 4.4).
_CONSTANT_BYTES = {3: 4, 4: 4, 5: 8, 6: 8, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}
_TAKES_TWO_PLACES = (5, 6)
_NATIVE = 0x100
_LONGEST_NAME = 1_024
# How JNI writes these in the name of a C function. Any other sign is written by its number.
_JNI_SPELLINGS = {"/": "_", "_": "_1", ";": "_2", "[": "_3"}


@record
class _JavaClasses:
    defects: tuple[Defect, ...]
    # The newest Java that any of them needs.
    java: int | None
    unparsed: tuple[str, ...]
    native_methods: tuple[NativeMethod, ...]


def read_manifest(tree: Tree) -> Manifest | None:
    if _BUNDLE_MANIFEST in tree.files:
        return Manifest(kind="apk")
    if _ANDROID_MANIFEST not in tree.files:
        return _jar(tree)
    if "classes.jar" not in tree.files and any(map(_APP_MEMBER.fullmatch, tree.files)):
        return Manifest(kind="apk")
    classes = _read_classes(tree)
    # An aar states neither its name nor its version.
    return Manifest(
        kind="aar",
        defects=(*_android_manifest_defects(tree), *classes.defects),
        unparsed=classes.unparsed,
        native_methods=classes.native_methods,
    )


def _jar(tree: Tree) -> Manifest | None:
    poms = tree.matching(POM)
    manifests = tree.matching(JAR_MANIFEST)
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
    classes = _read_classes(tree)
    return Manifest(
        kind="jar",
        name=name,
        version=claims[0].value if claims else "",
        claims=claims,
        defects=(*_jar_manifest_defects(tree), *classes.defects),
        java=classes.java,
        unparsed=classes.unparsed,
        native_methods=classes.native_methods,
    )


def _jar_manifest_defects(tree: Tree) -> Iterator[Defect]:
    for path in tree.matching(JAR_MANIFEST):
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


@record
class _ClassFile:
    java: int
    uses: set[str]
    # The name and the descriptor of each.
    native_methods: list[tuple[str, str]]


def _read_classes(tree: Tree) -> _JavaClasses:
    defects = []
    releases = []
    methods: list[NativeMethod] = []
    # By the name of an absent class, the members that use it.
    users: dict[str, list[str]] = defaultdict(list)
    parsed_bytes = 0
    for path, data in sorted(tree.sources.items()):
        match = JAVA_CLASS.fullmatch(path)
        if not match:
            continue
        parsed_bytes += len(data)
        if parsed_bytes > limits.PARSED_SOURCES_BYTES:
            raise LimitError(f"its classes of ORT are over {limits.limit_text(limits.PARSED_SOURCES_BYTES)}")
        parsed = _parse_class(data)
        if parsed is None:
            defects.append(Defect("class-invalid", path))
            continue
        releases.append(parsed.java)
        if len(methods) + len(parsed.native_methods) > limits.TABLE_ENTRIES:
            raise LimitError(f"its classes of ORT have more than {limits.TABLE_ENTRIES} native methods")
        methods += [_native_method(match["name"], *each) for each in parsed.native_methods]
        for name in parsed.uses:
            if _same_product(name, match["name"]) and f"{match['jar'] or ''}{name}.class" not in tree.files:
                users[name].append(path)
    for name in sorted(users):
        defects.append(Defect("class-absent", users[name][0], (name,)))
    unparsed = [] if tree.quick else sorted(filter(JAVA_CLASS.fullmatch, tree.files - tree.sources.keys()))
    return _JavaClasses(tuple(defects), max(releases, default=None), tuple(unparsed), tuple(methods))


def _same_product(name: str, user: str) -> bool:
    """The classes of extensions and of genai use ORT's, which come in another jar."""
    own_package = re.match(r"ai/onnxruntime/((extensions|genai)/)?", user)
    return own_package is not None and name.startswith(own_package[0])


def _parse_class(data: bytes) -> _ClassFile | None:
    """Reads the constants and the methods. None for what is no class, or ends within those."""
    texts = {}
    class_names = []
    try:
        magic, _, version, count = struct.unpack_from(">IHHH", data)
        offset = 10
        index = 1
        while magic == _CLASS_MAGIC and index < count:
            tag, number = struct.unpack_from(">BH", data, offset)
            if tag == _TEXT:
                texts[index] = data[offset + 3 : offset + 3 + number]
                offset += 3 + number
            elif tag == _CLASS:
                class_names.append(number)
                offset += 3
            else:
                offset += 1 + _CONSTANT_BYTES[tag]
            index += 2 if tag in _TAKES_TWO_PLACES else 1
        if magic != _CLASS_MAGIC:
            return None
        native_methods = []
        for flags, name, descriptor in _methods(data, offset):
            if flags & _NATIVE:
                native_methods.append((_short_text(texts[name]), _short_text(texts[descriptor])))
        uses = {texts[number].decode(errors="replace") for number in class_names}
    except (struct.error, KeyError):
        return None
    return _ClassFile(version - _VERSION_OFFSET, uses, native_methods)


def _methods(data: bytes, offset: int) -> list[tuple[int, int, int]]:
    """The flags, and the constants with the name and the descriptor. `offset` is where the constants end."""
    [interfaces] = struct.unpack_from(">6xH", data, offset)
    _, offset = _members(data, offset + 8 + 2 * interfaces)
    return _members(data, offset)[0]


def _members(data: bytes, offset: int) -> tuple[list[tuple[int, int, int]], int]:
    """A table of fields or of methods, and where it ends."""
    members = []
    [count] = struct.unpack_from(">H", data, offset)
    offset += 2
    for _ in range(count):
        flags, name, descriptor, attributes = struct.unpack_from(">4H", data, offset)
        members.append((flags, name, descriptor))
        offset += 8
        for _ in range(attributes):
            offset += 6 + struct.unpack_from(">2xI", data, offset)[0]
    return members, offset


def _short_text(constant: bytes) -> str:
    return constant[:_LONGEST_NAME].decode(errors="replace")


def _native_method(owner: str, name: str, descriptor: str) -> NativeMethod:
    symbol = f"Java_{_for_jni(owner)}_{_for_jni(name)}"
    arguments = descriptor[1:].partition(")")[0]
    return NativeMethod(f"{owner}.{name}", (symbol, f"{symbol}__{_for_jni(arguments)}"))


def _for_jni(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", lambda sign: _JNI_SPELLINGS.get(sign[0], f"_0{ord(sign[0]):04x}"), text)
