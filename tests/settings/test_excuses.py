"""Baselines, waivers and --quick excuse only what was meant."""

import pytest

from auditor import Options, UsageError, audit
from fixtures.builds import ort_jar, ort_wheel
from fixtures.libraries import fatbin
from tests.support import feeds
from tests.support.judging import checked, config, of

NO_H100_OR_B200 = fatbin(["sm_75", "sm_80", "sm_120"], ["sm_120"])
FROM_A100 = fatbin(["sm_80"], ["sm_80"])


def waiver(rule, **scope):
    return {"rule": rule, "reason": "meant", **scope}


@pytest.mark.parametrize(("declared", "verdict"), [(11, "pass"), (13, "fail")])
def test_a_baseline_does_not_cover_the_same_build_against_another_declaration(tmp_path, declared, verdict):
    baseline = checked(ort_wheel(tmp_path / "a", "1.22.0", cuda=12), cuda=11)
    assert checked(ort_wheel(tmp_path / "b", "1.23.0", cuda=12), cuda=declared, baseline=baseline).verdict == verdict


def test_a_baseline_does_not_cover_a_gpu_that_was_required_since(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=NO_H100_OR_B200)
    one, both = config(require={"gpus": ["b200"]}), config(require={"gpus": ["b200", "h100"]})
    baseline = checked(wheel, config=one)
    assert [checked(wheel, config=each, baseline=baseline).verdict for each in (one, both)] == ["pass", "fail"]


def test_a_baseline_does_not_cover_a_fault_whose_waiver_has_ended(tmp_path):
    wheel = ort_wheel(tmp_path, "1.18.0", cuda=12)
    waived = checked(wheel, against="none", config=config(waivers=[waiver("cuda-major", package="onnxruntime-gpu")]))
    assert waived.verdict == checked(wheel, baseline=checked(wheel)).verdict == "pass"
    report = checked(wheel, baseline=waived)
    assert (report.verdict, [finding.in_baseline for finding in of("cuda-major", report)]) == ("fail", [False])


@pytest.mark.parametrize(
    ("gpus", "severity", "waived"),
    [(["b200"], "error", False), (["H100"], "warning", False), (["sm_90", "b200"], "error", True)],
)
def test_a_waiver_that_names_a_gpu_covers_only_it(tmp_path, gpus, severity, waived):
    wheel = ort_wheel(tmp_path, "1.32.0", "win-x64", cuda=13, gpu=NO_H100_OR_B200)
    waivers = [waiver("gpu-coverage", platform="win", gpu=gpu) for gpu in gpus]
    report = checked(wheel, config=config(require={"gpus": ["h100"]}, waivers=waivers))
    [finding] = of("gpu-coverage", report)
    assert (finding.severity, finding.waived) == (severity, waived)
    assert not [notice for notice in report.notices if "unused" in notice]


def test_a_waiver_with_an_unknown_gpu_is_refused(tmp_path):
    with pytest.raises(UsageError, match="unknown GPU 'b2000'"):
        checked(tmp_path, config=config(waivers=[waiver("gpu-coverage", gpu="b2000")]))


def test_gpus_are_required_for_a_package_and_a_platform(tmp_path):
    ort_wheel(tmp_path, "1.32.0", "linux-arm64", cuda=13, gpu=FROM_A100)
    required = config(require={"artifacts": [{"package": "onnxruntime-gpu", "platforms": ["x64"], "gpus": ["t4"]}]})
    x64 = ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=NO_H100_OR_B200)
    assert checked(tmp_path, config=required, against="none").verdict == "pass"
    ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=FROM_A100)
    [error] = [
        finding
        for finding in checked(tmp_path, config=required, against="none").findings
        if finding.severity == "error"
    ]
    assert (error.artifact, error.required) == (f"pypi:{x64.name}", ("sm_75",))


def test_a_waiver_of_one_lost_platform_leaves_another(tmp_path):
    before = ort_jar(tmp_path / "a", "1.25.0", "linux-x64", "win-x64", "osx-arm64")
    options = {"against": before, "fail_on": "warning"}
    # The jar also falls short of rules/contents.toml.
    waivers = [waiver("platform-gap", platform="osx-arm64"), waiver("artifact-missing", package="onnxruntime")]
    options["config"] = config(waivers=waivers)
    report = checked(ort_jar(tmp_path / "b", "1.26.0", "linux-x64", "win-x64"), **options)
    assert [finding.waived for finding in of("platform-gap", report)] == [True]
    assert report.verdict == "pass" and not [notice for notice in report.notices if "unused" in notice]
    report = checked(ort_jar(tmp_path / "c", "1.26.0", "linux-x64"), **options)
    assert [each.subjects for each in of("platform-gap", report) if not each.waived] == [("win-x64",)]


@pytest.mark.parametrize(
    ("settings", "code"),
    [({}, 0), ({"require": {"gpus": ["h100"]}}, 3), ({"severities": {"gpu-coverage": "error"}}, 3)],
)
def test_quick_never_passes_for_what_the_configuration_requires(server, tmp_path, settings, code):
    # Large enough to be read only as far as its imports.
    wheel = ort_wheel(tmp_path, "1.32.0", "win-x64", cuda=13, gpu=NO_H100_OR_B200 + bytes(8 << 20))
    urls = {"pypi": feeds.pypi(server, [wheel])}
    narrowed = {"packages": ["onnxruntime-gpu"], "platforms": ["win-x64"], "against": "none"}
    report = audit("1.32.0", Options(channels=["pypi"], urls=urls, quick=True, config=config(**settings), **narrowed))
    assert report.exit_code == code
    assert checked(wheel, quick=True, against="none", config=config(**settings)).exit_code == code


def test_a_baseline_of_one_platforms_wheel_does_not_excuse_anothers(tmp_path):
    tight = config(require={"artifacts": [{"package": "onnxruntime", "max_size": "0.1 kB"}]})
    baseline = checked(ort_wheel(tmp_path, "1.31.0", "win-x64"), config=tight)
    known = {}
    for platform in ("win-x64", "linux-x64"):
        report = checked(ort_wheel(tmp_path, "1.32.0", platform), config=tight, baseline=baseline)
        [known[platform]] = [finding.in_baseline for finding in of("package-size", report)]
    assert known == {"win-x64": True, "linux-x64": False}
