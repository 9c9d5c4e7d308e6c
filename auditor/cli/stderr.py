import sys

from auditor.reports.safe import printable


def say(message: str) -> None:
    """One line for the user that is no part of the result."""
    sys.stderr.write(printable(message) + "\n")
    sys.stderr.flush()
