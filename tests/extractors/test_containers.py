"""Files that hold ONNX Runtime and are none of its own packages: apps, conda packages and images."""

import bz2
import json

import pytest
import zstandard

from fixtures.builds import Build
from fixtures.libraries import elf
from fixtures.packages import tar_bytes, tgz_bytes, under, zip_bytes
from fixtures.samples import contents_of
from tests.support.judging import checked, found

DIGEST = "0123456789abcdef" * 4
CONDA_INFO = {"info/index.json": json.dumps({"name": "onnxruntime", "version": "1.22.0", "depends": ["numpy >=1.21"]})}
CONDA_FILES = {
    "lib/libonnxruntime.so.1": Build("linux-x64", "1.22.0").core(),
    "include/a.h": '#include "from_a_dependency.h"',
}


def conda_bytes(files=CONDA_FILES):
    parts = {"pkg-a.tar.zst": tar_bytes(files), "info-a.tar.zst": tar_bytes(CONDA_INFO)}
    return zip_bytes({"metadata.json": "{}"} | {name: zstandard.compress(data) for name, data in parts.items()})


def app(folder, place="lib/arm64-v8a", jni=True, manifest="AndroidManifest.xml"):
    build = Build("android-arm64", "1.22.0")
    natives = {"libonnxruntime.so": build.core()}
    if jni:
        natives["libonnxruntime4j_jni.so"] = build.binding("libonnxruntime4j_jni.so")
    path = folder / "app.apk"
    path.write_bytes(zip_bytes({manifest: b"\3\0\x08\0", "classes.dex": b"dex\n", **under(place, natives)}))
    return path


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.conda", conda_bytes()), ("a.tar.bz2", bz2.compress(tar_bytes(CONDA_INFO | CONDA_FILES)))],
    ids=["conda", "bz2"],
)
def test_a_conda_package(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    report = checked(tmp_path)
    [artifact] = report.artifacts
    assert (artifact.manifest.kind, artifact.package, artifact.version) == ("conda", "onnxruntime", "1.22.0")
    assert [library.path for library in artifact.libraries] == ["lib/libonnxruntime.so.1"]
    assert (report.verdict, artifact.manifest.dependencies[0].requirement) == ("pass", ">=1.21")


@pytest.mark.parametrize(
    "options",
    [{}, {"jni": False}, {"place": "base/lib/arm64-v8a", "manifest": "base/manifest/AndroidManifest.xml"}],
    ids=["java", "native code alone", "a bundle"],
)
def test_an_app_keeps_its_libraries_under_lib(tmp_path, options):
    report = checked(app(tmp_path, **options))
    assert (report.findings, report.artifacts[0].manifest.kind) == ((), "apk")
    assert [build.platform for build in report.artifacts[0].builds] == ["android-arm64"]


def test_an_app_with_its_libraries_in_the_wrong_place(tmp_path):
    [finding] = found("provider-missing", app(tmp_path, "jni/arm64-v8a"))
    assert finding.declared == "onnxruntime4j_jni in lib/ABI"
    assert found("wrong-arch", app(tmp_path, "lib/armeabi-v7a"))


def test_a_tarball_inside_a_zip_is_opened():
    [library] = contents_of(zip_bytes({"a.tgz": tgz_bytes({"lib/a.so": elf("a.so")})})).libraries
    assert library.path == "a.tgz!/lib/a.so"


IMAGES = {
    "OCI": {"index.json": "{}", "oci-layout": "{}", f"blobs/sha256/{DIGEST}": tgz_bytes({"a": ""})},
    "Docker 25": {f"blobs/sha256/{DIGEST}": tar_bytes({"a": ""}), "manifest.json": "[]"},
    "older Docker": {f"{DIGEST}/VERSION": "1.0", f"{DIGEST}/layer.tar": tar_bytes({"a": ""}), "manifest.json": "[]"},
    "by hand": {"manifest.json": "[]", "config.json": "{}", "first/layer.tar": tar_bytes({"a.so": elf("a.so")})},
}


@pytest.mark.parametrize("pack", [tar_bytes, tgz_bytes])
@pytest.mark.parametrize("layout", IMAGES)
def test_a_saved_image_is_sent_to_doctor(tmp_path, cli, layout, pack):
    (tmp_path / "image.tar").write_bytes(pack(IMAGES[layout]))
    result = cli("inspect", "image.tar")
    assert (result.code, "doctor --root" in result.err) == (3, True)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (zip_bytes({"onnxruntime.tar.xz": b"\xfd7zXZ\0"}), "cannot open"),
        (zip_bytes({"pkg-a.tar.zst": zstandard.compress(tar_bytes(CONDA_FILES))[:200]}), "truncated or damaged"),
        (b"\xfd7zXZ\0", "cannot open"),
        (b"plain words", "not a zip"),
    ],
    ids=["xz inside", "a damaged conda part", "xz", "no archive"],
)
def test_what_cannot_be_opened_is_no_pass(tmp_path, cli, data, reason):
    (tmp_path / "file").write_bytes(data)
    result = cli("inspect", "file")
    assert (result.code, reason in result.out + result.err) == (3, True)
