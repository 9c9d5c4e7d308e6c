"""Reads a library as it streams out of an archive: in full or, for --quick, no more than shows its imports."""

import tempfile
from collections.abc import Iterator
from typing import BinaryIO

from auditor.binaries import read_libraries, sniff
from auditor.binaries.fatbin import copy_without_payloads
from auditor.binaries.forward import ForwardReader
from auditor.model.library import Library
from auditor.model.packed import SMALL_BYTES, Packed


def read_streamed(
    path: str, size: int, chunks: Iterator[bytes], *, partial: bool = False, quick: bool = False
) -> list[Library]:
    """The first chunk holds the headers. With `partial` and `quick`, the chunks end before the library does."""
    reader = ForwardReader(chunks)
    head = reader.peek_at_least(1)
    with tempfile.TemporaryFile() as copy:
        streamed_sha256 = None
        if sniff(head) == "elf":
            copy_without_payloads(reader.rest(), copy)
        elif sniff(head) == "pe" and not partial:
            streamed_sha256 = _copy_dll(head, reader.rest(), copy, quick)
        else:
            copy.writelines(reader.rest())
        copy.truncate(size)
        return read_libraries(copy, path, partial=partial, quick=quick, streamed_sha256=streamed_sha256)


def read_quickly(path: str, size: int, reader: ForwardReader, packed: Packed | None) -> list[Library]:
    """Without `packed`, all the bytes must pass anyway, and so all are read."""
    head = reader.peek_at_least(1)
    if packed is None or len(head) == size:
        return read_streamed(path, size, reader.rest(), quick=True)
    kind = sniff(head)
    if kind == "elf" and packed.packed_size > SMALL_BYTES:
        from auditor.binaries.elf.ends import read_from_ends

        libraries = read_from_ends(path, size, reader, packed)
        if libraries is not None:
            return libraries
        packed.expect(None)
    elif kind == "pe":
        from auditor.binaries.pe import end_of_imports

        needed = end_of_imports(head) or size
        if needed < size:
            packed.expect(needed)
            return read_streamed(path, size, _chunks_through(needed, reader), partial=True, quick=True)
    return read_streamed(path, size, reader.rest(), quick=True)


def _chunks_through(end: int, reader: ForwardReader) -> Iterator[bytes]:
    for chunk in reader.rest():
        yield chunk
        if reader.position >= end:
            return


def _copy_dll(head: bytes, chunks: Iterator[bytes], copy: BinaryIO, quick: bool) -> bytes | None:
    """A copy without GPU payloads no longer gives the signed digest, so that is taken on the way, and returned."""
    from auditor.binaries.pe import gpu_section, is_signed, parse_head

    pe = parse_head(head)
    if pe is None or gpu_section(pe) is None:
        copy.writelines(chunks)
        return None
    if quick or not is_signed(pe):
        copy_without_payloads(chunks, copy)
        return None
    from auditor.binaries.pe.authenticode import ImageHasher

    # Only the signature names the algorithm, and it comes last. Windows has asked for SHA-256 since 2016.
    hasher = ImageHasher(pe, "sha256")
    copy_without_payloads(hasher.passing(chunks), copy)
    return hasher.hash.digest()
