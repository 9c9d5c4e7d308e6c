"""What one JavaScript file loads as it starts, read from its syntax tree. Nothing is run."""

import re
from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

from auditor.errors import LimitError
from auditor.model.manifest import InstallDownload, Need
from auditor.model.platforms import parse_platform
from auditor.records import record

_JAVASCRIPT = Language(tree_sitter_javascript.language())
# What is inside these runs later, if at all.
_DEFERRED = frozenset(
    {
        "arrow_function",
        "class_body",
        "function_declaration",
        "function_expression",
        "generator_function",
        "generator_function_declaration",
        "method_definition",
    }
)
_CONDITIONAL = frozenset(
    {"if_statement", "switch_statement", "ternary_expression", "binary_expression", "for_in_statement", "for_statement"}
)
_KEYS_KEPT = 8
# Node takes `export { a as in }`, and the grammar does not.
_OPERATOR_AS_NAME = re.compile(rb"in(?<= as in)(?=(stanceof)?[ \r\n]{0,80}[,}])")
_PIECE_BYTES = 1024
# How many times over the parser may read a script.
_READINGS = 20
_RUNTIME_PATH = re.compile(r"runtimes/[^/]+/native/[^/]+")


@record
class Loaded:
    # As it is written. A template keeps its ${...} parts.
    specifier: str
    need: Need
    # An `import` takes a file's exact name, while `require` tries several endings.
    exact: bool


class _Feed:
    """Hands the parser its input, and ends it early: on some nonsense the parser reads the rest again at each byte."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self.pieces_left = _READINGS * (len(source) // _PIECE_BYTES + 100)

    def read(self, offset: int, _: object) -> bytes:
        self.pieces_left -= 1
        if self.pieces_left < 0:
            return b""
        return self._source[offset : offset + _PIECE_BYTES]


class Script:
    def __init__(self, source: bytes, path: str) -> None:
        feed = _Feed(_OPERATOR_AS_NAME.sub(b"_n", source))
        self._source = source
        self._root = Parser(_JAVASCRIPT).parse(feed.read).root_node
        if feed.pieces_left < 0:
            raise LimitError(f"{path} is not valid JavaScript, or is too tangled to be parsed")

    def error_line(self) -> int | None:
        """The line of the first syntax error."""
        node = self._root
        if not node.has_error:
            return None
        while not node.is_error:
            faulty = [child for child in node.children if child.has_error]
            if not faulty:
                break
            node = faulty[0]
        return self._source.count(b"\n", 0, node.start_byte) + 1

    def is_commonjs(self) -> bool:
        """Whether it calls `require` as it starts, and has no import or export."""
        if any(node.type in ("import_statement", "export_statement") for node in self._root.named_children):
            return False
        return b"createRequire" not in self._source and any(loaded.need == "always" for loaded in self.loads())

    def loads(self) -> Iterator[Loaded]:
        pending: list[tuple[Node, Need]] = [(self._root, "always")]
        while pending:
            node, need = pending.pop()
            if node.type in _DEFERRED:
                continue
            if node.type == "try_statement":
                need = "optional"
            elif node.type in _CONDITIONAL and need == "always":
                need = "conditional"
            specifier = self._specifier(node)
            if specifier:
                yield Loaded(specifier, need, exact=node.type != "call_expression")
            for child in reversed(node.named_children):
                pending.append((child, need))

    def downloads(self, source: str) -> Iterator[InstallDownload]:
        """onnxruntime-node lists paths under keys such as 'linux/x64:cuda12', and packages under 'nuget:' + that."""
        settings = list(self._settings())
        packages = {keys[-2]: value for keys, value in settings if len(keys) > 1 and keys[-1] == "name"}
        for keys, value in settings:
            if not _RUNTIME_PATH.fullmatch(value):
                continue
            for key in reversed(keys):
                place, _, label = key.partition(":")
                if platforms := parse_platform(place):
                    cuda = re.fullmatch(r"cuda(\d\d)", label)
                    package = packages.get(f"nuget:{key}", "")
                    yield InstallDownload(source, platforms[0], value, package, cuda[1] if cuda else "")
                    break

    def versions(self) -> list[str]:
        return [value for keys, value in self._settings() if keys[-1] == "version"]

    def _settings(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """Each text in an object literal, with the last few keys that lead to it."""
        pending: list[tuple[Node, tuple[str, ...]]] = [(self._root, ())]
        while pending:
            node, keys = pending.pop()
            if node.type == "pair" and (key := node.child_by_field_name("key")):
                keys = (*keys[-_KEYS_KEPT:], self._literal(key) or self._text(key)[:400])
                if value := self._literal(node.child_by_field_name("value")):
                    yield keys, value
            for child in reversed(node.named_children):
                pending.append((child, keys))

    def _specifier(self, node: Node) -> str:
        if node.type in ("import_statement", "export_statement"):
            return self._literal(node.child_by_field_name("source"))
        if node.type != "call_expression":
            return ""
        function = node.child_by_field_name("function")
        arguments = node.child_by_field_name("arguments")
        if function is None or function.type != "identifier" or self._text(function) != "require":
            return ""
        for argument in arguments.named_children if arguments else ():
            if argument.type != "comment":
                return self._literal(argument)
        return ""

    def _literal(self, node: Node | None) -> str:
        if node is None or node.type not in ("string", "template_string"):
            return ""
        return self._text(node)[1:-1][:400]

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")
