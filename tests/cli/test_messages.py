"""Messages that must say what is wrong, and where."""

import json

import pytest

from fixtures.builds import NUGET_ID, ort_nupkg, ort_props, ort_wheel
from fixtures.gpu import WINDOWS_1_31
from fixtures.packages import tgz_bytes


def unwrapped(text):
    return " ".join(text.split())


@pytest.mark.parametrize("format_name", ["text", "markdown"])
def test_a_brief_finding_names_what_is_not_in_the_package(cli, tmp_path, format_name):
    old, new = (
        ort_nupkg(tmp_path, version, cuda=12, changes=ort_props(f"{NUGET_ID}.Gpu.Windows"))
        for version in ("1.22.0", "1.23.0")
    )
    shown = unwrapped(cli("check", new, "--against", old, "--format", format_name).out)
    assert "runtimes/win-x86/native/onnxruntime.dll; found not in the package (also in 1.22.0)" in shown


def test_a_brief_finding_names_its_packages_and_is_not_cut(cli, tmp_path):
    wheel = ort_wheel(tmp_path, "1.33.0", "win-x64", cuda=13, gpu=WINDOWS_1_31)
    shown = unwrapped(cli("check", wheel, ort_nupkg(tmp_path, "1.33.0", cuda=13, gpu=WINDOWS_1_31)).out)
    assert f"{NUGET_ID}.Gpu.Windows and onnxruntime-gpu, win-x64: " in shown
    assert "B200 (sm_100); no PTX for future GPUs (also in 1.32.0)" in shown


@pytest.mark.parametrize("format_name", ["text", "markdown", "json"])
def test_the_requirements_of_1_18_0_tell_of_the_mix_up(cli, format_name):
    shown = cli("matrix", "--requirements=1.18.0", "--channel=nuget", "--format", format_name).out
    assert "CUDA 12 where CUDA 11 was declared" in unwrapped(shown)


def test_check_does_not_offer_all_channels(cli):
    assert "or all" in unwrapped(cli("audit", "--help").out)
    assert "or all" not in unwrapped(cli("check", "--help").out)


def test_a_conda_build_is_not_called_foreign(cli, tmp_path):
    index = json.dumps({"name": "onnxruntime", "version": "1.22.0"})
    (tmp_path / "onnxruntime.tar.bz2").write_bytes(tgz_bytes({"info/index.json": index}))
    shown = unwrapped(cli("check", "onnxruntime.tar.bz2").out)
    assert "ORT declares nothing for conda's builds" in shown and "not one of" not in shown


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('<?xml version="1.0"?>\n<project xmlns="http://maven.apache.org/POM/4.0.0">', "a POM or a project file"),
        ("<?xml version='1.0'?><Error><Code>BlobNotFound</Code></Error>", "a server's error reply?"),
        ("<!DOCTYPE html><html>", "a sign-in or error page?"),
    ],
)
def test_xml_is_told_from_a_sign_in_page(cli, tmp_path, text, said):
    (tmp_path / "pom.xml").write_text(text)
    assert said in cli("check", "pom.xml").out
