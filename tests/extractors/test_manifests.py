from dataclasses import replace

import pytest

from auditor.errors import ReadError
from auditor.model.manifest import Dependency
from fixtures.documents import DOCUMENTS
from fixtures.packages import zip_bytes
from fixtures.samples import contents_of

METADATA, WHEEL = "demo-1.2.3.dist-info/METADATA", "demo-1.2.3.dist-info/WHEEL"
BUILD_INFO, PRELOAD = "onnxruntime/capi/build_and_package_info.py", "onnxruntime/capi/_ld_preload.py"
POM = "META-INF/maven/org.demo/demo/pom.xml"


def manifest(*paths, changed=None):
    return contents_of(zip_bytes({path: DOCUMENTS[path] for path in paths} | (changed or {}))).manifest


def identity(found):
    return found.kind, found.name, found.version


def test_a_wheel():
    found = manifest(METADATA, WHEEL, BUILD_INFO, PRELOAD)
    assert (identity(found), found.requires_python) == (("wheel", "demo", "1.2.3"), ">=3.10")
    assert found.tags == ("cp311-cp311-manylinux_2_27_x86_64", "cp311-cp311-manylinux_2_28_x86_64")
    assert found.dependencies == (
        Dependency("numpy", ">=1.21"),
        Dependency("nvidia-cudnn-cu12", "~=9.0", "cudnn", marker='extra == "cudnn"'),
    )
    assert [(claim.topic, claim.value, claim.source) for claim in found.claims] == [
        ("version", "1.2.3", METADATA),
        ("version", "1.2.3", BUILD_INFO),
        ("cuda", "12.2", BUILD_INFO),
    ]
    assert found.preloads == ("libcudart.so.11.0", "libcudnn.so.8")


def test_a_nuspec_counts_each_grouped_dependency_once():
    found = manifest("Demo.nuspec")
    assert (identity(found), found.dependencies) == (("nupkg", "Demo", "1.2.3"), (Dependency("Demo.Part", "[1.2.3]"),))


def test_a_jar():
    assert identity(manifest(POM, "META-INF/MANIFEST.MF")) == ("jar", "org.demo:demo", "1.2.3")
    assert identity(manifest("META-INF/MANIFEST.MF")) == ("jar", "", "1.2.3")


def test_a_shaded_jar_takes_no_name_from_its_poms():
    assert identity(manifest(POM, changed={"META-INF/maven/a/b/pom.xml": DOCUMENTS[POM]})) == ("jar", "", "")


def test_an_npm_package():
    found = manifest("package/package.json")
    assert (identity(found), found.dependencies) == (("npm", "demo", "1.2.3"), (Dependency("demo-common", "1.2.3"),))


def test_an_archive_is_named_by_its_one_top_folder():
    assert identity(manifest("demo/VERSION_NUMBER", changed={"__MACOSX/._demo": ""})) == ("archive", "demo", "1.2.3")
    assert manifest("demo/VERSION_NUMBER", changed={"other/file": ""}).name == ""


@pytest.mark.parametrize("path", DOCUMENTS)
def test_a_bom_and_windows_line_ends_change_nothing_that_is_read(path):
    """Where the real client trips on a BOM, that is a defect, and invalid-package's tests have it."""
    beside = [METADATA] if path in (WHEEL, BUILD_INFO, PRELOAD) else []
    saved = "\ufeff" + DOCUMENTS[path].replace("\n", "\r\n")
    assert replace(manifest(*beside, changed={path: saved}), defects=()) == replace(manifest(*beside, path), defects=())


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (METADATA, "Name: demo\n", "no name or no version"),
        ("Demo.nuspec", "<package><metadata>", "not usable XML"),
        ("Demo.nuspec", "<package />", "no id or no version"),
        ("package/package.json", "{", "not valid JSON"),
        ("package/package.json", '{"name": "\\ud800", "version": "1"}', "not valid JSON"),
        ("package/package.json", "[]", "not a JSON object"),
        ("package/package.json", '{"name": 1, "version": "1"}', "no name or no version"),
    ],
)
def test_a_broken_manifest_is_named(path, text, reason):
    with pytest.raises(ReadError, match=f"{path} .*{reason}"):
        manifest(changed={path: text})


def test_half_a_surrogate_pair_does_not_reach_the_facts():
    assert manifest(METADATA, changed={PRELOAD: r"CDLL('a\ud800')"}).preloads == ("a?",)
    metadata = DOCUMENTS[METADATA].replace("'cudnn'", r"'a\ud800'")
    assert manifest(changed={METADATA: metadata}).dependencies[1].extra == "a?"
