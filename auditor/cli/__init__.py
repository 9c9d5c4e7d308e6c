"""The command line. One module a command; each imports its work only when it runs, so that --help is quick."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from auditor import __version__
from auditor.cli.arguments import flattened
from auditor.cli.output_files import prepare_command_line
from auditor.cli.stderr import say
from auditor.errors import AuditError, UsageError, describe

COMMANDS = ("audit", "check", "init", "inspect", "demo", "diff", "scan", "doctor", "which", "matrix", "rules", "cache")
_USAGE, _INCOMPLETE = 2, 3


def _is_release(word: str) -> bool:
    return word.lower() == "latest" or word.lstrip("vV")[:1].isdigit()


class _Commands(TyperGroup):
    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        """`audit` is implied before a version or `latest`. Shell completion comes through here too."""
        if args[0] not in COMMANDS and not _is_release(args[0]) and os.path.exists(args[0]):  # noqa: PTH110
            raise UsageError(f"to audit a file or a folder, write: ort-audit check {args[0]}")
        return super().resolve_command(ctx, ["audit", *args] if _is_release(args[0]) else args)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"ort-audit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Compares what ONNX Runtime's packages really import with what was declared.

    \b
    ort-audit 1.18.0 --channel nuget    audit a published release
    ort-audit check dist/               audit files before they are published
    ort-audit demo                      see it catch the 1.18.0 mix-up, offline

    Exit codes: 0 passed, 1 a finding reaches --fail-on, 2 wrong usage, 3 something could not be fetched or read.
    """


def make_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        callback=_root,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        app.command(name)(flattened(import_module(f"auditor.cli.{name}").command))
    return app


def _with_implied_audit(arguments: list[str]) -> list[str]:
    """Where options come before the version. The group would take them for its own."""
    options_first = bool(arguments) and arguments[0].startswith("-") and not set(arguments) & set(COMMANDS)
    return ["audit", *arguments] if options_first and any(map(_is_release, arguments)) else arguments


@contextmanager
def _stopping_as_for_ctrl_c() -> Iterator[None]:
    """A CI system cancels a job with SIGTERM, and a closed terminal sends SIGHUP.

    By default, either would leave unpacked files behind, and a step of --run going on.
    """
    numbers = [signal.SIGTERM]
    # nohup has it ignored.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def main(arguments: list[str] | None = None) -> None:
    # Python's last garbage collections would take a seventh of a short command's time.
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = _with_implied_audit(sys.argv[1:] if arguments is None else arguments)
    try:
        prepare_command_line(words)
        with _stopping_as_for_ctrl_c():
            make_app((words[0],) if words and words[0] in COMMANDS else COMMANDS)(words, prog_name="ort-audit")
    except (AuditError, OSError, MemoryError) as error:
        say(f"error: {describe(error)}")
        sys.exit(_USAGE if isinstance(error, UsageError) else _INCOMPLETE)
    except Exception as error:
        # Python's own exit code for a crash is 1, which here would mean a finding.
        say(f"internal error, please report it: {type(error).__name__}: {error}")
        sys.exit(_INCOMPLETE)
    except SystemExit as end:
        # typer's code for Ctrl-C.
        sys.exit(_INCOMPLETE if end.code == 130 else end.code)
