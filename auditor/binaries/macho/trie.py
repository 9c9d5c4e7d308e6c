"""The export trie of a Mach-O file. lief would need the whole file to read it."""

from collections.abc import Iterator

from auditor import limits
from auditor.errors import BinaryError, BinaryLimitError

_LONGEST_NUMBER = 10
_DAMAGED = "its export table is damaged"


def names_in(trie: bytes) -> Iterator[bytes]:
    pending = [(b"", 0)] if trie else []
    # In a tree no node is reached twice.
    unvisited = bytearray(b"\1") * len(trie)
    nodes = name_bytes = 0
    while pending:
        name, position = pending.pop()
        if position >= len(trie) or not unvisited[position]:
            raise BinaryError(_DAMAGED)
        unvisited[position] = 0
        # A node starts with the size of what it exports, and that is followed by its edges.
        export_size, position = _number(trie, position)
        if export_size:
            yield name
        for label, child in _edges(trie, position + export_size):
            nodes += 1
            name_bytes += len(name) + len(label)
            if nodes > limits.SYMBOLS or name_bytes > limits.EXPORTED_BYTES:
                raise BinaryLimitError(f"its export table has more than {limits.SYMBOLS} nodes, or very long names")
            pending.append((name + label, child))


def _edges(trie: bytes, position: int) -> Iterator[tuple[bytes, int]]:
    if position >= len(trie):
        raise BinaryError(_DAMAGED)
    count = trie[position]
    position += 1
    for _ in range(count):
        end = trie.find(b"\0", position)
        if end < 0:
            raise BinaryError(_DAMAGED)
        label = trie[position:end]
        child, position = _number(trie, end + 1)
        yield label, child


def _number(trie: bytes, position: int) -> tuple[int, int]:
    """The ULEB128 number at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(trie[position : position + _LONGEST_NUMBER]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise BinaryError(_DAMAGED)
