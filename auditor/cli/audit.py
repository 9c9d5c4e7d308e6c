from typing import Annotated

from typer import Argument, Option

from auditor.cli.flags import Commit, Declaring, Gating, Narrowing, Run, Running, options_from
from auditor.cli.output import Output
from auditor.cli.progress import showing_progress


def command(
    version: Annotated[str, Argument(metavar="VERSION", help="Such as 1.18.0, or latest.")],
    narrowing: Narrowing,
    declaring: Declaring,
    gating: Gating,
    output: Output,
    running: Running,
    commit: Commit = None,
    run: Run = False,
    quick: Annotated[bool, Option("--quick", help="Fetch only the parts of zips that rules read.")] = False,
    wait: Annotated[float, Option(min=0, metavar="MINUTES", help="Wait for a channel that is still indexing.")] = 0,
) -> None:
    """Audit a published release. The word `audit` may be left out.

    Formats: text, json, markdown, html, github, azure, sarif, junit.
    """
    from auditor.api import audit

    output.validate()
    options = options_from(
        narrowing, declaring, gating, running, commit=commit, run=run, quick=quick, wait_minutes=wait
    )
    with showing_progress() as progress:
        report = audit(version, options, progress)
    output.finish(report)
