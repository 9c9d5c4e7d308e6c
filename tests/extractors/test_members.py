import io
import random
import zipfile
from dataclasses import replace

import pytest

from auditor.binaries.forward import CHUNK_BYTES
from auditor.errors import Cancelled, ReadError
from auditor.extractors import read_contents, read_folder
from auditor.model.gpu_code import GpuCode
from fixtures.libraries import elf, fatbin, macho, managed, pe, universal
from fixtures.natives import SIGNER
from fixtures.packages import Link, aar_bytes, tar_bytes, tgz_bytes, zip64_bytes, zip_bytes
from fixtures.samples import contents_of, libraries_in
from fixtures.toolchain import marked_object


class Counting(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


def provider():
    code = fatbin(["sm_80"], ["sm_80"], payload=random.Random(1).randbytes(2 * CHUNK_BYTES))
    return pe("a.dll", imports=["cudart64_12.dll"], delay_imports=["b.dll"], version="1.2.3", signer=SIGNER, gpu=code)


def problems(members, pack=zip_bytes):
    return {problem.subject: problem.reason for problem in contents_of(pack(members)).problems}


@pytest.mark.parametrize("pack", [zip_bytes, zip64_bytes, tar_bytes, tgz_bytes])
def test_libraries_are_found_by_content_and_links_are_kept(pack):
    both = universal(macho("a.dylib"), macho("a.dylib", arch="x64"))
    members = {"./lib/a.so.1": elf("a.so"), "lib/a.so": Link("a.so.1"), "é.bin": pe("a.dll"), "b.so": both, "c": ""}
    contents = contents_of(pack(members))
    found = [(library.path, library.format, library.arch) for library in contents.libraries]
    assert found == [
        ("b.so", "macho", "arm64"),
        ("b.so", "macho", "x64"),
        ("lib/a.so.1", "elf", "x64"),
        ("é.bin", "pe", "x64"),
    ]
    assert contents.manifest.files == ("b.so", "c", "lib/a.so", "lib/a.so.1", "é.bin")
    assert (contents.manifest.links, contents.problems) == ({"lib/a.so": "lib/a.so.1"}, ())


def test_an_aar_inside_a_nupkg():
    inner = aar_bytes({"jni/x86_64/a.so": elf("a.so", android=True)})
    [library] = contents_of(zip_bytes({"runtimes/android/a.aar": inner})).libraries
    assert (library.path, library.system) == ("runtimes/android/a.aar!/jni/x86_64/a.so", "android")


def test_a_member_has_the_facts_of_the_library_on_its_own():
    [alone] = contents_of(provider()).libraries
    assert contents_of(zip_bytes({"a.dll": provider()}, zipfile.ZIP_STORED)).libraries == (
        replace(alone, path="a.dll"),
    )
    assert alone.gpu.cubin == ("sm_80",)


def test_what_is_named_like_a_library_must_be_one():
    members = {"a.dll": "", "b.so": elf("a.so")[:-9], "c.so": marked_object("x86_64-linux-gnu", "stand_in")}
    found = problems(members | {"d.data": elf("a.so")[:99], "e.so": elf("a.so")})
    assert list(found) == ["a.dll", "b.so", "c.so", "d.data"]


def test_data_and_companions_are_no_problem():
    assert problems({"a.txt": "MZ is a code", "._a.dylib": "Finder", "a.dSYM/a.dylib": macho("a.dylib")[:99]}) == {}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>", "HTML"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"text", "not a zip"),
        (b"\x7fELF", "corrupt library"),
    ],
)
def test_what_is_no_package_is_named(data, reason):
    with pytest.raises(ReadError, match=reason):
        contents_of(data)


def test_a_folder_reads_like_its_archive(tmp_path):
    members = {"a.so.1": elf("a.so"), "VERSION_NUMBER": b"1.2.3", "a.so": Link("a.so.1")}
    for name in ("a.so.1", "VERSION_NUMBER"):
        (tmp_path / name).write_bytes(members[name])
    try:
        (tmp_path / "a.so").symlink_to("a.so.1")
    except OSError:
        pytest.skip("this account may not make symbolic links")
    assert read_folder(tmp_path, list(tmp_path.iterdir())) == contents_of(tgz_bytes(members))


@pytest.mark.parametrize("pack", [zip_bytes, tgz_bytes])
def test_a_checkpoint_stops_the_work(pack):
    def cancel():
        raise Cancelled

    with pytest.raises(Cancelled):
        read_contents(io.BytesIO(pack({"a": "text"})), checkpoint=cancel)


def test_quick_mode_reads_a_dll_as_far_as_its_imports():
    members = {"a.dll": provider(), "model.bin": bytes(CHUNK_BYTES), "VERSION_NUMBER": "1.2.3"}
    package = Counting(zip_bytes(members, zipfile.ZIP_STORED))
    contents = read_contents(package, quick=True)
    [whole] = libraries_in(provider())
    [library] = contents.libraries
    assert (library.partial, library.imports, library.delay_imports) == (True, whole.imports, whole.delay_imports)
    assert (library.version, library.signer, library.gpu) == (None, None, GpuCode())
    assert (contents.manifest.version, len(contents.manifest.files)) == ("1.2.3", 3)
    assert package.bytes_read < len(package.getvalue()) / 10


@pytest.mark.parametrize("pack", [zip_bytes, tgz_bytes])
def test_quick_mode_reads_other_libraries_whole(pack):
    members = {"a.so": elf("a.so"), "b.dll": managed("a.dll", pinvokes=["a"]), "c.txt": "text" * 999}
    package = pack(members | {"d.aar": aar_bytes({"a.so": elf("a.so")})})
    assert contents_of(package, quick=True) == contents_of(package)
