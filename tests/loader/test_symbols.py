"""Each strong import is resolved by name, in a package."""

import io
import json

import pytest
from elftools.elf.elffile import ELFFile

from auditor import limits
from fixtures import packages
from fixtures.builds import ort_aar, ort_archive, ort_jar, ort_npm, ort_wheel
from fixtures.libraries import elf, macho, pe
from tests.support.judging import checked, config, found, of

RULE = "unresolved-import"
MODULE, PYD = "onnxruntime_pybind11_state.so", "onnxruntime_pybind11_state.pyd"
SHARED, CUDA = "libonnxruntime_providers_shared.so", "libonnxruntime_providers_cuda.so"
JNI, BINDING = "libonnxruntime4j_jni.so", "onnxruntime_binding.node"
ABSL = "_ZN4absl12lts_202508144Cord5ClearEv"
C_ONLY = ["libc.so.6"]


def undefined(*paths, **options):
    findings = found(RULE, *paths, **options)
    assert all(each.severity == "error" for each in findings)
    return [subject for each in findings for subject in each.subjects]


def unchecked(report):
    return [each.reason for each in report.skipped if each.rule == RULE and each.unchecked]


def wheel_with(folder, name, library, version="1.31.1", **options):
    return ort_wheel(folder, version, changes={f"onnxruntime/capi/{name}": library}, **options)


@pytest.mark.parametrize(
    ("name", "needed", "symbol", "is_defined"),
    [
        (MODULE, ["libstdc++.so.6"], ABSL, False),
        (MODULE, C_ONLY, "PyList_New", True),
        (MODULE, C_ONLY, "PyErr_GetRaisedException", False),
        (MODULE, C_ONLY, "napi_get_undefined", False),
        (MODULE, C_ONLY, "strlen", True),
        (MODULE, C_ONLY, "__libc_single_threaded", False),
        (MODULE, C_ONLY, "cos", True),
        (SHARED, C_ONLY, "GOMP_parallel", False),
        (SHARED, ["libgomp.so.1"], "GOMP_parallel", True),
        (SHARED, C_ONLY, "_Znwm", False),
        (SHARED, ["libstdc++.so.6"], "_Znwm", True),
        (SHARED, ["libstdc++.so.6"], "_Unwind_Resume", True),
        (SHARED, ["libstdc++.so.6"], "_ZSt28__throw_bad_array_new_lengthv", False),
    ],
)
def test_the_runtime_and_the_python_that_a_wheel_promises(tmp_path, name, needed, symbol, is_defined):
    wheel = wheel_with(tmp_path, name, elf(name, needed=needed, undefined=[symbol]))
    assert undefined(wheel) == ([] if is_defined else [symbol])


@pytest.mark.parametrize(
    ("symbol", "why", "later"),
    [
        ("PyErr_GetRaisedException", "not in Python 3.11 (it came with 3.12)", {"python": "3.12"}),
        (
            "__libc_single_threaded",
            "not in glibc 2.28 (it came with 2.32)",
            {"platform_tag": "manylinux_2_34_x86_64"},
        ),
    ],
)
def test_a_later_promise_has_it(tmp_path, symbol, why, later):
    module = elf(MODULE, needed=C_ONLY, undefined=[symbol])
    [finding] = found(RULE, wheel_with(tmp_path, MODULE, module, platform_tag="manylinux_2_28_x86_64"))
    assert finding.evidence == why
    assert undefined(wheel_with(tmp_path, MODULE, module, **later)) == []


@pytest.mark.parametrize(
    ("tag", "symbol", "errors", "is_unchecked"),
    [
        ("cp313-cp313", "PyEval_CallMethod", 0, False),
        ("cp313-cp313", "_PyLong_New_Of_No_Python", 1, False),
        ("cp312-cp312", "PyUnicode_AsUnicode", 1, False),
        ("cp313-cp313", "_Py_MergeZeroLocalRefcount", 1, False),
        ("cp313-cp313t", "_Py_MergeZeroLocalRefcount", 0, False),
        ("cp39-abi3", "PyErr_GetRaisedException", 1, False),
        ("cp312-abi3", "PyErr_GetRaisedException", 0, False),
        ("py3-none", "PyErr_GetRaisedException", 0, False),
        ("cp399-cp399", "PyFuture_New", 0, True),
        ("pp311-pypy311_pp73", "PyPyList_New", 0, True),
    ],
)
def test_each_kind_of_python_tag(tmp_path, tag, symbol, errors, is_unchecked):
    members = {"x/a.so": elf("a.so", undefined=[symbol])}
    report = checked(packages.wheel(tmp_path, "x", "1.0", f"{tag}-manylinux_2_28_x86_64", members))
    assert (len(of(RULE, report)), bool(unchecked(report))) == (errors, is_unchecked)


def test_a_weak_import_may_stay_undefined(tmp_path):
    assert undefined(wheel_with(tmp_path, MODULE, elf(MODULE, undefined=[ABSL], weak=[ABSL]))) == []


@pytest.mark.parametrize(
    ("arch", "tag"), [("x64", "x86_64"), ("arm64", "aarch64"), ("arm", "armv7l"), ("s390x", "s390x")]
)
@pytest.mark.parametrize(("exports", "expected"), [(["help"], []), (["helper"], ["help"])])
def test_a_shipped_helper_on_any_cpu(tmp_path, arch, tag, exports, expected):
    members = {
        "x/a.so": elf("a.so", needed=["libhelp.so"], undefined=["help"], runpath="$ORIGIN", arch=arch),
        "x/libhelp.so": elf("libhelp.so", exports=exports, arch=arch),
    }
    assert undefined(packages.wheel(tmp_path, "x", "1.0", f"py3-none-manylinux_2_28_{tag}", members)) == expected


@pytest.mark.parametrize("arch", ["x64", "x86", "arm64"])
@pytest.mark.parametrize(("exports", "expected"), [(["help"], []), (["helper"], ["help"])])
def test_a_shipped_dll(tmp_path, arch, exports, expected):
    members = {
        "bin/a.dll": pe("a.dll", imports=["HELP.dll", "b.dll"], functions={"HELP.dll": "help"}, arch=arch),
        "bin/help.dll": pe("help.dll", exports=exports, arch=arch),
        # A DLL's import names its library, so another's export does not serve.
        "bin/b.dll": pe("b.dll", exports=["help"], arch=arch),
    }
    assert undefined(packages.archive(tmp_path, "x.zip", members)) == expected


def test_an_ordinal_and_a_delayed_function(tmp_path):
    members = {
        "a.dll": pe("a.dll", imports=["b.dll"], functions={"b.dll": "ninth @9 NONAME"}),
        "c.dll": pe("c.dll", delay_imports=["b.dll"], functions={"b.dll": "later"}),
        "b.dll": pe("b.dll"),
    }
    findings = found(RULE, packages.archive(tmp_path, "x.zip", members))
    assert [(each.severity, each.subjects) for each in findings] == [("error", ("#9",)), ("warning", ("later",))]


@pytest.mark.parametrize(
    ("dll", "function", "version", "is_defined"),
    [
        ("python311.dll", "PyErr_SetFromWindowsErr", "1.22.0", True),
        ("python311.dll", "PyErr_GetRaisedException", "1.22.0", False),
        ("MSVCP140.dll", "_Mtx_lock", "1.22.0", True),
        ("MSVCP140.dll", "_Cnd_timedwait_for_unchecked", "1.22.0", False),
        ("MSVCP140.dll", "_Of_no_runtime", "1.22.0", False),
        ("KERNEL32.dll", "OfNoWindows", "1.22.0", True),
    ],
)
def test_what_a_windows_wheel_promises(tmp_path, dll, function, version, is_defined):
    module = pe(PYD, imports=[dll], functions={dll: function})
    assert undefined(wheel_with(tmp_path, PYD, module, version, platform="win-x64")) == (
        [] if is_defined else [function]
    )


@pytest.mark.parametrize(("exports", "expected"), [(["help"], []), (["helper"], ["help"])])
def test_a_shipped_dylib(tmp_path, exports, expected):
    helper = "@rpath/libhelp.dylib"
    members = {
        "x/a.so": macho("a.so", imports=[helper], functions={helper: "help"}, rpath="@loader_path"),
        "x/libhelp.dylib": macho("libhelp.dylib", exports=exports),
    }
    assert undefined(packages.wheel(tmp_path, "x", "1.0", "py3-none-macosx_11_0_arm64", members)) == expected


@pytest.mark.parametrize(
    ("symbol", "errors", "is_unchecked"),
    [("PyList_New", 0, False), ("PyErr_GetRaisedException", 1, False), (ABSL, 1, False), ("CFRelease", 0, True)],
)
def test_what_a_dylib_leaves_to_the_process(tmp_path, symbol, errors, is_unchecked):
    report = checked(wheel_with(tmp_path, MODULE, macho(MODULE, undefined=[symbol]), platform="osx-arm64"))
    assert (len(of(RULE, report)), bool(unchecked(report))) == (errors, is_unchecked)


@pytest.mark.parametrize(
    ("symbol", "is_defined"),
    [
        ("napi_get_undefined", True),
        ("uv_run", True),
        ("_Znwm", True),
        ("napi_of_no_node", False),
        ("PyList_New", False),
    ],
)
def test_node(tmp_path, symbol, is_defined):
    package = ort_npm(tmp_path, "1.22.0", changes={BINDING: elf(BINDING, undefined=[symbol])})
    assert undefined(package) == ([] if is_defined else [symbol])


def test_node_on_windows(tmp_path):
    binding = pe(BINDING, imports=["node.exe"], functions={"node.exe": "napi_of_no_node"})
    assert undefined(ort_npm(tmp_path, "1.22.0", "win-x64", changes={BINDING: binding})) == ["napi_of_no_node"]


def test_the_jvm_has_loaded_libdl_and_a_c_program_has_not(tmp_path):
    assert undefined(ort_jar(tmp_path, "1.23.2", changes={JNI: elf(JNI, needed=C_ONLY, undefined=["dlclose"])})) == []
    core = elf("libonnxruntime.so.1", needed=C_ONLY, undefined=["dlclose"])
    assert undefined(ort_archive(tmp_path, "1.23.2", changes={"libonnxruntime.so.1.23.2": core})) == ["dlclose"]


def test_android(tmp_path):
    jni = elf(JNI, needed=["liblog.so", "libc.so"], undefined=["__android_log_print", ABSL], arch="arm64", android=True)
    assert undefined(ort_aar(tmp_path, "1.22.0", changes={JNI: jni})) == [ABSL]


@pytest.mark.parametrize(
    ("symbol", "is_defined"),
    [
        ("cuLaunchKernel", True),
        ("createInferBuilder_INTERNAL", True),
        ("Provider_GetHost", True),
        ("_ZN11onnxruntime3Env7DefaultEv", False),
        ("GOMP_parallel", False),
    ],
)
def test_what_a_provider_may_take_with_no_version(tmp_path, symbol, is_defined):
    provider = elf(CUDA, needed=["libcuda.so.1", "libnvinfer.so.10", "libcudart.so.13"], undefined=[symbol])
    assert undefined(wheel_with(tmp_path, CUDA, provider, cuda=13)) == ([] if is_defined else [symbol])


def test_a_provider_that_is_checked_without_its_package(tmp_path):
    (tmp_path / CUDA).write_bytes(elf(CUDA, needed=["libfoo.so.1"], undefined=["Provider_GetHost"]))
    assert [each.severity for each in found(RULE, tmp_path / CUDA)] == ["warning"]
    (tmp_path / CUDA).write_bytes(elf(CUDA, undefined=["Provider_GetHost", ABSL]))
    assert undefined(tmp_path / CUDA) == [ABSL]


def test_a_version_must_have_the_symbol_too(tmp_path):
    jni = elf(JNI, symbols={"libonnxruntime.so.1:VERS_1.22.0": ["OrtGetApiBase", "OrtOfAnotherBuild"]})
    assert undefined(ort_jar(tmp_path, "1.22.0", changes={JNI: jni})) == ["OrtOfAnotherBuild"]


def without_import(library, name):
    """As `patchelf --remove-needed` leaves it: the version needs stay."""
    dynamic = ELFFile(io.BytesIO(library)).get_section_by_name(".dynamic")
    [index] = [number for number, tag in enumerate(dynamic.iter_tags()) if getattr(tag, "needed", "") == name]
    start = dynamic["sh_offset"] + index * dynamic["sh_entsize"]
    return library[:start] + bytes([21]) + library[start + 1 :]


def test_versions_of_a_library_that_is_no_longer_imported(tmp_path):
    def stripped(name):
        return without_import(elf(name, symbols={"GLIBCXX_3.4": ["_Znwm"], "GLIBC_2.17": ["free"]}), "libstdc++.so.6")

    [finding] = found(RULE, wheel_with(tmp_path, MODULE, stripped(MODULE)))
    assert (finding.severity, finding.found) == ("error", "no import of libstdc++.so.6")
    # Node has it loaded.
    assert undefined(ort_npm(tmp_path, "1.22.0", changes={BINDING: stripped(BINDING)})) == []


def test_a_library_takes_symbols_from_the_one_that_brought_it_in(tmp_path):
    members = {
        "x/a.so": elf("a.so", needed=["libb.so"], exports=["callback"], runpath="$ORIGIN"),
        "x/libb.so": elf("libb.so", undefined=["callback"]),
    }
    assert undefined(packages.wheel(tmp_path, "x", "1.0", "py3-none-linux_x86_64", members)) == []


def test_a_library_that_is_shipped_and_not_imported(tmp_path):
    helper = {"onnxruntime/capi/libhelp.so": elf("libhelp.so", exports=["help"])}
    others = {"onnxruntime/capi/libuser.so": elf("libuser.so", undefined=["help"])}
    [finding] = found(RULE, ort_wheel(tmp_path, "1.31.1", changes=helper | others))
    assert (finding.severity, finding.evidence) == ("warning", "only in libhelp.so, which it does not import")
    assert undefined(ort_wheel(tmp_path, "1.31.1", changes=helper | {MODULE: elf(MODULE, undefined=["help"])})) == [
        "help"
    ]


@pytest.mark.parametrize(
    ("needed", "requires", "supplier"),
    [([], ["torch"], "torch"), (["libGL.so.1"], [], "libGL.so.1"), (["libcudart.so.12"], [], "a newer CUDA")],
)
def test_what_something_unknown_may_define_is_unchecked(tmp_path, needed, requires, supplier):
    members = {"x/a.so": elf("a.so", needed=needed, undefined=["cudaOfTheFuture"])}
    report = checked(packages.wheel(tmp_path, "x", "1.0", "py3-none-linux_x86_64", members, requires=requires))
    assert of(RULE, report) == []
    assert unchecked(report) == [f"whether {supplier} has what a.so imports is unknown: cudaOfTheFuture"]


def test_the_program_of_a_plugin_can_be_declared(tmp_path):
    package = packages.archive(tmp_path, "plugin.zip", {"plugin.so": elf("plugin.so", undefined=["host_log"])})
    assert undefined(package) == ["host_log"]
    assert undefined(package, config=config(linking={"supplied": [{"defines": ["host_*"]}]})) == []


def test_a_finding_names_a_few_and_the_report_holds_no_table(cli, tmp_path):
    names = [f"lost_{number:03}" for number in range(200)]
    wheel = wheel_with(
        tmp_path, MODULE, elf(MODULE, undefined=names, exports=["PyInit_onnxruntime_pybind11_state", "kept"])
    )
    first, cached = (cli("check", wheel, "--format=json").out for _ in range(2))
    [finding] = [each for each in json.loads(first)["findings"] if each["rule"] == RULE]
    assert finding["found"] == "undefined: lost_000, lost_001, lost_002 and 197 more"
    assert "lost_100" not in first and "kept" not in first
    assert cached == first


def test_quick_links_too(tmp_path):
    assert undefined(wheel_with(tmp_path, MODULE, elf(MODULE, undefined=[ABSL])), quick=True) == [ABSL]


def test_too_much_to_link_is_no_pass(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LINKING_STEPS", 10)
    report = checked(ort_wheel(tmp_path, "1.31.1"))
    assert report.exit_code == 3 and "more than 10 steps" in report.problems[0].reason


@pytest.mark.parametrize(("limit", "value"), [("SYMBOLS", 2), ("EXPORTED_BYTES", 8)])
@pytest.mark.parametrize("link", [elf, pe, macho])
def test_a_table_of_symbols_is_bounded(tmp_path, monkeypatch, link, limit, value):
    package = packages.archive(tmp_path, "x.zip", {"a.bin": link("a.dll", exports=["first", "second", "third"])})
    monkeypatch.setattr(limits, limit, value)
    [problem] = checked(package).problems
    assert "more than" in problem.reason or "over the limit" in problem.reason


def test_quick_does_not_miss_a_library_that_it_does_not_read(tmp_path):
    members = {"x/a.so": macho("a.so", imports=["@rpath/Core"], rpath="@loader_path"), "x/Core": macho("Core")}
    assert found(RULE, packages.wheel(tmp_path, "x", "1.0", "py3-none-macosx_11_0_arm64", members), quick=True) == []


def test_a_stale_copy_that_comes_first(tmp_path):
    members = {
        "a.so": elf("a.so", needed=["libb.so"], undefined=["help"], runpath="$ORIGIN/old:$ORIGIN"),
        "old/libb.so": elf("libb.so"),
        "libb.so": elf("libb.so", exports=["help"]),
    }
    assert undefined(packages.archive(tmp_path, "x.zip", members)) == ["help"]


def test_nothing_is_loaded_first_for_what_ort_brings_in(tmp_path):
    changes = {
        MODULE: elf(MODULE, needed=["liba.so"], runpath="$ORIGIN"),
        "onnxruntime/capi/liba.so": elf("liba.so", needed=["libb.so"]),
        "onnxruntime/capi/libb.so": elf("libb.so"),
    }
    assert undefined(ort_wheel(tmp_path, "1.31.1", changes=changes)) == ["libb.so"]


@pytest.mark.parametrize(
    ("target", "expected"),
    [("c.deep", []), ("KERNEL32.Sleep", []), ("c.other", ["help"]), ("gone.deep", ["help"]), ("b.help", ["help"])],
)
def test_a_function_that_a_dll_forwards(tmp_path, target, expected):
    members = {
        "a.dll": pe("a.dll", imports=["b.dll"], functions={"b.dll": "help"}),
        "b.dll": pe("b.dll", forwards={"help": target}),
        "c.dll": pe("c.dll", exports=["deep"]),
    }
    assert undefined(packages.archive(tmp_path, "x.zip", members)) == expected


@pytest.mark.parametrize(("tag", "errors"), [("manylinux_2_28_x86_64", 1), ("manylinux_2_35_x86_64", 0)])
def test_a_version_of_libgcc_is_held_to_the_floor(tmp_path, tag, errors):
    module = elf(MODULE, symbols={"GCC_12.0.0": ["__extendhfsf2"]})
    assert len(found("glibc-floor", wheel_with(tmp_path, MODULE, module, platform_tag=tag))) == errors


def test_a_package_that_leaves_ort_to_its_users_or_to_a_dependency(tmp_path):
    members = {"app/libapp.so": elf("libapp.so", needed=["libonnxruntime.so"])}
    tag = "py3-none-manylinux_2_28_x86_64"
    alone = packages.wheel(tmp_path, "app", "1.0", tag, members)
    assert undefined(alone) == ["libonnxruntime.so"]
    assert undefined(alone, config=config(linking={"supplied": [{"libraries": ["libonnxruntime.so"]}]})) == []
    report = checked(packages.wheel(tmp_path, "app", "2.0", tag, members, requires=["onnxruntime"]))
    assert of(RULE, report) == []
    assert unchecked(report) == ["whether ORT's package has libonnxruntime.so is unknown; give it too"]
