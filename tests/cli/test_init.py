"""`init` on a good release, and what its configuration then fails."""

import os
import tomllib

import pytest

from fixtures.builds import ort_gpu_meta, ort_managed, ort_wheel
from fixtures.libraries import fatbin

GOOD = fatbin(["sm_75", "sm_80", "sm_90"], ["sm_90"])
CELLS = [(platform, python) for platform in ("linux-x64", "win-x64") for python in ("3.11", "3.12")]


def release(folder, version, cells=CELLS, **changes):
    for platform, python in cells:
        ort_wheel(folder, version, platform, python, **{"cuda": 13, "gpu": GOOD, **changes})
    return folder


@pytest.fixture
def written(cli, tmp_path):
    result = cli("init", release(tmp_path / "good", "1.31.1"))
    assert (result.code, (tmp_path / "ort-audit.toml").read_text(encoding="utf-8")) == (0, result.out)
    return result.out


def errors(cli, folder):
    findings = cli("check", folder, "--against=none", "--format", "json").json["findings"]
    return {finding["rule"] for finding in findings if finding["severity"] == "error"}


def test_it_is_short_and_the_same_release_passes_again(cli, tmp_path, written):
    [required] = tomllib.loads(written)["require"]["artifacts"]
    assert (required["platforms"], required["pythons"]) == (["linux-x64", "win-x64"], ["3.11", "3.12"])
    assert len(written.splitlines()) < 25
    for folder in (tmp_path / "good", release(tmp_path / "next", "1.32.0")):
        assert cli("check", folder, "--against", tmp_path / "good").code == 0


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"gpu": fatbin(["sm_75", "sm_80", "sm_100"], ["sm_100"])}, "gpu-coverage"),
        ({"gpu": fatbin(["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"])}, "gpu-coverage"),
        ({"cells": CELLS[:3]}, "artifact-missing"),
        ({"cells": CELLS[:2]}, "artifact-missing"),
        ({"tensorrt": 0}, "artifact-missing"),
        ({"tensorrt": 11}, "tensorrt-major"),
        ({"changes": {"onnxruntime/data.bin": os.urandom(1_100_000)}}, "package-size"),
    ],
    ids=["a GPU", "PTX", "a Python", "a platform", "a provider", "a major", "size"],
)
def test_a_loss_is_an_error(cli, tmp_path, written, changes, rule):
    assert rule in errors(cli, release(tmp_path / "next", "1.32.0", **changes))


def test_a_report_gives_the_same(cli, tmp_path, written):
    cli("check", tmp_path / "good", "--output", "json=good.json")
    assert cli("init", "good.json", "--file", "-").out == written


def test_a_wrong_build_does_not_become_the_rule(cli, tmp_path):
    result = cli("init", release(tmp_path / "bad", "1.31.1", cuda=12))
    assert tomllib.loads(result.out)["declarations"][0]["cuda"] == 13 and "errors of their own" in result.err


def test_a_package_with_no_library_is_required_too(cli, tmp_path):
    [required] = tomllib.loads(cli("init", ort_gpu_meta(tmp_path, "1.31.1")).out)["require"]["artifacts"]
    assert required["package"] == "Microsoft.ML.OnnxRuntime.Gpu" and "platforms" not in required


def test_nothing_is_written_from_what_was_not_read(cli, tmp_path):
    folder = release(tmp_path / "good", "1.31.1")
    cli("check", folder, "--quick", "--no-cache", "--output", "json=quick.json")
    assert (cli("init", "quick.json").code, cli("init").code) == (2, 2)
    (folder / "onnxruntime-1.31.1-cp311-cp311-win_amd64.whl").write_bytes(b"PK\x03\x04")
    result = cli("init", folder)
    assert (result.code, result.out) == (3, "") and not (tmp_path / "ort-audit.toml").exists()


@pytest.mark.parametrize(
    ("platform", "tag"), [("linux-x64", "manylinux_2_39_x86_64"), ("osx-arm64", "macosx_15_0_arm64")]
)
def test_a_higher_floor_fails(cli, tmp_path, platform, tag):
    good = ort_wheel(tmp_path / "good", "1.31.1", platform)
    assert cli("init", good).code == 0
    assert errors(cli, good) == set()
    assert errors(cli, ort_wheel(tmp_path / "next", "1.32.0", platform, platform_tag=tag)) == {"artifact-missing"}


def test_a_lost_framework_fails(cli, tmp_path):
    good = ort_managed(tmp_path / "good", "1.31.1")
    assert cli("init", good).code == 0
    assert errors(cli, good) == set()
    assert errors(cli, ort_managed(tmp_path / "next", "1.32.0", ["net8.0"])) == {"artifact-missing"}
