import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

import auditor
from auditor.checks import RULES
from auditor.reports.audit import document_of
from fixtures import packages
from fixtures.builds import ort_wheel
from fixtures.libraries import elf
from scripts.schemas import schema_of
from tests.support import feeds
from tests.support.documents import as_text

DOCS = Path(__file__).parents[2] / "docs"


def test_demo_shows_the_failing_report_and_exits_0(cli):
    result = cli("demo")
    assert result.code == 0 and "stand-in" in result.err
    assert "error[cuda-major] Microsoft.ML.OnnxRuntime.Gpu.Windows 1.18.0 (nuget)" in result.out
    assert "warning[channel-drift]" in result.out


@pytest.mark.parametrize(
    "words",
    [["1.18.1", "--channel", "pypi"], ["audit", "V1.18.1", "--channel", "PyPI"], ["--channel", "pypi", "latest"]],
)
def test_audit_is_implied_and_says_first_what_is_coming(cli, server, tmp_path, words):
    # This release is declared partial, so one wheel passes with no flag that narrows it.
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.18.1")])
    result = cli(*words, "--url", f"pypi={url}")
    assert result.code == 0 and result.out.startswith("channel  package")
    assert result.err.startswith("fetching 1 file, ") and "--platform" in result.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["1.18.x"], "not a version"),
        (["1.18.0", "--channel", "nugget"], "did you mean 'nuget'"),
        (["1.18.0", "--channel", "pypi", "--url", "pypi=absent"], "absent"),
        (["1.18.0", "--url", "https://user:hunter2@host.invalid/?a=b"], "CHANNEL=URL"),
        (["."], "ort-audit check ."),
        (["check", ".", "--output", "json=a.whl"], "not be overwritten"),
        (["check"], "name a file"),
        (["check", "absent.whl"], "does not exist"),
        (["check", ".", "--format", "yaml"], "unknown format"),
        (["check", ".", "--cuda", "118"], "--cuda"),
        (["check", ".", "--platform", "amiga"], "not a platform"),
        (["check", ".", "--against", "yesterday"], "--against"),
        (["check", ".", "--config", "absent.toml"], "absent.toml"),
        (["rules", "cuda-minor"], "did you mean"),
    ],
)
def test_wrong_usage_exits_2(cli, words, cause):
    result = cli(*words)
    assert result.code == 2 and cause in result.err and "hunter2" not in result.err


def test_siblings_are_shown_once_in_text_and_each_in_json(cli, tmp_path):
    wheels = [ort_wheel(tmp_path / "dist", "1.18.0", python=python, cuda=12) for python in ("3.10", "3.11", "3.12")]
    result = cli("check", "dist", "--against", "none", "--output", "json=out/report.json")
    assert result.out.count("error[cuda-major]") == 1 and all(wheel.name in result.out for wheel in wheels)
    assert len(auditor.load_report("out/report.json").findings) == 3


def test_json_fits_the_published_schemas_and_reads_back_whole(cli, tmp_path):
    wheel = ort_wheel(tmp_path, "1.18.0", cuda=12)
    scan = ["scan", "--channel", "pypi", "--url", "pypi=."]
    for name, words in {"report": ["check", wheel], "inspect": ["inspect", wheel], "scan": scan}.items():
        schema = json.loads((DOCS / f"schemas/{name}.json").read_text())
        assert schema == schema_of(name), "run python -m scripts.schemas docs/schemas"
        jsonschema.validate(cli(*words, "--format", "json", "--output", f"json={name}.json").json, schema)
    assert auditor.load_report("report.json") == auditor.check(wheel)


def test_inspect(cli, tmp_path):
    wheel = ort_wheel(tmp_path, "1.18.0", cuda=12)
    assert "CUDA 12, cuDNN 8, TensorRT 10 on linux-x64" in cli("inspect", wheel).out
    (tmp_path / "a.so").write_bytes(elf("a.so", symbols={"GLIBC_2.27": ["expf"]}))
    [library] = cli("inspect", "a.so", "--format", "json").json["libraries"]
    assert (library["path"], library["format"], library["glibc"]) == ("a.so", "elf", "2.27")
    wheel.write_text("<html>")
    assert cli("inspect", wheel).code == 3


@pytest.mark.parametrize("command", ["check", "inspect"])
def test_a_hostile_name_stays_text(cli, tmp_path, command):
    name = "\x1b[2J\n::error::x ##[error]y ##vso[task.complete] [bold]\u202e.so"
    wheel = packages.wheel(tmp_path, "a", "1.0", "py3-none-any", {name: elf("a", exec_stack=True)})
    out = cli(command, wheel).out
    assert "[bold]" in out and not any(live in out for live in ("\x1b", "::", "##[", "##vso[", "\u202e"))


def test_the_rules_page_is_made_from_the_rules(cli):
    assert cli("rules", "--format", "markdown").out == (DOCS / "rules.md").read_text(encoding="utf-8")
    for rule in RULES:
        assert rule.remedy.split()[0] in cli("rules", rule.id).out


@pytest.mark.parametrize(("argument", "shown"), [("--help", "doctor"), ("rules", "cuda-major")])
def test_help_and_rules_import_nothing_heavy(argument, shown):
    script = "import atexit, sys, auditor.cli; atexit.register(lambda: print(*sys.modules)); auditor.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, argument], capture_output=True, text=True, check=True)
    *lines, loaded = done.stdout.splitlines()
    assert shown in "".join(lines) and "auditor.cli.rules" in loaded.split()
    # typer itself imports pydantic as soon as it parses a command's flags.
    heavy = {"httpx", "jinja2", "rich", "pefile", "lief"} | ({"pydantic"} if argument == "--help" else set())
    assert not heavy & set(loaded.split())


def test_shell_completion(cli, monkeypatch):
    monkeypatch.setenv("_ORT_AUDIT_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "ort-audit 1.18.0 --channel nuget-cuda-11")
    monkeypatch.setenv("COMP_CWORD", "3")
    assert cli().out.split() == ["nuget-cuda-11"]


def test_every_name_of_the_api_exists():
    assert all(getattr(auditor, name).__name__ == name for name in auditor.__all__)


def test_a_row_names_its_cause_and_a_narrow_terminal_gets_no_table(tmp_path):
    changes = {"onnxruntime/capi/a.so": elf("a.so", exec_stack=True)}
    report = auditor.check(
        ort_wheel(tmp_path, "1.32.0", cuda=13, changes=changes), auditor.Options(channels="pypi", against="none")
    )
    wide, narrow = (as_text(document_of, report, width=width) for width in (120, 60))
    assert "FAIL     exec-stack" in wide and "skipped: tensorrt-major: no TensorRT major is declared" in wide
    assert "\nFAIL onnxruntime-gpu (pypi), linux-x64\n     exec-stack;" in narrow
