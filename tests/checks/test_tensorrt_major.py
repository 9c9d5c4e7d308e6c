from fixtures.builds import (
    ort_nupkg,
    ort_wheel,
)
from tests.support.judging import checked, found, skips


def test_an_unnumbered_dll_is_tensorrt_8(tmp_path):
    [finding] = found("tensorrt-major", ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=11, tensorrt=8))
    assert (finding.severity, finding.declared, finding.found) == ("error", "TensorRT 10", "TensorRT 8")


def test_with_no_declaration_it_says_so(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0", cuda=13)
    assert "no TensorRT major is declared" in skips("tensorrt-major", checked(wheel))[0]
    assert found("tensorrt-major", wheel, tensorrt=11)
