import io
import random
import struct
import zipfile
import zlib

import pytest

from auditor.errors import ReadError
from auditor.extractors.archives import compression
from auditor.extractors.archives.compression import INFLATED_BYTES
from auditor.extractors.archives.zip import zip_members
from fixtures.libraries import pe
from fixtures.packages import Link, zip_bytes
from fixtures.samples import contents_of

TEXT = "some text " * 50


class Pipe(io.BytesIO):
    def seek(self, *arguments):
        raise OSError


def unpacked(data):
    return {member.path: b"".join(member.chunks()) for member in zip_members(io.BytesIO(data))}


def with_directory_field(offset, layout, value, members=None):
    """A zip with one field of its last directory entry changed."""
    data = bytearray(zip_bytes(members or {"a": TEXT, "b": TEXT}))
    struct.pack_into(layout, data, data.rindex(b"PK\1\2") + offset, value)
    return bytes(data)


@pytest.mark.parametrize("size", [0, 1, INFLATED_BYTES - 1, INFLATED_BYTES, INFLATED_BYTES + 1, 3 * INFLATED_BYTES])
def test_output_that_ends_at_the_edge_of_a_chunk(size):
    [member] = zip_members(io.BytesIO(zip_bytes({"a": bytes(size)})))
    chunks = list(member.chunks())
    assert b"".join(chunks) == bytes(size)
    assert all(0 < len(chunk) <= INFLATED_BYTES for chunk in chunks)


@pytest.mark.parametrize("level", [0, 1, 9])
@pytest.mark.parametrize("step", [1, 7, 4096])
def test_inflating_whatever_the_input_and_output_sizes(level, step, monkeypatch):
    monkeypatch.setattr(compression, "INFLATED_BYTES", 1000)
    parts = [random.Random(1).randbytes(3000), b"", b"", bytes(70_000), b"ab" * 500]
    deflater = zlib.compressobj(level, wbits=-15)
    # Each flush adds an empty block, which is input that gives no output.
    stream = b"".join(deflater.compress(part) + deflater.flush(zlib.Z_FULL_FLUSH) for part in parts) + deflater.flush()
    pieces = (stream[at : at + step] for at in range(0, len(stream), step))
    assert b"".join(compression.inflated(pieces)) == b"".join(parts)


@pytest.mark.parametrize("zip64", [False, True])
def test_a_streamed_zip_with_data_descriptors_folders_and_a_comment(zip64):
    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.comment = b"a comment"
        archive.writestr("folder/", b"")
        with archive.open("folder/a", "w", force_zip64=zip64) as member:
            member.write(b"text")
    assert unpacked(pipe.getvalue()) == {"folder/a": b"text"}


def test_only_a_nupkg_has_percent_encoded_names():
    assert "lib/a+b c" in unpacked(zip_bytes({"a.nuspec": "", "lib/a%2Bb%20c": ""}))
    assert "a%2Bb" in unpacked(zip_bytes({"a%2Bb": ""}))


@pytest.mark.parametrize(
    ("field", "reason"),
    [
        ((8, "<H", 1), "b is encrypted"),
        ((10, "<H", zipfile.ZIP_BZIP2), "b uses zip method 12"),
        ((16, "<I", 0), "size or CRC"),
        ((20, "<I", 2**31), "does not match its member b"),
        ((24, "<I", 1), "size or CRC"),
        ((24, "<I", 999), "size or CRC"),
        ((42, "<I", 0), "does not match its member"),
        ((42, "<I", 2**31), "does not match its member"),
        ((46, "c", b"c"), "does not match its member c"),
    ],
)
def test_a_directory_that_lies(field, reason):
    with pytest.raises(ReadError, match=reason):
        contents_of(with_directory_field(*field))


def test_quick_mode_does_not_trust_an_impossible_size():
    package = with_directory_field(24, "<I", 2**31, {"a.dll": pe("a.dll", imports=["b.dll"], gpu=bytes(8192))})
    with pytest.raises(ReadError, match="cannot inflate to the size recorded"):
        contents_of(package, quick=True)


@pytest.mark.parametrize("hidden", [0, 1, 2])
def test_a_member_that_the_directory_hides(hidden):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in "abc":
            archive.writestr(name, TEXT)
        del archive.filelist[hidden]
    with pytest.raises(ReadError, match="does not match"):
        contents_of(buffer.getvalue())


def test_a_library_marked_as_a_link_does_not_vanish():
    [problem] = contents_of(zip_bytes({"a.so": Link("\x7fELF\2\1\1\0")})).problems
    assert (problem.subject, problem.reason) == ("a.so", "is marked as a symbolic link but holds no path")


@pytest.mark.parametrize("code", ["classes.dex", "classes.jar"])
def test_only_an_apk_may_have_gaps(code):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in ("gap", "AndroidManifest.xml", "another gap", code, "the signing block"):
            archive.writestr(name, TEXT)
        del archive.filelist[::2]
    if code == "classes.dex":
        assert unpacked(buffer.getvalue()) == {"AndroidManifest.xml": TEXT.encode(), code: TEXT.encode()}
    else:
        with pytest.raises(ReadError, match="does not match"):
            unpacked(buffer.getvalue())
