"""From stand-in packages, through an audit and a catalogue, to an answer."""

import json
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import pytest

from auditor.api import check
from auditor.choose import Demands, choose
from auditor.choose.store import update_catalogue, update_file
from auditor.compare.entries import Catalogue, Entry, Flaw
from auditor.policy import load_policy
from auditor.settings.options import Options
from auditor.storage.catalogue import PACKED, load_catalogue
from auditor.storage.documents import to_json
from fixtures.builds import NUGET_ID, ort_managed, ort_nupkg, ort_wheel


@pytest.fixture
def add(tmp_path):
    def run(*files, channel=None):
        report = check(files, Options(channels=[channel] if channel else []))
        return update_file(tmp_path / "catalogue.json", [report], []).catalogue

    return run


def test_a_newer_build_with_an_error_is_passed_over(tmp_path, add):
    catalogue = add(ort_wheel(tmp_path, "1.32.8", cuda=13), ort_wheel(tmp_path, "1.32.9", cuda=12))
    answer = choose(Demands(channel="pypi"), catalogue)
    assert [(offer.version, offer.basis) for offer in answer.offers] == [("1.32.8", "measured")]
    assert [(each.versions, each.demands) for each in answer.passed_over] == [(("1.32.9",), ("errors",))]
    assert "CUDA 12 where CUDA 13 was declared" in answer.passed_over[0].reason


def test_one_faulty_sibling_and_a_waiver_still_count(tmp_path):
    report = check([ort_wheel(tmp_path, "1.40.0", python=v, cuda=cuda) for v, cuda in (("3.11", 13), ("3.12", 12))])
    waived = replace(report, findings=tuple(replace(each, waived=True) for each in report.findings))
    (entry,) = update_file(tmp_path / "catalogue.json", [waived], []).catalogue.builds
    assert entry.pythons == ("3.11", "3.12")
    assert "cuda-major" in {flaw.rule for flaw in entry.errors}


def test_a_measurement_replaces_a_report_and_an_older_measurement(tmp_path, add):
    demands = Demands(cuda=11, channel="nuget", platform="win")
    add(ort_nupkg(tmp_path, "1.18.1", cuda=12))
    catalogue = add(ort_nupkg(tmp_path, "1.18.1", cuda=11))
    (offer,) = choose(demands, catalogue).offers
    assert (offer.package, offer.version, offer.basis, offer.cautions) == (f"{NUGET_ID}.Gpu", "1.18.1", "measured", ())


def test_a_reported_fault_is_steered_around(tmp_path, add):
    catalogue = add(ort_nupkg(tmp_path, "1.18.1", cuda=12))
    answer = choose(Demands(cuda=11, channel="nuget", platform="win"), catalogue)
    assert [offer.version for offer in answer.offers] == ["1.17.3"]
    assert [each.versions for each in answer.passed_over] == [("1.18.0",)]
    assert "reported" in answer.passed_over[0].reason


def test_a_broken_managed_assembly_spoils_its_release_off_windows(tmp_path, add):
    natives = [ort_nupkg(tmp_path, "1.40.0", platform, cuda=13) for platform in ("win-x64", "linux-x64")]
    catalogue = add(*natives, ort_managed(tmp_path, "1.40.0", pinvokes=["onnxruntime.dll"]))
    answer = choose(Demands(cuda=13, channel="nuget"), catalogue)
    assert (answer.offers[0].version, answer.offers[0].platforms) == ("1.40.0", ("win-x64",))
    assert answer.passed_over[0].platforms == ("linux-x64",)


@pytest.mark.parametrize(("glibc", "fits"), [("2.35", True), ("2.41", False), (None, False)])
def test_an_executable_stack_bites_only_on_a_new_or_unknown_glibc(glibc, fits):
    flaw = Flaw(rule="exec-stack", severity="error", found="an executable stack")
    entry = Entry(
        channel="pypi", package="onnxruntime", version="1.16.3", platform="linux-x64", file="a", flaws=(flaw,)
    )
    answer = choose(Demands(cpu=True, glibc=glibc), Catalogue(builds=(entry,)))
    assert bool(answer.offers) == fits
    assert [each.demands for each in answer.ruled_out] == ([] if fits else [("errors",)])


def test_a_wheel_is_held_to_its_tag_as_pip_does(tmp_path, add):
    catalogue = add(ort_wheel(tmp_path, "1.40.0", platform_tag="manylinux_2_34_x86_64"))
    answer = choose(Demands(cpu=True, glibc="2.31"), catalogue)
    assert [(each.demands, each.reason) for each in answer.ruled_out] == [(("glibc",), "needs glibc 2.34")]


def test_a_nuget_side_feed_is_mapped_to_the_package(tmp_path, add):
    catalogue = add(ort_nupkg(tmp_path, "1.40.0", cuda=12), channel="nuget-cuda-12")
    offer = choose(Demands(cuda=12), catalogue).offers[0]
    config = ElementTree.fromstring(offer.install.split("\n", 1)[1])
    assert config.find(".//packageSource[@key='nuget-cuda-12']/package").get("pattern") == f"{NUGET_ID}.Gpu*"
    assert "onnxruntime-cuda-12" in config.find(".//packageSources/add[@key='nuget-cuda-12']").get("value")


def test_only_whole_stable_official_builds_are_kept(tmp_path):
    files = [
        ort_wheel(tmp_path, "1.40.0rc1"),
        ort_wheel(tmp_path, "1.15.1"),
        ort_wheel(tmp_path, "1.40.0", name="other"),
    ]
    report = check([*files, ort_wheel(tmp_path, "1.41.0"), ort_wheel(tmp_path, "1.42.0")])
    artifacts = tuple(replace(each, complete=each.version != "1.41.0") for each in report.artifacts)
    catalogue = update_file(tmp_path / "catalogue.json", [replace(report, artifacts=artifacts)], []).catalogue
    assert [entry.version for entry in catalogue.builds] == ["1.42.0"]


def test_the_command_adds_reports_and_wheel_lists_and_repeats_itself(cli, tmp_path):
    (tmp_path / "report.json").write_text(to_json(check(ort_wheel(tmp_path, "1.40.0", cuda=13))))
    (tmp_path / "pip.log").write_bytes(
        b"\xef\xbb\xbfonnxruntime_gpu-1.40.0-cp313-cp313-manylinux_2_28_x86_64.whl\r\n"
        b"Skipping link: x/onnxruntime_gpu-1.41.0-cp314-cp314-win_amd64.whl#sha256=00 numpy-2.0.0-cp314-cp314-win32.whl"
    )
    update = ("matrix", "report.json", "--update-catalogue", "own.json", "--wheels", "pypi=pip.log")
    assert cli(*update).code == 0
    first = (tmp_path / "own.json").read_bytes()
    assert (cli(*update).code, (tmp_path / "own.json").read_bytes()) == (0, first)
    assert len(load_catalogue(tmp_path / "own.json").wheels) == 2
    offers = cli("which", "--catalogue", "own.json", "--channel", "pypi", "--format", "json").json["offers"]
    assert [(offer["version"], offer["basis"], offer["pythons"]) for offer in offers] == [
        ("1.40.0", "measured", ["3.11", "3.13"]),
        ("1.41.0", "declared only", ["3.14"]),
    ]


@pytest.mark.parametrize("content", [json.dumps({"schema": 2}), json.dumps({"verdict": "pass"}), "not JSON"])
def test_a_file_that_is_no_catalogue_is_left_alone(cli, tmp_path, content):
    (tmp_path / "precious.json").write_text(content)
    (tmp_path / "names.txt").write_text("onnxruntime-1.40.0-cp313-cp313-win_amd64.whl")
    assert cli("matrix", "--update-catalogue", "precious.json", "--wheels", "pypi=names.txt").code == 2
    assert (tmp_path / "precious.json").read_text() == content


def test_a_scans_new_file_starts_from_the_packed_one_and_takes_flavours_and_products(tmp_path):
    names = {"onnxruntime-directml": "1.40.0", "onnxruntime-genai": "0.40.0", "onnxruntime-qnn": "2.40.0"}
    report = check([ort_wheel(tmp_path, version, name=name) for name, version in names.items()])
    assert update_catalogue(tmp_path / "new.json", [report], load_policy()) == []
    packed = {entry.key for entry in load_catalogue().builds}
    builds = load_catalogue(tmp_path / "new.json").builds
    added = {(each.package, each.product, each.flavour) for each in builds if each.key not in packed}
    assert len(builds) == len(packed) + 3
    assert added == {
        ("onnxruntime-directml", "ort", "directml"),
        ("onnxruntime-genai", "genai", ""),
        ("onnxruntime-qnn", "ep-qnn", "qnn"),
    }


def test_whatever_is_left_out_is_said(cli, tmp_path):
    files = [ort_wheel(tmp_path, "1.40.0rc1"), ort_wheel(tmp_path, "1.15.1"), ort_wheel(tmp_path, "1.0", name="other")]
    report = check([*files, ort_wheel(tmp_path, "1.41.0")])
    artifacts = tuple(replace(each, quick=each.version == "1.41.0") for each in report.artifacts)
    (tmp_path / "report.json").write_text(to_json(replace(report, artifacts=artifacts)))
    said = cli("matrix", "report.json", "--update-catalogue", "own.json").err
    for name in ("onnxruntime 1.40.0rc1", "onnxruntime 1.15.1", "other 1.0", "onnxruntime 1.41.0"):
        assert name in said


def test_a_loss_is_no_flaw_of_the_build(tmp_path):
    old = ort_wheel(tmp_path, "1.40.0", cuda=13)
    report = check(ort_wheel(tmp_path, "1.41.0", cuda=13, tensorrt=0), Options(against=old))
    assert "regression" in {finding.rule for finding in report.findings}
    [entry] = update_file(tmp_path / "catalogue.json", [report], []).catalogue.builds
    assert "regression" not in {flaw.rule for flaw in entry.flaws}


def test_the_packed_catalogue_is_small_and_holds_the_products_and_the_facts_to_compare():
    builds = load_catalogue().builds
    assert PACKED.stat().st_size < 700_000
    assert {"ort", "genai", "extensions", "ep-webgpu", "ep-qnn"} <= {entry.product for entry in builds}
    # NuGet's packages were read from copies whose machine code was zeroed.
    for entry in builds:
        if entry.channel == "nuget" and not entry.sha256:
            assert not entry.size and "broken-signature" not in {flaw.rule for flaw in entry.flaws}


def test_a_platform_that_a_wheel_promises_and_lacks_holds_its_own_fault(tmp_path, add):
    wheel = ort_wheel(tmp_path, "1.40.0", "osx-arm64", platform_tag="macosx_14_0_universal2")
    errors = {entry.platform: {flaw.rule for flaw in entry.errors} for entry in add(wheel).builds}
    assert errors == {"osx-arm64": set(), "osx-x64": {"wrong-arch"}}
