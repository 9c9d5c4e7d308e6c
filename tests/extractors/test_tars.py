import bz2
import gzip
import io
import shutil
import subprocess
import tarfile

import pytest
import zstandard

from auditor.binaries.forward import CHUNK_BYTES, ForwardReader
from auditor.doctor.image.bounds import Budget
from auditor.doctor.image.layers import image_entries
from auditor.errors import ReadError
from auditor.extractors.archives.tar import tar_members
from fixtures.libraries import elf
from fixtures.packages import Link, tar_bytes, tgz_bytes
from fixtures.samples import contents_of
from fixtures.tars import END, SPARSE_CONTENT, changed, extended, header, padded, sparse_tars

MEMBERS = {"top/a": b"text", f"top/{'long/' * 30}é": b"more", "top/empty": b"", "top/zeros": bytes(1024)}
# The members alone, without the end marker and the padding after it.
BODY = tar_bytes(MEMBERS)[: tar_bytes(MEMBERS).index(b"top/zeros") + 512 + 1024]


def unpacked(data):
    return {member.path: member.link or b"".join(member.chunks()) for member in tar_members(io.BytesIO(data))}


@pytest.mark.parametrize("tar_format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_each_format(tar_format):
    assert unpacked(tar_bytes(MEMBERS, tar_format)) == MEMBERS


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("marker", [512, 1024, 1030, 10_240], ids=["one block", "as npm", "uneven", "as GNU tar"])
def test_each_length_of_end_marker(pack, marker):
    assert unpacked(pack(BODY + bytes(marker))) == MEMBERS


def test_a_tarball_in_several_gzip_members_with_padding():
    assert unpacked(gzip.compress(BODY[:700]) + gzip.compress(BODY[700:] + bytes(1024)) + bytes(99)) == MEMBERS


@pytest.mark.skipif(not shutil.which("tar"), reason="there is no tar program")
def test_a_tarball_by_this_system(tmp_path):
    (tmp_path / "top").mkdir()
    (tmp_path / "top" / "a").write_bytes(b"text")
    subprocess.run(["tar", "-czf", "a.tgz", "top"], cwd=tmp_path, check=True)
    assert unpacked((tmp_path / "a.tgz").read_bytes())["top/a"] == b"text"


def test_hard_links_folders_and_a_global_header():
    start = tarfile.TarInfo.create_pax_global_header({"comment": "a commit"}) + header("top", type=tarfile.DIRTYPE)
    link = header("top/lib/b", type=tarfile.LNKTYPE, linkname="top/a")
    assert unpacked(start + BODY + link + bytes(1024)) == MEMBERS | {"top/lib/b": "../a"}


def test_a_sparse_member():
    sparse = {"GNU.sparse.major": "1", "GNU.sparse.minor": "0", "GNU.sparse.name": "a", "GNU.sparse.realsize": "9"}
    data = header("GNUSparseFile.0/a", size=516, pax_headers=sparse) + b"1\n5\n4\n".ljust(512, b"\0") + b"text"
    assert unpacked(data + bytes(508 + 1024)) == {"a": bytes(5) + b"text"}


def test_a_name_that_is_not_utf_8_stays_printable():
    assert list(unpacked(header("a\udcff", tarfile.GNU_FORMAT) + bytes(1024))) == ["a\ufffd"]


DAMAGED = {
    "no end marker": BODY,
    "half an end marker": BODY + bytes(100),
    "cut inside zeros": BODY[:-512],
    "a damaged header": BODY.replace(b"top/empty", b"top/EMPTY") + bytes(1024),
    "a second archive": (BODY + bytes(1024)) * 2,
    "an extended header at the end": BODY + header("é")[:1024] + bytes(1024),
    "a negative size": BODY + header("b", tarfile.GNU_FORMAT, size=-512) + bytes(1024),
    "no gzip trailer": tgz_bytes(MEMBERS)[:-8],
    "a wrong gzip CRC": tgz_bytes(MEMBERS)[:-8] + bytes(4) + tgz_bytes(MEMBERS)[-4:],
    "gzipped text": gzip.compress(b"text" * 200),
}


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_never_taken_for_the_end(damage, quick):
    with pytest.raises(ReadError, match="tar archive"):
        contents_of(DAMAGED[damage], quick=quick)


@pytest.mark.parametrize("compress", [zstandard.compress, bz2.compress])
def test_other_compressions_read_like_a_plain_tar(compress):
    plain = tar_bytes({"a.so": elf("a.so"), "b.txt": "text" * 9999, "c": Link("a.so")})
    packed = compress(plain)
    assert contents_of(packed) == contents_of(plain)
    for damaged in (packed[: len(packed) // 2], packed[:8] + bytes(len(packed))):
        with pytest.raises(ReadError, match="truncated or damaged"):
            contents_of(damaged)


def layer_paths(data):
    return [entry.path for entry in image_entries(ForwardReader(iter([data])), Budget()) if entry.kind == "file"]


VARIANTS = {
    "a signed checksum": (changed(header("a"), 265, b"\xe9", signed=True), "a"),
    "bytes after the end of a number": (changed(header("a"), 124, b"0\0garbage"), "a"),
    "a Solaris header": (extended(b"10 path=b\n", tarfile.SOLARIS_XHDTYPE) + header("a"), "b"),
    "zeros after the records": (extended(b"10 path=b\n\0\0") + header("a"), "b"),
    "an empty path in a record": (extended(b"8 path=\n") + header("a"), "a"),
    "a path in a global header": (extended(b"10 path=b\n", tarfile.XGLTYPE) + header("a"), "a"),
    "two extended headers": (extended(b"10 path=b\n") + extended(b"10 path=c\n") + header("a"), "c"),
    "GNU's times in the place of the prefix": (changed(header("a", tarfile.GNU_FORMAT), 345, b"14000000000"), "a"),
    "an empty file that is named like a folder": (header("folder/") + header("a"), "a"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_package_and_a_layer_are_read_alike(variant):
    data, name = VARIANTS[variant]
    assert list(unpacked(data + END)) == layer_paths(data + END) == [name]


def test_contents_under_the_name_of_a_folder_are_not_taken_for_headers():
    data = header("a/", size=512) + header("hidden") + END
    assert (list(unpacked(data)), layer_paths(data)) == (["a/"], ["a"])


@pytest.mark.parametrize("read", [unpacked, layer_paths])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (extended(b"10 path=b\n"), "has no member"),
        (extended(b"10 size=b\n") + header("a"), "bad extended header"),
        (extended(b"7 path\n") + header("a"), "bad extended header"),
        (extended(b"nonsense", tarfile.XGLTYPE) + header("a"), "bad extended header"),
        (extended(b"10 path=b\n") * 9 + header("a"), "too many"),
    ],
    ids=["no member", "no number", "no value", "global", "nine headers"],
)
def test_a_package_and_a_layer_are_refused_alike(read, data, cause):
    with pytest.raises(ReadError, match=cause):
        read(data + END)


@pytest.mark.parametrize("sparse_format", sparse_tars())
def test_each_format_of_sparse_file(sparse_format):
    data = sparse_tars()[sparse_format]
    with tarfile.open(fileobj=io.BytesIO(data)) as reference:
        assert unpacked(data) == {"a": SPARSE_CONTENT} == {"a": reference.extractfile("a").read()}
    with pytest.raises(ReadError, match="sparse file"):
        layer_paths(data)


@pytest.mark.parametrize("regions", ["0", "0,5", "7,4", "4,2,0,2", "0,0," * 5000 + "0,0"], ids=lambda text: text[:8])
def test_regions_that_do_not_fit_a_sparse_file(regions):
    start = header("a", size=4, pax_headers={"GNU.sparse.size": "9", "GNU.sparse.map": regions})
    with pytest.raises(ReadError, match="bad sparse file"):
        unpacked(start + padded(b"text") + END)


def test_a_member_starts_with_a_whole_chunk_wherever_it_lies():
    data = tgz_bytes({"a": bytes(CHUNK_BYTES - 2048), "b": bytes(CHUNK_BYTES + 1)})
    sizes = [list(map(len, member.chunks())) for member in tar_members(io.BytesIO(data))]
    assert sizes == [[CHUNK_BYTES - 2048], [CHUNK_BYTES, 1]]
