import gzip
import struct
import tarfile
import zipfile
from functools import reduce

import pefile
import pytest
import zstandard

from auditor import limits
from auditor.errors import ReadError
from auditor.limits import GIB, MIB
from fixtures.capped import read_capped
from fixtures.libraries import elf, pe
from fixtures.packages import Link, tar_bytes, tgz_bytes, zip64_bytes, zip_bytes
from fixtures.pe import set_directory
from fixtures.samples import contents_of

METADATA = {"a.dist-info/METADATA": "Name: a\nVersion: 1\n"}
CMAKE_PREFIX = 'PACKAGE_PREFIX_DIR "${{CMAKE_CURRENT_LIST_DIR}}/{}" '
ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


def tar_header(kind, size):
    entry = tarfile.TarInfo("a")
    entry.type, entry.size = kind, size
    return entry.tobuf(tarfile.GNU_FORMAT)


def extended(kind, data):
    return gzip.compress(tar_header(kind, len(data)) + data + bytes(-len(data) % 512))


def zeros(size):
    return gzip.compress(bytes(MIB)) * (size // MIB)


def claiming(size):
    """A zip whose one member of 1 MiB is said to hold `size` bytes."""
    return zip64_bytes({"a": bytes(MIB)}).replace(struct.pack("<Q", MIB), struct.pack("<Q", size))


def one_member_listed(times, size=MIB):
    data = zip_bytes({"a": bytes(size)})
    start, end = data.rindex(b"PK\1\2"), data.rindex(b"PK\5\6")
    return data[:start] + data[start:end] * times + struct.pack("<4s8xII2x", b"PK\5\6", (end - start) * times, start)


def chained_modules(count):
    return {f"onnxruntime/a{n}.py": f"from . import a{n + 1}\n#{'x' * 200_000}" for n in range(count)}


def with_resources(count, kind=6):
    """A DLL whose resources, string tables by default, are all the same megabyte."""

    def directory(names, child):
        return struct.pack("<14xH", len(names)) + b"".join(struct.pack("<II", name, child) for name in names)

    image = bytearray(pe("a.dll", gpu=bytes(2 * MIB)).replace(b".nv_fatb", b".rsrc\0\0\0"))
    section = pefile.PE(data=bytes(image), fast_load=True).sections[-1]
    tree = (
        directory([kind], 1 << 31 | 64) + directory([1], 48) + struct.pack("<II8x", section.VirtualAddress + MIB, MIB)
    )
    tree += directory(range(1, count + 1), 1 << 31 | 24)
    image[section.PointerToRawData : section.PointerToRawData + len(tree)] = tree
    set_directory(image, 2, section.VirtualAddress, len(tree))
    return bytes(image)


# What makes the package, and what must be said of it.
BOMBS = {
    "a huge zip member": (lambda: claiming(9 * GIB), "a is over the limit of 8 GiB"),
    "a huge zip": (lambda: claiming(2**62), "unpacked, it is over"),
    "a zip member larger than it says": (lambda: claiming(10), "size or CRC"),
    "overlapping zip members": (lambda: one_member_listed(10_000), "does not match"),
    "an endless zip directory": (lambda: one_member_listed(350_000, 0), "more than 50000 members"),
    "a huge zip directory": (lambda: one_member_listed(400_000, 0), "directory is over"),
    "long link targets": (lambda: zip_bytes({str(n): Link("a" * 8000) for n in range(2200)}), "names are over"),
    "nested zips": (lambda: reduce(lambda inner, _: zip_bytes({"a.zip": inner}), range(50), b""), "nested more than"),
    "a huge tar member": (lambda: gzip.compress(tar_header(b"Z", 9 * GIB)) + zeros(9 * GIB), "a is over the limit"),
    "chained long names": (lambda: extended(tarfile.GNUTYPE_LONGNAME, bytes(3 * MIB)) * 200, "headers are too large"),
    "overlapping pax records": (lambda: extended(tarfile.XHDTYPE, b"2 " * MIB + b"="), "bad extended header"),
    "a long pax number": (lambda: tgz_bytes({"1" * MIB: ""}), "bad extended header"),
    "deep folders": (lambda: zip_bytes({"include/" * 8000 + "a": ""}), "path is longer than"),
    "a link that grows": (lambda: tgz_bytes({"a": Link("a/" + "b/" * 60)}), "a is a symbolic link that loops"),
    "XML entities": (
        lambda: zip_bytes({"a.nuspec": f'<!DOCTYPE a [<!ENTITY e0 "ha">{ENTITIES}]><a>&e10;</a>'}),
        "DTDForbidden",
    ),
    "deep XML": (lambda: zip_bytes({"a.nuspec": "<a>" * 9999 + "</a>" * 9999}), "states no id"),
    "a default XML attribute": (
        lambda: zip_bytes({"a.nuspec": f'<!DOCTYPE a [<!ATTLIST a b CDATA "{"c" * MIB}">]><a>{"<a/>" * 9999}</a>'}),
        "DTDForbidden",
    ),
    "a long XML namespace": (lambda: zip_bytes({"a.nuspec": f'<a xmlns="{"b" * MIB}"/>'}), "namespace is longer"),
    "endless XML": (lambda: zip_bytes({"a.nuspec": "<a>" * MIB}), "more than 50000 elements"),
    "an endless requirement": (
        lambda: zip_bytes({"a.dist-info/METADATA": "Name: a\nVersion: 1\nRequires-Dist: a" + ">1," * MIB}),
        "has requirements over",
    ),
    "deep JSON": (lambda: zip_bytes({"a/package.json": "[" * MIB}), "not valid JSON"),
    "deep Python": (lambda: zip_bytes(METADATA | {"onnxruntime/__init__.py": "-" * 99_999 + "1"}), "not valid Python"),
    "tiny statements": (lambda: zip_bytes(METADATA | {"onnxruntime/__init__.py": "a\n" * 60_000}), "20000 lines"),
    "endless Python imports": (
        lambda: zip_bytes(METADATA | {"onnxruntime/__init__.py": "".join(f"import a{n}\n" for n in range(9000))}),
        "more than 4096 defects, imports",
    ),
    "a long chain of modules": (
        lambda: zip_bytes(METADATA | {"onnxruntime/__init__.py": "from . import a0"} | chained_modules(20)),
        "imports first are over",
    ),
    "tangled JavaScript": (
        lambda: tgz_bytes(
            {"package/package.json": '{"name": "a", "version": "1"}', "package/index.js": "/[" * 125_000}
        ),
        "too tangled",
    ),
    "endless classes": (
        lambda: zip_bytes({f"ai/onnxruntime/A{n}.class": bytes(200_000) for n in range(200)}),
        "classes of ORT are over",
    ),
    "a zstd bomb": (
        lambda: zstandard.compress(tar_header(b"0", 9 * GIB)) + zstandard.compress(bytes(MIB)) * 9216,
        "a is over the limit",
    ),
    "a huge manifest": (lambda: zip_bytes({"a.nuspec": bytes(5 * MIB)}), "a.nuspec is over the limit of 4 MiB"),
    "endless tags": (
        lambda: zip_bytes(METADATA | {"a.dist-info/WHEEL": f"Tag: {'a' * MIB}-{'.' * MIB}"}),
        "its tags are over",
    ),
    "endless includes": (
        lambda: zip_bytes({f"include/{'folder/' * 60}a.h": '#include "b.h"\n' * 100_000}),
        "name more than 50000 paths",
    ),
    "a long CMake prefix": (
        lambda: zip_bytes({"a.cmake": CMAKE_PREFIX.format("./" * MIB) + "${PACKAGE_PREFIX_DIR}/a " * 60_000}),
        "name more than 50000 paths",
    ),
    "one resource named many times": (
        lambda: zip_bytes({"a.dll": with_resources(4000), "b.dll": ""}),
        "b.dll is named",
    ),
    "endless resources": (lambda: zip_bytes({"a.dll": with_resources(5000, kind=16)}), "more than 4096 resources"),
    "a large library of zeros": (
        lambda: gzip.compress(tar_header(b"0", 300 * MIB + 512) + b"\x7fELF".ljust(512, b"\0")) + zeros(301 * MIB),
        "a is a corrupt library",
    ),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_bombs_are_refused_within_caps_on_memory_and_time(bomb, tmp_path):
    memory = pytest.importorskip("fixtures.memory", reason="this system has no resource limits", exc_type=ImportError)
    make, expected = BOMBS[bomb]
    (tmp_path / "bomb").write_bytes(make())
    outcome, peak = read_capped(tmp_path / "bomb")
    assert expected in outcome
    assert peak < memory.ALLOWED_BYTES


@pytest.mark.parametrize("pack", [zip_bytes, tgz_bytes])
@pytest.mark.parametrize("name", ["../a", "a/../../b", "/etc/a", "C:/a", "..\\a"])
def test_paths_that_leave_the_package(pack, name):
    [problem] = contents_of(pack({name: "text"})).problems
    assert problem.reason == "would be unpacked outside the package's folder"


@pytest.mark.parametrize("pack", [zip_bytes, tgz_bytes])
def test_duplicate_names_and_link_loops(pack):
    members = {"a": "one", "./a": "two", "b": Link("c"), "c": Link("b")}
    assert [(problem.subject, problem.reason) for problem in contents_of(pack(members)).problems] == [
        ("a", "is in the archive twice"),
        ("b", "is a symbolic link that loops"),
        ("c", "is a symbolic link that loops"),
    ]


def test_an_external_entity_is_not_read(tmp_path):
    (tmp_path / "id").write_text("Outside")
    nuspec = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{(tmp_path / "id").as_uri()}">]><a><metadata><id>&e;</id></metadata></a>'
    with pytest.raises(ReadError, match="DTDForbidden"):
        contents_of(zip_bytes({"a.nuspec": nuspec}))


@pytest.mark.parametrize(
    "pack", [lambda members: zip_bytes(members, zipfile.ZIP_STORED), tar_bytes], ids=["zip", "tar"]
)
@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("PACKAGE_BYTES", 1000, "the file is over"),
        ("UNPACKED_BYTES", 1000, "unpacked, it is over"),
        ("MEMBERS", 3, "more than 3 members"),
        ("LIBRARIES", 1, "more than 1 libraries"),
        ("ALL_DOCUMENTS_BYTES", 10, "manifests and headers are over"),
        ("ALL_DOCUMENTS_BYTES", 200, "libraries' tables are over"),
    ],
)
def test_each_limit_holds(pack, limit, value, reason, monkeypatch):
    package = pack({"include/a.h": "// " * 10} | dict.fromkeys(["a.so", "b.so", "c.so"], elf("a.so")))
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(ReadError, match=reason):
        contents_of(package)
