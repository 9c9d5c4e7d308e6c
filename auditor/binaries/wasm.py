"""WebAssembly modules, as far as it takes to tell that one is whole."""

from auditor import limits
from auditor.binaries.forward import ForwardReader

_MAGIC = b"\0asm"
_HEADER_BYTES = 8
# A section starts with its kind, and then its length in at most five bytes of seven bits each.
_LENGTH_BYTES = 5


def is_whole_module(reader: ForwardReader, size: int) -> bool:
    """Whether its sections end where the file does."""
    if size < _HEADER_BYTES or not reader.read(_HEADER_BYTES).startswith(_MAGIC):
        return False
    for _ in range(limits.TABLE_ENTRIES):
        if reader.position == size:
            return True
        length = 0
        for count, byte in enumerate(reader.peek(1 + _LENGTH_BYTES)[1:]):
            length |= (byte & 0x7F) << 7 * count
            if byte < 0x80:
                break
        else:
            return False
        if not reader.skip_to(reader.position + 2 + count + length):
            return False
    return False
