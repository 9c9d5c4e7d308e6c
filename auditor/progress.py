"""How a run tells its caller what it is doing."""


class Progress:
    """Silent. A subclass may be called from any thread."""

    def planned(self, files: int, size: int, cached: int) -> None:
        """`files` will be downloaded, `size` bytes as far as is known; `cached` more need no download."""

    def started(self, name: str, size: int | None) -> None:
        """`name` is the artifact's id."""

    def advanced(self, name: str, count: int) -> None:
        """`count` more bytes came."""

    def finished(self, name: str) -> None:
        """Whether or not it could be read."""

    def notice(self, message: str) -> None:
        """Something worth saying while the user waits."""
