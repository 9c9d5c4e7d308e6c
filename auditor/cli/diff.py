from functools import partial
from typing import Annotated

from typer import Argument, Exit

from auditor.cli.flags import Narrowing, Running, options_from
from auditor.cli.output import Output
from auditor.cli.progress import showing_progress


def command(
    old: Annotated[str, Argument(metavar="OLD", help="A version, a file, a folder or a JSON report.")],
    new: Annotated[str, Argument(metavar="NEW", help="The newer side. It may be of another kind than OLD.")],
    narrowing: Narrowing,
    output: Output,
    running: Running,
) -> None:
    """Show what a user would notice between two releases or files.

    Losses come first. It gives no verdict. The exit code is 0 when both sides were read whole, and 3 otherwise.

    Formats: text, json, markdown.
    """
    from auditor.analysis.findings import EXIT_CODES
    from auditor.diff.compare import compare
    from auditor.diff.wording import document_of
    from auditor.storage.documents import to_json

    output.validate(("text", "json", "markdown"))
    options = options_from(narrowing, running)
    with showing_progress() as progress:
        diff = compare(old, new, options, progress)
    output.write(partial(document_of, diff), {"json": partial(to_json, diff)})
    raise Exit(EXIT_CODES["pass" if diff.complete else "incomplete"])
