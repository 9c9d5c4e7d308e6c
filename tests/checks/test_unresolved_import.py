import pytest

from fixtures import packages
from fixtures.builds import (
    ort_aar,
    ort_jar,
    ort_managed,
    ort_npm,
    ort_wheel,
)
from fixtures.libraries import elf, macho, pe
from tests.support.judging import config, found

BINDING = "onnxruntime_binding.node"


def levels(path):
    return [finding.severity for finding in found("unresolved-import", path)]


@pytest.mark.parametrize(
    ("needed", "runpath", "expected"),
    [
        ("libonnxruntime.so.1", "$ORIGIN", []),
        ("libonnxruntime.so.1", "${ORIGIN}/../x64", []),
        ("libonnxruntime.so.1", None, ["error"]),
        ("libonnxruntime.so.1", "$ORIGIN/lib", ["error"]),
        ("libonnxruntime.so.2", "$ORIGIN", ["error"]),
        ("/home/builder/libfoo.so", "$ORIGIN", ["error"]),
        ("../build/libfoo.so", "$ORIGIN", ["error"]),
        ("/usr/lib/libfoo.so", None, []),
        ("libfoo-0123abcd.so.1", "$ORIGIN", ["error"]),
        ("libfoo.so.1", "$ORIGIN", ["error"]),
        ("libnccl.so.2", None, []),
        ("libz.so.1", None, []),
    ],
)
def test_an_elf_binding(tmp_path, needed, runpath, expected):
    binding = elf(BINDING, needed=[needed], runpath=runpath)
    assert levels(ort_npm(tmp_path, "1.22.0", changes={BINDING: binding})) == expected


@pytest.mark.parametrize(("rpath", "expected"), [("@loader_path", []), ("/build/lib", ["error"])])
def test_a_macho_binding(tmp_path, rpath, expected):
    binding = macho(BINDING, imports=["@rpath/libonnxruntime.1.22.0.dylib"], rpath=rpath)
    assert levels(ort_npm(tmp_path, "1.22.0", "osx-arm64", changes={BINDING: binding})) == expected


def test_a_dll_is_found_beside_its_importer_in_any_case(tmp_path):
    binding = pe(BINDING, imports=["ONNXRUNTIME.DLL"], delay_imports=["NODE.EXE"])
    assert levels(ort_npm(tmp_path, "1.22.0", "win-x64", changes={BINDING: binding})) == []
    assert levels(ort_npm(tmp_path, "1.22.0", "win-x64", changes={"onnxruntime.dll": None})) == ["error"]


def test_java_loads_the_core_first_so_its_soname_is_enough(tmp_path):
    jni = "libonnxruntime4j_jni.so"
    assert levels(ort_jar(tmp_path, "1.22.0", changes={jni: elf(jni, needed=["libonnxruntime.so.1"])})) == []


def test_an_extension_gets_ort_from_its_dependency(tmp_path):
    members = {"genai/libgenai.so": elf("libgenai.so", needed=["libonnxruntime.so.1"])}
    assert (
        levels(packages.wheel(tmp_path, "genai", "0.5", "py3-none-linux_x86_64", members, requires=["onnxruntime"]))
        == []
    )


@pytest.mark.parametrize(
    ("framework", "names", "lost"),
    [
        ("net8.0", ["onnxruntime", "ortextensions", "kernel32.dll"], ()),
        ("net8.0", ["onnxruntime.dll"], ("Linux", "macOS")),
        ("net472", ["onnxruntime.dll"], ()),
        ("net8.0", ["libonnxruntime.so"], ("Windows", "macOS")),
        ("net9.0-android35.0", ["libonnxruntime.so"], ()),
        ("net9.0-ios18.0", ["__Internal"], ()),
    ],
)
def test_pinvoke_names(tmp_path, framework, names, lost):
    findings = found("unresolved-import", ort_managed(tmp_path, "1.24.1", [framework], pinvokes=names))
    assert tuple(system for finding in findings for system in finding.subjects) == lost


@pytest.mark.parametrize(
    "name",
    ["ld-musl-x86_64.so.1", "/lib/ld-musl-x86_64.so.1", "libc.musl-x86_64.so.1", "libasan.so.8", "libubsan.so.1"],
)
def test_what_only_a_linux_build_machine_has(tmp_path, name):
    binding = elf(BINDING, needed=[name, "libc.so.6"])
    assert levels(ort_npm(tmp_path, "1.22.0", changes={BINDING: binding})) == ["error"]


@pytest.mark.parametrize(
    "name",
    ["python311_d.dll", "MSVCP140D.dll", "MSVCP140_1D.dll", "VCOMP140D.DLL", "clang_rt.asan_dynamic-x86_64.dll"],
)
def test_what_only_a_windows_build_machine_has(tmp_path, name):
    assert levels(ort_npm(tmp_path, "1.22.0", "win-x64", changes={BINDING: pe(BINDING, imports=[name])})) == ["error"]
    delayed = pe(BINDING, delay_imports=[name])
    assert levels(ort_npm(tmp_path, "1.22.0", "win-x64", changes={BINDING: delayed})) == ["warning"]


def test_a_sanitizer_on_macos(tmp_path):
    binding = macho(BINDING, imports=["@rpath/libclang_rt.asan_osx_dynamic.dylib"])
    assert levels(ort_npm(tmp_path, "1.22.0", "osx-arm64", changes={BINDING: binding})) == ["error"]


def test_release_runtimes_and_musl_on_musl_are_fine(tmp_path):
    runtimes = ["python311.dll", "MSVCP140_1.dll", "msvcp140_atomic_wait.dll", "VCRUNTIME140_1.dll"]
    members = {
        "runtimes/win-x64/native/a.dll": pe("a.dll", imports=runtimes),
        "runtimes/linux-musl-x64/native/a.so": elf("a.so", needed=["libc.musl-x86_64.so.1", "ld-musl-x86_64.so.1"]),
    }
    assert levels(packages.nupkg(tmp_path, "Some", "1.0.0", members)) == []


@pytest.mark.parametrize(("tag", "expected"), [("manylinux_2_28_x86_64", ["error"]), ("linux_x86_64", [])])
def test_libpython_is_not_part_of_manylinux(tmp_path, tag, expected):
    name = "onnxruntime_pybind11_state.so"
    module = {name: elf(name, needed=["libpython3.11.so.1.0"])}
    assert levels(ort_wheel(tmp_path, "1.22.0", platform_tag=tag, changes=module)) == expected


@pytest.mark.parametrize(
    ("module_path", "middle_path", "lost"),
    [
        ({"rpath": "$ORIGIN/../x.libs"}, {}, []),
        ({"runpath": "$ORIGIN/../x.libs"}, {}, ["libssl.so", "libkrb5.so"]),
        ({"rpath": "$ORIGIN/../x.libs"}, {"runpath": "/usr/lib"}, ["libssl.so"]),
        ({"runpath": "$ORIGIN/../x.libs"}, {"rpath": "$ORIGIN"}, []),
    ],
    ids=["RPATH is inherited", "RUNPATH is not", "RUNPATH hides it", "from the middle"],
)
def test_an_inherited_search_path(tmp_path, module_path, middle_path, lost):
    """The first case is the layout of onnxruntime-extensions 0.13.0."""
    members = {
        "x/module.so": elf("module.so", needed=["libssl.so"], **module_path),
        "x.libs/libssl.so": elf("libssl.so", needed=["libkrb5.so"], **middle_path),
        "x.libs/libkrb5.so": elf("libkrb5.so", needed=["libkeyutils.so"]),
        "x.libs/libkeyutils.so": elf("libkeyutils.so"),
    }
    findings = found("unresolved-import", packages.wheel(tmp_path, "x", "1.0", "py3-none-linux_x86_64", members))
    assert {finding.member.removeprefix("x.libs/") for finding in findings} == set(lost)


def test_a_dylib_inherits_the_search_path_too(tmp_path):
    members = {
        "x/module.so": macho("module.so", imports=["@rpath/a.dylib"], rpath="@loader_path/libs"),
        "x/libs/a.dylib": macho("a.dylib", imports=["@rpath/b.dylib"]),
        "x/libs/b.dylib": macho("b.dylib", imports=["@rpath/a.dylib"]),
    }
    assert levels(packages.wheel(tmp_path, "x", "1.0", "py3-none-macosx_11_0_arm64", members)) == []


@pytest.mark.parametrize(
    ("needed", "expected"),
    [
        *((name, []) for name in ("libamdhip64.so.7", "libopenvino.so.2540", "libQnnHtp.so", "libmpi.so.40")),
        ("libfoo.so.1", ["error"]),
    ],
)
def test_a_provider_may_import_its_makers_sdk(tmp_path, needed, expected):
    provider = "libonnxruntime_providers_migraphx.so"
    needing = {f"onnxruntime/capi/{provider}": elf(provider, needed=[needed], undefined=["sdk_start"])}
    assert levels(ort_wheel(tmp_path, "1.22.0", changes=needing)) == expected


def test_the_core_may_import_no_sdk(tmp_path):
    assert levels(ort_npm(tmp_path, "1.22.0", changes={BINDING: elf(BINDING, needed=["libmpi.so.40"])})) == ["error"]


@pytest.mark.parametrize(
    "declared",
    [
        {"systems": {"external": {"linux": ["libfoo.so.1"]}}},
        {"linking": {"supplied": [{"libraries": ["libfoo.so*"]}]}},
        {"linking": {"supplied": [{"libraries": ["libfoo.so.1"], "packages": ["onnxruntime-node"]}]}},
    ],
)
def test_what_users_must_install_is_declared(tmp_path, declared):
    package = ort_npm(tmp_path, "1.22.0", changes={BINDING: elf(BINDING, needed=["libfoo.so.1"])})
    [finding] = found("unresolved-import", package, self_built=True)
    assert finding.severity == "error" and "[[linking.supplied]]" in finding.message
    assert not found("unresolved-import", package, self_built=True, config=config(**declared))


def third_party(folder, members, requires=(), name="speech", tag="cp311-cp311-manylinux_2_28_x86_64", version="2.0"):
    return packages.wheel(folder, name, version, tag, members, requires=requires)


@pytest.mark.parametrize(("requires", "expected"), [([], ["error"]), (["numpy"], ["error"]), (["speech-core"], [])])
def test_a_package_that_should_ship_ort_inside_it(tmp_path, requires, expected):
    library = elf("libspeech.so", needed=["libonnxruntime.so"], runpath="$ORIGIN")
    assert levels(third_party(tmp_path, {"speech/libspeech.so": library}, requires)) == expected


@pytest.mark.parametrize(
    ("needed", "requires", "expected"),
    [
        ("simpledll.dll", [], ["error"]),
        ("simpledll.dll", ["numpy", 'docs; extra == "docs"', 'posix; sys_platform == "linux"'], ["error"]),
        ("simpledll.dll", ["torch"], ["warning"]),
        ("AVICAP32.dll", [], []),
        ("WINSPOOL.DRV", [], []),
    ],
)
def test_an_unrepaired_windows_wheel(tmp_path, needed, requires, expected):
    members = {"speech/a.pyd": pe("a.pyd", imports=[needed])}
    assert levels(third_party(tmp_path, members, requires, tag="cp311-cp311-win_amd64")) == expected


@pytest.mark.parametrize(
    ("version", "shipped", "exports", "expected"),
    [
        ("2.0", "libengine.so", ["start"], []),
        ("2.0", "libengine.so", ["stop"], [("error", "undefined: start")]),
        ("2.0", "libother.so", ["start"], [("error", "libengine.so")]),
        ("1.0", "libengine.so", ["start"], [("warning", "libengine.so")]),
    ],
)
def test_a_dependency_that_is_given_too(tmp_path, version, shipped, exports, expected):
    user = {"speech/libspeech.so": elf("libspeech.so", needed=["libengine.so"], undefined=["start"])}
    engine = third_party(tmp_path, {f"engine/{shipped}": elf(shipped, exports=exports)}, name="engine", version=version)
    findings = found("unresolved-import", third_party(tmp_path, user, ["Engine>=2"]), engine)
    assert [(each.severity, each.found) for each in findings] == expected


def test_a_package_that_is_no_dependency_lends_nothing(tmp_path):
    user = third_party(tmp_path, {"speech/libspeech.so": elf("libspeech.so", needed=["libengine.so"])})
    engine = third_party(tmp_path, {"engine/libengine.so": elf("libengine.so")}, name="engine")
    assert [each.severity for each in found("unresolved-import", user, engine)] == ["error"]


@pytest.mark.parametrize("path", ["addon.linux-x64-musl.node", "prebuilds/linux-x64/addon.musl.node"])
def test_an_addon_for_musl(tmp_path, path):
    package = packages.npm(tmp_path, "addon", "1.0.0", {path: elf("addon.node", needed=["libc.so"])})
    assert levels(package) == found("wrong-arch", package) == []


@pytest.mark.parametrize(("version", "expected"), [("VERS_1.22.0", []), ("VERS_1.24.2", ["error"])])
def test_a_binding_that_was_linked_with_the_core_of_another_release(tmp_path, version, expected):
    jni = "libonnxruntime4j_jni.so"
    binding = elf(jni, symbols={f"libonnxruntime.so.1:{version}": ["OrtGetApiBase"]})
    assert levels(ort_jar(tmp_path, "1.22.0", changes={jni: binding})) == expected


@pytest.mark.parametrize(("symbol", "expected"), [("_ZN11onnxruntime3Env7DefaultEv", ["error"]), ("PyList_New", [])])
def test_an_object_file_that_was_left_out(tmp_path, symbol, expected):
    name = "onnxruntime_pybind11_state.so"
    assert levels(ort_wheel(tmp_path, "1.22.0", changes={name: elf(name, undefined=[symbol])})) == expected


def test_androids_shared_cpp_runtime_is_no_system_library(tmp_path):
    core = {"libonnxruntime.so": elf("libonnxruntime.so", needed=["libc++_shared.so"], arch="arm64", android=True)}
    runtime = {"jni/arm64-v8a/libc++_shared.so": elf("libc++_shared.so", arch="arm64", android=True)}
    assert levels(ort_aar(tmp_path, "1.22.0", changes=core)) == ["warning"]
    assert levels(ort_aar(tmp_path, "1.22.0", changes=core | runtime)) == []
