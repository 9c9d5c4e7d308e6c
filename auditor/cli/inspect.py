from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from auditor.cli.output import Output


def command(
    file: Annotated[Path, Argument(metavar="FILE", readable=False, help="A package or a single library.")],
    output: Output,
) -> None:
    """Show what a package or a library needs, without judging it.

    Formats: text, json.
    """
    from auditor.analysis.findings import EXIT_CODES
    from auditor.api import inspect
    from auditor.reports.inspection import as_json, document_of

    output.validate(("text", "json"))
    contents = inspect(file)
    output.write(partial(document_of, contents), {"json": partial(as_json, contents)})
    if contents.problems:
        raise Exit(EXIT_CODES["incomplete"])
    raise Exit(EXIT_CODES["pass"])
