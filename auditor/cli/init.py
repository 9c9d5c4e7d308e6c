from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from auditor.cli.flags import Running, To, options_from, split, to_pairs
from auditor.cli.progress import showing_progress
from auditor.cli.stderr import say


def command(
    *,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", readable=False, help="The packages of a good release, or a JSON report on them."),
    ] = None,
    to: To = None,
    channel: Annotated[list[str] | None, Option(metavar="NAME", help="The channel that every PATH is on.")] = None,
    running: Running,
) -> None:
    """Print a configuration that fails the next release if it has less than this one.

    It requires the same packages, platforms, Pythons, providers, GPUs and CUDA majors, and sets a size budget. Review
    it, and save it as ort-audit.toml.
    """
    from auditor.api import check
    from auditor.errors import ReadError
    from auditor.prose import counted
    from auditor.starter_config import starter_config
    from auditor.storage.documents import is_json
    from auditor.storage.reports import load_report

    options = options_from(running, channels=split(channel), against="none")
    saved = [path for path in paths or () if is_json(path)]
    packages = [path for path in paths or () if path not in saved]
    reports = [load_report(path) for path in saved]
    if packages or to or not saved:
        with showing_progress() as progress:
            reports.append(check(packages, options, progress, to=to_pairs(to)))

    for report in reports:
        for problem in report.problems:
            raise ReadError(f"{problem.subject}: {problem.reason}. What was not read cannot be required")
    text = starter_config([each for report in reports for each in report.artifacts], options.config.policy())
    if errors := [each for report in reports for each in report.findings if each.reaches("error")]:
        say(f"these packages have {counted(len(errors), 'error')} of their own, which `ort-audit check` shows")
    echo(text, nl=False)
