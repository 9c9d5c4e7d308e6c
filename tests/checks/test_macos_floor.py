import pytest

from fixtures.builds import (
    ort_wheel,
)
from fixtures.libraries import macho
from tests.support.judging import found


@pytest.mark.parametrize(
    ("version", "tag", "minimum", "levels"),
    [
        ("1.20.1", "13_0", "13.0", []),
        ("1.20.1", "13_0", "13.3", ["warning"]),
        ("1.20.1", "13_0", "14.0", ["error"]),
        ("1.18.0", "14_0", "14.0", ["error"]),
        ("1.14.0", "10_15", "11.0", []),
    ],
)
def test_the_tag_and_the_declaration(tmp_path, version, tag, minimum, levels):
    changes = {"onnxruntime_pybind11_state.so": macho("a.so", minimum_os=minimum)}
    wheel = ort_wheel(tmp_path, version, "osx-arm64", platform_tag=f"macosx_{tag}_arm64", changes=changes)
    assert [finding.severity for finding in found("macos-floor", wheel)] == levels
