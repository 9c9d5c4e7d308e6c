"""Archives that could hold a package, and that no reader here opens."""

import re

CANNOT_OPEN = "an archive of a kind that ort-audit cannot open; unpack it first"
_ENDINGS = re.compile(
    r"\.(xz|lz|lz4|lzma|txz|7z|rar|deb|rpm|cab|msi|dmg|pkg|iso|wim|vhdx?|squashfs|cpio|gpg|age|z\d\d|(zip|7z)\.\d{3})$",
    re.IGNORECASE,
)
_MAGICS = (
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


def is_closed_archive(name: str, head: bytes = b"") -> bool:
    return head.startswith(_MAGICS) or bool(_ENDINGS.search(name))
