from fixtures import packages
from fixtures.builds import (
    natives,
    ort_nupkg,
)
from tests.support.judging import checked, found

TENSORRT = "onnxruntime_providers_tensorrt.dll"


def test_providers_from_two_builds(tmp_path):
    changes = {TENSORRT: natives("win-x64", "1.18.0", cuda=12)[TENSORRT]}
    report = checked(ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=11, changes=changes))
    [finding] = report.findings
    assert (finding.rule, finding.severity, finding.found) == ("cuda-mixed", "error", "CUDA 11 and CUDA 12")
    assert TENSORRT in finding.evidence


def test_libraries_for_different_systems_do_not_load_together(tmp_path):
    linux = packages.under("runtimes/linux-x64/native", natives("linux-x64", "1.18.0", cuda=12))
    assert not found("cuda-mixed", ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=11, changes=linux))
