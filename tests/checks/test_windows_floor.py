from fixtures.builds import (
    ort_nupkg,
)
from fixtures.libraries import pe
from tests.support.judging import found


def with_core(folder, more=None, **imports):
    return ort_nupkg(folder, "1.22.0", changes={"onnxruntime.dll": pe("onnxruntime.dll", **imports), **(more or {})})


def test_a_hard_import_of_dxcore(tmp_path):
    [finding] = found("windows-floor", with_core(tmp_path, imports=["DXCore.dll"]))
    assert finding.severity == "warning" and "Server 2019" in finding.message


def test_delayed_or_shipped_is_fine(tmp_path):
    assert not found("windows-floor", with_core(tmp_path, delay_imports=["dxcore.dll"]))
    shipped = {"runtimes/win-x64/native/DirectML.dll": pe("DirectML.dll")}
    assert not found("windows-floor", with_core(tmp_path, shipped, imports=["DirectML.dll"]))
