"""Java, .NET and C ask a library for something, and it must be there."""

import pytest

from fixtures import packages
from fixtures.builds import NUGET_ID, ort_aar, ort_archive, ort_jar, ort_nupkg
from fixtures.libraries import elf, import_library, macho, managed, pe
from tests.support.judging import checked, found, of, skips

JNI = "libonnxruntime4j_jni.so"
SESSION = "ai/onnxruntime/OrtSession.class"
RUN = "Java_ai_onnxruntime_OrtSession_run"
HEADER = "onnxruntime_c_api.h"


def jar_with(folder, method, exports, path=SESSION):
    changes = {path: packages.java_class(path, natives=[method]), JNI: elf(JNI, exports=["JNI_OnLoad", *exports])}
    return ort_jar(folder, "1.22.0", changes=changes)


@pytest.mark.parametrize(
    ("path", "method", "export"),
    [
        (SESSION, ("run", "(J)V"), RUN),
        (SESSION, ("run", "(J[Ljava/lang/String;)V"), f"{RUN}__J_3Ljava_lang_String_2"),
        (
            "ai/onnxruntime/OrtSession$Options.class",
            ("add_cpu", "()V"),
            "Java_ai_onnxruntime_OrtSession_00024Options_add_1cpu",
        ),
    ],
)
def test_a_native_method_needs_its_function(tmp_path, path, method, export):
    assert found("missing-export", jar_with(tmp_path, method, [export], path)) == []
    [finding] = found("missing-export", jar_with(tmp_path, method, [export + "2"], path))
    assert finding.severity == "error" and "UnsatisfiedLinkError" in finding.message
    assert finding.subjects == (f"{path.removesuffix('.class')}.{method[0]}",)


def test_the_classes_of_an_aar_too(tmp_path):
    classes = packages.zip_bytes({SESSION: packages.java_class(SESSION, natives=[("run", "()V")])})
    [finding] = found("missing-export", ort_aar(tmp_path, "1.22.0", changes={"classes.jar": classes}))
    assert finding.found == f"no {RUN}"


def test_quick_says_that_it_left_the_classes(tmp_path):
    report = checked(jar_with(tmp_path, ("run", "()V"), []), quick=True)
    assert "--quick does not read the native methods of Java's classes" in skips("missing-export", report)


@pytest.mark.parametrize(
    ("framework", "call", "lacking"),
    [
        ("net8.0", "OrtGetApiBase", []),
        ("net8.0", "OrtSessionOptionsAppendExecutionProvider_DML", []),
        ("net8.0", "OrtOfALaterRelease", ["linux-x64", "win-x64"]),
        ("net472", "OrtOfALaterRelease", ["win-x64"]),
    ],
)
def test_the_pinvokes_of_the_managed_package(tmp_path, framework, call, lacking):
    assembly = {f"lib/{framework}/{NUGET_ID}.dll": managed(f"{NUGET_ID}.dll", pinvokes=["onnxruntime"], calls=[call])}
    both = (
        ort_nupkg(tmp_path, "1.22.0", "linux-x64", "win-x64", dependencies={f"{NUGET_ID}.Managed": "1.22.0"}),
        packages.nupkg(tmp_path, f"{NUGET_ID}.Managed", "1.22.0", assembly),
    )
    assert sorted(each.platform for each in found("missing-export", *both)) == lacking


@pytest.mark.parametrize(("on_windows", "errors"), [(["StartW"], 0), (["Stop"], 2)])
def test_another_makers_pinvoke_must_be_on_some_platform(tmp_path, on_windows, errors):
    members = {
        "lib/net8.0/Speech.dll": managed("Speech.dll", pinvokes=["engine"], calls=["Start"]),
        "runtimes/win-x64/native/engine.dll": pe("engine.dll", exports=on_windows),
        "runtimes/linux-x64/native/libengine.so": elf("libengine.so"),
    }
    assert len(found("missing-export", packages.nupkg(tmp_path, "Speech", "1.0.0", members))) == errors


@pytest.mark.parametrize(
    ("stub", "fault"),
    [
        (("onnxruntime.dll", ["OrtGetApiBase"]), None),
        (("onnxruntime_providers_shared.dll", ["Provider_GetHost"]), "that of onnxruntime_providers_shared.dll"),
        (("onnxruntime.dll", ["OrtGetApiBase"], "arm64"), "one for arm64, and a DLL for x64"),
        (("onnxruntime.dll", ["OrtGetApiBase", "OrtNew"]), "it names OrtNew, which the DLL does not export"),
        (("onnxruntime.dll", ["OrtGetApiBase @1 NONAME"]), None),
        (("onnxruntime.dll", ["Other @1 NONAME"]), "it lacks OrtGetApiBase, which the DLL exports"),
        (b"", "an empty or damaged file"),
        (b"!<arch>\nbroken", "an empty or damaged file"),
    ],
)
def test_an_import_library_fits_its_dll(tmp_path, stub, fault):
    data = stub if isinstance(stub, bytes) else import_library(*stub)
    package = ort_nupkg(
        tmp_path, "1.22.0", "win-x64", "win-arm64", changes={"runtimes/win-x64/native/onnxruntime.lib": data}
    )
    findings = found("unresolved-import", package)
    assert [(each.platform, each.found) for each in findings] == ([("win-x64", fault)] if fault else [])


def test_an_import_library_without_an_entry_point(tmp_path):
    stub = {"runtimes/win-x64/native/onnxruntime.lib": import_library("onnxruntime.dll", ["OrtGetApiBase"])}
    package = ort_nupkg(tmp_path, "1.22.0", "win-x64", cuda=12, changes=stub)
    [finding] = found("unresolved-import", package)
    assert finding.found.startswith("it lacks OrtSessionOptionsAppendExecutionProvider_CUDA")
    assert "--quick does not read import libraries" in skips("unresolved-import", checked(package, quick=True))


def test_an_import_library_for_32_bits_or_for_another_dll(tmp_path):
    members = {
        "bin/a.dll": pe("a.dll", arch="x86", exports=["start"]),
        "lib/a.lib": import_library("a.dll", ["start"], "x86"),
        "lib/kernel32.lib": import_library("kernel32.dll", ["Sleep"]),
    }
    assert found("unresolved-import", packages.archive(tmp_path, "x.zip", members)) == []


@pytest.mark.parametrize(("api", "levels"), [(32, []), (33, ["error"]), (31, ["warning"])])
def test_the_header_of_an_archive(tmp_path, api, levels):
    archive = ort_archive(tmp_path, "1.32.0", changes={f"include/{HEADER}": f"#define ORT_API_VERSION {api}\r\n"})
    assert [each.severity for each in found("version-mismatch", archive)] == levels


@pytest.mark.parametrize(("api", "levels"), [(31, ["error"]), (21, []), (17, [])])
def test_the_header_of_a_binding_for_go(tmp_path, api, levels):
    members = {
        HEADER: f"// ORT_API_VERSION 99\n#define ORT_API_VERSION {api}\n",
        "test_data/onnxruntime_arm64.so": elf("libonnxruntime.so.1", defines=["VERS_1.21.0"]),
    }
    findings = found("version-mismatch", packages.archive(tmp_path, "onnxruntime_go.zip", members))
    assert [each.severity for each in findings] == levels


def test_an_archive_needs_a_file_for_its_install_name(tmp_path):
    core = {"libonnxruntime.1.32.0.dylib": macho("libonnxruntime.1.dylib", version="1.32.0")}
    report = checked(ort_archive(tmp_path, "1.32.0", "osx-arm64", changes=core))
    [finding] = of("unresolved-import", report)
    assert (finding.severity, finding.subjects) == ("error", ("@rpath/libonnxruntime.1.dylib",))
    link = {"lib/libonnxruntime.1.dylib": packages.Link("libonnxruntime.1.32.0.dylib")}
    assert found("unresolved-import", ort_archive(tmp_path, "1.32.0", "osx-arm64", changes=core | link)) == []
