import struct

import pefile
import pytest

from auditor.binaries.bounds import CutShort
from auditor.binaries.pe import end_of_imports, gpu_section, parse_head
from auditor.binaries.pe.clr import read_pinvokes
from auditor.errors import BinaryError
from auditor.model.library import Signer
from fixtures.libraries import fatbin, managed, pe
from fixtures.pe import set_directory
from fixtures.pe_tables import clr_metadata
from fixtures.samples import libraries_in

SIGNER = Signer("Stand-in Publisher", "Stand-in Testing CA")


def read(data):
    [library] = libraries_in(bytes(data))
    return library


@pytest.mark.parametrize("arch", ["x64", "x86", "arm64", "arm64x"])
def test_machine_imports_and_delay_imports(arch):
    library = read(pe("a.dll", imports=["cudart64_12.dll", "KERNEL32.dll"], delay_imports=["dxcore.dll"], arch=arch))
    assert (library.format, library.system, library.arch, library.managed) == ("pe", "win", arch, False)
    assert (library.imports, library.delay_imports) == (("cudart64_12.dll", "KERNEL32.dll"), ("dxcore.dll",))


def test_linker_version_and_signer():
    library = read(pe("a.dll", version="1.17.419.3", linker="14.40", signer=SIGNER))
    assert (library.linker, library.version, library.signer) == ("14.40", "1.17.419.3", SIGNER)


def test_a_bare_dll_has_none_of_them():
    library = read(pe("a.dll"))
    assert (library.imports, library.version, library.signer) == ((), None, None)


@pytest.mark.parametrize("pinvokes", [(), ("onnxruntime", "kernel32.dll")])
def test_a_managed_assembly_names_what_it_calls(pinvokes):
    library = read(managed("a.dll", pinvokes=pinvokes))
    assert (library.managed, library.pinvokes) == (True, pinvokes)


@pytest.mark.parametrize(("methods", "attribute_bytes"), [(2047, 6), (2048, 8), (8192, 10)])
def test_indexes_widen_with_the_tables_that_they_point_into(methods, attribute_bytes):
    rows = {0x06: [bytes(14)] * methods, 0x0C: [bytes(attribute_bytes)] * 3}
    modules, functions = read_pinvokes(clr_metadata("a.dll", ["onnxruntime"], rows, ["OrtGetApiBase"]))
    assert (modules, list(functions)) == (("onnxruntime",), [("onnxruntime", "OrtGetApiBase")])


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"BSJB", b"XXXX"), (b"#~", b"#?"), (struct.pack("<IIHH", 1, 1, 0, 1), struct.pack("<IIHH", 2**31, 1, 0, 1))],
)
def test_damaged_metadata_does_not_read_as_no_calls(old, new):
    with pytest.raises(BinaryError):
        read(managed("a.dll", pinvokes=["onnxruntime"]).replace(old, new))


def test_a_damaged_import_does_not_read_as_fewer_imports():
    with pytest.raises(BinaryError, match="import table is damaged"):
        read(
            pe("a.dll", imports=["cudart64_12.dll", "KERNEL32.dll"]).replace(b"cudart64_12.dll", b"\xffudart64_12.dll")
        )


@pytest.mark.parametrize("directory", [0, 1, 13, 14])
def test_a_directory_outside_the_file(directory):
    image = bytearray(pe("a.dll"))
    set_directory(image, directory, 0x7000_0000, 64)
    with pytest.raises(BinaryError):
        read(image)


def test_a_resource_tree_that_loops_gives_no_version():
    image = bytearray(pe("a.dll", version="1.2.3"))
    resources = pefile.PE(data=bytes(image), fast_load=True).sections[-1].PointerToRawData
    struct.pack_into("<I", image, resources + 20, 0x8000_0000)
    assert read(image).version is None


def test_a_dll_that_is_cut_short():
    with pytest.raises(CutShort):
        read(pe("a.dll", version="1.17.419.3")[:-1])


def test_a_head_shows_the_sections_that_lie_far_past_it():
    """As in the published CUDA provider, whose GPU code is so large that pefile takes its header for damage."""
    image = bytearray(pe("a.dll", imports=["b.dll"], gpu=fatbin(["sm_80"]), version="1.2.3"))
    parsed = pefile.PE(data=bytes(image), fast_load=True)
    [gpu] = [section for section in parsed.sections if section.Name == b".nv_fatb"]
    struct.pack_into("<I", image, gpu.get_field_absolute_offset("Misc_VirtualSize"), 500_000_000)
    head = bytes(image[:1024])
    assert len(pefile.PE(data=head, fast_load=True).sections) < len(parsed.sections)
    assert gpu_section(parse_head(head)).offset == gpu.PointerToRawData

    set_directory(image, 13, parsed.sections[-1].VirtualAddress, 32)
    assert end_of_imports(bytes(image[:1024])) == len(image)
    set_directory(image, 13, 0x7000_0000, 32)
    assert end_of_imports(bytes(image[:1024])) is None
