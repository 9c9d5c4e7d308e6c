"""A DLL's Authenticode signature: who made it, and whether it still matches. The chain of trust is not verified."""

import hashlib
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from auditor.binaries.bounds import chunks_in, read_table
from auditor.binaries.pe.tables import CERTIFICATE, directory
from auditor.model.library import Library, SignatureState, Signer
from auditor.records import record

# Length, revision and type of one entry of the certificate table.
_ENTRY = struct.Struct("<IHH")
_ALGORITHMS = {"MD5": "md5", "SHA_1": "sha1", "SHA_256": "sha256", "SHA_384": "sha384", "SHA_512": "sha512"}
# lief writes a name like "C=US, O=Contoso\, Ltd, CN=Contoso".
_COMMON_NAME = re.compile(r"(?:^|, )CN=((?:\\.|[^,\\])*)")
# The object identifiers of signed data and of a countersignature. lief calls itself for each that is nested.
_NESTING_MARKS = (bytes.fromhex("2a864886f70d010702"), bytes.fromhex("2a864886f70d010906"))
_MOST_NESTED = 64
# Real signatures take 10 to 50 kB. lief is given a list, which takes eight times the bytes.
_SIGNATURE_BYTES = 4 << 20
_CHECKSUM_BYTES = 4
_DIRECTORY_BYTES = 8


@record
class _SignedDigest:
    """What a signature says of its file."""

    signer: Signer
    # Whether the signer's key really signed this digest.
    genuine: bool
    # As hashlib names it.
    algorithm: str
    digest: bytes


class ImageHasher:
    """Takes the digest that is signed: the whole file less its checksum, and the certificate table and its entry."""

    def __init__(self, pe: Any, algorithm: str) -> None:
        self.hash = hashlib.new(algorithm, usedforsecurity=False)
        checksum = pe.OPTIONAL_HEADER.get_field_absolute_offset("CheckSum")
        entry = pe.OPTIONAL_HEADER.DATA_DIRECTORY[CERTIFICATE].get_file_offset()
        # This one directory holds a file offset, not an address.
        table = directory(pe, CERTIFICATE)
        self._left_out = [
            range(checksum, checksum + _CHECKSUM_BYTES),
            range(entry, entry + _DIRECTORY_BYTES),
            range(table.address, table.address + table.size),
        ]
        self._position = 0

    def update(self, chunk: bytes) -> None:
        view = memoryview(chunk)
        start = 0
        for gap in self._left_out:
            self.hash.update(view[start : max(start, gap.start - self._position)])
            start = max(start, gap.stop - self._position)
        self.hash.update(view[start:])
        self._position += len(chunk)

    def passing(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        """The same chunks, hashed on their way."""
        for chunk in chunks:
            self.update(chunk)
            yield chunk


def with_signature(library: Library, pe: Any, file: BinaryIO, size: int, streamed_sha256: bytes | None) -> Library:
    """For a DLL that has a certificate table. `streamed_sha256` is its digest, if `file` is a copy with holes."""
    signed = _signed_digest(pe, file, size)
    state = _signature_state(signed, pe, file, size, streamed_sha256)
    return replace(library, signer=signed.signer if signed else None, signature=state)


def _signed_digest(pe: Any, file: BinaryIO, size: int) -> _SignedDigest | None:
    """None for a damaged signature. Windows loads such a DLL as it does an unsigned one, so it is not corrupt."""
    table = directory(pe, CERTIFICATE)
    if table.address + table.size > size:
        return None
    return _read_signature(read_table(file, table.address, min(table.size, _SIGNATURE_BYTES), "the signature"))


def _signature_state(
    signed: _SignedDigest | None, pe: Any, file: BinaryIO, size: int, streamed_sha256: bytes | None
) -> SignatureState | None:
    if signed is None or not signed.genuine:
        return "broken"
    if streamed_sha256 is None:
        hasher = ImageHasher(pe, signed.algorithm)
        for chunk in chunks_in(file, 0, size):
            hasher.update(chunk)
        digest = hasher.hash.digest()
    elif signed.algorithm == "sha256":
        digest = streamed_sha256
    else:
        return None
    return "intact" if digest == signed.digest else "broken"


def _read_signature(table: bytes) -> _SignedDigest | None:
    """The first signature of a certificate table. None when it is too damaged to read."""
    from auditor.binaries.quiet_lief import PE

    if len(table) <= _ENTRY.size or sum(table.count(mark) for mark in _NESTING_MARKS) > _MOST_NESTED:
        return None
    length, _, _ = _ENTRY.unpack_from(table)
    signature = PE.Signature.parse(list(table[_ENTRY.size : length]))
    if signature is None or len(signature.signers) == 0:
        return None
    algorithm = _ALGORITHMS.get(getattr(signature.content_info.digest_algorithm, "name", ""))
    if algorithm is None:
        return None

    signer_info = signature.signers[0]
    subject = signer_info.cert.subject if signer_info.cert else ""
    return _SignedDigest(
        signer=Signer(_common_name(subject), _common_name(signer_info.issuer)),
        genuine=_fits_its_key(signer_info) and _verifies(signature),
        algorithm=algorithm,
        digest=signature.content_info.digest,
    )


def _fits_its_key(signer_info: Any) -> bool:
    """lief reads as many bytes as the key is long, and crashes where there are fewer."""
    if signer_info.cert is None or not signer_info.encrypted_digest:
        return False
    rsa_key = signer_info.cert.rsa_info
    return rsa_key is None or 8 * len(signer_info.encrypted_digest) >= rsa_key.key_size


def _verifies(signature: Any) -> bool:
    # Certificates expire long before a release does, and a timestamp keeps their signatures good.
    faults = signature.check(signature.VERIFICATION_CHECKS.SKIP_CERT_TIME)
    return bool(faults == signature.VERIFICATION_FLAGS.OK)


def _common_name(name: str | bytes) -> str:
    if isinstance(name, bytes):
        name = name.decode(errors="replace")
    match = _COMMON_NAME.search(name)
    if not match:
        return name
    return re.sub(r"\\(.)", r"\1", match[1])
