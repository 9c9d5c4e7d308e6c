import io
import struct
import tempfile

import pytest

from auditor.binaries import read_libraries
from auditor.binaries.elf import excerpt
from auditor.binaries.forward import ForwardReader
from auditor.doctor.image import bounds
from fixtures.images import Image
from fixtures.libraries import elf

NEEDS = {"needed": ["liba.so"], "symbols": {"GLIBC_2.28": ["fn"]}, "defines": ["V_1"], "runpath": "$ORIGIN"}


def parts_of(data, chunk_bytes=1000):
    chunks = (data[start : start + chunk_bytes] for start in range(0, len(data), chunk_bytes))
    return excerpt.loader_parts(ForwardReader(chunks), len(data))


def assert_reads_alike(data, parts):
    with tempfile.TemporaryFile() as copy:
        for part in parts:
            copy.seek(part.offset)
            copy.write(part.data)
        copy.truncate(len(data))
        assert read_libraries(copy, partial=True) == read_libraries(io.BytesIO(data), partial=True)


@pytest.mark.parametrize("arch", ["x64", "x86", "arm", "s390x"])
def test_a_small_part_says_all_that_the_loader_reads(arch):
    data = elf("libb.so", arch=arch, gpu=b"\x01" * 200_000, **NEEDS)
    parts = parts_of(data)
    assert sum(len(part.data) for part in parts) < 5_000
    assert_reads_alike(data, parts)


def test_program_headers_that_were_moved_to_the_end():
    data = bytearray(elf("libb.so", gpu=b"\x01" * 10_000, **NEEDS))
    [offset], [count] = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    struct.pack_into("<Q", data, 32, len(data))
    data += data[offset : offset + count * 56]
    assert_reads_alike(bytes(data), parts_of(bytes(data)))


def test_tables_that_have_passed_cost_a_second_pass_and_no_wrong_answer(images, monkeypatch):
    monkeypatch.setattr(excerpt, "_END_BYTES", 64)
    assert parts_of(elf("libb.so", **NEEDS)) is None
    assert images.doctor(images.complete()).code == 0
    with monkeypatch.context() as patch:
        patch.setattr(bounds, "SECOND_PASSES", 1)
        assert "unpack the image" in images.refusal(images.complete())
    older = {"usr/lib/x86_64-linux-gnu/libstdc++.so.6": elf("libstdc++.so.6", defines=["GLIBCXX_3.4.1"])}
    assert "libstdcxx" in images.doctor(Image([images.base, images.cuda, images.app, older])).rules()
