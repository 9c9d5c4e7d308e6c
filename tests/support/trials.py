"""What the tests of --run share."""

import shutil
import sys

import pytest

from auditor import Options, check

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="its stand-in is built for Linux")


def needs(*tools):
    return pytest.mark.skipif(not all(map(shutil.which, tools)), reason=f"it needs {', '.join(tools)}")


def run(*files, **options):
    return check(files, Options(run=True, against="none", **options))


def steps(report, outcome):
    return {step.name: step for trial in report.trials for step in trial.steps if step.outcome == outcome}


def failed(report):
    """By the step's name, its finding."""
    return {finding.member[1:-1]: finding for finding in report.findings if finding.rule == "run-failed"}


def said(finding):
    return "\n".join(finding.output)
