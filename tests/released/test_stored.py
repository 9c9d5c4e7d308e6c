"""What users have stored with a release, or written against it, keeps working."""

import json
import shutil
from pathlib import Path

import pytest

from auditor import Options, check, load_config, load_report, render
from tests.released import surface

STORED = Path(__file__).with_name("stored")
FIRST, V0_1_0 = STORED / "8662f84", STORED / "52d0568"
# The audit that each report came from.
AUDITS = {
    FIRST: ("1.18.0", "--channel=nuget", f"--url=nuget={FIRST / 'packages'}"),
    V0_1_0: ("1.32.0", "--channel=pypi", f"--url=pypi={V0_1_0 / 'packages'}", "--package=onnxruntime-gpu"),
}
# By command. `cache clear` does what the flag did.
REMOVED_IN_0_2_0 = {"cache": {"--clear"}}
each_release = pytest.mark.parametrize("release", AUDITS, ids=lambda folder: folder.name)


def stored(path):
    return json.loads(path.read_text(encoding="utf-8"))


def surfaces(part):
    cases = []
    for release in AUDITS:
        for name, old in stored(release / "surface.json")[part].items():
            cases.append(pytest.param(name, old, id=f"{release.name}-{name}"))
    return cases


def assert_kept(old, new, place="top"):
    """Fields may be added; none may be lost or changed."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place}.{key} is gone"
            assert_kept(value, new[key], f"{place}.{key}")
    elif isinstance(old, list):
        assert len(old) == len(new), place
        for before, after in zip(old, new, strict=True):
            assert_kept(before, after, place)
    else:
        assert old == new, place


@pytest.mark.parametrize("path", sorted(STORED.glob("*/report*.json")), ids=lambda path: path.parent.name)
def test_a_report_opens_whole(path):
    assert_kept(stored(path), json.loads(render(load_report(path), "json")))


@each_release
def test_its_findings_keep_their_fingerprints_and_serve_as_a_baseline(cli, release):
    report = release / "report.json"
    findings = cli(*AUDITS[release], "--against=none", "--baseline", report, "--format=json").json["findings"]
    excused = {(each["rule"], each["fingerprint"]) for each in findings if each["in_baseline"]}
    earlier = [each for each in stored(report)["findings"] if each["rule"] != "regression"]
    assert excused == {(each["rule"], each["fingerprint"]) for each in earlier}


@each_release
def test_a_catalogue_opens_whole_and_survives_an_update(cli, tmp_path, release):
    shutil.copy(release / "catalogue.json", tmp_path)
    (tmp_path / "pip.log").write_text("onnxruntime_gpu-1.22.0-cp311-cp311-win_amd64.whl")
    assert cli("matrix", "--update-catalogue=catalogue.json", "--wheels=pypi=pip.log").code == 0
    assert_kept(stored(release / "catalogue.json")["builds"], stored(tmp_path / "catalogue.json")["builds"])
    answer = cli("which", "--catalogue=catalogue.json", "--channel=nuget", "--cuda=11", "--format=json")
    assert answer.code == 0


def test_what_init_printed_still_holds_the_next_release(cli):
    wheel = V0_1_0 / "packages" / "onnxruntime_gpu-1.32.0-cp311-cp311-win_amd64.whl"
    result = cli(
        "check", wheel, "--channel=pypi", "--against=none", "--config", V0_1_0 / "ort-audit.toml", "--format=json"
    )
    errors = [(each["rule"], each["required"]) for each in result.json["findings"] if each["severity"] == "error"]
    # The stored stand-ins import functions that no DLL has.
    assert (result.code, errors) == (1, [("unresolved-import", [])] * 4 + [("gpu-coverage", ["sm_90"])])


def test_every_key_of_a_configuration_still_counts():
    config = load_config(FIRST / "ort-audit.toml")
    [declaration], [package], [required] = config.declarations, config.packages, config.require.artifacts
    assert (declaration.glibc, declaration.msvc, package.cuda) == ("2.30", "14.40", True)
    assert (required.pythons, config.require.gpus, config.partial) == (("3.11", "3.12"), ("a100", "h100"), ("1.33.1",))
    assert config.rule_severities() == {"unsigned": "error"}
    report = check(FIRST / "packages", Options(channels=["staging"], config=config))
    [finding] = [each for each in report.findings if each.rule == "cuda-major"]
    assert (finding.channel, finding.waiver_reason) == ("staging", "announced")


@pytest.mark.parametrize(("name", "old"), surfaces("commands"))
def test_a_command_keeps_its_arguments_and_flags(name, old):
    new = surface.commands()[name]
    assert new["arguments"][: len(old["arguments"])] == old["arguments"]
    removed = REMOVED_IN_0_2_0.get(name, set())
    assert removed.isdisjoint(new["flags"])
    assert_kept({flag: default for flag, default in old["flags"].items() if flag not in removed}, new["flags"])


@pytest.mark.parametrize(("name", "old"), surfaces("api"))
def test_a_name_of_the_api_takes_what_it_took(name, old):
    new = surface.api()[name]
    assert new["positional"][: len(old["positional"])] == old["positional"]
    assert set(old["keywords"]) <= set(new["keywords"])
    assert set(new["required"]) <= set(old["required"])
    assert set(old["attributes"]) <= set(new["attributes"])
