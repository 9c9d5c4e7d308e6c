from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from auditor.cli.flags import FailOn, Narrowing, Running, options_from
from auditor.cli.output import Output
from auditor.cli.output_files import is_same_file
from auditor.cli.progress import showing_progress
from auditor.errors import UsageError
from auditor.model.versions import Version
from auditor.reports import FORMATS

_LAST = 3


def command(
    *,
    last: Annotated[
        int | None, Option(min=1, metavar="N", help=f"Audit the newest N versions of each channel. Default: {_LAST}.")
    ] = None,
    since: Annotated[str | None, Option(metavar="VERSION", help="Audit this version and all later ones.")] = None,
    repo: Annotated[str | None, Option(metavar="OWNER/NAME", help="The repository that holds the issues.")] = None,
    file_issues: Annotated[bool, Option("--file-issues", help="Write the issues, with GITHUB_TOKEN.")] = False,
    state: Annotated[
        Path | None, Option(metavar="FILE", help="Remember digests here, to notice replaced and removed files.")
    ] = None,
    warnings: Annotated[bool, Option("--warnings", help="File warnings as well as errors.")] = False,
    max_new: Annotated[int, Option(min=0, metavar="N", help="File at most N new issues in one run.")] = 10,
    update_catalogue: Annotated[
        Path | None,
        Option(metavar="FILE", help="Add what was read to this catalogue. A new file starts from the packed one."),
    ] = None,
    narrowing: Narrowing,
    fail_on: FailOn = "error",
    output: Output,
    running: Running,
) -> None:
    """Audit recent releases, and keep GitHub issues in step with them.

    Without --file-issues it only shows what it would write. With --product all, each product has its own window.
    """
    from auditor.policy.channels import ORT
    from auditor.scan.report import document_of, render
    from auditor.scan.sync import scan
    from auditor.scan.windows import ScanRequest

    output.validate()
    if last and since is not None:
        raise UsageError("give --last or --since, not both")
    if state and update_catalogue and is_same_file(state.expanduser(), update_catalogue):
        raise UsageError(f"--state and --update-catalogue both name {state}; each needs a file of its own")
    all_products = narrowing.product.strip().lower() == "all"
    if all_products:
        if since is not None or narrowing.package:
            raise UsageError("--since and --package belong to one product, so they do not go with --product all")
        narrowing = replace(narrowing, product=ORT)
    request = ScanRequest(
        all_products=all_products,
        catalogue=update_catalogue and update_catalogue.expanduser(),
        last=last or _LAST,
        since=None if since is None else Version.of(since),
        repo=repo and repo.strip(),
        file_issues=file_issues,
        state=state and state.expanduser(),
        warnings=warnings,
        max_new=max_new,
    )
    options = options_from(narrowing, running, fail_on=fail_on)
    with showing_progress() as progress:
        report = scan(request, options, progress)
    output.write(partial(document_of, report), {name: partial(render, report, name) for name in FORMATS})
    raise Exit(report.exit_code)
