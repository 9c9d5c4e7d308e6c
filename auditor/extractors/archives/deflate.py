"""Inflates part of a deflate stream without what comes before it.

A stream is a row of blocks, and inflating can start at any of them. Nothing marks where a block starts, so likely
places are tried until the rest inflates without an error. A block copies from the 32 KiB of output before it, which
are missing here. The part is therefore inflated twice, with two different stand-ins for them: a byte that comes out
the same both times owes nothing to them.
"""

import re
import zlib
from collections.abc import Iterator
from itertools import islice

from auditor import limits
from auditor.extractors.archives.compression import InflateError, inflater_after
from auditor.model.packed import Piece

_WINDOW_BYTES = 1 << 15
_FIRST_FILL, _SECOND_FILL = 0xFF, 0xFE
_MOST_OUTPUT_BYTES = 32 * limits.MIB
_SEARCH_STEP_BYTES = 1 << 13
# Real streams need about a thousand short tries and one long one. These bound the work on any other.
_MOST_TRIES = 20_000
_MOST_LONG_TRIES = 8
_SHORT_TRY_BYTES = 2_048
# A block's first bits, lowest first: not the last block, with its own Huffman codes, any number of length codes
# (the dots), and all 30 distance codes. Blocks with fewer are rare in a library, and the next block will do.
_CODED_BLOCK = re.compile(r"(?=001.....10111)")
_FIXED_CODES, _OWN_CODES = 1, 2
# A block with its own codes lists, from this bit on, up to 19 code lengths of 3 bits each.
_LENGTHS_AT = 17
_HEADER_BYTES = 11
# The share of all codes that one of each length takes, in 128ths. Length 0 is for a symbol that is not used.
_CODE_SHARES = (0, 64, 32, 16, 8, 4, 2, 1)


def inflate_part(part: bytes, *, ends_stream: bool) -> Piece | None:
    """All that `part` holds from its first block on. None if no block is found."""
    long_tries = 0
    for start in islice(_likely_starts(part), _MOST_TRIES):
        if not _has_sound_header(part, start) or not _starts_well(part, start):
            continue
        first = _inflate(part, start, _FIRST_FILL, must_end=ends_stream)
        if first is not None:
            second = _inflate(part, start, _SECOND_FILL, must_end=ends_stream)
            return None if second is None else Piece(first, second)
        long_tries += 1
        if long_tries == _MOST_LONG_TRIES:
            break
    return None


def _likely_starts(part: bytes) -> Iterator[int]:
    """In bits from the start of `part`."""
    for offset in range(0, len(part), _SEARCH_STEP_BYTES):
        # The three bytes more are for a header that straddles two steps.
        step = part[offset : offset + _SEARCH_STEP_BYTES + 3]
        number = int.from_bytes(step, "little")

        # A stored block gives its length, and then the same with each bit flipped. The next block follows its data.
        differences = (number ^ (number >> 16)).to_bytes(len(step), "little")
        for match in re.finditer(b"(?=\xff\xff)", differences[:-2]):
            header = offset + match.start()
            next_block = header + 4 + int.from_bytes(part[header : header + 2], "little")
            # Almost any bits pass for a block with the fixed codes, so that one would prove nothing.
            if next_block < len(part) and (part[next_block] >> 1) & 3 != _FIXED_CODES:
                yield 8 * next_block

        bits = f"{number:0{8 * len(step)}b}"[::-1]
        for bit_match in _CODED_BLOCK.finditer(bits):
            yield 8 * offset + bit_match.start()


def _has_sound_header(part: bytes, start: int) -> bool:
    """A block's code lengths must use up all codes. This cheap test rules out nearly every false start."""
    index, bit = divmod(start, 8)
    header = int.from_bytes(part[index : index + _HEADER_BYTES], "little") >> bit
    if (header >> 1) & 3 != _OWN_CODES:
        return True
    count = 4 + ((header >> (_LENGTHS_AT - 4)) & 15)
    lengths = header >> _LENGTHS_AT
    shares = 0
    for _ in range(count):
        shares += _CODE_SHARES[lengths & 7]
        lengths >>= 3
    return shares == 128


def _starts_well(part: bytes, start: int) -> bool:
    """The short try is left to zlib itself, which is strict about a block's codes."""
    index, bit = divmod(start, 8)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS, zdict=bytes([_FIRST_FILL]) * _WINDOW_BYTES)
    try:
        inflater.decompress(_lead_in(part[index], bit, _FIRST_FILL) + part[index + 1 : index + _SHORT_TRY_BYTES])
    except zlib.error:
        return False
    return not inflater.unused_data


def _inflate(part: bytes, start: int, fill: int, *, must_end: bool) -> bytes | None:
    """From the bit `start` on, after a window full of `fill`. None unless it inflates, and ends as `must_end` says."""
    index, bit = divmod(start, 8)
    inflater = inflater_after(bytes([fill]) * _WINDOW_BYTES)
    try:
        inflater.decompress(_lead_in(part[index], bit, fill))
        output: bytes = inflater.decompress(memoryview(part)[index + 1 :], _MOST_OUTPUT_BYTES)
    except InflateError:
        return None
    if inflater.unused_data or len(output) == _MOST_OUTPUT_BYTES or inflater.eof != must_end:
        return None
    return output


def _lead_in(first_byte: int, bit: int, fill: int) -> bytes:
    """The first byte, with small blocks of our own in place of its bits below `bit`.

    zlib starts only at a whole byte, and shifting the stream would misplace its stored blocks, which are aligned.
    """
    start_fixed_block, end_block = "010", "0000000"
    bits = ""
    if bit % 2:
        # Empty blocks have an even length. This one has a 9-bit code for one more byte of `fill`.
        bits = start_fixed_block + f"{0x100 + fill:09b}" + end_block
    while len(bits) % 8 != bit:
        bits += start_fixed_block + end_block
    bits += f"{first_byte:08b}"[::-1][bit:]
    return int(bits[::-1], 2).to_bytes(len(bits) // 8, "little")
