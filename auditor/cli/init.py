import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from auditor.cli.arguments import split
from auditor.cli.flags import Running, To, options_from, to_pairs
from auditor.cli.progress import showing_progress
from auditor.cli.stderr import say
from auditor.errors import ReadError, UsageError
from auditor.model.filenames import OWN_CONFIG, SHARED_CONFIG

_ELSEWHERE = "give --file another name, or `--file -` to print only"


def command(
    *,
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", readable=False, help="The packages of a good release, or a JSON report on them."),
    ] = None,
    to: To = None,
    channel: Annotated[list[str] | None, Option(metavar="NAME", help="The channel that every PATH is on.")] = None,
    file: Annotated[
        Path | None, Option("--file", metavar="FILE", help="Write this file, or with - none. Default: ort-audit.toml.")
    ] = None,
    running: Running,
) -> None:
    """Write a configuration that fails the next release if it has less than this one.

    It requires the same packages, platforms, Pythons, providers, GPUs and CUDA majors, and sets a size budget. It is
    also printed, for you to review. A configuration that exists is never replaced.
    """
    from auditor.api import check
    from auditor.init import starter_config
    from auditor.prose import counted
    from auditor.storage.documents import is_json
    from auditor.storage.reports import load_report

    target = _target(file)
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
    if target and not _is_stdout(target):
        _write(target, text)
    echo(text, nl=False)


def _target(file: Path | None) -> Path | None:
    """Refuses before any work is spent."""
    from auditor.settings.config import configures

    if file == Path("-"):
        return None
    if file is None and configures(Path(SHARED_CONFIG)):
        raise UsageError(f"{SHARED_CONFIG} has a configuration, which {OWN_CONFIG} would hide; {_ELSEWHERE}")
    target = (file or Path(OWN_CONFIG)).expanduser()
    if target.is_dir() or (target.exists() and target.stat().st_size):
        raise _exists(target)
    return target


def _is_stdout(target: Path) -> bool:
    """After `init > ort-audit.toml`, printing writes the file."""
    with suppress(OSError):
        return os.path.samestat(os.fstat(sys.stdout.fileno()), target.stat())
    return False


def _write(target: Path, text: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    # Appending cannot destroy what another run has written meanwhile. An empty file holds nothing to lose.
    with target.open("ab") as stream:
        if stream.tell():
            raise _exists(target)
        stream.write(text.encode())
    say(f"wrote {target}")


def _exists(target: Path) -> UsageError:
    return UsageError(f"{target} exists, and is left as it is; move it away, or {_ELSEWHERE}")
