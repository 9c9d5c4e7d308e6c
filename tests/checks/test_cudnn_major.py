from fixtures.builds import (
    ort_wheel,
)
from tests.support.judging import checked, found, skips


def test_cudnn_9_where_8_is_declared(tmp_path):
    [finding] = found("cudnn-major", ort_wheel(tmp_path, "1.18.0", cuda=12, cudnn=9), channels=["pypi-cuda-12"])
    assert (finding.severity, finding.declared, finding.found) == ("error", "cuDNN 8", "cuDNN 9")
    assert not found("cudnn-major", ort_wheel(tmp_path, "1.18.1", cuda=12, cudnn=9), channels=["pypi-cuda-12"])


def test_no_evidence_is_no_mismatch(tmp_path):
    report = checked(ort_wheel(tmp_path, "1.32.0", "linux-arm64", cuda=13), against="none")
    assert not report.findings and skips("cudnn-major", report)
