"""Results in each format. A format's module is imported only when it is asked for.

Text and Markdown are written from a document of blocks, which each command builds: `audit.py` builds a report's.
Each of the other formats has a `render(report)`.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from auditor.errors import UsageError
from auditor.reports.document import Document, View

if TYPE_CHECKING:
    from auditor.analysis.findings import Report

FORMATS = ("text", "json", "markdown", "html", "github", "azure", "sarif", "junit")
DOCUMENT_FORMATS = ("text", "markdown")


def render(report: "Report", format: str = "text") -> str:
    if format not in FORMATS:
        raise UsageError(f"unknown format '{format}'; known: {', '.join(FORMATS)}")
    if format in DOCUMENT_FORMATS:
        from auditor.reports.audit import document_of

        return written(partial(document_of, report), View(markdown=format == "markdown"))
    return str(import_module(f"auditor.reports.{format}").render(report))


def written(build: Callable[[View], Document], view: View) -> str:
    """Builds a document for the view, and writes it in the view's format."""
    if view.markdown:
        from auditor.reports import markdown

        return markdown.write(build(view))
    from auditor.reports import text

    return text.write(build(view), view)
