"""The step that action.yml and the Azure Pipelines template run: python -m auditor.cli.gate github|azure"""

import os
import sys
import tempfile
from pathlib import Path

from auditor import cli
from auditor.analysis.findings import EXIT_CODES
from auditor.cli.gate_inputs import REPORT_FILES, GateCommand, command_from_inputs, lines_of, other_inputs
from auditor.cli.output_files import prepare
from auditor.cli.stderr import say
from auditor.errors import UsageError
from auditor.records import record
from auditor.reports import azure
from auditor.reports.document import printable
from auditor.reports.markdown import prose
from auditor.storage.reports import load_report

_USAGE = 2
_VERDICTS: dict[int, str] = {code: verdict for verdict, code in EXIT_CODES.items()}
_TEMPORARY_FOLDER = {"github": "RUNNER_TEMP", "azure": "AGENT_TEMPDIRECTORY"}
_NOT_RUN = "ort-audit ended without a report, so nothing passed."
_DOCTOR_ERRORS = {
    "fail": "ort-audit doctor found that ONNX Runtime would not run as asked. The summary gives the cause.",
    "incomplete": "ort-audit doctor found no ONNX Runtime, or could not read it. The summary gives the cause.",
}


@record
class _Exit:
    code: int
    # What stopped the command, if anything did.
    cause: str = ""


def main(system: str) -> int:
    temporary = os.environ.get(_TEMPORARY_FOLDER[system])
    folder = Path(tempfile.mkdtemp(prefix="ort-audit-", dir=temporary))
    # By format.
    files = {"json": folder / "report.json", "markdown": folder / "ort-audit.md"}
    for name in REPORT_FILES:
        for path in lines_of(name):
            files[name] = Path(path).expanduser().absolute()
    try:
        # Also when the inputs are wrong, an earlier run's file must not pass for this one's.
        prepare(list(files.values()), other_inputs())
        command = command_from_inputs()
    except (UsageError, OSError) as error:
        say(f"error: {error}")
        return _end_without_report(system, _Exit(_USAGE, str(error)), files["markdown"])
    if command.name != "doctor":
        files[system] = folder / f"report.{system}"

    ended = _run(command, files)
    if not files["json"].exists():
        return _end_without_report(system, ended, files["markdown"])
    outputs = {"verdict": _VERDICTS.get(ended.code, "error"), "report": str(files["json"]), "sarif": ""}
    if system in files:
        _print_annotations(files[system])
    elif outputs["verdict"] in _DOCTOR_ERRORS:
        _print_error(system, _DOCTOR_ERRORS[outputs["verdict"]])
    if "sarif" in files and _is_whole(files["json"], ended):
        outputs["sarif"] = str(files["sarif"])
    _hand_over(system, outputs, files["markdown"])
    return ended.code


def _run(command: GateCommand, files: dict[str, Path]) -> _Exit:
    outputs = [f"--output={name}={path}" for name, path in files.items()]
    try:
        cli.main([command.name, *command.flags, *outputs, "--", *command.arguments])
    except SystemExit as end:
        return _Exit(int(end.code or 0), str(end.__context__ or ""))
    return _Exit(_USAGE)


def _is_whole(json_file: Path, ended: _Exit) -> bool:
    """An upload of a partial audit would stand in for a whole one."""
    report = load_report(json_file)
    return not report.problems and ended.code == report.exit_code


def _end_without_report(system: str, ended: _Exit, summary: Path) -> int:
    summary.write_text(f"## ort-audit: ERROR\n\n{_NOT_RUN} {prose(ended.cause)}\n", encoding="utf-8")
    _print_error(system, f"{_NOT_RUN} {ended.cause}")
    _hand_over(system, {"verdict": "error", "report": "", "sarif": ""}, summary)
    return ended.code or _USAGE


def _print_annotations(path: Path) -> None:
    """The log has the rest already, in the text report."""
    for line in path.read_text("utf-8").splitlines():
        if line.startswith(("::", "##vso[")):
            print(line)


def _print_error(system: str, message: str) -> None:
    if system == "github":
        print("::error::" + printable(message).replace("%", "%25"))
    else:
        print(azure.command("task.logissue type=error", printable(message)))


def _hand_over(system: str, outputs: dict[str, str], summary: Path) -> None:
    if system == "github":
        # No value holds a line break, as inputs are split at them.
        lines = [f"{name}={value}\n" for name, value in outputs.items()]
        _append("GITHUB_OUTPUT", "".join(lines).encode())
        _append("GITHUB_STEP_SUMMARY", summary.read_bytes())
        return
    for name, value in outputs.items():
        print(azure.command(f"task.setvariable variable={name};isOutput=true", value))
    print(azure.command("task.uploadsummary", str(summary)))


def _append(variable: str, data: bytes) -> None:
    with Path(os.environ.get(variable) or os.devnull).open("ab") as file:
        file.write(data)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
