import pytest

from fixtures import packages
from fixtures.builds import (
    ort_wheel,
)
from fixtures.libraries import elf, macho, managed, pe, universal
from tests.support.judging import found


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
