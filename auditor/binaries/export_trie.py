"""The watched names in a Mach-O export trie. lief would need the whole file for them, and would build every name."""

from auditor.binaries.bounds import bounded_count, string_at
from auditor.errors import BinaryError
from auditor.policy import load_policy

_LONGEST_NUMBER = 10


def watched_exports(trie: bytes) -> tuple[str, ...]:
    """Without the underscore that the compiler puts before every C name."""
    starts = tuple("_" + start.decode() for start in load_policy().watched_symbols.export_starts)
    found = []
    visited = 0
    pending = [("", 0)] if trie else []
    while pending:
        name, position = pending.pop()
        visited = bounded_count(visited + 1, "exports with an entry point's name")
        # A node starts with the size of what it exports, and that is followed by its edges.
        export_size, position = _number(trie, position)
        if export_size and f"{name}\0".startswith(starts):
            found.append(name.removeprefix("_"))
        for label, child in _edges(trie, position + export_size):
            longer = name + label
            if longer.startswith(starts) or any(start.startswith(longer) for start in starts):
                pending.append((longer, child))
    return tuple(sorted(set(found)))


def _edges(trie: bytes, position: int) -> list[tuple[str, int]]:
    if position >= len(trie):
        raise BinaryError("its export table is damaged")
    count = trie[position]
    position += 1
    edges = []
    for _ in range(count):
        label = string_at(trie, position)
        child, position = _number(trie, trie.index(b"\0", position) + 1)
        edges.append((label, child))
    return edges


def _number(trie: bytes, position: int) -> tuple[int, int]:
    """The ULEB128 number at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(trie[position : position + _LONGEST_NUMBER]):
        value |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            return value, position + index + 1
    raise BinaryError("its export table is damaged")
