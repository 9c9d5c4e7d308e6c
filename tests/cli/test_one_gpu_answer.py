"""Every command gives the same answer on GPUs, for the groups of kernels that published wheels have."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest

from auditor.storage.catalogue import PACKED
from fixtures.builds import ort_wheel
from fixtures.gpu import WINDOWS_1_28, WINDOWS_1_29, WINDOWS_1_31, fatbin

V0_1_0 = Path(__file__).parents[1] / "released" / "stored" / "52d0568"


@pytest.fixture
def wheel(tmp_path):
    return lambda version, code, cuda=13: ort_wheel(tmp_path / version, version, "win-x64", cuda=cuda, gpu=code)


def found(result, rule):
    return [each["found"] for each in result.json["findings"] if each["rule"] == rule]


def offered(result):
    return [(offer["channel"], offer["version"]) for offer in result.json["offers"]]


def test_check_blames_the_release_that_lost_the_h100(cli, wheel):
    assert found(cli("check", wheel("1.29.0", WINDOWS_1_29), "--format=json"), "regression") == [
        "no code for H100 (sm_90)",
        "no code for B200 (sm_100)",
        "no PTX for future GPUs",
        "41 of 270 kernel groups lack RTX 5090 (sm_120)",
    ]
    later = cli("check", wheel("1.32.0", WINDOWS_1_31), "--format=json")
    assert [each for each in found(later, "regression") if "sm_" in each or "PTX" in each] == []
    assert found(later, "gpu-coverage") == ["no code for H100 (sm_90), B200 (sm_100); no PTX for future GPUs"]


def test_a_required_gpu_must_be_served_wholly_and_a_waiver_can_name_it(cli, wheel, tmp_path):
    partly = wheel("1.29.0", WINDOWS_1_29)
    (tmp_path / "ort-audit.toml").write_text('[require]\ngpus = ["RTX 5090"]\n')
    assert cli("check", partly, "--against=none").code == 1
    with (tmp_path / "ort-audit.toml").open("a") as file:
        file.write('[[waivers]]\nrule = "gpu-coverage"\ngpu = "RTX 5090"\nreason = "known"\n')
    assert cli("check", partly, "--against=none").code == 0


def test_a_gap_that_has_grown_to_the_whole_gpu_is_not_in_the_baseline(cli, wheel):
    whole, lacking = fatbin(["sm_80", "sm_90"], ["sm_100"]), fatbin(["sm_80"], ["sm_100"])
    cli("check", wheel("1.40.0", whole + lacking), "--output=json=base.json")
    gate = ("--baseline=base.json", "--fail-on=warning", "--against=none")
    assert cli("check", wheel("1.41.0", whole + lacking * 2), *gate).code == 0
    assert cli("check", wheel("1.42.0", lacking), *gate).code == 1


def test_diff(cli, wheel):
    result = cli("diff", wheel("1.28.0", WINDOWS_1_28), wheel("1.29.0", WINDOWS_1_29), "--format=json")
    [lost] = [change["old"] for change in result.json["entries"][0]["changes"] if change["topic"] == "gpus"]
    assert lost == ["H100 (sm_90)", "B200 (sm_100)", "some kernels for RTX 5090 (sm_120)", "future GPUs (PTX)"]


def test_the_title_of_the_scans_issue(cli, wheel):
    folder = wheel("1.29.0", WINDOWS_1_29).parent
    result = cli("scan", "--channel=pypi", f"--url=pypi={folder}", "--warnings", "--format=json")
    [title] = [each["title"] for each in result.json["actions"] if each["rule"] == "gpu-coverage"]
    assert title.endswith("no code for H100 (sm_90), B200 (sm_100), some kernels on RTX 5090 (sm_120) and future GPUs")


def test_init(cli, wheel):
    [required] = tomllib.loads(cli("init", wheel("1.31.1", WINDOWS_1_31)).out)["require"]["artifacts"]
    assert required["gpus"] == ["T4", "A100", "RTX 3090", "RTX 4090", "RTX 5090"]


def test_a_lost_b300_is_named(cli, wheel):
    before = wheel("1.40.0", fatbin(["sm_90", "sm_100"], ["sm_120"]))
    after = wheel("1.41.0", fatbin(["sm_90", "sm_100a"], ["sm_120"]))
    result = cli("check", after, f"--against={before}", "--format=json")
    assert found(result, "regression") == ["no code for B300 (sm_103)"]


def test_init_holds_the_next_release_to_the_driver(cli, wheel):
    good = wheel("1.23.2", fatbin(["sm_75", "sm_80"], ["sm_90"], ptx_version="8.2"), cuda=12)
    assert tomllib.loads(cli("init", good).out)["require"]["artifacts"][0]["driver"] == "535"
    assert cli("check", good, "--against=none").code == 0
    newer_ptx = wheel("1.24.1", fatbin(["sm_75", "sm_80"], ["sm_90"], ptx_version="8.7"), cuda=12)
    result = cli("check", newer_ptx, "--against=none", "--format=json")
    # The B200 needs that driver whatever the build.
    assert (result.code, found(result, "gpu-coverage")) == (1, ["needs driver 570 on H100 (sm_90)"])
    with_cubin = wheel("1.24.2", fatbin(["sm_75", "sm_80", "sm_90"], ["sm_90"], ptx_version="8.7"), cuda=12)
    assert cli("check", with_cubin, "--against=none").code == 0


@pytest.mark.parametrize(("driver", "code"), [("580", 0), ("575.57.08", 1), ("13.0", 2)])
def test_a_required_driver_must_run_the_cuda_too(cli, wheel, tmp_path, driver, code):
    (tmp_path / "ort-audit.toml").write_text(f'[[require.artifacts]]\nfile = "*.whl"\ndriver = "{driver}"\n')
    assert cli("check", wheel("1.28.0", WINDOWS_1_28)).code == code


def test_which_passes_over_the_wheels_without_the_h100(cli):
    result = cli("which", "--gpu=h100", "--platform=win-x64", "--channel=pypi", "--format=json")
    assert offered(result) == [("pypi", "1.28.0")]
    assert {"1.29.0", "1.31.1"} <= {version for each in result.json["passed_over"] for version in each["versions"]}


@pytest.mark.parametrize(("driver", "version"), [("525.105.17", None), ("535", "1.23.2"), ("570", "1.26.0")])
def test_which_holds_ptx_against_the_driver(cli, driver, version):
    asked = ("--gpu=h100", "--platform=win-x64", "--channel=pypi", "--cuda=12", f"--driver={driver}")
    assert offered(cli("which", *asked, "--format=json")) == ([("pypi", version)] if version else [])


def test_matrix_names_every_gpu(cli):
    def gpus(version):
        result = cli(
            "matrix", "--requirements", version, "--package=onnxruntime-gpu", "--channel=pypi", "--format=json"
        )
        return {each["platforms"][0]: each["gpus"] for each in result.json["packages"]}

    assert gpus("1.32.0")["linux-arm64"] == "Jetson Orin, RTX 4090, H100, B200, B300, Jetson Thor, RTX 5090"
    assert gpus("1.29.0")["win-x64"] == "T4, A100, RTX 3090, RTX 4090, RTX 5090 (partly); not H100, B200 or B300"
    assert gpus("1.28.0")["win-x64"] == "T4, A100, RTX 3090, RTX 4090, H100, B200, RTX 5090 and later; not B300"


def test_newer_ptx_is_a_loss_to_check_and_to_diff(cli, wheel):
    old = wheel("1.23.2", fatbin(["sm_75", "sm_80"], ["sm_90"], ptx_version="8.2"), cuda=12)
    new = wheel("1.24.1", fatbin(["sm_75", "sm_80"], ["sm_90"], ptx_version="8.7"), cuda=12)
    result = cli("check", new, "--against", old, "--format=json")
    assert found(result, "regression") == found(result, "gpu-coverage") == ["needs driver 570 on H100 (sm_90)"]
    assert "lost H100 (sm_90) with a driver before 570" in cli("diff", old, new).out


class TestWhatVersion010Stored:
    """It counted the H100 as served by 1.31.1."""

    NEXT = V0_1_0 / "packages" / "onnxruntime_gpu-1.32.0-cp311-cp311-win_amd64.whl"

    @pytest.mark.parametrize("stored", ["report-1.31.1.json", "catalogue.json"])
    def test_it_yields_no_loss_and_says_why(self, cli, stored):
        result = cli("check", self.NEXT, "--against", V0_1_0 / stored)
        assert "[regression]" not in result.out and "1.31.1 was stored by ort-audit 0.1.0" in result.out

    def test_diff_calls_its_gpus_unknown(self, cli):
        result = cli("diff", V0_1_0 / "report-1.31.1.json", self.NEXT)
        assert result.code == 3 and "H100" not in result.out and "0.1.0" in result.out

    def test_which_does_not_offer_it(self, cli):
        result = cli("which", "--catalogue", V0_1_0 / "catalogue.json", "--gpu=h100", "--platform=win", "--format=json")
        assert offered(result) == []

    def test_init_requires_none_of_its_gpus(self, cli):
        written = cli("init", V0_1_0 / "report-1.31.1.json").out
        assert "gpus =" not in written and "Some GPUs are not required" in written

    def test_groups_that_were_all_alike_still_show_a_loss(self, cli, tmp_path):
        wheel = ort_wheel(tmp_path, "1.33.0", cuda=13, gpu=fatbin(["sm_75", "sm_80"], ["sm_100"]))
        result = cli("check", wheel, "--against", V0_1_0 / "report.json", "--format=json")
        assert "no code for H100 (sm_90)" in found(result, "regression")

    def test_a_published_file_gets_its_groups_from_the_packed_catalogue(self, cli, tmp_path):
        catalogue = json.loads(Path(shutil.copy(PACKED, tmp_path)).read_text())
        for entry in catalogue["builds"]:
            if "targets" in entry:
                entry["targets"] = {"cubin": ["sm_75", "sm_80", "sm_90a"]}
        (tmp_path / "catalogue.json").write_text(json.dumps(catalogue))
        asked = ("--gpu=h100", "--platform=win-x64", "--channel=pypi", "--format=json")
        assert offered(cli("which", "--catalogue=catalogue.json", *asked)) == [("pypi", "1.28.0")]
