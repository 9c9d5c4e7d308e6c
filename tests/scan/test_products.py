"""The products beside ORT, and the catalogue that a scan keeps. All the packages are stand-ins."""

import json

import pytest

from auditor.storage.catalogue import load_catalogue
from fixtures import packages
from fixtures.builds import HEALTHY_GPU_CODE, Build
from fixtures.libraries import elf
from tests.support import feeds

PLUGIN = "libonnxruntime_providers_cuda_plugin.so"


def plugin(cuda):
    imports = [f"libcudart.so.{cuda}", f"libcublas.so.{cuda}"]
    return elf(PLUGIN, needed=imports, gpu=HEALTHY_GPU_CODE, exports=["CreateEpFactories", "ReleaseEpFactory"])


def plugin_wheel(folder, version, cuda=13):
    members = {"onnxruntime_ep_cuda/__init__.py": "", f"onnxruntime_ep_cuda/{PLUGIN}": plugin(cuda)}
    return packages.wheel(folder, "onnxruntime-ep-cuda13", version, "py3-none-manylinux_2_28_x86_64", members)


def plugin_archive(folder, version):
    return packages.archive(folder, f"cuda_ep_cuda13_{version}_linux-x64.tar.gz", {PLUGIN: plugin(13)}, top="plugin")


def test_each_product_has_its_own_window(scan, shelf):
    for version in ("1.30.0", "1.31.0", "1.32.0"):
        shelf.wheel(version)
    for version in ("0.1.0", "0.2.0", "0.3.0"):
        plugin_wheel(shelf.folder, version)
    result = scan("--product", "ALL", "--last", 2, channel="pypi")
    assert (result.code, result.json["title"]) == (0, "1.31.0, 1.32.0; ep-cuda 0.2.0, 0.3.0")
    assert "pypi has no release of genai" in result.json["notices"]
    assert scan("--product", "ep-cuda", "--since", "0.3", channel="pypi").json["title"] == "ep-cuda 0.3.0"
    assert scan("--product", "genai", channel="pypi").code == 3


def test_a_plugin_wheel_that_lacks_one_of_its_cpus_gets_an_issue(scan, shelf, github):
    library = "libonnxruntime_providers_webgpu.dylib"
    members = {f"onnxruntime_ep_webgpu/{library}": Build("osx-arm64", "0.4.0").library(library)}
    packages.wheel(shelf.folder, "onnxruntime-ep-webgpu", "0.4.0", "py3-none-macosx_14_0_universal2", members)
    scan("--product", "all", channel="pypi")
    title = "[wrong-arch] osx-x64 users of onnxruntime-ep-webgpu 0.4.0 (pypi): declared osx-x64, found osx-arm64"
    assert title in [issue["title"] for issue in github.issues.values()]


def test_a_channel_that_never_carries_a_product_is_not_asked(scan, shelf):
    plugin_wheel(shelf.folder, "0.3.0")
    assert scan("--product", "ep-cuda", channel="pypi,npm").code == 0


@pytest.mark.parametrize("flags", [("--since", "1.30"), ("--package", "onnxruntime")])
def test_flags_that_belong_to_one_product(scan, flags):
    result = scan("--product", "all", *flags)
    assert result.code == 2 and "one product" in result.err


def test_two_products_with_one_version_and_one_fault_have_an_issue_each(scan, shelf, github):
    shelf.wheel("1.30.0", "linux-x64", cuda=12)
    plugin_wheel(shelf.folder, "1.30.0", cuda=12)
    first = scan("--product", "all", channel="pypi")
    assert [(each["product"], each["issue"]) for each in first.json["actions"]] == [("ort", 1), ("ep-cuda", 2)]
    assert "ort-audit 1.30.0 --product ep-cuda --channel pypi" in github.issues[2]["body"]

    shelf.wheel("1.30.1", "linux-x64", cuda=13)
    assert [(each["action"], each["issue"]) for each in scan(channel="pypi").json["actions"]] == [("close", 1)]
    assert scan("--product", "all", channel="pypi").did == []
    plugin_wheel(shelf.folder, "1.30.0")
    assert scan("--product", "ep-cuda", channel="pypi").did == [("close", 2)]


@pytest.mark.parametrize("without_products", [False, True], ids=["today's state", "the earliest state"])
def test_one_products_files_are_not_removed_from_anothers_release(scan, shelf, server, tmp_path, without_products):
    ort = shelf.archives("1.30.0", gpu_cuda12=12, gpu_cuda13=13)
    plugins = [plugin_archive(shelf.folder, version) for version in ("0.3.0", "1.30.0")]

    def removed():
        url = feeds.github(server, ort, prefixed={"plugin-ep-cuda/": plugins})
        result = scan("--product", "all", "--state", "state.json", channel="github", url=url)
        assert result.code == 0
        return [each["member"] for each in result.json["findings"] if each["rule"] == "artifact-removed"]

    assert removed() == []
    state = json.loads((tmp_path / "state.json").read_text())
    assert [each["product"] for each in state["files"]] == ["ep-cuda"] * 2 + ["ort"] * len(ort)
    if without_products:
        for each in state["files"]:
            del each["product"]
        (tmp_path / "state.json").write_text(json.dumps(state))
    assert removed() == []
    gone = plugins.pop()
    assert removed() == [gone.name]


def test_one_products_nightly_builds_do_not_expire_with_anothers(scan, shelf, tmp_path):
    shelf.wheel("1.33.0.dev20261201001")
    build = plugin_wheel(shelf.folder, "0.5.0.dev20261201001")
    scan("--product", "all", "--state", "state.json", channel="pypi-nightly")
    scan("--state", "state.json", channel="pypi-nightly")
    assert build.name in (tmp_path / "state.json").read_text()


def builds_in(path):
    return {(each.package, each.version) for each in load_catalogue(path).builds}


def test_a_new_catalogue_starts_from_the_packed_one_and_keeps_what_left_the_window(scan, shelf, cli, tmp_path):
    catalogue = tmp_path / "kept" / "catalogue.json"
    plugin_wheel(shelf.folder, "0.9.0")
    for version in ("1.40.0", "1.41.0"):
        shelf.wheel(version, cuda=13)
        assert scan("--product", "all", "--last", 1, "--update-catalogue", catalogue, channel="pypi").code == 0
    added = {("onnxruntime-gpu", "1.40.0"), ("onnxruntime-gpu", "1.41.0"), ("onnxruntime-ep-cuda13", "0.9.0")}
    assert builds_in(catalogue) == builds_in(None) | added
    assert cli("matrix", "--catalogue", catalogue, "--output", "html=index.html").code == 0
    assert "1.41.0" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize("fate", ["withdrawn", "corrupt"])
def test_a_release_that_nobody_should_install_leaves_the_catalogue(scan, shelf, server, cli, tmp_path, fate):
    shelf.wheel("1.40.0", cuda=13)
    wheel = shelf.wheel("1.41.0", cuda=13)
    keeping = ("--update-catalogue", "catalogue.json")
    which = ("which", "--catalogue=catalogue.json", "--cuda=13", "--channel=pypi", "--platform=win-x64")
    scan(*keeping, channel="pypi", url=feeds.pypi(server, shelf.files))
    assert "==1.41.0" in cli(*which).out
    if fate == "corrupt":
        wheel.write_bytes(wheel.read_bytes()[:500])
    url = feeds.pypi(server, shelf.files, withdrawn=["1.41.0"] if fate == "withdrawn" else [])
    notices = scan(*keeping, channel="pypi", url=url).json["notices"]
    assert any("left out of the catalogue" in notice and "1.41.0" in notice for notice in notices)
    assert "==1.40.0" in cli(*which).out


def test_what_the_catalogue_does_not_take_is_named(scan, shelf):
    shelf.wheel("1.40.0", name="fork")
    result = scan("--package", "fork", "--update-catalogue", "catalogue.json", channel="pypi")
    assert any("left out of the catalogue" in notice and "fork 1.40.0" in notice for notice in result.json["notices"])


def test_a_file_that_is_no_catalogue_stops_the_scan_and_is_left_alone(scan, shelf, tmp_path):
    shelf.wheel()
    (tmp_path / "notes.json").write_text('{"mine": 1}')
    result = scan("--update-catalogue", "notes.json", channel="pypi")
    assert (result.code, (tmp_path / "notes.json").read_text()) == (2, '{"mine": 1}')
    assert "auditing" not in result.err


def test_a_catalogue_that_cannot_be_written_is_a_problem_and_the_issues_are_still_filed(scan, shelf, tmp_path):
    shelf.wheel(cuda=12)
    (tmp_path / "kept").write_text("a file, not a folder")
    result = scan("--update-catalogue", "kept/catalogue.json", "--fail-on", "never", channel="pypi")
    assert (result.code, result.did) == (3, [("create", 1)])
    assert "was not saved" in result.json["problems"][0]["reason"]
