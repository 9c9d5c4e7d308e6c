"""Runs one command within limits on time and output, and ends all that it started. This is no sandbox."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from auditor import limits
from auditor.records import record

# They tell where programs and libraries are, and which GPU or emulated CPU to use. None holds a credential.
HARMLESS = (
    "PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "JAVA_HOME", "DOTNET_ROOT", "CUDA_PATH", "CUDA_VISIBLE_DEVICES",
    "QEMU_CPU", "QEMU_LD_PREFIX", "SDKROOT", "DEVELOPER_DIR", "SYSTEMROOT", "WINDIR", "COMSPEC", "PATHEXT",
    "PROCESSOR_ARCHITECTURE", "PROGRAMDATA", "PROGRAMFILES", "PROGRAMFILES(X86)", "INCLUDE", "LIB",
)  # fmt: skip
TEMPORARY = ("TMPDIR", "TEMP", "TMP")
_HOMES = ("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "DOTNET_CLI_HOME", *TEMPORARY)
# ONNX Runtime and the clients call home unless they are told not to.
_QUIET = {
    "ORT_DISABLE_TELEMETRY": "1",
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    "DOTNET_NOLOGO": "1",
    "NUGET_CERT_REVOCATION_MODE": "offline",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "NO_COLOR": "1",
}
# A child that has left its parent and its process group still has this variable.
_MARK = "ORT_AUDIT_STEP"
_POLL_SECONDS = 0.02
_KEPT_BYTES = 65_536
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@record
class Ended:
    # Empty when it exited with 0. Otherwise such as "exit code 1" or "a crash (SIGSEGV)".
    failure: str
    # Its stdout and stderr together. Of much output, the start and the end.
    output: str


def package_environment(home: Path) -> dict[str, str]:
    """For whatever can run a package's code."""
    kept = {name: os.environ[name] for name in HARMLESS if name in os.environ}
    # The loader then binds every symbol at once, and not at its first call.
    binding = {"LD_BIND_NOW": "1", "DYLD_BIND_AT_LAUNCH": "1"}
    return kept | dict.fromkeys(_HOMES, str(home)) | binding | _QUIET


def user_environment() -> dict[str, str]:
    """For a client that needs the user's registries and credentials. It must run no code of a package."""
    return dict(os.environ) | _QUIET


def run_limited(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str], seconds: float) -> Ended:
    mark = secrets.token_hex()
    # A file, since a pipe stays open for as long as any child holds it.
    with tempfile.TemporaryFile("a+b") as log:
        process = None
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**environment, _MARK: mark},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            failure = _wait(process, log.fileno(), seconds)
        finally:
            _end_tree(process, mark)
        size = log.seek(0, os.SEEK_END)
        log.seek(0)
        output = log.read(_KEPT_BYTES)
        log.seek(max(len(output), size - _KEPT_BYTES))
        output += log.read(_KEPT_BYTES)
    # On Windows, ORT logs in UTF-16 amid other text.
    return Ended(failure, _COLOUR.sub("", output.decode(errors="replace").replace("\0", "")))


def _wait(process: "subprocess.Popen[bytes]", log: int, seconds: float) -> str:
    deadline = time.monotonic() + seconds
    while os.fstat(log).st_size <= limits.STEP_OUTPUT_BYTES:
        if process.returncode is not None:
            return _failure(process.returncode)
        if time.monotonic() > deadline:
            return f"no end within the limit of {seconds:g} seconds"
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
    return f"output past {limits.limit_text(limits.STEP_OUTPUT_BYTES)}"


def _failure(code: int) -> str:
    if code < 0:
        return f"a crash ({signal.strsignal(-code) or f'signal {-code}'})"
    # Windows gives the status of an exception.
    if code >= 0xC000_0000:
        return f"a crash (0x{code:X})"
    return f"exit code {code}" if code else ""


def _end_tree(process: "subprocess.Popen[bytes] | None", mark: str) -> None:
    """By descent, by process group and by the mark, since a child can slip out of any one of them."""
    children = []
    if process and process.poll() is None:
        with suppress(psutil.Error):
            children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    if process and sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    ended: set[psutil.Process] = set()
    # One may have started another in the meantime.
    while remaining := {*children, *_marked(mark)} - ended:
        for each in remaining:
            with suppress(psutil.Error):
                each.kill()
        ended |= remaining
    if process:
        process.wait()


def _marked(mark: str) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(_MARK) == mark:
                found.append(process)
    return found
