""".ci/run fetches the real CPU wheel, jar and npm package for this. Their dependencies come from the registries."""

import os
from pathlib import Path

import pytest

from tests.support.trials import failed, run, steps

FOLDER = os.environ.get("REAL_PACKAGES")


@pytest.mark.skipif(not FOLDER, reason="REAL_PACKAGES names no folder")
@pytest.mark.parametrize(
    ("pattern", "step"),
    [
        ("*.whl", "run a model on the CPU"),
        ("*.jar", "run a model on the module path"),
        ("*.tgz", "run a model after import"),
    ],
)
def test_it_runs(pattern, step):
    [file] = Path(FOLDER).glob(pattern)
    report = run(file)
    assert not failed(report) and not report.problems and step in steps(report, "passed")
