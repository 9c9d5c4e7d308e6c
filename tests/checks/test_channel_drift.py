from fixtures.builds import (
    ort_archive,
    ort_jar,
    ort_nupkg,
    ort_wheel,
)
from tests.support.judging import found


def drifts(folder):
    return [(each.channel, each.severity, each.found) for each in found("channel-drift", folder)]


def test_the_odd_one_out_gets_the_warning_and_a_declared_difference_a_note(tmp_path):
    ort_nupkg(tmp_path, "1.18.0", "win-x64", cuda=12)
    ort_archive(tmp_path, "1.18.0", "win-x64", cuda=11)
    ort_jar(tmp_path, "1.18.0", cuda=12)
    assert drifts(tmp_path) == [("nuget", "warning", "CUDA 12"), ("maven", "note", "CUDA 12")]


def test_platforms_of_one_channel(tmp_path):
    ort_wheel(tmp_path, "1.22.0", "win-x64", cuda=11)
    ort_wheel(tmp_path, "1.22.0", "linux-x64", cuda=12)
    assert drifts(tmp_path) == [("pypi", "warning", "CUDA 11")]


def test_an_undeclared_difference_is_a_warning(tmp_path):
    ort_wheel(tmp_path, "1.29.0", cuda=13)
    ort_jar(tmp_path, "1.29.0", cuda=12)
    assert drifts(tmp_path) == [("maven", "warning", "CUDA 12")]


def test_builds_named_for_a_major_and_other_versions_do_not_drift(tmp_path):
    ort_archive(tmp_path, "1.18.0", cuda=11)
    ort_archive(tmp_path, "1.18.0", infix="gpu-cuda12", cuda=12)
    ort_wheel(tmp_path, "1.22.0", cuda=12)
    assert drifts(tmp_path) == []
