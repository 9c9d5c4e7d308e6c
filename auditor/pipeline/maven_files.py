"""The POM and the checksums that lie beside a jar or an aar, and are uploaded with it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from auditor import limits
from auditor.errors import ReadError, describe
from auditor.extractors.xml import parse_xml, text_of
from auditor.model.filenames import parse_file_name
from auditor.model.manifest import Defect
from auditor.model.versions import same_version

_ALGORITHMS = ("md5", "sha1", "sha256", "sha512")
_ASKED_FOR = ("name", "description", "url", "licenses", "developers", "scm")
_CHECKSUM_BYTES = 1_024


def files_beside(jar: Path) -> list[Path]:
    """Those that `defects_beside` reads."""
    pom = jar.with_suffix(".pom")
    checksums = [file.with_name(f"{file.name}.{name}") for file in (jar, pom) for name in _ALGORITHMS]
    return [path for path in (pom, *checksums) if path.is_file()]


def defects_beside(jar: Path, package: str, version: str) -> list[Defect]:
    """`package` is GROUP:ARTIFACT, or the second alone where the file does not tell its group."""
    try:
        found = files_beside(jar)
        defects = [defect for path in found if path.suffix != ".pom" for defect in _of_checksum(path)]
        pom = jar.with_suffix(".pom")
        if pom in found:
            return [*defects, *_of_pom(pom, package, version)]
        return [*defects, *_without_own_pom(pom, package)]
    except OSError as error:
        raise ReadError(f"a file beside it cannot be read: {describe(error)}") from error


def _without_own_pom(pom: Path, package: str) -> Iterator[Defect]:
    """One that was left from another version, with no jar of its own, would be uploaded in its place."""
    for other in sorted(pom.parent.glob("*.pom")):
        name = parse_file_name(other.with_suffix(".jar").name)
        has_own_file = any(other.with_suffix(ending).exists() for ending in (".jar", ".aar"))
        if name and name.package.rpartition(":")[2] == package.rpartition(":")[2] and not has_own_file:
            yield Defect("pom-differs", other.name, (f"version {name.version}",))
            return
    yield Defect("pom-absent", "(POM)", (pom.name,))


def _of_pom(pom: Path, package: str, version: str) -> Iterator[Defect]:
    if pom.stat().st_size > limits.DOCUMENT_BYTES:
        raise ReadError(f"{pom.name} is over {limits.limit_text(limits.DOCUMENT_BYTES)}")
    try:
        project = parse_xml(pom.read_bytes(), "it")
    except ReadError as error:
        yield Defect("pom-invalid", pom.name, (str(error),))
        return
    group, stated = (text_of(project, key) or text_of(project, f"parent/{key}") for key in ("groupId", "version"))
    artifact = text_of(project, "artifactId")
    if project.tag != "project" or not (group and artifact and stated):
        yield Defect("pom-invalid", pom.name, ("no groupId, artifactId or version",))
    elif package not in (artifact, f"{group}:{artifact}") or not ("${" in stated or same_version(stated, version)):
        yield Defect("pom-differs", pom.name, (f"{group}:{artifact} {stated}"[:200],))
    # A parent may hold them.
    elif project.find("parent") is None and (absent := [name for name in _ASKED_FOR if project.find(name) is None]):
        yield Defect("pom-incomplete", pom.name, tuple(absent))


def _of_checksum(path: Path) -> Iterator[Defect]:
    """Tools write the digest alone, or with the file's name before or after it."""
    summed = path.with_suffix("")
    if not summed.is_file():
        return
    with summed.open("rb") as file, path.open("rb") as stated:
        digest = hashlib.file_digest(file, lambda: hashlib.new(path.suffix[1:], usedforsecurity=False)).hexdigest()
        if digest.encode() not in stated.read(_CHECKSUM_BYTES).lower():
            yield Defect("checksum-differs", path.name, (digest,))
