"""Writes a document as Markdown, in which a package's text can neither mention anyone, link nor break the layout."""

import re
from collections.abc import Iterable, Sequence

from auditor.prose import counted
from auditor.reports.document import (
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
    Section,
    Tagged,
    Titled,
    Words,
    phrases_in,
    plain,
    printable,
    shortened,
)

_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]|(?<=^\d)[.)](?= )")
# GitHub finds mentions, references and addresses after it has undone escapes, so only a code span stops them.
_LINKED = re.compile(r"(?<!\S)(\S*?(?:@|#\d|://|www\.|\bGH-\d)\S*)", re.IGNORECASE)
_PHRASE_CHARACTERS = 2000


def write(document: Document) -> str:
    return _apart(map(_section, document)) + "\n"


def code(text: str) -> str:
    shown = printable(text)
    if not shown.strip():
        return ""
    if "`" not in shown:
        return f"`{shown}`"
    fence = _fence(shown, least=2)
    return f"{fence} {shown} {fence}"


def prose(text: str) -> str:
    parts = []
    for part in _LINKED.split(printable(text).strip()):
        if _LINKED.fullmatch(part):
            parts.append(code(part))
        else:
            parts.append(_SPECIAL.sub(r"\\\g<0>", part))
    return "".join(parts)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """The cells have been through `code` or `prose`. A bar ends a cell even inside a code span."""
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        cells = [re.sub(r"\\*\|", r"\\|", cell) for cell in row]
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def _section(section: Section) -> str:
    return _apart(map(_block, section))


def _apart(texts: Iterable[str]) -> str:
    return "\n\n".join(filter(None, texts))


def _block(block: Block) -> str:
    match block:
        case Heading(words, level):
            return f"{'#' * level} {_inline(words)}"
        case Line(words):
            return _inline(words)
        case Paragraph(words, lead):
            return _inline([lead, words])
        case Tagged(tag, words):
            return _inline([tag, " ", words])
        case Bullets() | Grid():
            return "\n".join(_entries(block))
        case Fields():
            return _fields(block)
        case Preformatted(lines):
            return _fenced("\n".join(map(plain, lines)))
        case Titled():
            return _titled(block)
        case Capped():
            return _capped(block)


def _entries(block: Bullets | Grid) -> list[str]:
    if isinstance(block, Bullets):
        return [f"- {_inline(item)}" for item in block.items]
    if not block.rows:
        return []
    return table(list(map(prose, block.header)), [list(map(_inline, row)) for row in block.rows])


def _fields(fields: Fields) -> str:
    bullets = []
    for label, *values in fields.rows:
        lead = f"- **{_inline(label)}:**" if fields.strong_labels else f"- {_inline(label)}:"
        texts = list(filter(None, map(_inline, values)))
        if len(texts) == 1:
            bullets.append(f"{lead} {texts[0]}")
        elif texts:
            bullets.append("\n  - ".join([lead, *texts]))
    return "\n".join(bullets)


def _fenced(text: str) -> str:
    if not text:
        return ""
    fence = _fence(text, least=3)
    return f"{fence}\n{text}\n{fence}"


def _fence(text: str, least: int) -> str:
    """Longer than any run of backticks in the text."""
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(least, longest_run + 1)


def _titled(block: Titled) -> str:
    body = _block(block.body)
    if not body:
        return ""
    if block.folded:
        return f"<details><summary>{prose(block.title)}</summary>\n\n{body}\n\n</details>"
    return f"### {prose(block.title)}\n\n{body}"


def _capped(block: Capped) -> str:
    if isinstance(block.body, list):
        entries, separator = list(map(_section, block.body)), "\n\n"
    else:
        entries, separator = _entries(block.body), "\n"
    room = block.most_bytes
    for index, entry in enumerate(entries):
        room -= len((entry + separator).encode())
        if room < 0:
            left_out = counted(len(entries) - index, "more item")
            return f"{separator.join(entries[:index])}\n\n*Left out for size: {left_out}. The JSON report has them.*"
    return separator.join(entries)


def _inline(words: Words) -> str:
    """An indent could start a code block, so none is kept."""
    return "".join(map(_phrase, phrases_in(words))).strip()


def _phrase(phrase: Phrase) -> str:
    text = shortened(phrase.text, _PHRASE_CHARACTERS)
    match phrase.mark:
        case "code":
            return code(text)
        case "strong":
            return f"**{prose(text)}**"
        case "arrow":
            return "→"
        case "verbatim":
            return phrase.text
    # The spaces at its ends part it from its neighbours.
    return re.sub(r"\S(.*\S)?", lambda inner: prose(inner[0]), printable(text))
