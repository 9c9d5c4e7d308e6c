import io
import random
import struct

import pytest
from elftools.elf.elffile import ELFFile

from auditor import limits
from auditor.binaries import read_libraries
from auditor.binaries.macho.trie import names_in
from auditor.errors import BinaryError
from fixtures.libraries import elf, fatbin, macho, pe, universal
from fixtures.packages import zip_bytes
from fixtures.samples import contents_of, libraries_in

WATCHED = ("GetProvider", "OrtGetApiBase", "PyInit_a", "PyInit_ab")
OTHERS = ("GetProviderInfo", "Or", "GetProvider2", "PyInit", "aaa", "zzz", "xOrtGetApiBase")
LINKERS = {
    "elf": lambda **options: elf("a.so", **options),
    "32-bit elf": lambda **options: elf("a.so", arch="arm", **options),
    "big-endian elf": lambda **options: elf("a.so", arch="s390x", **options),
    "pe": lambda **options: pe("a.dll", **options),
    "32-bit pe": lambda **options: pe("a.dll", arch="x86", **options),
    "macho": lambda **options: macho("a.dylib", **options),
}


def read(data):
    [library] = libraries_in(bytes(data))
    return library


@pytest.mark.parametrize("kind", LINKERS)
def test_only_whole_watched_names_are_kept(kind):
    assert read(LINKERS[kind](exports=WATCHED + OTHERS)).exports == WATCHED
    assert read(LINKERS[kind]()).exports == ()


def test_an_imported_symbol_is_no_export():
    assert read(elf("a.so", symbols={"libonnxruntime.so:VERS_1.22.0": ["OrtGetApiBase"]})).exports == ()


@pytest.mark.parametrize("arch", ["x64", "arm", "s390x"])
@pytest.mark.parametrize("hidden_tag", ["DT_HASH", "DT_GNU_HASH"])
def test_either_hash_table_counts_the_symbols_where_sections_are_not_read(arch, hidden_tag):
    names = tuple(sorted(f"PyInit_{number}" for number in range(40)))
    data = bytearray(elf("a.so", arch=arch, exports=names))
    parsed = ELFFile(io.BytesIO(data))
    dynamic = parsed.get_section_by_name(".dynamic")
    [index] = [number for number, tag in enumerate(dynamic.iter_tags()) if tag["d_tag"] == hidden_tag]
    start = dynamic["sh_offset"] + index * dynamic["sh_entsize"]
    data[start : start + dynamic["sh_entsize"]] = parsed.structs.Elf_Dyn.build(
        type("Entry", (), {"d_tag": "DT_DEBUG", "d_val": 0, "d_ptr": 0})
    )
    [library] = read_libraries(io.BytesIO(data), partial=True)
    assert library.exports == names


def test_a_partial_dll_has_its_exports_and_system_calls():
    options = {"imports": ["KERNEL32.dll"], "functions": {"KERNEL32.dll": "SetThreadDescription"}}
    dll = pe("onnxruntime.dll", gpu=fatbin(["sm_80"], payload=random.Random(0).randbytes(2 * limits.MIB)), **options)
    [library] = contents_of(zip_bytes({"onnxruntime.dll": dll}), quick=True).libraries
    assert library.partial
    assert (library.exports, library.system_calls) == (("OrtGetApiBase",), ("SetThreadDescription",))


@pytest.mark.parametrize("trie", [b"\0\1\0\0", b"\0\1_Ort", b"\xff" * 20, b"\0\1_\0\x7f"])
def test_an_export_trie_that_loops_or_ends_early(trie):
    with pytest.raises(BinaryError):
        list(names_in(trie))


def test_an_export_table_that_claims_too_many_names():
    dll = pe("onnxruntime.dll")
    counts = struct.pack("<3I", 1, 1, 1)
    assert dll.count(counts) == 1
    with pytest.raises(BinaryError):
        read(dll.replace(counts, struct.pack("<3I", 1, 1, 2**31)))


@pytest.mark.parametrize("kind", ["elf", "pe", "macho"])
def test_the_strings_of_a_python_module(kind):
    link = LINKERS[kind]
    old = read(link(exports=["PyInit_a"], strings=["numpy.core.multiarray"]))
    new = read(link(exports=["PyInit_a"], strings=["numpy.core", "numpy._core", "@workgroup_size(64)"]))
    other = read(link(strings=["numpy.core"]))
    assert (old.numpy_modules, old.built_in) == (("numpy.core",), ())
    assert (new.numpy_modules, new.built_in) == (("numpy._core", "numpy.core"), ("webgpu",))
    assert (other.numpy_modules, other.built_in) == (None, None)


def test_each_slice_has_its_own_strings():
    old = macho("a.so", arch="x64", exports=["PyInit_a"], strings=["numpy.core"])
    slices = libraries_in(universal(old, macho("a.so", exports=["PyInit_a"])))
    assert [each.numpy_modules for each in slices] == [("numpy.core",), ()]


def test_a_string_across_two_chunks():
    module = macho("a.so", arch="x64", exports=["PyInit_a"]).ljust(limits.MIB - 4, b"\0") + b"numpy._core"
    assert read(module).numpy_modules == ("numpy._core",)
