import os
import subprocess
from pathlib import Path

import pytest

from fixtures.libraries import managed, pe
from fixtures.natives import natives
from fixtures.toolchain import assemble, zig

APP, PROVIDER = "C:\\App", "onnxruntime_providers_cuda.dll"
TOOLKIT = "C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v{}\\bin"
ASSEMBLY = "Microsoft.ML.OnnxRuntime.dll"


def deploy(windows, toolkit):
    """A .NET program with the imports of the 1.18.0 NuGet package: CUDA 12 and cuDNN 8."""
    windows.put(APP, natives("win-x64", "1.18.0", 12, 8, 0))
    deps = '\ufeff{"libraries": {"Microsoft.ML.OnnxRuntime.Gpu/1.18.0": {}}}'
    windows.put(APP, {ASSEMBLY: managed(ASSEMBLY, pinvokes=["onnxruntime"], version="1.18.0"), "App.deps.json": deps})
    windows.put(TOOLKIT.format(toolkit), windows.cuda(int(float(toolkit)), False) | {"CUDNN64_8.DLL": pe("any.dll")})
    windows.set(PATH=f"C:\\Nowhere;;{TOOLKIT.format(toolkit).lower()}\\")


def cuda_11_on_path(windows):
    deploy(windows, "11.6")


def provider_absent(windows):
    deploy(windows, "12.4")
    windows.remove(f"{APP}\\{PROVIDER}")


def all_right(windows):
    deploy(windows, "12.4")


def x86_copy_first(windows):
    deploy(windows, "12.4")
    windows.put(APP, {"cudart64_12.dll": pe("any.dll", arch="x86")})


def quoted_on_path(windows):
    deploy(windows, "12.4")
    windows.set(PATH=f'"{TOOLKIT.format("12.4").lower()}"')


def test_cuda_11_on_path(windows):
    cuda_11_on_path(windows)
    seen = windows.doctor(APP)
    assert (seen.code, seen.rules()) == (1, ["cuda-major"])
    assert seen.text("cuda-major").startswith("This build needs CUDA 12 and you have 11.")
    assert "<PackageReference" in seen.text("cuda-major") and 'Version="1.18.0"' not in seen.text("cuda-major")
    assert (seen.node("cublasLt64_12.dll").state, seen.node("cudnn64_8.dll").detail) == ("other-major", "PATH")


def test_provider_absent(windows):
    provider_absent(windows)
    seen = windows.doctor(APP)
    assert seen.rules() == ["provider-missing"] and f"{APP} lacks {PROVIDER}" in seen.text("provider-missing")


@pytest.mark.parametrize("arrange", [all_right, x86_copy_first])
def test_all_right(windows, arrange):
    arrange(windows)
    seen = windows.doctor(APP)
    assert (seen.code, seen.diagnosis.findings, seen.node("cudart64_12.dll").detail) == (0, (), "PATH")


def test_order_of_the_search(windows):
    all_right(windows)
    order = [APP, "C:\\Windows\\System32", "C:\\Windows", "C:\\Users\\Ada"]
    for folder in order:
        windows.put(folder, {"cudart64_12.dll": pe("any.dll")})
    for folder in order:
        assert windows.doctor(APP).node("cudart64_12.dll").path == f"{folder}\\cudart64_12.dll"
        windows.remove(f"{folder}\\cudart64_12.dll")


def test_a_quoted_entry_is_off_path(windows):
    quoted_on_path(windows)
    assert f"$env:PATH = '{TOOLKIT.format('12.4')};'" in windows.doctor(APP).text("not-searched")


def test_parts_of_two_releases(windows):
    all_right(windows)
    windows.put(APP, {"onnxruntime.dll": natives("win-x64", "1.17.3", 12)["onnxruntime.dll"]})
    assert set(windows.doctor(APP).rules()) == {"version-mismatch"}


def test_the_copy_in_system32_wins_unless_one_lies_beside_the_program(windows):
    core = {"onnxruntime.dll": pe("onnxruntime.dll", version="1.22.0", imports=["api-ms-win-crt-heap-l1-1-0.dll"])}
    windows.put("C:\\Windows\\System32", {"onnxruntime.dll": pe("onnxruntime.dll", version="1.17.3")})
    windows.put(APP, {"app.exe": pe("app.exe", imports=["onnxruntime.dll"])})
    assert windows.doctor(APP).rules() == ["system-copy"]
    windows.put(f"{APP}\\lib", core)
    windows.set(PATH=f"{APP}\\lib")
    assert windows.doctor(APP).rules() == ["system-copy"]
    windows.remove(f"{APP}\\lib\\onnxruntime.dll")
    windows.put(APP, core)
    assert (windows.doctor(APP).code, windows.doctor(APP).rules("note")) == (0, ["system-copy"])


def test_the_cpp_runtime_is_absent_or_old(windows):
    windows.put(APP, natives("win-x64", "1.22.0"))
    windows.remove("C:\\Windows\\System32\\msvcp140.dll")
    assert windows.doctor(APP).rules() == ["msvc-runtime"]
    windows.put(APP, {"msvcp140.dll": pe("any.dll", version="14.29.1")})
    assert "1114" in windows.doctor(APP).text("msvc-runtime")


def test_python_does_not_search_path_for_its_module(windows):
    windows.pip_install("C:\\env\\Lib\\site-packages", "onnxruntime", "1.22.0")
    windows.remove("C:\\Windows\\System32\\vcruntime140.dll")
    windows.put("C:\\Python", {"vcruntime140.dll": pe("any.dll")})
    windows.set(PATH="C:\\Python")
    assert windows.doctor("C:\\env").rules() == ["msvc-runtime"]
    windows.put("C:\\env", {"pyvenv.cfg": "home = C:\\Python\r\n"})
    assert windows.doctor("C:\\env").code == 0


# Opens the provider as ORT does, and exits with Windows' error number.
_OPENER = f"""
.globl start
start: sub $40, %rsp
  lea name(%rip), %rcx
  xor %edx, %edx
  mov $8, %r8d
  call *__imp_LoadLibraryExA(%rip)
  xor %ecx, %ecx
  test %rax, %rax
  jnz done
  call *__imp_GetLastError(%rip)
  mov %eax, %ecx
done: call *__imp_ExitProcess(%rip)
name: .asciz "Y:\\\\App\\\\{PROVIDER}"
"""


@pytest.mark.skipif(not os.environ.get("WINE_SCRATCH"), reason="needs Wine, and WINE_SCRATCH set to a folder")
@pytest.mark.parametrize("arrange", [cuda_11_on_path, provider_absent, all_right, x86_copy_first, quoted_on_path])
def test_wine_agrees(windows, arrange, tmp_path, monkeypatch):
    monkeypatch.setenv("WINEPREFIX", os.environ["WINE_SCRATCH"])
    arrange(windows)
    exports = {"in.def": b"LIBRARY kernel32.dll\nEXPORTS\nLoadLibraryExA\nGetLastError\nExitProcess\n"}
    inputs = {
        "k.lib": zig("dlltool", "-m", "i386:x86-64", "-d", "in.def", "-l", "out", inputs=exports),
        "m.obj": assemble("x86_64-windows-msvc", _OPENER),
    }
    opener = tmp_path / "open.exe"
    opener.write_bytes(zig("lld-link", "/entry:start", "/subsystem:console", "/out:out", *inputs, inputs=inputs))
    subprocess.run(["wine", "cmd", "/c", "exit"], capture_output=True, check=True)
    drive = Path(os.environ["WINEPREFIX"], "dosdevices", "y:")
    drive.symlink_to(tmp_path)
    try:
        path = windows.host.environ["PATH"].replace("c:", "y:")
        error = subprocess.run(["wine", opener], env=os.environ | {"WINEPATH": path}, capture_output=True).returncode
    finally:
        drive.unlink()
    assert (error, windows.doctor(APP).code) in ((0, 0), (126, 1))
