"""Runs the audit steps of action.yml and of the Azure template, with this environment in place of the install step."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from auditor.cli import gate
from fixtures.builds import ort_gpu_meta, ort_nupkg

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
TEMPLATE = yaml.safe_load((ROOT / "azure-pipelines" / "ort-audit.yml").read_bytes())
FOLDER = "my dist $(touch injected) 'é'"
CASES = [("pass", 0), ("fail", 1), ("incomplete", 3)]


def candidate(folder, verdict):
    package = ort_nupkg(folder, "1.18.0", cuda=12 if verdict == "fail" else 11)
    if verdict == "incomplete":
        package.write_bytes(package.read_bytes()[:200])


def run_step(command, step, context, folder, runner):
    env = {name: re.sub(r"\$\{\{ (.+?) \}\}", lambda m: context[m[1]], value) for name, value in step["env"].items()}
    # The job's own modules must not be picked up.
    (folder / "auditor.py").write_text("raise SystemExit(99)")
    env = os.environ | env | runner | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding="utf-8")


def bash():
    """On Windows a runner uses Git's, and the first on the PATH may be WSL's."""
    git = shutil.which("git")
    in_git = [parent / "bin" / "bash.exe" for parent in Path(git).parents] if git else []
    found = next(filter(Path.exists, in_git), None) if os.name == "nt" else shutil.which("bash")
    return found or pytest.skip("no bash")


def github_files(folder):
    names = {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary", "RUNNER_TEMP": ""}
    return {name: str(folder / file) for name, file in names.items()}


def outputs_in(folder):
    return dict(line.split("=", 1) for line in (folder / "output").read_text("utf-8").splitlines())


@pytest.mark.parametrize(("verdict", "code"), CASES)
def test_the_action(tmp_path, verdict, code):
    candidate(tmp_path / FOLDER, verdict)
    step = ACTION["runs"]["steps"][-1]
    inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
    inputs |= {"paths": FOLDER, "channel": "nuget", "sarif": "out dir/a.sarif", "token": ""}
    context = {f"inputs.{name}": value for name, value in inputs.items()}
    context["steps.install.outputs.python"] = sys.executable
    (tmp_path / "step.sh").write_bytes(step["run"].encode())
    shell = [bash(), "--noprofile", "--norc", "-eo", "pipefail", "step.sh"]
    done = run_step(shell, step, context, tmp_path, github_files(tmp_path))

    outputs = outputs_in(tmp_path)
    assert (done.returncode, outputs["verdict"]) == (code, verdict), done.stderr
    assert outputs.keys() == ACTION["outputs"].keys()
    assert json.loads(Path(outputs["report"]).read_bytes())["verdict"] == verdict
    assert (tmp_path / "summary").read_text("utf-8").startswith(f"## ort-audit: {verdict.upper()}")
    assert ("\n::error " in done.stdout) == (verdict != "pass")
    assert (outputs["sarif"] == "") if verdict == "incomplete" else Path(outputs["sarif"]).is_file()
    assert not (tmp_path / "injected").exists()


@pytest.mark.parametrize(("verdict", "code"), CASES)
def test_the_azure_template(tmp_path, verdict, code):
    candidate(tmp_path / FOLDER, verdict)
    step = TEMPLATE["steps"][-1]
    context = {f"parameters.{each['name']}": each.get("default") for each in TEMPLATE["parameters"]}
    context |= {"parameters.to": f"nuget={FOLDER}", "parameters.junit": "junit.xml"}
    command = [sys.executable, "-c", step["inputs"]["script"]]
    done = run_step(command, step, context, tmp_path, {"AGENT_TEMPDIRECTORY": str(tmp_path)})

    assert done.returncode == code, done.stderr
    assert f"##vso[task.setvariable variable=verdict;isOutput=true]{verdict}\n" in done.stdout
    assert ("##vso[task.logissue type=error]" in done.stdout) == (verdict != "pass")
    summary = re.search(r"^##vso\[task.uploadsummary\](.+)", done.stdout, re.MULTILINE)[1]
    assert verdict.upper() in Path(summary).read_text("utf-8")
    assert (tmp_path / "junit.xml").is_file()


def test_no_script_holds_an_expression_and_both_systems_take_the_same_inputs():
    workflows = [yaml.safe_load(path.read_bytes()) for path in (ROOT / ".github" / "workflows").iterdir()]
    steps = [step for each in workflows for job in each["jobs"].values() for step in job["steps"]]
    scripts = [step.get("run", "") for step in steps + ACTION["runs"]["steps"]]
    scripts += [step["inputs"].get("script", "") for step in TEMPLATE["steps"]]
    assert not [script for script in scripts if "${{" in script or "$(" in script]
    action_only = ACTION["runs"]["steps"][-1]["env"].keys() ^ TEMPLATE["steps"][-1]["env"].keys()
    assert action_only == {"GATE_PYTHON", "GITHUB_TOKEN"}


@pytest.fixture
def step(tmp_path, monkeypatch):
    """The same step in this process, which is quicker."""
    monkeypatch.chdir(tmp_path)

    def run(**inputs):
        for name, value in ({f"GATE_{k.upper()}": v for k, v in inputs.items()} | github_files(tmp_path)).items():
            monkeypatch.setenv(name, value)
        return gate.main("github"), outputs_in(tmp_path)["verdict"]

    return run


def test_after_the_upload(step, tmp_path):
    ort_gpu_meta(tmp_path / "feed", "1.18.0")
    ort_nupkg(tmp_path / "feed", "1.18.0", "win-x64", cuda=12)
    ort_nupkg(tmp_path / "feed", "1.18.0", "linux-x64", cuda=11)
    inputs = {"channel": "nuget", "url": "nuget=feed", "package": "Microsoft.ML.OnnxRuntime.Gpu", "wait": "1"}
    assert step(version="v1.18.0", **inputs) == (1, "fail")
    assert step(fail_on="never") == (0, "pass")


def test_patterns_line_ends_and_more_flags(step, tmp_path):
    candidate(tmp_path / "a b" / "deep", "fail")
    candidate(tmp_path / "-c[1]", "fail")
    assert step(paths=" a b/**/*.nupkg\r\n\r\n-c[1]\r\n", arguments="--cuda=12\n") == (0, "pass")
    assert "in 2 files" in (tmp_path / "summary").read_text("utf-8")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "give either"),
        ({"paths": ".", "version": "1.18.0"}, "give either"),
        ({"paths": ".", "wait": "5"}, "goes with"),
        ({"paths": "dist/*.whl"}, "does not exist"),
        ({"paths": ".", "channel": "nugget"}, "nuget"),
        ({"paths": ".", "arguments": "--help"}, ""),
    ],
)
def test_wrong_inputs_fail_the_step_and_leave_no_stale_sarif(step, tmp_path, capsys, inputs, cause):
    (tmp_path / "old.sarif").write_text("{}")
    assert step(sarif="old.sarif", **inputs) == (2, "error")
    out, err = capsys.readouterr()
    assert "::error::" in out
    assert cause in err
    assert not (tmp_path / "old.sarif").exists()
