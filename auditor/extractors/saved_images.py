"""Tells a saved container image from a package. Its layers make sense only when laid over each other."""

import re
from itertools import islice
from typing import BinaryIO

from auditor.errors import ReadError
from auditor.extractors.archives.tar import tar_members

# What an OCI layout holds, and what `docker save` and `podman save` write.
_IMAGE_MEMBER = re.compile(
    r"(\./)?(oci-layout|blobs/sha256/[0-9a-f]{64}|[0-9a-f]{64}(/(layer\.tar|VERSION|json)|\.json|\.tar(\.gz)?))"
)
# These may come first, and other archives have them too.
_INDEX_MEMBER = re.compile(r"(\./)?(manifest\.json|index\.json|repositories)")
_MEMBERS_LOOKED_AT = 4
_ADVICE = "a saved container image, not a package; look inside it with `ort-audit doctor --root FILE`"


def refuse_saved_image(file: BinaryIO) -> None:
    """Looks only at the first members, since an image is often larger than any package may be."""
    for member in islice(tar_members(file), _MEMBERS_LOOKED_AT):
        if _IMAGE_MEMBER.fullmatch(member.path):
            raise ReadError(_ADVICE)
        if not _INDEX_MEMBER.fullmatch(member.path):
            return


def refuse_stacked_layers(files: set[str]) -> None:
    """For an image whose first members do not show what it is."""
    has_layers = any(path.endswith((".tar", ".tar.gz")) or path.startswith("blobs/") for path in files)
    if has_layers and ("manifest.json" in files or "oci-layout" in files):
        raise ReadError(_ADVICE)
