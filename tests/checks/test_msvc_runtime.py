import pytest

from fixtures.builds import (
    ort_nupkg,
)
from fixtures.libraries import pe
from tests.support.judging import found


@pytest.mark.parametrize(
    ("version", "linker", "runtime", "fires"),
    [
        ("1.20.1", "14.40", "MSVCP140.dll", True),
        ("1.20.1", "14.4", "MSVCP140.dll", False),
        ("1.20.1", "14.40", "VCRUNTIME140.dll", False),
        ("1.21.0", "14.44", "MSVCP140.dll", False),
    ],
)
def test_toolset_against_the_declared_runtime(tmp_path, version, linker, runtime, fires):
    core = pe("onnxruntime.dll", imports=[runtime], linker=linker)
    assert bool(found("msvc-runtime", ort_nupkg(tmp_path, version, changes={"onnxruntime.dll": core}))) == fires
