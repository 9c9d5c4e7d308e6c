"""Where a wheel departs from the binary distribution format and from the core metadata specification."""

import codecs
import csv
import re
from collections.abc import Iterator
from email.message import Message
from email.parser import HeaderParser

from packaging.utils import canonicalize_name, canonicalize_version

from auditor import limits
from auditor.errors import LimitError
from auditor.extractors.tree import Tree
from auditor.extractors.wheel.metadata import LICENSE_FILES_SINCE, metadata_defects
from auditor.model.facts import NESTED
from auditor.model.manifest import Defect
from auditor.model.versions import numbers

_DATA_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")


def defects(tree: Tree, dist_info: str, metadata: Message) -> Iterator[Defect]:
    files = {path for path in tree.files if NESTED not in path}
    yield from _folders(files, dist_info, metadata)
    for name in ("METADATA", "WHEEL"):
        yield from _encoding(tree, f"{dist_info}/{name}")
    yield from metadata_defects(tree, f"{dist_info}/METADATA")
    yield from _license_files(files, dist_info, metadata)
    yield from _wheel_file(tree, f"{dist_info}/WHEEL")
    yield from _record(tree, files, f"{dist_info}/RECORD")


def _folders(files: set[str], dist_info: str, metadata: Message) -> Iterator[Defect]:
    dist_infos = set()
    misplaced = []
    for path in sorted(files):
        top, _, rest = path.partition("/")
        scheme, _, inside = rest.partition("/")
        if top.endswith(".dist-info"):
            dist_infos.add(top)
        elif top.endswith(".data") and (scheme not in _DATA_SCHEMES or not inside):
            misplaced.append(path)
    if len(dist_infos) > 1:
        yield Defect("several-dist-infos", dist_info, tuple(sorted(dist_infos)))
    if misplaced:
        yield Defect("data-scheme-unknown", misplaced[0], tuple(misplaced))
    name, _, version = dist_info.removesuffix(".dist-info").rpartition("-")
    same_name = canonicalize_name(name) == canonicalize_name(metadata["Name"].strip())
    if not same_name or _version_key(version) != _version_key(metadata["Version"].strip()):
        yield Defect("dist-info-misnamed", dist_info, (dist_info,))


def _version_key(version: str) -> str:
    return canonicalize_version(version[:200].replace("_", "-"))


def _encoding(tree: Tree, path: str) -> Iterator[Defect]:
    """pip takes a byte order mark for a part of the first line, and then finds no header at all."""
    data = tree.documents.get(path, b"")
    if data.startswith(codecs.BOM_UTF8):
        yield Defect("not-plain-utf-8", path, ("a byte order mark",))
    elif not _is_utf8(data):
        yield Defect("not-plain-utf-8", path, ("another encoding",))


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _license_files(files: set[str], dist_info: str, metadata: Message) -> Iterator[Defect]:
    if numbers(metadata.get("Metadata-Version", "")[:20]) >= LICENSE_FILES_SINCE:
        for licence in metadata.get_all("License-File", [])[: limits.TABLE_ENTRIES]:
            wanted = f"{dist_info}/licenses/{licence.strip()}"
            if wanted not in files:
                yield Defect("named-file-absent", f"{dist_info}/METADATA", (wanted[:200],))


def _wheel_file(tree: Tree, path: str) -> Iterator[Defect]:
    if path not in tree.files:
        yield Defect("wheel-file-absent", path)
    elif path in tree.documents:
        stated = HeaderParser().parsestr(tree.text(path)).get("Wheel-Version", "").strip()[:20]
        if not re.fullmatch(r"[01](\.\d+)*", stated):
            yield Defect("wheel-version-invalid", path, (stated or "none",))


def _record(tree: Tree, files: set[str], path: str) -> Iterator[Defect]:
    """Names and sizes are compared. Its hashes are not, since that would double the hashing."""
    if path not in tree.files:
        yield Defect("record-absent", path)
    if path not in tree.documents:
        return
    recorded = _recorded_sizes(tree.documents[path])
    if recorded is None:
        yield Defect("record-invalid", path)
        return
    # A signature is made after RECORD, and so is not in it.
    unlisted = files - recorded.keys() - {path, f"{path}.jws", f"{path}.p7s"}
    if unlisted:
        yield Defect("record-omits", path, tuple(sorted(unlisted)))
    unpacked = recorded.keys() - files
    if unpacked:
        yield Defect("record-names-absent", path, tuple(sorted(unpacked)))
    resized = [name for name in sorted(files) if recorded.get(name, "") not in ("", str(tree.sizes[name]))]
    if resized:
        yield Defect("record-sizes-stale", path, tuple(resized))


def _recorded_sizes(data: bytes) -> dict[str, str] | None:
    """By path. None for a RECORD that pip cannot read."""
    try:
        lines = data.decode("utf-8-sig").splitlines()
        if len(lines) > limits.MEMBERS:
            raise LimitError(f"its RECORD has more than {limits.MEMBERS} lines")
        rows = list(csv.reader(lines))
    except (UnicodeDecodeError, csv.Error):
        return None
    sizes = {}
    for row in rows:
        if not row:
            return None
        name, _, size, *_ = [*row, "", ""]
        name = name.replace("\\", "/").removeprefix("./")
        if not name.endswith("/"):
            sizes[name] = size.strip()
    return sizes
