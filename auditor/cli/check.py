from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from auditor.cli.arguments import split
from auditor.cli.flags import Commit, Declaring, Gating, NarrowingFiles, Run, Running, To, options_from, to_pairs
from auditor.cli.output import Output
from auditor.cli.progress import showing_progress


def command(
    *,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", readable=False, help="Packages, libraries, folders, zips of them, or patterns."),
    ] = None,
    to: To = None,
    release: Annotated[
        str | None, Option(metavar="VERSION", help="The paths are the whole of this release, for their channels.")
    ] = None,
    commit: Commit = None,
    exclude: Annotated[
        list[str] | None, Option(metavar="PATTERN", help="Leave out the files and folders that match. Repeatable.")
    ] = None,
    run: Run = False,
    narrowing: NarrowingFiles,
    declaring: Declaring,
    gating: Gating,
    output: Output,
    running: Running,
    quick: Annotated[bool, Option("--quick", help="Read only the imports of large libraries.")] = False,
) -> None:
    """Audit files or folders before they are published.

    The CUDA 12 and 13 builds of a release have the same file names, so say where they will go: --channel for every
    PATH, or --to for each. With neither, the default channel of each kind of file is assumed.

    Formats: text, json, markdown, html, github, azure, sarif, junit.
    """
    from auditor.api import check

    output.validate()
    bound = to_pairs(to)
    flags = {"release": release, "commit": commit, "exclude": split(exclude), "run": run, "quick": quick}
    options = options_from(narrowing, declaring, gating, running, **flags)
    with showing_progress() as progress:
        report = check(paths or (), options, progress, to=bound)
    output.finish(report)
