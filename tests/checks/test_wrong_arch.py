import pytest

from fixtures import packages
from fixtures.builds import (
    Build,
    ort_wheel,
)
from fixtures.libraries import elf, macho, managed, pe, universal
from tests.support.judging import found

MODULE = "onnxruntime_pybind11_state.so"


def misfits(path):
    return [(finding.declared, finding.found) for finding in found("wrong-arch", path)]


def test_a_tag(tmp_path):
    assert misfits(ort_wheel(tmp_path, "1.14.0", "osx-arm64", platform_tag="macosx_11_0_x86_64")) == [
        ("osx-x64", "osx-arm64")
    ]


def test_universal2_needs_both_slices(tmp_path):
    assert misfits(ort_wheel(tmp_path, "1.18.0", "osx-universal2")) == []
    assert misfits(ort_wheel(tmp_path, "1.18.0", "osx-arm64", platform_tag="macosx_11_0_universal2")) == [
        ("osx-x64", "osx-arm64")
    ]


@pytest.mark.parametrize(
    ("folder", "name", "make", "fits"),
    [
        ("win-x64", "a.dll", lambda: pe("a.dll", arch="arm64"), False),
        ("win-x64", "a.dll", lambda: pe("a.dll", arch="arm64x"), True),
        ("win-x64", "a.dll", lambda: managed("a.dll"), True),
        ("win-x64", "a.so", lambda: elf("a.so"), False),
        ("linux-x64", "a.so", lambda: elf("a.so", android=True), False),
        ("linux-musl-x64", "a.so", lambda: elf("a.so", needed=["libc.so.6"]), False),
        ("osx-x64", "a.dylib", lambda: universal(macho("a.dylib"), macho("a.dylib", arch="x64")), True),
    ],
)
def test_a_folder(tmp_path, folder, name, make, fits):
    assert (
        not misfits(packages.nupkg(tmp_path, "Some", "1.0.0", {f"runtimes/{folder}/native/{name}": make()}))
    ) == fits


@pytest.mark.parametrize(
    ("platform", "suffix", "fits"),
    [
        ("linux-x64", ".cpython-311-x86_64-linux-gnu.so", True),
        ("linux-x64", ".abi3.so", True),
        ("linux-x64", ".cpython-311-aarch64-linux-gnu.so", False),
        ("linux-x64", ".cpython-311-x86_64-linux-musl.so", False),
        ("linux-x64", ".cpython-311-darwin.so", False),
        ("linux-arm64", ".cpython-313t-aarch64-linux-gnu.so", True),
        ("win-x64", ".cp311-win_amd64.pyd", True),
        ("win-x64", ".cp311-win_arm64.pyd", False),
        ("win-x64", ".cp311-win32.pyd", False),
        ("osx-universal2", ".cpython-311-darwin.so", True),
        ("osx-arm64", ".cpython-311-aarch64-linux-gnu.so", False),
    ],
)
def test_the_suffix_of_a_module(tmp_path, platform, suffix, fits):
    module = {f"onnxruntime/capi/extra{suffix}": Build(platform, "1.22.0").library("extra")}
    expected = [] if fits else [(platform, f"a module that ends in {suffix}")]
    assert misfits(ort_wheel(tmp_path, "1.22.0", platform, changes=module)) == expected


@pytest.mark.parametrize("platform", ["linux-x64", "osx-arm64"])
@pytest.mark.parametrize(("python", "fits"), [("3.11", False), ("3.12", True), ("3.12t", True)])
def test_a_module_that_was_compiled_for_another_python(tmp_path, platform, python, fits):
    strings = ["Python version mismatch: module was compiled for Python %s", "\x013.12", "CXXABI_1.3.11", "3.0"]
    module = {MODULE: Build(platform, "1.22.0").library(MODULE, strings=strings)}
    expected = [] if fits else [("Python 3.11", "a module compiled for Python 3.12")]
    assert misfits(ort_wheel(tmp_path, "1.22.0", platform, python, changes=module)) == expected


def test_a_version_string_means_nothing_without_pybind11(tmp_path):
    assert misfits(ort_wheel(tmp_path, "1.22.0", changes={MODULE: elf(MODULE, strings=["3.12"])})) == []


@pytest.mark.parametrize(
    "make",
    [
        lambda: elf(MODULE, flags=["-z", "nodlopen"]),
        lambda: elf(MODULE)[:16] + b"\2" + elf(MODULE)[17:],
        lambda: elf(MODULE)[:7] + b"\x09" + elf(MODULE)[8:],
    ],
    ids=["nodlopen", "a program", "FreeBSD"],
)
def test_what_dlopen_refuses_outright(tmp_path, make):
    assert len(misfits(ort_wheel(tmp_path, "1.22.0", changes={MODULE: make()}))) == 1
