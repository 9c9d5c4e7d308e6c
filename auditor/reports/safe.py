"""Text from a package or a server stays text."""

import re

# GitHub obeys :: at the start of a line and ##[ anywhere; Azure Pipelines obeys ##vso[ anywhere.
_COMMAND = re.compile(r":(?=:)|#(?=#(?:vso)?\[)", re.IGNORECASE)


def printable(text: str) -> str:
    """One line that no terminal or CI runner acts on. Control and invisible characters are shown as escapes."""
    shown = text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return _COMMAND.sub(r"\g<0> ", shown)
