"""artifact-replaced and artifact-removed."""

import pytest

from auditor import Options
from auditor.checks.base import Recorded
from auditor.pipeline.published import audit_published
from auditor.pipeline.run import Run
from fixtures.builds import ort_wheel


@pytest.mark.parametrize(
    ("channel", "rules"), [("pypi", ["artifact-replaced", "artifact-removed"]), ("pypi-nightly", ["artifact-replaced"])]
)
def test_files_that_changed_or_went(tmp_path, channel, rules):
    wheel = ort_wheel(tmp_path, "1.22.0")
    names = (wheel.name, wheel.name.replace("311", "312"))
    recorded = tuple(Recorded(channel, "onnxruntime", "1.22.0", name, "0" * 64) for name in names)
    narrowed = {"packages": ["onnxruntime"], "platforms": ["linux-x64"], "against": "none"}
    with Run(Options(channels=[channel], urls={channel: str(tmp_path)}, **narrowed)) as run:
        assert [finding.rule for finding in audit_published(run, "1.22.0", recorded).findings] == rules
