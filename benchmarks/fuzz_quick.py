"""The readers of --quick, for the fuzzer. Each is held to the truth, so a wrong answer is a find too."""

import io
import random
import struct
import zlib
from dataclasses import replace

from auditor.binaries import read_libraries
from auditor.binaries.elf.ends import read_from_ends
from auditor.binaries.forward import ForwardReader
from auditor.extractors.archives.deflate import inflate_part
from auditor.model.packed import TAIL_BYTES, Piece
from fixtures.libraries import elf
from fixtures.samples import READERS, Reader

_CHUNK_BYTES = 512
_LONGEST_OUTPUT = 1 << 22


class _StandInMember:
    """Makes a small library behave as a large packed one, whose tail is `tail_size` of its bytes."""

    def __init__(self, data: bytes, tail_size: int) -> None:
        self._data = data
        self._scale = TAIL_BYTES // tail_size
        self.packed_size = len(data) * self._scale

    def expect(self, count: int | None) -> None:
        pass

    def piece(self, packed_start: int, packed_end: int) -> Piece | None:
        start = max(packed_start // self._scale, 0)
        true_bytes = self._data[start : packed_end // self._scale]
        # As in a real piece, the first bytes are unknown.
        unknown = len(true_bytes) // 16
        first = b"\xff" * unknown + true_bytes[unknown:]
        second = b"\xfe" * unknown + true_bytes[unknown:]
        return Piece(first, second, start if packed_end == self.packed_size else None)


def _elf_samples() -> list[bytes]:
    samples = READERS["elf"].samples()
    return [*samples, _with_far_dynamic_section()]


def _with_far_dynamic_section() -> bytes:
    """A global offset table and much data follow its dynamic section."""
    library = bytearray(elf("a.so", needed=["b.so"], runpath="$ORIGIN", gpu=bytes(16_384)))
    start, count = struct.unpack_from("<32xQ16xH", library)
    for kind, offset, address, size in struct.iter_unpack("<I4xQQ8xQ16x", library[start : start + 56 * count]):
        if kind == 2:
            # The first entry, DT_RUNPATH, becomes DT_PLTGOT. That table is put at the end.
            distance = -(-(len(library) - offset) // 8) * 8
            struct.pack_into("<QQ", library, offset, 3, address + distance)
            library = library.ljust(offset + max(distance, size), b"\0") + address.to_bytes(8, "little")
    return bytes(library) + b"data" * 3_000


def _read_elf_ends(data: bytes) -> object:
    if not data.startswith(b"\x7fELF"):
        return None
    # A short tail makes the dynamic section of a longer library lie far from its end.
    tail_size = 4_096 if len(data) < 8_192 else 1_024
    chunks = (data[at : at + _CHUNK_BYTES] for at in range(0, len(data), _CHUNK_BYTES))
    libraries = read_from_ends("", len(data), ForwardReader(chunks), _StandInMember(data, tail_size))
    if libraries is not None:
        truth = read_libraries(io.BytesIO(data), partial=True)
        assert libraries == [replace(library, partial=True) for library in truth]
    return libraries


def _deflate_samples() -> list[bytes]:
    choose = random.Random(0)
    words = [choose.randbytes(choose.randint(2, 40)) for _ in range(1_500)]
    data = b"".join(choose.choices(words, k=4_000)) + choose.randbytes(2_000) + b"".join(choose.choices(words, k=900))
    samples = []
    for level in (0, 1, 6):
        # Little memory makes for short blocks.
        deflater = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, memLevel=3)
        first_half = deflater.compress(data[:70_000]) + deflater.flush(zlib.Z_SYNC_FLUSH)
        samples.append(first_half + deflater.compress(data[70_000:]) + deflater.flush())
    return samples


def _read_deflate(stream: bytes) -> object:
    start = len(stream) * 3 // 4
    inflate_part(stream[start:-100], ends_stream=False)
    piece = inflate_part(stream[start:], ends_stream=True)
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    try:
        truth = inflater.decompress(stream, _LONGEST_OUTPUT)
    except zlib.error:
        return None
    if piece is None or not inflater.eof or inflater.unused_data:
        return None
    truth = truth[len(truth) - len(piece.data) :]
    for at in range(0, len(truth) - 16, 256):
        assert piece.known(at, 16) in (None, truth[at : at + 16])
    return len(truth)


QUICK_READERS = {"elf-ends": Reader(_elf_samples, _read_elf_ends), "deflate": Reader(_deflate_samples, _read_deflate)}
