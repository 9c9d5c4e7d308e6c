"""What is refused as too much in an image. docs/limits.md lists these limits."""

from auditor import limits
from auditor.errors import ReadError

UNPACKED_BYTES = 200 * limits.GIB
ENTRIES = 2_000_000
FOLDERS = 400_000
LAYERS = 512
# The members of the archive that holds the layers, and the images that its manifests name.
BLOBS = 4_096
IMAGES = 256
INDEX_DEPTH = 8
# Linux's own limit for a path, and for the target of a link.
PATH_BYTES = 4_096
# All the names of files and the targets of links, which stay in memory.
NAME_BYTES = 96 * limits.MIB
# Steps from a folder to the next, in placing all the entries. Chains of long links make a great many of them.
PATH_STEPS = 30_000_000
# What is set aside in a temporary file for the loader's search.
KEPT_BYTES = 8 * limits.GIB
KEPT_PIECES = 400_000
# Files that were not kept and are needed after all. Each costs another pass over a layer.
SECOND_PASSES = 32
# The folders in one variable such as LD_LIBRARY_PATH.
SEARCH_PATH_ENTRIES = 1_000
# Extended tar headers: one, and all of them.
HEADER_BYTES = limits.MIB
ALL_HEADER_BYTES = 256 * limits.MIB


class Budget:
    """What the layers of one image have used so far."""

    def __init__(self) -> None:
        self.entries = 0
        self._unpacked_bytes = 0
        self._name_bytes = 0
        self._header_bytes = 0

    def spend(self, unpacked_bytes: int, name_bytes: int) -> None:
        """Count one entry, before its contents are read."""
        self.entries += 1
        self._unpacked_bytes += unpacked_bytes
        self._name_bytes += name_bytes
        if self.entries > ENTRIES:
            raise ReadError(f"the image has more than {ENTRIES} files")
        if self._unpacked_bytes > UNPACKED_BYTES:
            raise ReadError(f"unpacked, the image is over {limits.limit_text(UNPACKED_BYTES)}")
        if self._name_bytes > NAME_BYTES:
            raise ReadError(f"the names of the image's files are over {limits.limit_text(NAME_BYTES)}")

    def spend_on_header(self, size: int) -> None:
        if size > HEADER_BYTES:
            raise ReadError(f"a file's tar headers are over {limits.limit_text(HEADER_BYTES)}")
        self._header_bytes += size
        if self._header_bytes > ALL_HEADER_BYTES:
            raise ReadError(f"the image's extended tar headers are over {limits.limit_text(ALL_HEADER_BYTES)}")
