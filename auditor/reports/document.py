"""What a command says to people, as blocks. `text.py` and `markdown.py` write them.

A block holds its words as they came. The writer escapes them, so that text from a package or a server stays text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

WIDTH = 120
# The tone of each verdict and severity.
TONES = {
    "error": "red",
    "fail": "red",
    "warning": "yellow",
    "warn": "yellow",
    "incomplete": "yellow",
    "note": "cyan",
    "pass": "green",
}
# GitHub obeys :: at the start of a line and ##[ anywhere; Azure Pipelines obeys ##vso[ anywhere.
_COMMAND = re.compile(r":(?=:)|#(?=#(?:vso)?\[)", re.IGNORECASE)


class View(NamedTuple):
    """How a document will be read. Its builder asks this where the formats show different things."""

    markdown: bool = False
    # The rest is for text alone.
    verbose: bool = False
    color: bool = False
    # Where prose wraps.
    width: int = WIDTH
    # A table may be wider than prose: as wide as the screen or, in a log, as wide as it likes.
    screen: int | None = None


class Phrase(NamedTuple):
    text: str
    # Its colour in a terminal: bold, dim, red, green, yellow or cyan.
    tone: str = ""
    # Its form in Markdown. Only ort-audit's own words may be verbatim, since those are not escaped.
    mark: Literal["", "code", "strong", "arrow", "verbatim"] = ""


Words: TypeAlias = str | Phrase | Sequence["Words"]
ARROW = Phrase("->", mark="arrow")


class Heading(NamedTuple):
    words: Words
    level: int = 3


class Line(NamedTuple):
    """It is never wrapped, and each phrase has its own tone."""

    words: Words


class Paragraph(NamedTuple):
    """In text it is wrapped, and its lines hang under the end of `lead`. Markdown keeps the lead, but no indent."""

    words: Words
    lead: str = ""
    tone: str = ""


class Tagged(NamedTuple):
    """A paragraph that opens with a tag, and only the tag has a tone."""

    tag: Phrase
    words: Words


class Bullets(NamedTuple):
    """In text each item is a paragraph, and `lead` stands for its bullet."""

    items: Sequence[Words]
    lead: str = ""
    tone: str = ""


class Fields(NamedTuple):
    """Each row is a label and then its values. An empty value takes no line."""

    rows: Sequence[Sequence[Words]]
    # In text, the room for a label and the gap after it. A longer label gets a line of its own.
    label_width: int = 0
    gap: int = 2
    # In Markdown.
    strong_labels: bool = True


class Grid(NamedTuple):
    """A table. In text, a cell that is a verdict or a severity has its tone."""

    header: Sequence[str]
    rows: Sequence[Sequence[Words]]


class Preformatted(NamedTuple):
    """Lines to paste, or to read as they stand. They are never wrapped, and Markdown fences them."""

    lines: Sequence[Words]
    indent: int = 0
    tone: str = ""


class Titled(NamedTuple):
    """Markdown sets the title over the body, unless that is empty. Text shows the body alone."""

    title: str
    body: "Block"
    folded: bool = False


class Capped(NamedTuple):
    """Markdown leaves out the bullets, rows or sections that take it past so many bytes."""

    body: "Bullets | Grid | Document"
    most_bytes: int


Block: TypeAlias = Heading | Line | Paragraph | Tagged | Bullets | Fields | Grid | Preformatted | Titled | Capped
# In text these stand together, with an empty line after them. In Markdown an empty line follows every block.
Section: TypeAlias = list[Block]
Document: TypeAlias = list[Section]


def code(text: str) -> Phrase:
    return Phrase(text, mark="code")


def strong(text: str) -> Phrase:
    return Phrase(text, mark="strong")


def joined(items: Iterable[Words], separator: str) -> tuple[Words, ...]:
    words: list[Words] = []
    for item in items:
        words += [separator, item]
    return tuple(words[1:])


def phrases_in(words: Words) -> Iterator[Phrase]:
    if isinstance(words, str):
        yield Phrase(words)
    elif isinstance(words, Phrase):
        yield words
    else:
        for part in words:
            yield from phrases_in(part)


def plain(words: Words) -> str:
    """One printable line, with no tone or mark."""
    return printable("".join(phrase.text for phrase in phrases_in(words)))


def printable(text: str) -> str:
    """One line that no terminal or CI runner acts on. Control and invisible characters are shown as escapes."""
    if not text.isprintable():
        text = "".join(map(_visible, text))
    return _COMMAND.sub(r"\g<0> ", text)


def shortened(text: str, most: int) -> str:
    if len(text) <= most:
        return text
    return text[: most - 3] + "..."


def _visible(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
