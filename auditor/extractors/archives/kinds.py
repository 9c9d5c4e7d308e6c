"""Tells the kinds of archive apart by their first bytes."""

import io
import re

from auditor.binaries import sniff
from auditor.errors import ReadError
from auditor.extractors.archives.compression import decompressed, is_compressed, reporting_damage

ZIP_MEMBER_MAGIC = b"PK\x03\x04"
# A zip starts with a member or, if it is empty, with the end of its directory.
ZIP_MAGICS = (ZIP_MEMBER_MAGIC, b"PK\x05\x06")
# How much of a file to give `may_be_packed`.
PACKED_HEAD_BYTES = 4096
_TAR_HEADER_BYTES = 512

CANNOT_OPEN = "an archive of a kind that ort-audit cannot open; unpack it first"
_CLOSED_ENDINGS = re.compile(
    r"\.(xz|lz|lz4|lzma|txz|7z|rar|deb|rpm|cab|msi|dmg|pkg|iso|wim|vhdx?|squashfs|cpio|gpg|age|z\d\d|(zip|7z)\.\d{3})$",
    re.IGNORECASE,
)
_CLOSED_MAGICS = (
    b"7z\xbc\xaf\x27\x1c",
    b"Rar!\x1a\x07",
    b"\xfd7zXZ\0",
    b"LZIP",
    b"\x04\x22\x4d\x18",  # LZ4
    b"\x1f\x9d",  # compress
    b"PK\x07\x08",  # the first part of a split zip
    b"!<arch>\ndebian",
    b"\xed\xab\xee\xdb",  # RPM
    b"MSCF\0",
    b"MSWIM\0",
    b"xar!",
    b"hsqs",
    b"07070100",  # cpio
)


def is_tar(head: bytes) -> bool:
    return is_compressed(head) or head[257:262] == b"ustar"


def may_be_packed(head: bytes) -> bool:
    """Whether these first bytes are those of a tarball, or of a compressed file that holds an archive or a library."""
    if is_compressed(head):
        try:
            with reporting_damage("it"):
                head = decompressed(io.BytesIO(head)).read(_TAR_HEADER_BYTES)
        except ReadError:
            # bzip2 and zstd give nothing before the end of a large block.
            return True
        if not head:
            return True
    return is_tar(head) or head.startswith(ZIP_MAGICS) or bool(sniff(head)) or is_closed_archive("", head)


def is_closed_archive(name: str, head: bytes = b"") -> bool:
    """Whether it could hold a package, and no reader here opens it."""
    return head.startswith(_CLOSED_MAGICS) or bool(_CLOSED_ENDINGS.search(name))
