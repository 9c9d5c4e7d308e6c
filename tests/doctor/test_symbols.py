"""Doctor resolves symbols against the files that are there."""

import pytest

from auditor.doctor.host import machine_of
from fixtures.libraries import elf, pe
from fixtures.natives import HEALTHY_GPU_CODE, natives

CORE, PROVIDER = "libonnxruntime.so", "libonnxruntime_providers_cuda.so"
SYSTEM = "/usr/lib/x86_64-linux-gnu"
RUNTIME = "libcudart.so.12"
OF_12_3 = ["cudaMalloc", "cudaGraphConditionalHandleCreate"]
OF_12_8 = "cudaLibraryGetKernel"


@pytest.fixture
def app(linux):
    linux.put("/app", natives("linux-x64", "1.22.0", 12))
    linux.put(SYSTEM, linux.cuda(12))
    return linux


@pytest.mark.parametrize(("exports", "rules"), [(OF_12_3, ["version-mismatch"]), ([*OF_12_3, OF_12_8], [])])
def test_an_older_minor_of_cuda(app, exports, rules):
    app.put("/app", {PROVIDER: elf(PROVIDER, symbols={RUNTIME: ["cudaMalloc", OF_12_8]}, gpu=HEALTHY_GPU_CODE)})
    app.put(SYSTEM, {RUNTIME: elf(RUNTIME, defines=[RUNTIME], exports=exports)})
    seen = app.doctor("/app")
    assert seen.rules() == rules
    if rules:
        assert f"needs CUDA 12.8 for {OF_12_8}, and {SYSTEM}/{RUNTIME} has only the functions of 12.3" in seen.text(
            rules[0]
        )
        assert (seen.node(RUNTIME).state, seen.node(RUNTIME).detail) == ("too-old", f"lacks {OF_12_8}")
        assert "would not load" in seen.diagnosis.summary


def test_an_older_minor_on_windows(windows):
    name, runtime = "onnxruntime_providers_cuda.dll", "cudart64_12.dll"
    provider = pe(name, imports=[runtime], functions={runtime: OF_12_8}, gpu=HEALTHY_GPU_CODE)
    windows.put("C:/app", natives("win-x64", "1.22.0", 12) | {name: provider, runtime: pe(runtime, exports=OF_12_3)})
    seen = windows.doctor("C:/app")
    assert seen.rules() == ["version-mismatch"] and "needs CUDA 12.8" in seen.text("version-mismatch")


def test_the_machine_has_a_minor(linux):
    linux.put(SYSTEM, {RUNTIME: elf(RUNTIME, exports=OF_12_3), "libcudart.so.11.0": b"damaged"})
    assert machine_of(linux.host, []).releases("cuda") == (11, "12.3")


@pytest.mark.parametrize(
    "error",
    [
        f"Failed to load library with error: /tmp/{PROVIDER}: undefined symbol: {OF_12_8}, version {RUNTIME}",
        f"ImportError: undefined symbol: {OF_12_8}\nDuring handling of the above exception",
        f"The procedure entry point {OF_12_8} could not be located in the dynamic link library",
    ],
)
def test_the_pasted_error_names_the_minor(linux, error):
    text = linux.doctor(error=error).text("version-mismatch")
    assert f"{OF_12_8} came with CUDA 12.8" in text and "PyTorch" not in text


@pytest.mark.parametrize(("symbol", "rules"), [("clock_gettime", []), ("strlen", ["unresolved-import"])])
def test_the_real_c_library_decides(linux, symbol, rules):
    linux.put("/app", {CORE: elf(CORE, needed=["libc.so.6"], undefined=[symbol])})
    assert linux.doctor("/app").rules() == rules


def test_a_provider_takes_symbols_from_providers_shared(app):
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=[RUNTIME], undefined=["Provider_GetHost"], gpu=HEALTHY_GPU_CODE)})
    assert app.doctor("/app").rules() == []


@pytest.mark.parametrize(("symbol", "rules"), [("PyList_New", []), ("PyErr_GetRaisedException", ["unresolved-import"])])
def test_pythons_own_symbols(linux, symbol, rules):
    site, name = "/home/ada/env/lib/python3.11/site-packages", "onnxruntime_pybind11_state.so"
    linux.pip_install(site, "onnxruntime", "1.22.0", more={name: elf(name, undefined=[symbol])})
    assert linux.doctor(site).rules() == rules


@pytest.mark.parametrize(("kind", "rules"), [("runpath", ["library-missing"]), ("rpath", [])])
@pytest.mark.parametrize("named", ["/app/app", "/app"])
def test_a_program_that_reaches_ort_through_its_own_library(linux, kind, rules, named):
    linux.put("/app", {"app": elf(None, needed=["libengine.so"], **{kind: "$ORIGIN/lib"})})
    linux.put("/app/lib", {"libengine.so": elf("libengine.so", needed=[CORE]), CORE: elf(CORE)})
    seen = linux.doctor(named)
    assert seen.rules() == rules
    if rules:
        assert f"libengine.so imports {CORE}, which the loader does not find" in seen.text(rules[0])


def test_the_core_takes_symbols_from_the_program(linux):
    linux.put(
        "/app",
        {"app": elf(None, needed=[CORE], exports=["hook"], runpath="$ORIGIN"), CORE: elf(CORE, undefined=["hook"])},
    )
    assert linux.doctor("/app/app").rules() == []


@pytest.mark.parametrize(
    ("parts", "errors", "warnings"),
    [([], ["library-missing"], []), (["graph"], [], ["late-library"]), (["graph", "ops", "cnn"], [], [])],
)
def test_cudnn_without_its_parts(app, parts, errors, warnings):
    front = elf("libcudnn.so.9", strings=["libcudnn_graph.so"], runpath="$ORIGIN")
    app.put(SYSTEM, {"libcudnn.so.9": front} | {f"libcudnn_{part}.so.9": elf(None) for part in parts})
    seen = app.doctor("/app")
    assert (seen.rules(), seen.rules("warning")) == (errors, warnings)
    if errors:
        assert "libcudnn_graph.so.9" in seen.text(errors[0])
