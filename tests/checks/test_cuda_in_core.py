from fixtures.builds import (
    ort_nupkg,
    ort_wheel,
)
from fixtures.libraries import elf, pe
from tests.support.judging import found


def test_the_python_module_imports_cudart(tmp_path):
    name = "onnxruntime_pybind11_state.so"
    [finding] = found(
        "cuda-in-core", ort_wheel(tmp_path, "1.27.0", cuda=13, changes={name: elf(name, needed=["libcudart.so.13"])})
    )
    assert (finding.severity, finding.found) == ("error", "imports libcudart.so.13")


def test_a_delay_import_is_not_needed_at_load(tmp_path):
    core = pe("onnxruntime.dll", delay_imports=["cudart64_12.dll"])
    assert not found("cuda-in-core", ort_nupkg(tmp_path, "1.22.0", cuda=12, changes={"onnxruntime.dll": core}))


def test_by_way_of_a_shipped_library(tmp_path):
    name = "onnxruntime_pybind11_state.so"
    changes = {name: elf(name, needed=["libonnxruntime_providers_cuda.so"], runpath="$ORIGIN")}
    [finding] = found("cuda-in-core", ort_wheel(tmp_path, "1.27.0", cuda=13, changes=changes))
    assert finding.evidence == "through libonnxruntime_providers_cuda.so"
