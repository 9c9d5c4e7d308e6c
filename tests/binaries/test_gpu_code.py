import io

import pytest

from auditor import limits
from auditor.binaries.fatbin import CONTAINER_START, read_gpu_code, with_relocatable_ptx
from auditor.errors import BinaryError
from auditor.model.gpu_code import GpuCode, KernelGroups
from fixtures.libraries import elf, fatbin, pe
from fixtures.samples import libraries_in, sparse_copy

PAYLOAD = b"\xaa" * 104
ONE = fatbin(["sm_80"], payload=PAYLOAD)
SECTION = fatbin(["sm_120f", "sm_90a", "sm_80", "sm_80"], ["sm_90"], containers=2, payload=PAYLOAD) + bytes(5000) + ONE


def read(section):
    return read_gpu_code(io.BytesIO(section), 0, len(section))


@pytest.mark.parametrize("link", [elf, pe])
def test_targets_are_counted_once_a_container(link):
    [library] = libraries_in(link("a.dll", gpu=SECTION))
    cubins = {"sm_80": 3, "sm_90a": 2, "sm_120f": 2}
    groups = (KernelGroups(2, tuple(cubins), ("sm_90",), "7.0"), KernelGroups(1, ("sm_80",)))
    assert library.gpu == GpuCode(tuple(cubins), ("sm_90",), 3, cubins, {"sm_90": 2}, groups)


def test_an_unknown_kind_of_image_is_passed_over():
    assert read(ONE[:16] + b"\x40" + ONE[17:] + fatbin(["sm_75"])).groups == (KernelGroups(1, ("sm_75",)),)


@pytest.mark.parametrize(("sections", "groups"), [(b".symtab", 1), (b".symtab\0.text.kernel", 2)])
def test_the_empty_cubin_that_nvcc_links_in_is_no_group(sections, groups):
    code = fatbin(["sm_75"], payload=b"\x7fELF" + sections) + fatbin(["sm_80", "sm_90"])
    for read_code in (read(code), read(sparse_copy(code, 16))):
        assert (read_code.containers, len(read_code.groups)) == (2, groups)


@pytest.mark.parametrize(("second", "ptx"), [(["sm_80"], ("sm_80",)), ([], ())])
def test_relocatable_ptx_counts_if_every_source_has_it(second, ptx):
    sources = read(fatbin(["sm_80"], ["sm_80"]) + fatbin(["sm_80"], second))
    [group] = with_relocatable_ptx(read(ONE), sources).groups
    assert (group.cubin, group.ptx) == (("sm_80",), ptx)


def test_too_many_kinds_of_group():
    with pytest.raises(BinaryError, match="more than 4096 GPU targets"):
        read(b"".join(fatbin([f"sm_{sm}"]) for sm in range(5000)))


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        (ONE[:-1], "runs past its section"),
        (ONE + b"junk", "something other than fatbins"),
        (ONE + CONTAINER_START, "something other than fatbins"),
        (ONE[:20] + bytes(12) + ONE[32:], "does not fit"),
        (ONE[:24] + b"\xff" * 8 + ONE[32:], "does not fit"),
    ],
    ids=["cut", "junk", "half a header", "an image of no size", "an image past its container"],
)
def test_damaged_sections(section, reason):
    with pytest.raises(BinaryError, match=reason):
        read(section)


def test_too_many_images(monkeypatch):
    monkeypatch.setattr(limits, "GPU_IMAGES", 10)
    assert len(sparse_copy(ONE * 20, 64)) == len(ONE) * 20
    with pytest.raises(BinaryError, match="more than 10 GPU images"):
        read(ONE * 20)


@pytest.mark.parametrize("tail", [b"", b"tail", CONTAINER_START[:5], CONTAINER_START + b"\1"])
def test_the_sparse_copy_drops_payloads_alone_wherever_chunks_end(tail):
    data = b"head" + CONTAINER_START[:7] + ONE + bytes(3) + ONE + ONE + tail
    for chunk_size in [*range(1, 100), len(data)]:
        assert sparse_copy(data, chunk_size) == data.replace(PAYLOAD, bytes(len(PAYLOAD)))


def test_the_sparse_copy_keeps_what_only_starts_like_a_fatbin():
    data = CONTAINER_START + b"\x48\x8b\x05" * 100
    assert sparse_copy(data, 16) == data


def test_the_sparse_copy_of_a_cut_payload_is_as_short():
    assert len(sparse_copy(ONE[:-50], 16)) == len(ONE) - 50
