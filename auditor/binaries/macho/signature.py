"""Whether a Mach-O slice still matches the page hashes in its code signature, which lief leaves unparsed.

The layout is that of xnu's cs_blobs.h. Who signed it is not looked at: the kernel takes an ad-hoc signature too.
"""

import hashlib
import struct
from typing import BinaryIO, NamedTuple

from auditor.binaries.bounds import bounded_count, read_table

# The magic number and the count of blobs, and then each blob's slot and offset.
_SUPER_BLOB = struct.Struct(">I4xI")
_BLOB_INDEX = struct.Struct(">II")
_SUPER_BLOB_MAGIC = 0xFADE0CC0
_DIRECTORY_MAGIC = 0xFADE0C02
_DIRECTORY_SLOTS = (0, 0x1000, 0x1001, 0x1002, 0x1003, 0x1004)
_DIRECTORY = struct.Struct(">I12xI8xIIBBxB")
# By hash type, the weakest first. Of several directories the kernel uses the strongest.
_HASHES = {1: "sha1", 3: "sha256", 2: "sha256", 4: "sha384"}
_SHORTEST_HASH = 20
_PAGE_BITS = range(12, 17)


class _CodeDirectory(NamedTuple):
    magic: int
    hashes_offset: int
    pages: int
    signed_bytes: int
    hash_size: int
    hash_type: int
    page_bits: int


def pages_match(file: BinaryIO, slice_offset: int, signature_offset: int, signature: bytes) -> bool:
    """A signature that is damaged matches nothing."""
    try:
        directories = _directories(signature)
    except struct.error:
        return False
    if not directories:
        return False
    start = max(directories, key=lambda offset: list(_HASHES).index(directories[offset].hash_type))
    directory = directories[start]
    if not _covers(directory, signature_offset):
        return False

    page_size = 1 << directory.page_bits
    hash_offset = start + directory.hashes_offset
    for offset in range(0, directory.signed_bytes, page_size):
        page = read_table(file, slice_offset + offset, min(page_size, directory.signed_bytes - offset), "a page")
        digest = hashlib.new(_HASHES[directory.hash_type], page, usedforsecurity=False).digest()
        if digest[: directory.hash_size] != signature[hash_offset : hash_offset + directory.hash_size]:
            return False
        hash_offset += directory.hash_size
    return True


def _directories(signature: bytes) -> dict[int, _CodeDirectory]:
    """By their offsets in the signature."""
    magic, count = _SUPER_BLOB.unpack_from(signature)
    if magic != _SUPER_BLOB_MAGIC:
        return {}
    directories = {}
    for index in range(bounded_count(count, "parts of a signature")):
        slot, offset = _BLOB_INDEX.unpack_from(signature, _SUPER_BLOB.size + index * _BLOB_INDEX.size)
        if slot in _DIRECTORY_SLOTS:
            directory = _CodeDirectory(*_DIRECTORY.unpack_from(signature, offset))
            if directory.magic == _DIRECTORY_MAGIC and directory.hash_type in _HASHES:
                directories[offset] = directory
    return directories


def _covers(directory: _CodeDirectory, signature_offset: int) -> bool:
    """dyld demands a hash for all that lies before the signature."""
    if directory.page_bits not in _PAGE_BITS or directory.hash_size < _SHORTEST_HASH:
        return False
    hashed_bytes = directory.pages << directory.page_bits
    return hashed_bytes >= directory.signed_bytes == signature_offset
