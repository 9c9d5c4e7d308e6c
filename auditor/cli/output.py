"""Where results go: one format to stdout, and any more to files."""

import errno
import os
import shutil
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from auditor.cli.arguments import pairs
from auditor.cli.stderr import discard
from auditor.errors import AuditError, UsageError, describe
from auditor.records import record
from auditor.reports import DOCUMENT_FORMATS, FORMATS, render, written
from auditor.reports.document import WIDTH, Document, View

if TYPE_CHECKING:
    from auditor.analysis.findings import Report

_ALIASES = {"md": "markdown", "txt": "text"}


@record
class _OutputFile:
    format: str
    path: Path


@record
class Output:
    format: Annotated[
        str, typer.Option(metavar="FORMAT", autocompletion=lambda: FORMATS, help="The format to print.")
    ] = "text"
    output: Annotated[
        list[str] | None, typer.Option(metavar="FORMAT=PATH", help="Also write this format to a file. Repeatable.")
    ] = None
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Show every detail in the text format.")] = False

    def validate(self, formats: Sequence[str] = FORMATS) -> None:
        """Before the work, so that a typo does not cost a download."""
        for name in (_format(self.format), *(file.format for file in self._files())):
            if name not in formats:
                raise UsageError(f"unknown format '{name}'; this command has {', '.join(formats)}")

    def write(self, document: Callable[[View], Document], others: Mapping[str, Callable[[], str]]) -> None:
        """Text and Markdown are written from the document."""

        def rendered(name: str, text_view: View) -> str:
            if name in DOCUMENT_FORMATS:
                return written(document, text_view if name == "text" else View(markdown=True))
            return others[name]()

        failures = []
        for file in self._files():
            content = rendered(file.format, View(verbose=self.verbose))
            try:
                file.path.parent.mkdir(parents=True, exist_ok=True)
                file.path.write_bytes(content.encode(errors="backslashreplace"))
            except OSError as error:
                failures.append(f"cannot write {file.path}: {describe(error)}")
        print_result(rendered(_format(self.format), self._stdout_view()))
        if failures:
            raise AuditError("; ".join(failures))

    def write_report(self, report: "Report") -> None:
        from auditor.reports.audit import document_of

        self.write(partial(document_of, report), {name: partial(render, report, name) for name in FORMATS})

    def finish(self, report: "Report") -> NoReturn:
        self.write_report(report)
        raise typer.Exit(report.exit_code)

    def _stdout_view(self) -> View:
        on_screen = sys.stdout is not None and sys.stdout.isatty()
        color = on_screen or bool(os.environ.get("FORCE_COLOR"))
        if os.environ.get("NO_COLOR"):
            color = False
        if not on_screen:
            return View(verbose=self.verbose, color=color)
        columns = shutil.get_terminal_size().columns
        return View(verbose=self.verbose, color=color, width=min(columns, WIDTH), screen=columns)

    def _files(self) -> list[_OutputFile]:
        given = pairs("--output", "FORMAT=PATH, such as json=report.json", self.output)
        return [_OutputFile(_format(name), Path(path).expanduser()) for name, path in given]


def print_result(text: str) -> None:
    """A reader that has seen enough, such as head, closes the pipe. The exit code must still be the verdict's."""
    try:
        typer.echo(text, nl=False, color=True)
    except OSError as error:
        # Windows reports a closed pipe as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        discard(sys.stdout)


def _format(text: str) -> str:
    name = text.strip().lower()
    return _ALIASES.get(name, name)
