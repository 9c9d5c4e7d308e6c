"""Which earlier release an audit is compared with, and where it is found."""

from dataclasses import replace

import pytest

from auditor import Options, audit, check, load_report, render
from auditor.catalogue.store import update_file
from auditor.errors import UsageError
from auditor.pipeline.previous import losses_against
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
    return sorted(subject for finding in findings for subject in finding.subjects)


def on(channel, url, **more):
    return Options(channels=[channel], urls={channel: url}, **more)


@pytest.fixture
def publish(server, tmp_path):
    """Audits a release on a server, which leaves it in the cache."""

    def run(version, withdrawn=(), **options):
        url = feeds.pypi(server, [ort_wheel(tmp_path / "index", version, cuda=13)], withdrawn=withdrawn)
        return audit(version, on("pypi", url, **options))

    return run


@pytest.fixture
def candidate(tmp_path):
    return lambda version: ort_wheel(tmp_path / "dist", version, cuda=13, gpu=NO_H100)


def test_a_mirror_with_one_python_does_not_hide_the_others(publish, candidate):
    publish("1.31.1")
    report = check(candidate("1.32.0"), Options(release="1.32.0"))
    assert report.compared_with == ("1.31.1 (pypi, from the cache)",)
    assert "3.13" in lost(report)


def test_a_published_release_is_remembered_and_check_asks_nobody(server, publish, candidate):
    publish("1.40.0")
    asked = len(server.requests())
    report = check(candidate("1.41.0"), Options(urls={"pypi": f"{server.url}/pypi"}))
    assert (lost(report), report.compared_with) == (["sm_90"], ("1.40.0 (pypi, from the cache)",))
    assert len(server.requests()) == asked
    assert check(candidate("1.41.0"), Options(cache=False)).compared_with == ()


def test_a_candidate_that_was_only_checked_is_no_release(tmp_path, candidate):
    check(ort_wheel(tmp_path / "staging", "1.40.0", cuda=13))
    audit("1.40.0", on("pypi", str(tmp_path / "staging")))
    report = check(candidate("1.41.0"))
    assert (lost(report), report.compared_with) == ([], ())
    assert {each.code for each in report.skipped if each.rule == "regression"} == {"no-previous"}


def test_a_release_that_was_withdrawn_is_forgotten(publish, candidate):
    publish("1.40.0")
    publish("1.40.0", withdrawn=["1.40.0"])
    assert check(candidate("1.41.0")).compared_with == ()


@pytest.mark.parametrize(
    ("version", "before"),
    [("1.42.0", "1.41.0"), ("1.40.2", "1.40.1"), ("1.41.0", "1.40.1"), ("1.42.0rc2", "1.41.0"), ("1.40.1", None)],
)
def test_the_newest_earlier_stable_release_is_taken(publish, candidate, version, before):
    for published in ("1.40.1", "1.41.0", "1.42.0rc1"):
        publish(published)
    expected = (f"{before} (pypi, from the cache)",) if before else ()
    assert check(candidate(version)).compared_with == expected


def test_a_nightly_is_compared_with_the_channel_that_it_follows_and_a_side_feed_is_not(publish, candidate):
    publish("1.40.0")
    assert lost(check(candidate("1.41.0.dev20270101001"), Options(channels=["pypi-nightly"]))) == ["sm_90"]
    assert lost(check(candidate("1.41.0"), Options(channels=["pypi-cuda-13"]))) == []


@pytest.mark.parametrize("options", [{"against": "none"}, {"against": " None"}, {"self_built": True}])
def test_it_can_be_turned_off(publish, candidate, options):
    publish("1.40.0")
    report = check(candidate("1.41.0"), Options(**options))
    assert (lost(report), report.compared_with) == ([], ())


def test_against_overrides_and_takes_a_saved_report(publish, candidate, tmp_path):
    publish("1.40.0")
    saved = tmp_path / "old.json"
    saved.write_text(render(check(candidate("1.39.0")), "json"))
    report = check(candidate("1.41.0"), Options(against=saved))
    assert (lost(report), report.compared_with) == ([], ("1.39.0 (pypi, given by --against)",))
    with pytest.raises(UsageError, match="'none'"):
        check(candidate("1.41.0"), Options(against="nothing"))


def test_each_product_has_its_own_line_of_versions(tmp_path):
    for version, platform in [("1.24.4", "win-x64"), ("1.24.4", "win-arm64"), ("2.0.0", "win-arm64")]:
        ort_wheel(tmp_path, version, platform, name="onnxruntime-qnn")
    report = audited("2.0.0", tmp_path, "pypi", product="ep-qnn")
    assert (lost(report), report.compared_with) == ([], ())


@pytest.mark.parametrize(("channel", "make"), [("pypi", ort_wheel), ("github", ort_archive)])
def test_the_listing_shows_a_lost_platform_with_no_download(server, tmp_path, channel, make):
    old = [make(tmp_path, "1.22.0", platform) for platform in ("linux-x64", "win-x64")]
    report = audit("1.23.0", on(channel, getattr(feeds, channel)(server, [*old, make(tmp_path, "1.23.0")])))
    assert (lost(report), report.compared_with) == (["win-x64"], (f"1.22.0 ({channel}, from the channel's listing)",))
    assert not server.requests(*(path.name for path in old))


def test_a_listing_that_fails_is_no_problem(server, tmp_path, waits):
    url = feeds.github(server, [ort_archive(tmp_path, "1.22.0", "win-x64"), ort_archive(tmp_path, "1.23.0")])
    server.always("/releases", status(500))
    report = audit("1.23.0", on("github", url))
    assert (report.verdict, report.compared_with) == ("pass", ())


def test_a_partial_release_neither_loses_platforms_nor_hides_a_loss(tmp_path):
    for version, platform in [("1.20.1", "linux-x64"), ("1.20.1", "win-x64"), ("1.20.2", "linux-x64")]:
        ort_wheel(tmp_path, version, platform)
    ort_wheel(tmp_path, "1.21.0")
    assert lost(audited("1.20.2", tmp_path, "pypi")) == []
    assert lost(audited("1.21.0", tmp_path, "pypi")) == ["win-x64"]


def test_some_wheels_lose_nothing_unless_they_are_the_whole_release(tmp_path):
    wheels = [ort_wheel(tmp_path, "1.33.0", python=each, requires_python=">=3.11") for each in ("3.11", "3.12")]
    assert lost(checked(*wheels)) == []
    stray = ort_wheel(tmp_path, "1.31.1", requires_python=">=3.11")
    report = checked(*wheels, stray, release="1.33.0")
    assert {"osx-arm64", "win-x64", "3.13"} <= set(lost(report))
    assert {each.version for each in of("regression", report) + of("platform-gap", report)} == {"1.33.0"}


def test_one_part_of_the_gpu_package_does_not_lose_the_other(tmp_path):
    for version in ("1.22.0", "1.23.0"):
        ort_gpu_meta(tmp_path, version)
        for platform in ("linux-x64", "win-x64"):
            part = ort_nupkg(tmp_path, version, platform, cuda=12)
    assert lost(checked(part, against="1.22.0", urls={"nuget": str(tmp_path)})) == []
    audit("1.22.0", on("nuget", str(tmp_path)))
    report = audit("1.23.0", on("nuget", str(tmp_path), packages=[f"{NUGET_ID}.Gpu.Windows"]))
    assert (lost(report), report.compared_with) == ([], ("1.22.0 (nuget, from the cache)",))


def test_a_drop_in_the_configuration_makes_a_lost_platform_a_note(tmp_path):
    old, new = ort_jar(tmp_path, "1.22.0", "linux-x64", "win-x64", "osx-arm64"), ort_jar(tmp_path, "1.23.0")
    dropped = config(dropped=[{"package": "onnxruntime", "since": "1.23", "platforms": ["osx"]}])
    findings = of("platform-gap", checked(new, against=old, config=dropped))
    assert {each.subjects: each.severity for each in findings} == {("osx-arm64",): "note", ("win-x64",): "warning"}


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


def test_against_takes_the_catalogue_that_a_scan_keeps(tmp_path, candidate):
    releases = [ort_wheel(tmp_path, "1.40.0", platform, cuda=13) for platform in ("linux-x64", "win-x64")]
    update_file(tmp_path / "kept.json", [check(releases), check(candidate("1.42.0"))], [])
    report = checked(candidate("1.41.0"), against=tmp_path / "kept.json")
    assert (lost(report), report.compared_with) == (["sm_90"], ("1.40.0 (pypi, given by --against)",))


def test_a_patch_that_left_a_platform_out_does_not_hide_its_loss_from_the_next_series(server, tmp_path):
    versions = ("1.40.0", "1.40.1", "1.40.2", "1.41.0rc1", "1.41.0")
    wheels = [ort_wheel(tmp_path, "1.40.0", "win-x64"), *(ort_wheel(tmp_path, version) for version in versions)]
    options = on("pypi", feeds.pypi(server, wheels))
    assert [lost(audit(version, options)) for version in versions] == [[], ["win-x64"], [], [], ["win-x64"]]


def test_two_libraries_that_name_no_package_are_compared(tmp_path):
    for name, glibc in (("old.so", "2.17"), ("new.so", "2.34")):
        (tmp_path / name).write_bytes(elf("libonnxruntime.so", symbols={f"GLIBC_{glibc}": ["logf"]}))
    report = checked(tmp_path / "new.so", against=tmp_path / "old.so", self_built=True)
    assert (lost(report), report.compared_with) == (["glibc 2.34"], ("old.so (no channel, given by --against)",))
