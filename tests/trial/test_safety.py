"""What turns --run on, what it says of what did not run, and its limits."""

import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from auditor import Options, UsageError, limits
from auditor.cli.gate_inputs import command_from_inputs
from auditor.trial.bench import Tool
from auditor.trial.process import package_environment, run_limited
from fixtures.builds import ort_aar, ort_wheel
from fixtures.packages import jar, nupkg
from fixtures.runnable import ort_for_python
from tests.support.trials import on_linux, run

pytestmark = pytest.mark.usefixtures("offline")
ELSEWHERE = "osx-arm64" if sys.platform != "darwin" else "win-x64"
# One child keeps the process group, one leaves it, and one also drops its environment.
FAMILY = """
import os, subprocess, sys, time
sleep = [sys.executable, "-c", "import time; time.sleep(300)"]
children = [subprocess.Popen(sleep, env={}), subprocess.Popen(sleep, start_new_session=True)]
if WAITS:
    children.append(subprocess.Popen(sleep, start_new_session=True, env={}))
with open(PIDS + ".new", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename(PIDS + ".new", PIDS)
time.sleep(300 if WAITS else 0)
"""


def family(pids, *, waits):
    return f"PIDS, WAITS = {str(pids)!r}, {waits}\n{FAMILY}"


def living(pids):
    """A process that was killed takes a moment to end."""
    deadline = time.monotonic() + 20
    while True:
        alive = []
        for pid in map(int, pids.read_text().split()):
            try:
                alive += [pid] if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE else []
            except psutil.NoSuchProcess:
                continue
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)


def limited(tmp_path, source, seconds=60):
    return run_limited([sys.executable, "-c", source], tmp_path, package_environment(tmp_path), seconds)


def test_nothing_runs_without_the_flag(tmp_path, cli, monkeypatch):
    monkeypatch.setattr("auditor.trial.try_packages", lambda *_: pytest.fail("it ran"))
    file = ort_for_python(tmp_path)
    assert cli("check", file, "--format=json").json["trials"] == []
    for text in ("run = true", "[trials]\nrun = true"):
        (tmp_path / "ort-audit.toml").write_text(text)
        assert cli("check", file).code == 2
    assert "No such option" in cli("scan", "--run").err


def test_wrong_options(cli, tmp_path):
    assert "--run needs whole files" in cli("check", tmp_path, "--run", "--quick").err
    with pytest.raises(UsageError):
        Options(run="false")
    (tmp_path / "ort-audit.toml").write_text('[trials]\npython_helpers = ["--index-url=a"]')
    assert "not a plain name" in cli("check", tmp_path).err


@pytest.mark.parametrize(("value", "flags"), [("True", ["--run"]), ("false", []), ("", [])])
def test_the_input_of_the_action_and_the_template(monkeypatch, value, flags):
    monkeypatch.setenv("GATE_PATHS", "dist")
    monkeypatch.setenv("GATE_RUN", value)
    assert command_from_inputs().flags == flags


def test_if_nothing_could_run_the_exit_code_is_3(tmp_path, cli, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    files = [
        ort_wheel(tmp_path, "1.22.0", platform=ELSEWHERE),
        ort_aar(tmp_path, "1.22.0"),
        jar(tmp_path, "other", "1.0", {}, group="org.example"),
    ]
    assert cli("check", *files, "--against=none").code == 0
    result = cli("check", *files, "--against=none", "--run")
    assert result.code == 3 and "none of the packages could be run" in result.out
    said = " ".join(result.out.split())
    assert f"{files[0].name}: another platform" in said and f"{files[2].name}: javac is not on PATH" in said


def test_a_name_cannot_reach_a_project_file(tmp_path, monkeypatch):
    monkeypatch.setattr("auditor.trial.nupkg.find_tools", lambda: [Tool(".NET", "dotnet")])
    report = run(nupkg(tmp_path, "A$(GITHUB_TOKEN)", "1.0.0", {"lib/net8.0/_._": ""}))
    assert "not one that a client takes" in report.problems[0].reason


def test_limits_on_time_and_output(tmp_path, monkeypatch):
    assert "limit of 0.2 seconds" in limited(tmp_path, "import time; time.sleep(300)", 0.2).failure
    monkeypatch.setattr(limits, "STEP_OUTPUT_BYTES", limits.MIB)
    for source in ("while True: print('a' * 999)", "print('a' * 2_000_000)"):
        ended = limited(tmp_path, source)
        assert ended.failure == "output past the limit of 1 MiB" and len(ended.output) < 200_000


@on_linux
def test_what_a_step_started_ends_with_it(tmp_path):
    assert not limited(tmp_path, family(tmp_path / "pids", waits=False)).failure
    assert not living(tmp_path / "pids")


@on_linux
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_ctrl_c_ends_the_whole_tree_and_leaves_no_file(tmp_path, name):
    pids, scratch = tmp_path / "pids", tmp_path / "scratch"
    scratch.mkdir()
    file = ort_for_python(tmp_path, {"onnxruntime/__init__.py": family(pids, waits=True)})
    # A shell starts a job in the background with Ctrl-C ignored, and nohup with SIGHUP.
    restored = "from signal import *; signal(SIGINT, default_int_handler); signal(SIGHUP, SIG_DFL)"
    program = f"{restored}; from auditor.cli import main; main()"
    command = [sys.executable, "-c", program, "check", "--run", "--fail-on=never", file]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}, stdout=subprocess.PIPE) as process:
        while not pids.exists():
            assert process.poll() is None
            time.sleep(0.05)
        process.send_signal(signal.Signals[name])
        assert b"interrupted" in process.communicate()[0]
    assert process.returncode == 3 and not living(pids) and not list(scratch.iterdir())
