"""The readers that packages and images share, for the fuzzer: forward reading, tar entries and ELF excerpts."""

import gzip
import io
import struct
from collections.abc import Iterator
from contextlib import suppress

from auditor.binaries import read_libraries
from auditor.binaries.elf.excerpt import loader_parts
from auditor.binaries.forward import ForwardReader, SeekingReader, Truncated
from auditor.doctor.image.bounds import Budget
from auditor.doctor.image.layers import image_entries
from auditor.errors import ReadError
from auditor.extractors.archives.compression import is_compressed
from auditor.extractors.archives.tar import tar_members
from fixtures.samples import READERS, Reader
from fixtures.tars import sparse_tars, with_mended_checksums

# What to do, and with how many bytes.
_STEP = struct.Struct("BB")
_STEPS_BYTES = 128
_MOST_CHUNKS = 1_000


def _in_chunks(data: bytes, size: int) -> Iterator[bytes]:
    size = max(size, len(data) // _MOST_CHUNKS, 1)
    return (data[at : at + size] for at in range(0, len(data), size))


def _forward_samples() -> list[bytes]:
    steps = b"".join(_STEP.pack(action, 5 + action) for action in range(_STEPS_BYTES // _STEP.size))
    return [steps + bytes(range(256)) * 8, steps + b"short"]


def _read_forward(data: bytes) -> object:
    """The first bytes are steps to take through the rest. Each must give what slicing gives."""
    steps, stream = data[:_STEPS_BYTES].ljust(_STEPS_BYTES, b"\0"), data[_STEPS_BYTES:]
    for reader in (ForwardReader(_in_chunks(stream, steps[1])), SeekingReader(io.BytesIO(stream))):
        for action, count in _STEP.iter_unpack(steps):
            start = reader.position
            passed = _step(reader, action, count, stream[start:])
            assert reader.position == start + passed
        left = stream[reader.position :]
        assert b"".join(reader.rest()) == left
    return None


def _step(reader: ForwardReader, action: int, count: int, left: bytes) -> int:
    """Returns how many bytes it must have passed."""
    wanted = left[:count]
    match action % 6:
        case 0:
            assert reader.peek(count) == wanted
            at_hand = reader.peek_at_least(count)
            assert at_hand.startswith(wanted) and left.startswith(at_hand)
            return 0
        case 1:
            taken = reader.take(count)
            assert wanted.startswith(taken) and bool(taken) == bool(wanted)
            return len(taken)
        case 2:
            try:
                assert reader.read(count) == wanted and len(wanted) == count
            except Truncated:
                assert len(wanted) < count
        case 3:
            assert b"".join(reader.up_to(count)) == wanted
        case 4:
            assert reader.skip_to(reader.position + count) == (len(wanted) == count)
        case _:
            marker = left[count : count + 3] or b"end"
            wanted = left.partition(marker)[0]
            assert b"".join(reader.until(marker)) == wanted
    return len(wanted)


def _tar_samples() -> list[bytes]:
    plain = [sample for sample in READERS["tar"].samples() if sample.startswith(b"ustar", 257)]
    return [*plain, *sparse_tars().values()]


def _read_tar_entries(data: bytes) -> object:
    """As a layer, and as a package, whose members must be the same whether the reader seeks or not."""
    data = with_mended_checksums(data)
    with suppress(ReadError):
        list(image_entries(ForwardReader(_in_chunks(data, 700)), Budget()))
    if not is_compressed(data):
        assert _members(data) == _members(gzip.compress(data, 0))
    return None


def _members(data: bytes) -> object:
    """Of each only the first chunk, since a sparse file may be huge."""
    try:
        return [(each.path, each.link, hash(next(each.chunks(), b""))) for each in tar_members(io.BytesIO(data))]
    except ReadError as error:
        return str(error)


def _read_elf_excerpt(data: bytes) -> object:
    copy = bytearray(len(data))
    for offset, part in loader_parts(ForwardReader(_in_chunks(data, 700)), len(data)) or ():
        assert part == data[offset : offset + len(part)]
        copy[offset : offset + len(part)] = part
    if not copy.startswith(b"\x7fELF"):
        return None
    return read_libraries(io.BytesIO(copy), partial=True)


STREAM_READERS = {
    "forward": Reader(_forward_samples, _read_forward),
    "tar-entries": Reader(_tar_samples, _read_tar_entries),
    "elf-excerpt": Reader(READERS["elf"].samples, _read_elf_excerpt),
}
