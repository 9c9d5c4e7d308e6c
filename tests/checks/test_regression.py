"""What counts as a loss. tests/pipeline/test_previous.py has which release is compared with."""

import random

import pytest

from auditor import Options, audit
from auditor.policy import load_policy
from auditor.reports.outline import outline_of
from auditor.reports.overview import rows_of
from fixtures.builds import SIGNER, Build, ort_archive, ort_jar, ort_nupkg, ort_wheel
from fixtures.libraries import elf, fatbin, macho, pe
from tests.support import feeds
from tests.support.judging import audited, checked, config, of

WITHOUT_H100 = fatbin(["sm_75", "sm_80", "sm_100"], ["sm_120"], containers=2)
WINDOWS_1_32 = fatbin(["sm_75", "sm_80", "sm_86", "sm_89", "sm_120a"], containers=2)
LINUX_1_30 = fatbin(["sm_75", "sm_80", "sm_86", "sm_89", "sm_90a", "sm_120a"], containers=2)
JAR_PLATFORMS = ("linux-x64", "linux-arm64", "win-x64", "osx-x64", "osx-arm64")


def losses(report):
    assert not report.problems
    return {finding.subjects: finding.severity for finding in of("regression", report)}


def losses_but_parts(report):
    """A stand-in also lacks the parts of the catalogue's last release."""
    return {subjects: severity for subjects, severity in losses(report).items() if ":" not in subjects[0]}


class TestStandInsAfterRealReleases:
    def test_windows_loses_the_h100(self, tmp_path):
        report = checked(ort_wheel(tmp_path, "1.29.0", "win-x64", cuda=13, gpu=WITHOUT_H100))
        first = report.findings[0]
        assert (first.rule, first.severity, first.platform) == ("regression", "error", "win-x64")
        assert (first.found, first.source) == ("no code for H100 (sm_90)", "in 1.28.0")
        assert losses(report) == {("sm_90",): "error"}
        assert report.compared_with == ("1.28.0 (pypi, from the catalogue)",)

    def test_the_lost_gpu_leads_the_losses_but_parts(self, tmp_path):
        ort_wheel(tmp_path, "1.29.0", "win-x64")
        ort_wheel(tmp_path, "1.29.0", "win-x64", cuda=13, gpu=WITHOUT_H100)
        told = [group.first for group in outline_of(checked(tmp_path, release="1.29.0")).groups]
        first, second, *_ = [finding for finding in told if finding.rule == "regression"]
        assert (first.subjects, "3.12" in second.subjects) == (("sm_90",), True)

    def test_linux_loses_the_b200_and_ptx(self, tmp_path):
        report = checked(ort_wheel(tmp_path, "1.28.1", cuda=13, gpu=LINUX_1_30, platform_tag="manylinux_2_27_x86_64"))
        assert losses(report) == {("sm_100",): "error", ("PTX",): "error"}
        assert {finding.source for finding in of("regression", report)} == {"in 1.28.0"}
        assert len({finding.fingerprint for finding in of("regression", report)}) == 2

    def test_the_jar_loses_macos_and_only_x64_was_declared(self, tmp_path):
        report = checked(ort_jar(tmp_path, "1.24.1", "linux-x64", "linux-arm64", "win-x64"))
        gaps = {finding.subjects: (finding.severity, finding.source) for finding in of("platform-gap", report)}
        assert gaps == {("osx-arm64",): ("error", "in 1.23.2"), ("osx-x64",): ("note", "in 1.23.2")}

    def test_the_jar_needs_a_newer_glibc(self, tmp_path):
        core = elf("libonnxruntime.so", symbols={"GLIBC_2.27": ["logf"]})
        jar = ort_jar(tmp_path, "1.17.0", *JAR_PLATFORMS, changes={"linux-x64/libonnxruntime.so": core})
        [finding] = [each for each in of("regression", checked(jar)) if each.platform == "linux-x64"]
        assert (finding.found, finding.source, finding.severity) == ("needs glibc 2.27", "in 1.16.3", "note")
        assert "RHEL 7" in finding.message

    def test_tensorrt_moves_where_nothing_is_declared(self, tmp_path):
        wheel = ort_wheel(tmp_path, "1.32.0", cuda=13, tensorrt=11)
        assert losses_but_parts(checked(wheel)) == {("TensorRT 11",): "error"}
        announced = config(declarations=[{"since": "1.32", "tensorrt": "11"}])
        assert losses_but_parts(checked(wheel, config=announced)) == {("TensorRT 11",): "note"}
        assert losses_but_parts(checked(wheel, tensorrt=11)) == {("TensorRT 11",): "note"}


@pytest.mark.parametrize(("version", "severity"), [("1.21.0", "note"), ("1.20.0", "error")])
def test_the_jar_moves_to_toolset_14_40(tmp_path, version, severity):
    old = ort_jar(tmp_path, "1.16.3", "win-x64")
    core = pe("onnxruntime.dll", imports=["MSVCP140.dll"], linker="14.40", signer=SIGNER)
    report = checked(ort_jar(tmp_path, version, "win-x64", changes={"onnxruntime.dll": core}), against=old)
    assert losses(report) == {("MSVC 14.40",): severity}
    assert "JDK" in of("regression", report)[0].message


def test_a_toolset_that_rises_past_no_step_is_no_loss(tmp_path):
    old = ort_jar(tmp_path, "1.21.0", "win-x64")
    core = pe("onnxruntime.dll", imports=["MSVCP140.dll"], linker="14.50", signer=SIGNER)
    assert losses(checked(ort_jar(tmp_path, "1.22.0", "win-x64", changes={"onnxruntime.dll": core}), against=old)) == {}


@pytest.mark.parametrize(("tag", "severity"), [("2_28", "note"), ("2_34", "error")])
def test_a_wheels_tag_is_a_floor_and_announces_nothing(tmp_path, tag, severity):
    old = ort_wheel(tmp_path, "1.22.0", platform_tag="manylinux_2_27_x86_64")
    new = ort_wheel(tmp_path, "1.23.0", platform_tag=f"manylinux_{tag}_x86_64")
    subject = f"glibc {tag.replace('_', '.')}"
    assert losses(checked(new, against=old)) == {(subject,): severity}
    assert losses(checked(new, against=old, glibc="2.34")) == {(subject,): "note"}
    assert losses(checked(old, against=new)) == {}


def test_a_higher_macos_floor(tmp_path):
    old = ort_jar(tmp_path, "1.23.0", "osx-arm64")
    assert losses(checked(ort_jar(tmp_path, "1.24.1", "osx-arm64"), against=old)) == {("macOS 14.0",): "note"}
    core = macho("libonnxruntime.dylib", arch="arm64", minimum_os="15.0")
    raised = ort_jar(tmp_path, "1.24.2", "osx-arm64", changes={"libonnxruntime.dylib": core})
    assert losses(checked(raised, against=old)) == {("macOS 15.0",): "error"}


def test_a_provider_that_is_gone(tmp_path):
    old = ort_wheel(tmp_path, "1.22.0", cuda=12)
    assert losses(checked(ort_wheel(tmp_path, "1.23.0", cuda=12, tensorrt=0), against=old)) == {
        ("provider:tensorrt",): "error"
    }


def test_a_provider_that_is_gone_from_the_core(tmp_path):
    core = Build("win-x64", "1.22.0", flavour="directml").core()
    old = ort_nupkg(tmp_path, "1.22.0", changes={"onnxruntime.dll": core})
    assert losses(checked(ort_nupkg(tmp_path, "1.23.0"), against=old)) == {("provider:directml",): "error"}


def test_a_declared_cuda_move_announces_only_the_gpus_that_it_cannot_build_for(tmp_path):
    before = fatbin(["sm_60", "sm_70", "sm_75", "sm_80", "sm_90"], containers=2)
    old = ort_wheel(tmp_path, "1.26.0", cuda=12, gpu=before)
    new = ort_wheel(tmp_path, "1.27.0", cuda=13, gpu=fatbin(["sm_80", "sm_90"], containers=2))
    assert losses(checked(new, against=old)) == {
        ("CUDA 13",): "note",
        ("sm_60", "sm_61", "sm_70"): "note",
        ("sm_75",): "error",
    }


def test_a_major_that_nothing_declares_and_one_that_contradicts_its_declaration(tmp_path):
    old = ort_jar(tmp_path, "1.28.0", cuda=12)
    assert losses(checked(ort_jar(tmp_path, "1.29.0", cuda=13), against=old)) == {("CUDA 13",): "error"}
    report = checked(ort_jar(tmp_path, "1.29.0", cuda=13), against=old, cuda=12)
    assert (losses(report), len(of("cuda-major", report)) > 0) == ({}, True)


def test_an_archive_is_compared_with_the_one_for_its_cuda(tmp_path):
    ort_archive(tmp_path / "old", "1.26.0", infix="gpu", cuda=12)
    ort_archive(tmp_path / "old", "1.26.0", infix="gpu_cuda13", cuda=13, gpu=WINDOWS_1_32)
    for cuda in (12, 13):
        ort_archive(tmp_path / "new", "1.27.0", infix=f"gpu_cuda{cuda}", cuda=cuda, gpu=WINDOWS_1_32)
    findings = of("regression", checked(tmp_path / "new", against=tmp_path / "old"))
    assert {finding.package for finding in findings} == {"onnxruntime-gpu_cuda12"}


def test_a_jump_in_size_is_told_once_for_a_file(tmp_path):
    old = ort_jar(tmp_path, "1.22.0", "linux-x64", "win-x64")
    new = ort_jar(tmp_path, "1.23.0", "linux-x64", "win-x64", changes={"model.bin": random.randbytes(6_000_000)})
    assert [finding.subjects for finding in of("regression", checked(new, against=old))] == [("size",)]
    assert not load_policy().sizes.is_jump(200_000_000, 290_000_000)
    assert not load_policy().sizes.is_jump(0, 290_000_000)


@pytest.mark.parametrize(("requires", "severity"), [(">=3.11", "note"), (">=3.10", "error"), ("", "error")])
def test_a_python_is_lost_only_by_a_whole_release(tmp_path, requires, severity):
    # After every release of the packed catalogue, whose Pythons would add to those of the listing.
    for python in ("3.10", "3.11"):
        ort_wheel(tmp_path, "1.40.0", python=python)
    wheel = ort_wheel(tmp_path, "1.41.0", requires_python=requires)
    assert losses_but_parts(audited("1.41.0", tmp_path, "pypi")) == {("3.10",): severity}
    assert losses_but_parts(audited("1.41.0", tmp_path, "pypi", pythons=["3.11"])) == {}
    feed = {"urls": {"pypi": str(tmp_path)}, "against": "previous"}
    assert losses_but_parts(checked(wheel, **feed)) == {}
    assert losses_but_parts(checked(wheel, release="1.41.0", **feed)) == {("3.10",): severity}


def test_lost_pythons_are_one_finding_and_the_announced_ones_another(tmp_path):
    for python in ("3.10", "3.11", "3.12", "3.13"):
        ort_wheel(tmp_path, "1.40.0", python=python)
    ort_wheel(tmp_path, "1.41.0", requires_python=">=3.11")
    report = audited("1.41.0", tmp_path, "pypi", packages=["onnxruntime"], platforms=["linux-x64"])
    assert losses_but_parts(report) == {("3.10",): "note", ("3.12", "3.13"): "error"}
    # The wheel that is there has lost nothing.
    report = audited("1.41.0", tmp_path, "pypi", packages=["onnxruntime"], platforms=["linux-x64"], against="previous")
    assert [(row.platform, row.rules) for row in rows_of(report) if "regression" in row.rules] == [
        ("-", ["regression"])
    ]


def test_a_python_that_one_platform_lacks_is_only_a_hole_in_the_grid(tmp_path):
    for version, platform in [("1.40.0", "linux-x64"), ("1.40.0", "win-x64"), ("1.41.0", "linux-x64")]:
        ort_wheel(tmp_path, version, platform, "3.10", requires_python=">=3.10")
    for platform in ("linux-x64", "win-x64"):
        ort_wheel(tmp_path, "1.41.0", platform, "3.11", requires_python=">=3.10")
    report = audited("1.41.0", tmp_path, "pypi")
    assert (losses_but_parts(report), of("platform-gap", report)[0].subjects) == ({}, ("3.10 win-x64",))


def test_what_quick_left_unread_is_not_lost(server, tmp_path):
    kernels = fatbin(["sm_75"], containers=2, payload=random.randbytes(3_000_000))
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.32.0", "win-x64", cuda=13, gpu=kernels)])
    options = {"channels": ["pypi"], "urls": {"pypi": url}, "pythons": ["3.11"], "cache": False}
    quick = audit("1.32.0", Options(quick=True, **options))
    assert losses_but_parts(quick) == {}
    assert {each.code for each in quick.skipped if each.rule == "regression"} == {"quick"}
    assert ("sm_80",) in losses(audit("1.32.0", Options(**options)))


def test_a_waiver_can_name_one_lost_gpu(tmp_path):
    old = ort_wheel(tmp_path, "1.31.1", cuda=13)
    new = ort_wheel(tmp_path, "1.32.0", cuda=13, gpu=WINDOWS_1_32)
    waiver = config(waivers=[{"rule": "regression", "gpu": "b200", "reason": "announced"}])
    findings = of("regression", checked(new, against=old, config=waiver))
    assert {each.subjects: each.waived for each in findings} == {("sm_90",): False, ("sm_100",): True, ("PTX",): False}


def test_a_configured_severity_leaves_a_declared_loss_a_note(tmp_path):
    old = ort_wheel(tmp_path, "1.32.0", cuda=13)
    new = ort_wheel(tmp_path, "1.33.0", cuda=13, tensorrt=11)
    strict = {"against": old, "config": config(severities={"regression": "error"})}
    silent, declared = checked(new, **strict), checked(new, tensorrt=11, **strict)
    assert (losses(silent), silent.verdict) == ({("TensorRT 11",): "error"}, "fail")
    assert (losses(declared), declared.verdict) == ({("TensorRT 11",): "note"}, "pass")


def test_a_file_may_grow_with_its_platforms(tmp_path):
    old = ort_jar(tmp_path, "1.24.1", "linux-x64", changes={"a.bin": random.randbytes(5_000_000)})
    new = ort_jar(tmp_path, "1.24.2", "linux-x64", "osx-arm64", changes={"a.bin": random.randbytes(11_000_000)})
    assert losses(checked(new, against=old)) == {}


@pytest.mark.parametrize(("calls", "expected"), [("_Mtx_init_in_situ", {}), ("_Mtx_lock", {("MSVC 14.40",): "error"})])
def test_a_new_toolset_that_opts_out_of_the_new_mutex_is_no_loss(tmp_path, calls, expected):
    core = pe(
        "onnxruntime.dll", imports=["MSVCP140.dll"], functions={"MSVCP140.dll": calls}, linker="14.40", signer=SIGNER
    )
    new = ort_jar(tmp_path, "1.20.0", "win-x64", changes={"onnxruntime.dll": core})
    assert losses(checked(new, against=ort_jar(tmp_path, "1.18.0", "win-x64"))) == expected


def test_a_loss_that_ort_announced_is_a_note_and_lifts_no_requirement(tmp_path):
    ort_wheel(tmp_path, "1.20.0", python="3.10")
    narrowed = {"packages": ["onnxruntime"], "platforms": ["linux-x64"], "pythons": ["3.9", "3.10"]}
    required = config(require={"artifacts": [{"package": "onnxruntime", "pythons": ["3.9"]}]})
    report = audited("1.20.0", tmp_path, "pypi", config=required, **narrowed)
    assert {each.subjects: each.severity for each in of("regression", report)}["3.9",] == "note"
    assert of("artifact-missing", report)[0].severity == "error"
