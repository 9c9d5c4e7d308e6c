"""ORT's Java classes: whether each is whole, which others it needs, and for which Java it was compiled."""

import re
import struct
from collections import defaultdict
from dataclasses import dataclass

from auditor import limits
from auditor.errors import LimitError
from auditor.extractors.tree import Tree
from auditor.model.manifest import Defect

# In a jar, or in an aar's classes.jar.
CLASS = re.compile(r"(?P<jar>classes\.jar!/)?(?P<name>ai/onnxruntime/.+)\.class")
_MAGIC = 0xCAFEBABE
# The class file version of Java N is N plus this.
_VERSION_OFFSET = 44
_TEXT = 1
_CLASS = 7
# By tag, the bytes of each other kind of constant (the Java Virtual Machine Specification, 4.4).
_CONSTANT_BYTES = {3: 4, 4: 4, 5: 8, 6: 8, 8: 2, 9: 4, 10: 4, 11: 4, 12: 4, 15: 3, 16: 2, 17: 4, 18: 4, 19: 2, 20: 2}
_TAKES_TWO_PLACES = (5, 6)


@dataclass(frozen=True)
class JavaClasses:
    defects: tuple[Defect, ...]
    # The newest Java that any of them needs.
    java: int | None
    unparsed: tuple[str, ...]


@dataclass(frozen=True)
class _ClassFile:
    java: int
    uses: set[str]


def read_classes(tree: Tree) -> JavaClasses:
    defects = []
    releases = []
    # By the name of an absent class, the members that use it.
    users: dict[str, list[str]] = defaultdict(list)
    parsed_bytes = 0
    for path, data in sorted(tree.sources.items()):
        match = CLASS.fullmatch(path)
        if not match:
            continue
        parsed_bytes += len(data)
        if parsed_bytes > limits.PARSED_SOURCES_BYTES:
            raise LimitError(f"its classes of ORT are over {limits.limit_text(limits.PARSED_SOURCES_BYTES)}")
        parsed = _parse(data)
        if parsed is None:
            defects.append(Defect("class-invalid", path))
            continue
        releases.append(parsed.java)
        for name in parsed.uses:
            if _same_product(name, match["name"]) and f"{match['jar'] or ''}{name}.class" not in tree.files:
                users[name].append(path)
    for name in sorted(users):
        defects.append(Defect("class-absent", users[name][0], (name,)))
    unparsed = [] if tree.quick else sorted(filter(CLASS.fullmatch, tree.files - tree.sources.keys()))
    return JavaClasses(tuple(defects), max(releases, default=None), tuple(unparsed))


def _same_product(name: str, user: str) -> bool:
    """The classes of extensions and of genai use ORT's, which come in another jar."""
    own_package = re.match(r"ai/onnxruntime/((extensions|genai)/)?", user)
    return own_package is not None and name.startswith(own_package[0])


def _parse(data: bytes) -> _ClassFile | None:
    """Reads the table of constants. None for what is no class, or ends within that table."""
    texts = {}
    class_names = []
    try:
        magic, _, version, count = struct.unpack_from(">IHHH", data)
        offset = 10
        index = 1
        while magic == _MAGIC and index < count:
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
        if magic != _MAGIC or offset >= len(data):
            return None
        uses = {texts[number].decode(errors="replace") for number in class_names}
    except (struct.error, KeyError):
        return None
    return _ClassFile(version - _VERSION_OFFSET, uses)
