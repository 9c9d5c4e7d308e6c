import os
import sys
from typing import TextIO

from auditor.reports.document import printable


def say(message: str) -> None:
    """One line for the user that is no part of the result. So it is no failure when nobody can read it."""
    if sys.stderr is None:
        return
    try:
        sys.stderr.write(printable(message) + "\n")
        sys.stderr.flush()
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """Sends the rest of a stream nowhere. Otherwise Python's last flush fails, and that changes the exit code."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, stream.fileno())
    os.close(nowhere)
