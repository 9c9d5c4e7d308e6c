"""What a registry or a consumer's tool would refuse fails before the upload."""

import hashlib
import io
import struct
import zipfile
from datetime import date

import pytest

from fixtures import packages
from fixtures.builds import NUGET_ID, ort_jar, ort_npm, ort_wheel
from tests.support.judging import audited, checked, found, of, skips

RULE = "invalid-package"
METADATA = "onnxruntime-1.22.0.dist-info/METADATA"
TAG = "cp311-cp311-manylinux_2_28_x86_64"


def codes(*paths, severity="error", **options):
    return [each.subjects[0] for each in found(RULE, *paths, **options) if each.severity == severity]


class _Stream(io.BytesIO):
    def seek(self, *arguments):
        raise OSError


def repack(path, change=lambda entry: None, buffer=None):
    buffer = buffer or io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer, "w") as new:
        for entry in old.infolist():
            data = old.read(entry)
            change(entry)
            new.writestr(entry, data)
    path.write_bytes(buffer.getvalue())
    return path


def with_sizes_that_differ(path):
    data = bytearray(path.read_bytes())
    struct.pack_into("<L", data, 22, 1)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: path.write_bytes(path.read_bytes() + b"\0" * 9), "bytes after"),
        (lambda path: repack(path, buffer=_Stream()), "data descriptors"),
        (lambda path: repack(path, lambda entry: setattr(entry, "comment", b"a")), "a comment"),
        (lambda path: repack(path, lambda entry: setattr(entry, "extra", b"\x01\0\0\0" * 2)), "extra field"),
        (with_sizes_that_differ, "different sizes"),
    ],
)
def test_a_zip_that_pypi_refuses(tmp_path, spoil, words):
    wheel = ort_wheel(tmp_path, "1.22.0")
    spoil(wheel)
    [finding] = found(RULE, wheel)
    assert (finding.severity, finding.subjects) == ("error", ("zip-ambiguous",))
    assert words in finding.found
    assert codes(wheel, self_built=True, channels=["pypi"]) == ["zip-ambiguous"]
    assert codes(wheel, self_built=True) == []
    assert of(RULE, audited("1.22.0", tmp_path, "pypi")) == []


def test_a_zip64_wheel_and_a_comment_on_the_archive_are_sound(tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0")
    with zipfile.ZipFile(wheel) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile(wheel, "a") as packed:
        packed.comment = b"a comment"
    assert codes(wheel) == []
    wheel.write_bytes(packages.zip64_bytes(members))
    assert codes(wheel) == []


@pytest.mark.parametrize(
    ("version", "lines", "code"),
    [
        ("2.4", "License: MIT\nLicense-Expression: MIT", "metadata-invalid"),
        ("2.1", "Dynamic: author", "metadata-invalid"),
        ("2.4", "License-Expression: not one", "metadata-invalid"),
        ("2.1", "Classifier: Private :: Do Not Upload", "metadata-invalid"),
        ("2.1", "Summary: " + "a" * 513, "metadata-invalid"),
        ("2.1", "Summary: a\nSummary: b", "metadata-invalid"),
        ("2.1", "Project-URL: Home, nowhere", "metadata-invalid"),
        ("2.1", "\nText with `an open reference_ here.\n\n.. unknown:: a", "description-invalid"),
        ("2.1", "Description-Content-Type: text/markdown\n\n.. unknown:: a", None),
        ("2.1", "\nTitle\n=====\n\nText.", None),
        ("2.1", "License-File: LICENSE\nHome-page: UNKNOWN\nClassifier: Programming Language :: Python", None),
        ("2.4", "Dynamic: author\nLicense-Expression: MIT", None),
    ],
)
def test_metadata_that_pypi_refuses(tmp_path, version, lines, code):
    text = f"Metadata-Version: {version}\nName: onnxruntime\nVersion: 1.22.0\nRequires-Dist: numpy\n{lines}\n"
    wheel = ort_wheel(tmp_path, "1.22.0", changes={METADATA: text})
    assert codes(wheel) == codes(wheel, self_built=True, channels=["pypi"]) == ([code] if code else [])
    assert codes(wheel, self_built=True) == []


def test_a_description_reads_no_file(tmp_path):
    (tmp_path / "secret").write_text(".. secret-directive::")
    text = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: 1.22.0\n\n.. include:: {tmp_path / 'secret'}\n"
    [finding] = found(RULE, ort_wheel(tmp_path, "1.22.0", changes={METADATA: text}))
    assert "disabled" in finding.found


def test_a_description_that_would_take_too_long_is_named_as_unchecked(tmp_path):
    nested = "".join(f".. |a{level}| replace:: |a{level + 1}| |a{level + 1}|\n" for level in range(40))
    text = f"Metadata-Version: 2.1\nName: onnxruntime\nVersion: 1.22.0\n\n{nested}.. |a40| replace:: a\n\n|a0|\n"
    report = checked(ort_wheel(tmp_path, "1.22.0", changes={METADATA: text}))
    assert (report.problems, of(RULE, report)) == ((), [])
    assert any(METADATA in each for each in skips(RULE, report))


def test_a_file_name_that_is_not_normalised(tmp_path):
    wheel = packages.wheel(tmp_path, "My.App", "1.0", TAG, {"app.py": ""})
    assert codes(wheel, channels=["pypi"]) == ["not normalised"]
    assert codes(wheel) == []


@pytest.mark.parametrize(
    ("requires", "is_impossible"),
    [
        (["numpy<2", "NumPy>=2.1"], True),
        (["numpy<2", 'numpy>=2; extra == "a"'], True),
        (['numpy<2; python_version < "3.12"', 'numpy>=2; python_version >= "3.12"'], False),
        (["numpy<2", "numpy>=1.21"], False),
    ],
)
def test_two_requirements_on_one_name(tmp_path, requires, is_impossible):
    findings = found("broken-dependency", ort_wheel(tmp_path, "1.22.0", requires=requires))
    assert any(each.found == "no version can meet it" for each in findings) == is_impossible


def managed(folder, elements="", description="a", members=None):
    nuspec = (
        f"<package><metadata><id>{NUGET_ID}.Managed</id><version>1.22.0</version><authors>a</authors>"
        f"<description>{description}</description>{elements}</metadata></package>"
    )
    members = {f"{NUGET_ID}.Managed.nuspec": nuspec, "LICENSE": "", **(members or {})}
    return packages.nupkg(folder, f"{NUGET_ID}.Managed", "1.22.0", members)


FILE, EXPRESSION = '<license type="file">LICENSE</license>', '<license type="expression">MIT OR ISC</license>'
TWICE = '<dependency id="A" version="1.0" /><dependency id="a" version="2.0" />'


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"members": {"build//a.txt": ""}}, "double-slash"),
        ({"elements": f"{FILE}<licenseUrl>https://example.org</licenseUrl>"}, "license-url-differs"),
        ({"elements": EXPRESSION}, "license-url-differs"),
        ({"elements": f"{FILE}<licenseUrl>https://aka.ms/deprecateLicenseUrl</licenseUrl>"}, None),
        ({"elements": f"{EXPRESSION}<licenseUrl>https://licenses.nuget.org/MIT%20OR%20ISC</licenseUrl>"}, None),
        ({"elements": f"<dependencies><group>{TWICE}</group></dependencies>"}, "dependency-twice"),
        ({"description": "a" * 4001}, "description-too-long"),
        ({"description": "a" * 4000}, None),
    ],
)
def test_what_the_gallery_refuses(tmp_path, options, code):
    assert codes(managed(tmp_path, **options)) == ([code] if code else [])


@pytest.mark.parametrize(("years", "expected"), [(2, ["future date"]), (0, [])])
def test_a_member_dated_in_the_future(tmp_path, years, expected):
    dated = (date.today().year + years, 1, 1, 0, 0, 0)
    assert codes(repack(managed(tmp_path), lambda entry: setattr(entry, "date_time", dated))) == expected


def pom(version="1.22.0", artifact="onnxruntime"):
    identity = f"<groupId>com.microsoft.onnxruntime</groupId><artifactId>{artifact}</artifactId>"
    return f"<project>{identity}<version>{version}</version></project>"


@pytest.mark.parametrize("as_zip", [False, True])
@pytest.mark.parametrize(
    ("beside", "code"),
    [
        ({"1.22.0.pom": pom()}, None),
        ({"1.22.0.pom": "\ufeff" + pom(), "1.22.0.jar.sha1": "{sha1}  a.jar\r\n", "1.22.0.jar.md5": "{md5}"}, None),
        ({"1.22.0.pom": "<project>"}, "pom-invalid"),
        ({"1.22.0.pom": pom("1.21.0")}, "pom-differs"),
        ({"1.22.0.pom": pom(artifact="onnxruntime_gpu")}, "pom-differs"),
        ({"1.21.0.pom": pom("1.21.0")}, "pom-differs"),
        ({"1.22.0.jar.sha1": "0" * 40}, "checksum-differs"),
        ({"1.22.0.pom": pom(), "1.22.0.pom.md5": "{md5}"}, "checksum-differs"),
    ],
)
def test_what_maven_central_refuses(tmp_path, beside, code, as_zip):
    jar = ort_jar(tmp_path / "drop", "1.22.0")
    data = jar.read_bytes()
    digests = {"sha1": hashlib.sha1(data).hexdigest().upper(), "md5": hashlib.md5(data).hexdigest()}
    files = {f"onnxruntime-{name}": text.format_map(digests).encode() for name, text in beside.items()}
    for name, content in files.items():
        (jar.parent / name).write_bytes(content)
    (tmp_path / "drop.zip").write_bytes(packages.zip_bytes({jar.name: data, **files}))
    assert codes(tmp_path / "drop.zip" if as_zip else jar.parent) == ([code] if code else [])


def test_a_release_needs_a_pom(tmp_path):
    jar = ort_jar(tmp_path, "1.22.0")
    assert codes(jar, severity="warning") == []
    assert codes(jar, severity="warning", release="1.22.0") == ["pom-absent"]
    jar.with_suffix(".pom").write_text(pom())
    assert codes(jar, severity="warning", release="1.22.0") == ["pom-incomplete"]
    jar.with_suffix(".pom").write_text(pom().replace("</project>", "<parent /></project>"))
    report = checked(tmp_path, release="1.22.0")
    assert of(RULE, report) == []
    assert not [each for each in report.skipped if each.subject.endswith(".pom")]


WHOLE_WASM = b"\0asm\x01\0\0\0" + b"\x01\x01\0" + b"\x00\x80\x10" + bytes(2048)
ENTRY = {"import": "./dist/a.mjs", "require": "./dist/a.js"}


def web(folder, wasm=WHOLE_WASM, exports=None, **members):
    members = {"dist/a.mjs": "//", "dist/a.js": "//", "types.d.ts": "", "dist/a.wasm": wasm, **members}
    exports = exports or {".": ENTRY | {"types": "./types.d.ts"}}
    return packages.npm(folder, "onnxruntime-web", "1.21.0", members, types="./types.d.ts", exports=exports)


def test_exports_that_hide_the_types(tmp_path):
    assert codes(web(tmp_path)) == []
    assert codes(web(tmp_path, exports={".": ENTRY})) == ["types-hidden"]
    assert codes(web(tmp_path, exports={".": ENTRY}, **{"dist/a.d.ts": ""})) == []


@pytest.mark.parametrize(
    "wasm", [WHOLE_WASM[:1000], WHOLE_WASM[:13], WHOLE_WASM + b"\x01", b"", b"version https://git"]
)
def test_webassembly_that_is_not_whole(tmp_path, wasm):
    assert codes(web(tmp_path, wasm)) == ["wasm-invalid"]


@pytest.mark.parametrize(
    ("command", "members", "is_absent"),
    [
        ("prebuild-install -r napi || (tsc && node ./script/build)", {}, True),
        ("prebuild-install -r napi || (tsc && node ./script/build)", {"script/build.ts": ""}, False),
        ("node ./script/build || exit 0", {}, False),
        ("cd other && node ./script/build", {}, False),
    ],
)
def test_an_install_command_that_falls_back_on_a_script(tmp_path, command, members, is_absent):
    package = ort_npm(tmp_path, "1.22.0", changes=members, scripts={"install": command})
    assert codes(package) == (["install-script-absent"] if is_absent else [])
