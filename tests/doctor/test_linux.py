import io

import pytest
from elftools.elf.elffile import ELFFile

from auditor.doctor.host import machine_of, parse_gpus
from auditor.policy import load_policy
from auditor.policy.gpus import Gpu
from fixtures.libraries import elf, fatbin
from fixtures.natives import Build, natives

CORE, PROVIDER = "libonnxruntime.so", "libonnxruntime_providers_cuda.so"
SYSTEM = "/usr/lib/x86_64-linux-gnu"
RUNTIME = "libcudart.so.12"


@pytest.fixture
def app(linux):
    linux.put("/app", natives("linux-x64", "1.22.0", 12))
    return linux


def test_right_libraries_pass_and_tensorrt_counts_only_when_asked_for(app):
    app.put(SYSTEM, app.cuda(12))
    seen = app.doctor("/app")
    assert (seen.code, seen.rules("note"), seen.rules("warning")) == (0, ["optional-provider"], [])
    asked = app.doctor("/app", providers=["TensorrtExecutionProvider"])
    assert asked.code == 1 and "TensorRT 10, which is not installed" in asked.text("library-missing")
    assert app.doctor("/app/libonnxruntime_providers_tensorrt.so").code == 1


def test_no_cuda_fails_unless_only_the_cpu_is_wanted(app):
    assert app.doctor("/app").rules() == ["library-missing"]
    assert app.doctor("/app", providers=["cpu"]).code == 0


def test_another_major_is_named(app):
    app.put("/usr/local/cuda-11.8/lib64", app.cuda(11))
    seen = app.doctor("/app")
    assert seen.text("cuda-major").startswith("This build needs CUDA 12 and you have 11.")
    assert seen.node(RUNTIME).state == "other-major"


def test_the_remedy_for_a_toolkit_off_the_path_works(app):
    app.put("/usr/local/cuda/lib64", app.cuda(12))
    assert "export LD_LIBRARY_PATH=/usr/local/cuda/lib64$" in app.doctor("/app").text("not-searched")
    app.set(LD_LIBRARY_PATH="/usr/local/cuda/lib64")
    assert app.doctor("/app").code == 0


@pytest.mark.parametrize(
    ("tags", "order"),
    [
        ({"rpath": "$ORIGIN/../own"}, ["/own", "/env", "/cached", SYSTEM]),
        ({"runpath": "${ORIGIN}/../own"}, ["/env", "/own", "/cached", SYSTEM]),
        ({"runpath": "/nowhere:"}, ["/env", "/home/ada", "/cached", SYSTEM]),
    ],
)
def test_order_of_the_search(app, tags, order):
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=[RUNTIME], **tags)})
    app.set(LD_LIBRARY_PATH="/env")
    app.cache(f"/cached/{RUNTIME}")
    for folder in order:
        app.put(folder, {RUNTIME: elf(None)})
    for folder in order:
        assert app.doctor("/app").node(RUNTIME).path == f"{folder}/{RUNTIME}"
        app.remove(f"{folder}/{RUNTIME}")
    assert app.doctor("/app").code == 1


@pytest.mark.parametrize(("tag", "code"), [("rpath", 0), ("runpath", 1)])
def test_only_rpath_is_inherited(app, tag, code):
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=["liba.so"], **{tag: "/own"})})
    app.put("/own", {"liba.so": elf("liba.so", needed=["libb.so"]), "libb.so": elf("libb.so", needed=["liba.so"])})
    assert app.doctor("/app").code == code


def test_a_runpath_hides_an_inherited_rpath(app):
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=["liba.so"], rpath="/own")})
    app.put("/own", {"liba.so": elf("liba.so", needed=["libb.so"], runpath="/nowhere"), "libb.so": elf("libb.so")})
    assert app.doctor("/app").code == 1


@pytest.mark.parametrize("importer", [PROVIDER, "liba.so"])
@pytest.mark.parametrize(("runpath", "code"), [(None, 0), ("/nowhere", 1)])
def test_a_runpath_hides_the_rpath_beside_it(app, importer, runpath, code):
    """From the library that has both, and from those that it leads to."""
    needs = {PROVIDER: ["liba.so"], "liba.so": []}
    needs[importer].append("libb.so")
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=needs[PROVIDER], rpath="/own", runpath=runpath)})
    app.put(SYSTEM, {"liba.so": elf("liba.so", needed=needs["liba.so"])})
    app.put("/own", {"libb.so": elf("libb.so")})
    seen = app.doctor("/app")
    assert (seen.code, seen.node("libb.so").state == "found") == (code, code == 0)


def test_another_cpu_is_passed_over_but_a_damaged_file_is_not(app):
    app.put(SYSTEM, app.cuda(12))
    app.set(LD_LIBRARY_PATH="/env")
    app.put("/env", {RUNTIME: elf(None, arch="arm64")})
    assert app.doctor("/app").node(RUNTIME).path == f"{SYSTEM}/{RUNTIME}"
    app.put("/env", {RUNTIME: b""})
    assert app.doctor("/app").rules() == ["damaged"]


def test_the_gpu_code_of_a_dependency_is_not_read(app):
    app.put(SYSTEM, app.cuda(12) | {RUNTIME: elf(None, gpu=b"\x50\xed\x55\xba\x01\0\x10\0" + b"\xff" * 40)})
    assert app.doctor("/app").code == 0


@pytest.mark.parametrize(("version", "rule"), [("GLIBC_2.38", "glibc-floor"), ("GLIBCXX_3.4.32", "libstdcxx")])
def test_symbol_versions(linux, version, rule):
    linux.put("/app", {CORE: elf(CORE, symbols={version: ["fn"]})})
    seen = linux.doctor("/app")
    assert seen.rules() == [rule] and version.partition("_")[2] in seen.text(rule)


@pytest.mark.parametrize("version", ["GLIBC_2.38", "GLIBCXX_3.4.32"])
def test_a_weak_need_of_a_version_may_stay_unmet(linux, version):
    core = bytearray(elf(CORE, symbols={version: ["fn"]}, weak=["fn"]))
    # VER_FLG_WEAK, in the flags of the first need.
    core[ELFFile(io.BytesIO(core)).get_section_by_name(".gnu.version_r")["sh_offset"] + 20] = 2
    linux.put("/app", {CORE: bytes(core)})
    seen = linux.doctor("/app")
    assert (seen.code, seen.rules()) == (0, [])


@pytest.mark.parametrize(("glibc", "rules"), [("2.40", []), ("2.41", ["exec-stack"])])
def test_executable_stack(linux, glibc, rules):
    linux.change(glibc=glibc)
    linux.put("/app", {CORE: elf(CORE, exec_stack=True)})
    assert linux.doctor("/app").rules() == rules


def test_late_cudnn_warns(linux):
    linux.put("/app", natives("linux-x64", "1.32.0", 13, tensorrt=0))
    linux.put(SYSTEM, linux.cuda(13, cudnn=False))
    seen = linux.doctor("/app")
    assert (seen.code, seen.rules("warning"), seen.node("libcudnn.so.9").late) == (0, ["late-library"], True)


@pytest.mark.parametrize(
    ("change", "errors", "warnings", "ending"),
    [
        ({"driver": None, "gpus": ()}, [], ["no-gpu"], "no GPU to run on."),
        ({"driver": "470.82.01"}, ["driver"], [], "but not run on this machine."),
        ({"gpus": (Gpu(70),)}, ["gpu-coverage"], [], "but not run on this machine."),
        ({"gpus": (Gpu(70), Gpu(80))}, [], ["gpu-coverage"], "would load."),
    ],
)
def test_driver_and_gpus(app, change, errors, warnings, ending):
    app.put(SYSTEM, app.cuda(12))
    app.change(**change)
    seen = app.doctor("/app")
    assert (seen.rules(), seen.rules("warning")) == (errors, warnings) and seen.diagnosis.summary.endswith(ending)


@pytest.mark.parametrize(("driver", "errors"), [("525.105.17", ["driver"]), ("535", [])])
def test_a_gpu_that_only_ptx_serves_needs_a_driver_that_compiles_it(app, driver, errors):
    """The Linux wheel 1.19.2 on an H800."""
    app.put(SYSTEM, app.cuda(12))
    app.put("/app", Build("linux-x64", "1.22.0", 12, gpu=fatbin(["sm_80"], ["sm_80"], ptx_version="8.2")).providers())
    app.change(driver=driver)
    seen = app.doctor("/app")
    assert seen.rules() == errors
    assert not errors or "Update the driver to 535 or newer." in seen.text("driver")


def test_a_gpu_that_some_groups_of_kernels_lack(app):
    app.put(SYSTEM, app.cuda(12))
    code = fatbin(["sm_80", "sm_90"], containers=6) + fatbin(["sm_80"], containers=4)
    app.put("/app", Build("linux-x64", "1.22.0", 12, gpu=code).providers())
    seen = app.doctor("/app")
    assert seen.code == 1 and "4 of 10 kernel groups lack H100" in seen.text("gpu-coverage")


def test_a_provider_that_imports_the_driver_fails_without_one(app):
    app.put("/app", {PROVIDER: elf(PROVIDER, needed=["libcuda.so.1"])})
    assert app.doctor("/app").rules() == ["driver"]


@pytest.mark.parametrize(("version", "rules"), [("1.22.0", ["driver"]), ("1.23.0", [])])
def test_some_releases_open_the_driver_as_they_start(linux, version, rules):
    files = natives("linux-x64", version, 12)
    linux.put("/app", files | {PROVIDER: files[PROVIDER] + b"CUDADriverWrapper"})
    linux.put(SYSTEM, linux.cuda(12))
    assert linux.doctor("/app").rules() == rules
    linux.put(SYSTEM, {"libcuda.so.1": elf(None)})
    assert linux.doctor("/app").code == 0


def test_nvidia_smi_is_understood_with_and_without_the_capability():
    table = "535.54.03, NVIDIA Unheard-of, 8.6\r\n535.54.03, Tesla T4\r\n535.54.03, Tesla T4, [N/A]\r\n"
    driver, gpus = parse_gpus(table, load_policy().gpus)
    assert (driver, [gpu.sm for gpu in gpus]) == ("535.54.03", [86, 75])
    assert parse_gpus("No devices were found\n", load_policy().gpus) == (None, ())


def test_the_machine_has_the_majors_of_the_loader_and_of_pip(linux):
    linux.cache("/opt/libcudart.so.11.0")
    linux.put("/site/nvidia/cu13/lib", linux.cuda(13))
    machine = machine_of(linux.host, [linux.host.path("/site")])
    assert (machine.cuda, machine.cudnn) == ((11, 13), (9,))


def test_a_library_under_another_majors_name(app):
    name, real = "libcublasLt.so.12", "libcublasLt.so.13"
    provider = elf(PROVIDER, needed=[name], symbols={name: ["fn"]})
    app.put("/app", {PROVIDER: provider})
    app.put(SYSTEM, {name: elf(real, defines=[real])})
    seen = app.doctor("/app")
    assert seen.rules() == ["cuda-major"] and f"is CUDA 13's {real} under" in seen.text("cuda-major")


def test_only_cudnn_is_blamed_for_conv(linux):
    linux.put(
        "/app", natives("linux-x64", "1.32.0", 13, tensorrt=0) | {PROVIDER: elf(PROVIDER, needed=["libcudart.so.13"])}
    )
    linux.put(SYSTEM, linux.cuda(13))
    linux.remove(f"{SYSTEM}/libcufft.so.12")
    assert "Conv" not in linux.doctor("/app").text("late-library")
