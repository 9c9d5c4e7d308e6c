"""Whatever block holds it, text from a package stays text."""

import subprocess
import sys

import pytest
from markdown_it import MarkdownIt

from auditor.reports import markdown, text
from auditor.reports.document import (
    Bullets,
    Capped,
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
    code,
    strong,
)
from fixtures.builds import ort_wheel

NAME = "    <b>[a](b)\x1b[2J\n::error::``` | ##vso[x]"
WORDS = [NAME, " ", code(NAME), " ", strong(NAME), " ", Phrase(NAME, "red")]
BLOCKS = [
    Heading(WORDS),
    Line(WORDS),
    Paragraph(WORDS, NAME),
    Tagged(Phrase(NAME, "red"), WORDS),
    Bullets([WORDS], NAME),
    Fields([(WORDS, WORDS, WORDS)]),
    Grid([NAME], [[WORDS]]),
    Preformatted([WORDS]),
    Titled(NAME, Line(WORDS)),
    Capped(Bullets([WORDS]), 1000),
]


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: type(block).__name__)
def test_every_block_is_escaped(block):
    as_markdown = markdown.write([[block]])
    for shown in (text.write([[block]], View()), as_markdown):
        assert "2J" in shown and not any(command in shown for command in ("\x1b", "::", "##vso["))
    html = MarkdownIt("commonmark").enable("table").render(as_markdown)
    assert "<b>" not in html and "<a " not in html


def test_a_command_cannot_span_two_phrases():
    assert text.write([[Line([code("a:"), ": b"])]], View()) == "a: : b\n"


def test_what_is_empty_takes_no_room():
    document = [[Line("a")], [Titled("Errors", Bullets([])), Grid(["name"], []), Preformatted([])], [], [Line("b")]]
    assert text.write(document, View()) == markdown.write(document) == "a\n\nb\n"


def imported_by(*arguments):
    script = "import atexit, sys, auditor.cli; atexit.register(lambda: print(*sys.modules)); auditor.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=True)
    modules = set(done.stdout.splitlines()[-1].split())
    assert not {"rich", "jinja2"} & modules
    return {name.removeprefix("auditor.reports.") for name in modules if name.startswith("auditor.reports.")}


def test_text_imports_no_other_format(tmp_path):
    assert imported_by("which", "--cpu") == {"document", "text"}
    wheel = ort_wheel(tmp_path, "1.32.0")
    assert imported_by("check", wheel, "--no-cache", "--against=none") == {
        "document",
        "text",
        "audit",
        "outline",
        "overview",
    }
