"""Runs the real clients and build tools."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from auditor.trial.process import user_environment

_SECONDS = 600


class UnavailableError(Exception):
    """A tool is not installed, or a package could not be fetched."""


class ToolError(Exception):
    """A tool ended in failure. The message is the line of its output that best says why."""


def run(*command: str | Path, folder: Path) -> None:
    program = shutil.which(command[0])
    if program is None:
        raise UnavailableError(f"{command[0]} is not installed")
    done = subprocess.run(
        [program, *command[1:]],
        cwd=folder,
        env=user_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=_SECONDS,
        check=False,
    )
    if done.returncode:
        raise ToolError(_cause(done.stdout) or f"it ended with code {done.returncode}")


def pip(*arguments: str | Path, folder: Path) -> None:
    """An environment that uv made has no pip of its own."""
    if find_spec("pip"):
        run(sys.executable, "-m", "pip", *arguments, folder=folder)
    else:
        run("pip", "--python", sys.executable, *arguments, folder=folder)


def _cause(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    for line in lines:
        if any(mark in line.lower() for mark in ("error:", "error ", "exception:")) and not line.startswith("raise"):
            return line
    return lines[-1] if lines else ""
