"""Which earlier release an audit is compared with, and where it is found.

The packed catalogue starts with 1.16, so a stand-in of an older version has only stand-ins before it.
"""

from dataclasses import replace

import pytest

from auditor import Options, audit, check, load_report, render
from auditor.choose.store import update_file
from auditor.errors import UsageError
from auditor.pipeline.earlier import losses_against
from auditor.pipeline.published import audit_published
from auditor.pipeline.run import Run
from fixtures.builds import NUGET_ID, ort_archive, ort_gpu_meta, ort_jar, ort_nupkg, ort_wheel
from fixtures.libraries import elf, fatbin, pe
from tests.support import feeds
from tests.support.judging import audited, checked, config, of
from tests.support.server import status

NO_H100 = fatbin(["sm_75", "sm_80", "sm_100"], ["sm_100"], containers=2)
NO_H100_OR_PTX = fatbin(["sm_75", "sm_80", "sm_100", "sm_120"], containers=2)


def lost(report):
    findings = [*of("regression", report), *of("platform-gap", report)]
    # A stand-in also lacks the parts of the catalogue's last release, whose subjects start with their kind.
    return sorted(subject for finding in findings for subject in finding.subjects if ":" not in subject)


def on(channel, url, **more):
    return Options(channels=[channel], urls={channel: url}, **more)


@pytest.fixture
def kept(tmp_path):
    """Writes a catalogue of these reports, as a scan keeps one."""

    def write(*reports):
        update_file(tmp_path / "kept.json", reports, [])
        return tmp_path / "kept.json"

    return write


@pytest.fixture
def candidate(tmp_path):
    return lambda version: ort_wheel(tmp_path / "dist", version, requires_python=">=3.11", cuda=13, gpu=NO_H100)


def test_a_mirror_with_one_python_does_not_hide_the_others(server, tmp_path, candidate):
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.31.1", cuda=13), candidate("1.32.0")])
    report = audit("1.32.0", on("pypi", url))
    assert report.compared_with == ("1.31.1 (pypi, from the catalogue)",)
    assert "3.13" in lost(report)


@pytest.mark.parametrize("cache", [True, False])
def test_check_takes_the_last_release_from_the_catalogue_and_asks_nobody(server, tmp_path, candidate, cache):
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.32.0", cuda=13)])
    report = check(candidate("1.32.1"), Options(urls={"pypi": url}, cache=cache))
    assert (lost(report), report.compared_with) == (["sm_90"], ("1.32.0 (pypi, from the catalogue)",))
    assert not server.requests()


def test_what_was_checked_or_audited_before_is_not_remembered_as_a_release(server, tmp_path, candidate):
    # The packed catalogue has no release of this feed.
    feed = "pypi-cuda-13"
    earlier = ort_wheel(tmp_path / "staging", "1.40.0", cuda=13)
    check(earlier, Options(channels=[feed]))
    for url in (str(earlier.parent), feeds.pypi(server, [earlier])):
        assert audit("1.40.0", on(feed, url)).artifacts
    report = check(candidate("1.41.0"), Options(channels=[feed]))
    assert (lost(report), report.compared_with) == ([], ())
    assert {each.code for each in report.skipped if each.rule == "regression"} == {"no-previous"}


@pytest.mark.parametrize(("withdrawn", "before", "losses"), [([], "1.14.0", ["win-x64"]), (["1.14.0"], "1.13.0", [])])
def test_a_release_that_was_withdrawn_is_passed_over(server, tmp_path, withdrawn, before, losses):
    wheels = [ort_wheel(tmp_path, version) for version in ("1.13.0", "1.14.0", "1.15.0")]
    url = feeds.pypi(server, [*wheels, ort_wheel(tmp_path, "1.14.0", "win-x64")], withdrawn=withdrawn)
    report = audit("1.15.0", on("pypi", url))
    assert (lost(report), report.compared_with) == (losses, (f"{before} (pypi, from the channel's listing)",))


@pytest.mark.parametrize(
    ("version", "before"),
    [("1.42.0", "1.41.0"), ("1.40.2", "1.40.1"), ("1.41.0", "1.40.1"), ("1.42.0rc2", "1.41.0"), ("1.40.1", None)],
)
def test_the_newest_earlier_stable_release_is_taken(tmp_path, kept, candidate, version, before):
    folder = tmp_path / "index"
    catalogue = kept(*(check(ort_wheel(folder, each, cuda=13)) for each in ("1.40.1", "1.41.0", "1.42.0rc1")))
    expected = (f"{before} (pypi, given by --against)",) if before else ()
    assert check(candidate(version), Options(against=catalogue)).compared_with == expected
    # Where a folder has no earlier release, a later one is taken to be meant.
    if before:
        assert check(candidate(version), Options(against=folder)).compared_with == expected


def test_a_nightly_is_compared_with_the_channel_that_it_follows_and_a_side_feed_is_not(candidate):
    assert lost(check(candidate("1.32.1.dev20270101001"), Options(channels=["pypi-nightly"]))) == ["sm_90"]
    assert lost(check(candidate("1.32.1"), Options(channels=["pypi-cuda-13"]))) == []


@pytest.mark.parametrize("options", [{"against": "none"}, {"against": " None"}, {"self_built": True}])
def test_it_can_be_turned_off(candidate, options):
    assert check(candidate("1.41.0")).compared_with
    report = check(candidate("1.41.0"), Options(**options))
    assert (lost(report), report.compared_with) == ([], ())


def test_against_overrides_and_takes_a_saved_report(candidate, tmp_path):
    saved = tmp_path / "old.json"
    saved.write_text(render(check(candidate("1.30.0")), "json"))
    report = check(candidate("1.41.0"), Options(against=saved))
    assert (lost(report), report.compared_with) == ([], ("1.30.0 (pypi, given by --against)",))
    with pytest.raises(UsageError, match="'none'"):
        check(candidate("1.41.0"), Options(against="nothing"))


def test_each_product_has_its_own_line_of_versions(tmp_path):
    for version, platform in [("1.24.4", "win-x64"), ("1.24.4", "win-arm64"), ("2.0.0", "win-arm64")]:
        ort_wheel(tmp_path, version, platform, name="onnxruntime-qnn")
    report = audited("2.0.0", tmp_path, "pypi", product="ep-qnn")
    assert (lost(report), report.compared_with) == ([], ())


@pytest.mark.parametrize(("channel", "make"), [("pypi", ort_wheel), ("github", ort_archive)])
def test_the_listing_shows_a_lost_platform_with_no_download(server, tmp_path, channel, make):
    old = [make(tmp_path, "1.14.0", platform) for platform in ("linux-x64", "win-x64")]
    report = audit("1.15.0", on(channel, getattr(feeds, channel)(server, [*old, make(tmp_path, "1.15.0")])))
    assert (lost(report), report.compared_with) == (["win-x64"], (f"1.14.0 ({channel}, from the channel's listing)",))
    assert not server.requests(*(path.name for path in old))


def test_a_listing_that_fails_is_a_problem(server, tmp_path, waits):
    url = feeds.github(server, [ort_archive(tmp_path, "1.14.0", "win-x64"), ort_archive(tmp_path, "1.15.0")])
    server.always("/releases", status(500))
    report = audit("1.15.0", on("github", url))
    assert (report.verdict, report.compared_with, len(report.artifacts)) == ("incomplete", (), 1)
    assert [problem.subject for problem in report.problems] == ["the release before 1.15.0 (github)"]


def test_a_partial_release_neither_loses_platforms_nor_hides_a_loss(tmp_path):
    for version, platform in [("1.14.0", "linux-x64"), ("1.14.0", "win-x64"), ("1.14.1", "linux-x64")]:
        ort_wheel(tmp_path, version, platform)
    ort_wheel(tmp_path, "1.15.0")
    assert lost(audited("1.14.1", tmp_path, "pypi")) == []
    assert lost(audited("1.15.0", tmp_path, "pypi")) == ["win-x64"]


def test_some_wheels_lose_nothing_unless_they_are_the_whole_release(tmp_path):
    wheels = [ort_wheel(tmp_path, "1.33.0", python=each, requires_python=">=3.11") for each in ("3.11", "3.12")]
    assert lost(checked(*wheels)) == []
    stray = ort_wheel(tmp_path, "1.31.1", requires_python=">=3.11")
    report = checked(*wheels, stray, release="1.33.0")
    assert {"osx-arm64", "win-x64", "3.13"} <= set(lost(report))
    assert {each.version for each in of("regression", report) + of("platform-gap", report)} == {"1.33.0"}


def test_one_part_of_the_gpu_package_does_not_lose_the_other(tmp_path, kept):
    for version in ("1.22.0", "1.23.0"):
        ort_gpu_meta(tmp_path, version)
        for platform in ("linux-x64", "win-x64"):
            part = ort_nupkg(tmp_path, version, platform, cuda=12)
    assert lost(checked(part, against="1.22.0", urls={"nuget": str(tmp_path)})) == []
    catalogue = kept(audit("1.22.0", on("nuget", str(tmp_path))))
    report = audit("1.23.0", on("nuget", str(tmp_path), packages=[f"{NUGET_ID}.Gpu.Windows"], against=catalogue))
    assert (lost(report), report.compared_with) == ([], ("1.22.0 (nuget, given by --against)",))


def test_a_drop_in_the_configuration_makes_a_lost_platform_a_note(tmp_path):
    old, new = ort_jar(tmp_path, "1.22.0", "linux-x64", "win-x64", "osx-arm64"), ort_jar(tmp_path, "1.23.0")
    dropped = config(dropped=[{"package": "onnxruntime", "since": "1.23", "platforms": ["osx"]}])
    findings = of("platform-gap", checked(new, against=old, config=dropped))
    assert {each.subjects: each.severity for each in findings} == {("osx-arm64",): "note", ("win-x64",): "error"}


@pytest.mark.parametrize(("gpu", "also_in", "new"), [(NO_H100, "1.40.0", False), (NO_H100_OR_PTX, "", True)])
def test_a_warning_that_the_last_release_had_too_unless_it_has_grown(tmp_path, gpu, also_in, new):
    old = ort_wheel(tmp_path, "1.40.0", cuda=13, gpu=NO_H100)
    [finding] = of("gpu-coverage", checked(ort_wheel(tmp_path, "1.41.0", cuda=13, gpu=gpu), against=old))
    assert (finding.also_in, finding.new) == (also_in, new)


def test_a_warning_in_another_library_is_new(tmp_path):
    def unsigned(version, *names):
        return ort_nupkg(tmp_path, version, changes={name: pe(name, version=version) for name in names})

    old = unsigned("1.22.0", "onnxruntime.dll")
    report = checked(unsigned("1.23.0", "onnxruntime.dll", "onnxruntime_providers_shared.dll"), against=old)
    assert [finding.also_in for finding in of("unsigned", report)] == ["1.22.0", ""]


def test_a_scan_hands_in_its_own_earlier_releases(server, tmp_path):
    wheels = [ort_wheel(tmp_path, "1.40.0", cuda=13), ort_wheel(tmp_path, "1.41.0", cuda=13, gpu=NO_H100)]
    with Run(on("pypi", feeds.pypi(server, wheels))) as run:
        first = audit_published(run, "1.40.0", earlier=[])
        second = audit_published(run, "1.41.0", earlier=[first])
        assert (lost(second), second.compared_with) == (["sm_90"], ("1.40.0 (pypi, from this scan)",))
        assert audit_published(run, "1.41.0", earlier=[]).compared_with == ()
        assert [each.subjects for each in losses_against(run, second, first)] == [("sm_90",)]
        assert losses_against(run, first, second) == []


def test_a_file_that_was_read_in_part_is_neither_a_loss_nor_a_measure(tmp_path):
    old = ort_wheel(tmp_path, "1.40.0", cuda=13)
    broken = ort_wheel(tmp_path, "1.41.0", cuda=13, changes={"libonnxruntime_providers_tensorrt.so": b"\x7fELF\x02"})
    assert lost(checked(broken, against=old)) == []
    report = checked(old)
    partly = replace(report, artifacts=tuple(replace(each, complete=False) for each in report.artifacts))
    (tmp_path / "old.json").write_text(render(partly, "json"))
    assert not load_report(tmp_path / "old.json").artifacts[0].complete
    assert lost(checked(ort_wheel(tmp_path, "1.42.0", cuda=13, gpu=NO_H100), against=tmp_path / "old.json")) == []


def test_against_takes_the_catalogue_that_a_scan_keeps(tmp_path, kept, candidate):
    releases = [ort_wheel(tmp_path, "1.40.0", platform, cuda=13) for platform in ("linux-x64", "win-x64")]
    catalogue = kept(check(releases), check(candidate("1.42.0")))
    report = checked(candidate("1.41.0"), against=catalogue)
    assert (lost(report), report.compared_with) == (["sm_90"], ("1.40.0 (pypi, given by --against)",))


def test_a_patch_that_left_a_platform_out_does_not_hide_its_loss_from_the_next_series(server, tmp_path):
    versions = ("1.13.0", "1.13.1", "1.13.2", "1.14.0rc1", "1.14.0")
    wheels = [ort_wheel(tmp_path, "1.13.0", "win-x64"), *(ort_wheel(tmp_path, version) for version in versions)]
    options = on("pypi", feeds.pypi(server, wheels))
    assert [lost(audit(version, options)) for version in versions] == [[], ["win-x64"], [], [], ["win-x64"]]


def test_two_libraries_that_name_no_package_are_compared(tmp_path):
    for name, glibc in (("old.so", "2.17"), ("new.so", "2.34")):
        (tmp_path / name).write_bytes(elf("libonnxruntime.so", symbols={f"GLIBC_{glibc}": ["logf"]}))
    report = checked(tmp_path / "new.so", against=tmp_path / "old.so", self_built=True)
    assert (lost(report), report.compared_with) == (["glibc 2.34"], ("old.so (no channel, given by --against)",))
