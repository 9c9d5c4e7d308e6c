"""What an archive with an index can give of a member, besides its bytes in order."""

from typing import Protocol, runtime_checkable

from auditor.records import record

# In packed bytes. A quick read takes a small member whole, and starts a larger one with its head and its tail.
SMALL_BYTES = 1 << 20
HEAD_BYTES = 1 << 16
TAIL_BYTES = 1 << 18


@record
class Piece:
    """Bytes from inside a member. Some may be unknown, as compressed data refers to what came before it."""

    data: bytes
    # The same bytes, worked out from another assumption about what came before. Those that differ are unknown.
    second_reading: bytes
    # Where in the member it starts, if that can be told.
    offset: int | None = None

    def known(self, start: int, count: int) -> bytes | None:
        """`count` bytes from `start` in the piece, or None unless all of them are known."""
        end = start + count
        if start < 0 or end > len(self.data) or self.data[start:end] != self.second_reading[start:end]:
            return None
        return self.data[start:end]


class Packed(Protocol):
    @property
    def packed_size(self) -> int:
        """The bytes that the member takes in the archive."""

    def expect(self, count: int | None) -> None:
        """Say how many of the member's first bytes will be read, so that no more are fetched. None is all."""

    def piece(self, packed_start: int, packed_end: int) -> Piece | None:
        """What that part of the packed bytes unpacks to, from the first place at which unpacking can start."""


@runtime_checkable
class ReadsAhead(Protocol):
    """A file for which each read is costly, and which therefore wants to know what is coming."""

    def will_read(self, start: int, end: int) -> None: ...
