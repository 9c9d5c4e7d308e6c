import pytest

from fixtures.builds import (
    ort_wheel,
)
from fixtures.libraries import elf
from tests.support.judging import found


def test_an_executable_stack(tmp_path):
    name = "onnxruntime_pybind11_state.so"
    [finding] = found("exec-stack", ort_wheel(tmp_path, "1.16.3", changes={name: elf(name, exec_stack=True)}))
    assert finding.severity == "error" and "Debian 13" in finding.message


@pytest.mark.parametrize(("arch", "fails"), [("x64", True), ("arm64", False)])
def test_with_no_header_the_cpu_decides(tmp_path, arch, fails):
    gnu_stack = (0x6474E551).to_bytes(4, "little")
    (tmp_path / "a.so").write_bytes(elf("a.so", arch=arch).replace(gnu_stack, bytes(4)))
    assert bool(found("exec-stack", tmp_path / "a.so")) == fails
