"""Streams that may be compressed, told apart by their first bytes, and the one choice of who inflates them."""

import bz2
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, cast

from auditor.errors import ReadError

try:
    # Twice as fast as zlib. It has no wheel for Windows on arm64.
    from isal import isal_zlib as zlib
except ImportError:
    import zlib

crc32 = zlib.crc32
InflateError = zlib.error

_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BZIP2_MAGIC = b"BZh"

# Room for all that one piece of input usually gives, so that none of the input is copied for a second call.
INFLATED_BYTES = 1 << 22


def is_compressed(head: bytes) -> bool:
    return head.startswith((_GZIP_MAGIC, _ZSTD_MAGIC, _BZIP2_MAGIC))


def decompressed(file: IO[bytes]) -> IO[bytes]:
    """What a plain, gzip, zstd or bzip2 file holds, from its start. Only seek forward in it.

    Read it inside `reporting_damage`. Closing a decompressed stream leaves `file` open.
    """
    file.seek(0)
    head = file.read(len(_ZSTD_MAGIC))
    file.seek(0)
    if head.startswith(_GZIP_MAGIC):
        return _gzip_file(file)
    if head.startswith(_ZSTD_MAGIC):
        import zstandard

        return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    if head.startswith(_BZIP2_MAGIC):
        return bz2.BZ2File(file)
    return file


def inflater_after(window: bytes) -> Any:
    """For a raw deflate stream that may copy from `window`. It raises InflateError."""
    return zlib.decompressobj(-zlib.MAX_WBITS, zdict=window)


def inflated(packed: Iterator[bytes]) -> Iterator[bytes]:
    """A raw deflate stream, as a zip holds it. Raises InflateError."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    for data in packed:
        while not inflater.eof and (chunk := inflater.decompress(data, INFLATED_BYTES)):
            data = inflater.unconsumed_tail
            yield chunk


@contextmanager
def reporting_damage(what: str) -> Iterator[None]:
    """Turns what a decompressor raises into a ReadError about `what`."""
    try:
        yield
    except Exception as error:
        if not _is_damage(error):
            raise
        raise ReadError(f"{what} is truncated or damaged ({error})") from error


def _gzip_file(file: IO[bytes]) -> IO[bytes]:
    try:
        from isal.igzip import GzipFile
    except ImportError:
        from gzip import GzipFile
    return cast(IO[bytes], GzipFile(fileobj=file, mode="rb"))


def _is_damage(error: Exception) -> bool:
    import zstandard

    if isinstance(error, OSError):
        # gzip and bz2 report bad data as an OSError too. A fault of the disk has an error number.
        return error.errno is None
    return isinstance(error, EOFError | InflateError | zstandard.ZstdError)
