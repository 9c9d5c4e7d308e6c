import pytest

from fixtures import packages
from fixtures.builds import (
    ort_jar,
    ort_managed,
    ort_npm,
)
from fixtures.libraries import elf, macho, pe
from tests.support.judging import found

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
        ("libfoo.so.1", "$ORIGIN", ["warning"]),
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
