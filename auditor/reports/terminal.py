"""Lines, tables and colour for a terminal. Everything that passes through is made printable."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from auditor.reports.safe import printable

_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33", "cyan": "1;36"}
TONES = {
    "error": "red",
    "fail": "red",
    "warning": "yellow",
    "warn": "yellow",
    "incomplete": "yellow",
    "note": "cyan",
    "pass": "green",
}


@dataclass(frozen=True)
class Terminal:
    color: bool = False
    width: int = 120
    verbose: bool = False

    def paint(self, text: str, tone: str) -> str:
        shown = printable(text)
        return f"\x1b[{_CODES[tone]}m{shown}\x1b[0m" if self.color and tone else shown

    def wrap(self, text: str, first: str = "", tone: str = "") -> list[str]:
        """`first` leads the first line, and the others hang under its end."""
        lines = textwrap.wrap(
            printable(text),
            max(self.width, len(first) + 30),
            initial_indent=printable(first),
            subsequent_indent=" " * len(first),
            break_long_words=False,
            break_on_hyphens=False,
        )
        return [self.paint(line, tone) for line in lines]

    def fits(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
        """A log, and a terminal of the full width, scroll or wrap as they please."""
        needed = sum(max(map(len, column)) + 2 for column in zip(header, *rows, strict=True)) - 2
        return self.width >= min(needed, Terminal.width)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
        """A cell that is a verdict or a severity is coloured."""
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]

        def line(row: list[str], tone: str) -> str:
            padded = zip(row, [*widths[:-1], 0], strict=True)
            return "  ".join(self.paint(c, tone or TONES.get(c.lower(), "")) + " " * (w - len(c)) for c, w in padded)

        return [line(row, "" if index else "dim").rstrip() for index, row in enumerate(cells)]
