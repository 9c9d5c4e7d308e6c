"""Writes a document for a terminal or a log: wrapped, aligned and coloured. All of it is made printable."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby

from auditor.reports.document import (
    TONES,
    WIDTH,
    Block,
    Bullets,
    Capped,
    Document,
    Fields,
    Grid,
    Heading,
    Line,
    Paragraph,
    Phrase,
    Preformatted,
    Tagged,
    Titled,
    View,
    Words,
    phrases_in,
    plain,
    printable,
)

_CODES = {"bold": "1", "dim": "2", "red": "1;31", "green": "1;32", "yellow": "1;33", "cyan": "1;36"}
_INDENT = "  "
_GAP = "  "
# However narrow the terminal is.
_LEAST_AFTER_LEAD = 30
_LEAST_WITH_TAG = 40


def write(document: Document, view: View) -> str:
    sections = [lines_of(section, view) for section in document]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def lines_of(blocks: Iterable[Block], view: View) -> list[str]:
    return [line for block in blocks for line in _block(block, view)]


def fits(grid: Grid, view: View) -> bool:
    widths = _column_widths(grid)
    needed = sum(widths) + len(_GAP) * (len(widths) - 1)
    if view.width < WIDTH:
        return needed <= view.width
    return view.screen is None or needed <= view.screen


def _block(block: Block, view: View) -> Iterable[str]:
    match block:
        case Heading(words) | Line(words):
            return [_line(words, view)]
        case Paragraph(words, lead, tone):
            return _paragraph(words, lead, view, tone)
        case Tagged(tag, words):
            return _tagged(tag, words, view)
        case Bullets(items, lead, tone):
            return chain.from_iterable(_paragraph(item, lead, view, tone) for item in items)
        case Fields():
            return _fields(block, view)
        case Grid():
            return _grid(block, view)
        case Preformatted(lines, indent, tone):
            return [" " * indent + _line(line, view, tone) for line in lines]
        case Titled(body=body) | Capped(body=body):
            return lines_of(chain.from_iterable(body) if isinstance(body, list) else [body], view)


def _line(words: Words, view: View, default_tone: str = "") -> str:
    """Phrases of one tone are made printable together, since a runner's command could span two."""
    runs = groupby(phrases_in(words), key=lambda phrase: phrase.tone or default_tone)
    return "".join(_painted(plain(list(run)), tone, view) for tone, run in runs)


def _paragraph(words: Words, lead: str, view: View, tone: str = "") -> list[str]:
    width = max(view.width, len(lead) + _LEAST_AFTER_LEAD)
    return [_painted(line, tone, view) for line in _wrapped(words, width, lead, " " * len(lead))]


def _tagged(tag: Phrase, words: Words, view: View) -> list[str]:
    first, *rest = _wrapped([tag, " ", words], max(view.width, _LEAST_WITH_TAG), "", _INDENT)
    return [_line(tag, view) + first.removeprefix(plain(tag)), *rest]


def _fields(fields: Fields, view: View) -> Iterator[str]:
    margin = _INDENT + " " * (fields.label_width + fields.gap)
    for label, *values in fields.rows:
        lead = (_INDENT + plain(label)).ljust(len(margin))
        if len(plain(label)) > fields.label_width:
            yield from _paragraph(label, _INDENT, view)
            lead = margin
        for value in values:
            yield from _paragraph(value, lead, view)
            lead = margin


def _grid(grid: Grid, view: View) -> list[str]:
    if not grid.rows:
        return []
    widths = _column_widths(grid)
    return [_row(grid.header, widths, view, "dim"), *(_row(row, widths, view) for row in grid.rows)]


def _row(row: Sequence[Words], widths: list[int], view: View, tone: str = "") -> str:
    cells = []
    for cell, width in zip(map(plain, row), widths, strict=True):
        padding = " " * (width - len(cell))
        cells.append(_painted(cell, tone or TONES.get(cell.lower(), ""), view) + padding)
    return _GAP.join(cells).rstrip()


def _column_widths(grid: Grid) -> list[int]:
    widths = []
    for column in zip(grid.header, *grid.rows, strict=True):
        widths.append(max(len(plain(cell)) for cell in column))
    return widths


def _wrapped(words: Words, width: int, first_indent: str, later_indent: str) -> list[str]:
    return textwrap.wrap(
        plain(words),
        width,
        initial_indent=printable(first_indent),
        subsequent_indent=later_indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _painted(text: str, tone: str, view: View) -> str:
    if view.color and tone and text:
        return f"\x1b[{_CODES[tone]}m{text}\x1b[0m"
    return text
