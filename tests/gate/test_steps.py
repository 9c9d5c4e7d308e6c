"""Runs the audit steps of action.yml and of the Azure template, with this environment in place of the install step."""

import json
import os
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import yaml

from auditor.cli import gate
from auditor.cli.gate_inputs import GateCommand, command_from_inputs
from fixtures.builds import ort_gpu_meta, ort_nupkg, ort_wheel
from fixtures.libraries import fatbin
from tests.doctor.images.conftest import Images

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
    env = {
        name: re.sub(r"\$\{\{ (.+?) \}\}", lambda m: str(context[m[1]]), value)
        for name, value in step.get("env", {}).items()
    }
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


def run_in_bash(step, context, folder, **runner):
    (folder / "step.sh").write_bytes(step["run"].encode())
    shell = [bash(), "--noprofile", "--norc", "-eo", "pipefail", "step.sh"]
    return run_step(shell, step, context, folder, github_files(folder) | runner)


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
    context["steps.install.outputs.libraries"] = os.environ.get("LD_LIBRARY_PATH", "")
    done = run_in_bash(step, context, tmp_path)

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


@pytest.mark.skipif(sys.platform == "win32", reason="a Windows agent skips the step")
@pytest.mark.parametrize("own", ["/opt/cuda 12/lib64:/opt/$(touch injected)", "", None])
def test_the_azure_template_keeps_the_jobs_library_path_behind_pythons(tmp_path, monkeypatch, own):
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    _, libraries, install, audit = TEMPLATE["steps"]
    assert libraries["env"] == {"PYTHON_FOLDER": "$(${{ parameters.name }}Python.pythonLocation)"}
    agent = {"PYTHON_FOLDER": "/tools/Python 3.12/x64"} | ({} if own is None else {"LD_LIBRARY_PATH": own})
    done = run_in_bash({"run": libraries["bash"]}, {}, tmp_path, **agent)

    assert done.returncode == 0, done.stderr
    name, value = re.fullmatch(r"##vso\[task.setvariable variable=(\w+)\](.*)\n", done.stdout).groups()
    # To the loader, an empty entry is the current folder.
    assert value.split(":") == ["/tools/Python 3.12/x64/lib", *(own.split(":") if own else [])]
    assert install["env"]["LD_LIBRARY_PATH"] == audit["env"]["LD_LIBRARY_PATH"] == f"$({name})"
    assert not (tmp_path / "injected").exists()


def test_no_script_holds_an_expression_and_both_systems_take_the_same_inputs():
    workflows = [yaml.safe_load(path.read_bytes()) for path in (ROOT / ".github" / "workflows").iterdir()]
    steps = [step for each in workflows for job in each["jobs"].values() for step in job["steps"]]
    scripts = [step.get("run", "") for step in steps + ACTION["runs"]["steps"]]
    scripts += [step.get("bash") or step["inputs"].get("script", "") for step in TEMPLATE["steps"]]
    assert not [script for script in scripts if "${{" in script or "$(" in script]
    action_only = ACTION["runs"]["steps"][-1]["env"].keys() ^ TEMPLATE["steps"][-1]["env"].keys()
    assert action_only == {"VENV_PYTHON", "GITHUB_TOKEN"}


def test_each_input_of_the_action_reaches_its_step():
    passed = ACTION["runs"]["steps"][-1]["env"]
    for name in ACTION["inputs"].keys() - {"token"}:
        assert passed[f"GATE_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"


# A stand-in for a Python that was built for another folder: it starts only if its own lib/ is on the search path.
RELOCATED_PYTHON = """#!/bin/sh
case ":$LD_LIBRARY_PATH:" in *":{home}/lib:"*) ;; *) echo "libpython: cannot open shared object" >&2; exit 127 ;; esac
if [ "$3" = venv ]; then mkdir -p "$4/bin" && cp "$0" "$4/bin/python"; fi
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has this search path")
def test_the_action_finds_libpython_on_a_self_hosted_runner(tmp_path):
    home = tmp_path / "_work" / "_tool" / "Python" / "3.13.1" / "x64"
    python = home / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text(RELOCATED_PYTHON.format(home=home))
    python.chmod(0o755)
    _, install, audit = ACTION["runs"]["steps"]
    done = run_in_bash(install, {"steps.python.outputs.python-path": python}, tmp_path, RUNNER_OS="Linux")
    assert done.returncode == 0, done.stderr
    context = {f"inputs.{name}": "" for name in ACTION["inputs"]}
    context |= {f"steps.install.outputs.{name}": value for name, value in outputs_in(tmp_path).items()}
    done = run_in_bash(audit, context, tmp_path)
    assert done.returncode == 0, done.stderr


def download_artifacts(artifacts, pattern, folder):
    """A stand-in for download-artifact, which gives each artifact a folder only when several match."""
    names = []
    for name in artifacts:
        if pattern.startswith("!"):
            matches = not fnmatchcase(name, pattern[1:])
        else:
            matches = any(fnmatchcase(name, each) for each in pattern.strip("{}").split(","))
        if matches:
            names.append(name)
    for name in names:
        target = folder / name if len(names) > 1 else folder
        target.mkdir(parents=True, exist_ok=True)
        (target / artifacts[name]).touch()


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("cuda-12", ["cuda-12"]), ("*-13", ["cuda-13"]), ("cuda-*", ["cuda-12", "cuda-13"]), ("!cuda-*", ["logs"])],
)
def test_the_release_gate_lays_out_one_artifact_as_it_does_several(tmp_path, pattern, expected):
    workflow = yaml.safe_load((ROOT / ".github" / "workflows" / "release-gate.yml").read_bytes())
    make, upload, download, remove = workflow["jobs"]["gate"]["steps"][2:6]
    assert upload["with"]["name"] == "${{ steps.placeholder.outputs.name }}"
    assert download["with"] == {"pattern": "${{ steps.placeholder.outputs.pattern }}", "path": "candidate"}
    assert run_in_bash(make, {"inputs.artifact": pattern}, tmp_path).returncode == 0
    outputs, candidates = outputs_in(tmp_path), tmp_path / "candidate"
    artifacts = {"cuda-12": "a.whl", "cuda-13": "a.whl", "logs": "a.whl", outputs["name"]: "placeholder.txt"}
    download_artifacts(artifacts, outputs["pattern"], candidates)
    assert run_in_bash(remove, {}, tmp_path).returncode == 0
    files = sorted(path.relative_to(candidates).as_posix() for path in candidates.rglob("*") if path.is_file())
    assert files == [f"{name}/a.whl" for name in expected]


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


def test_commit(step, tmp_path):
    ort_wheel(tmp_path / "dist", "1.32.0", changes={"GIT_COMMIT_ID": "fab30a4"})
    assert step(paths="dist", against="none", commit="fab30a46491a") == (0, "pass")
    assert step(commit="adf4e9713") == (1, "fail")


def test_patterns_line_ends_and_more_flags(step, tmp_path):
    candidate(tmp_path / "a b" / "deep", "fail")
    candidate(tmp_path / "-c[1]", "fail")
    assert step(paths=" a b/**/*.nupkg\r\n\r\n-c[1]\r\n", arguments="--cuda=12\n") == (0, "pass")
    assert "in 2 files" in (tmp_path / "summary").read_text("utf-8")


def test_release_exclude_and_python(step, tmp_path):
    ort_wheel(tmp_path / "dist", "1.32.0", python="3.12")
    ort_wheel(tmp_path / "dist" / "old", "1.31.1", python="3.12")
    narrowed = {"package": "onnxruntime", "platform": "linux-x64", "against": "none"}
    assert step(paths="dist", release="1.32.0", python="3.12", **narrowed) == (1, "fail")
    assert step(exclude="*1.31.1*\n*.log") == (0, "pass")
    assert step(python="3.11") == (3, "incomplete")


def test_against_none(step, tmp_path):
    ort_wheel(tmp_path / "old", "1.29.0", cuda=13)
    ort_wheel(tmp_path / "new", "1.30.0", cuda=13, gpu=fatbin(["sm_80", "sm_90"], ["sm_90"]))
    assert step(paths="new", against="old", fail_on="warning") == (1, "fail")
    assert step(against="none") == (0, "pass")


@pytest.mark.parametrize(("quick", "flags"), [("True", ["--quick"]), ("false", [])])
def test_product_and_quick(monkeypatch, quick, flags):
    for name, value in {"VERSION": "latest", "PRODUCT": "genai", "QUICK": quick}.items():
        monkeypatch.setenv(f"GATE_{name}", value)
    assert command_from_inputs() == GateCommand("audit", ["--product=genai", *flags], ["latest"])


def test_doctor_on_an_image(step, tmp_path, capsys):
    images = Images(tmp_path)
    whole = images.save(images.complete())
    assert step(image=str(whole), gpu="a100", driver="580.95", fail_on="error") == (0, "pass")
    assert "::error::" not in capsys.readouterr().out
    assert step(driver="470.82") == (1, "fail")

    without_cudnn = images.save(images.complete({"usr/lib/x86_64-linux-gnu/.wh.libcudnn.so.9": b""}))
    assert step(image=str(without_cudnn), doctor="/app", driver="580.95") == (1, "fail")
    assert "::error::" in capsys.readouterr().out
    assert "libcudnn.so.9" in (tmp_path / "summary").read_text("utf-8")
    assert "libcudnn.so.9" in Path(outputs_in(tmp_path)["report"]).read_text("utf-8")
    assert step(fail_on="never") == (0, "pass")
    whole.write_bytes(whole.read_bytes()[:700])
    assert step(image=str(whole)) == (3, "incomplete")


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, "give either"),
        ({"paths": ".", "version": "1.18.0"}, "give either"),
        ({"paths": ".", "wait": "5"}, "goes with"),
        ({"paths": "dist/*.whl"}, "dist/*.whl"),
        ({"version": "1.18.0", "release": "1.18.0"}, "goes with `paths` or `to`"),
        ({"paths": ".", "gpu": "a100"}, "goes with `doctor` or `image`"),
        ({"image": "app.tar"}, "`sarif` goes with"),
        ({"version": "1.18.0", "quick": "yes"}, "true or false"),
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
    assert (tmp_path / "old.sarif").read_bytes() == b""


@pytest.mark.parametrize("sarif", ["old.json", "dist/../old.json"])
def test_a_sarif_that_names_the_baseline_is_refused(step, tmp_path, capsys, sarif):
    candidate(tmp_path / "dist", "fail")
    baseline = tmp_path / "old.json"
    assert step(paths="dist") == (1, "fail")
    shutil.copy(outputs_in(tmp_path)["report"], baseline)
    whole = baseline.read_bytes()
    assert step(baseline="old.json") == (0, "pass")
    assert step(sarif=sarif) == (2, "error")
    assert "is also a file that this run reads" in capsys.readouterr().err
    assert baseline.read_bytes() == whole
