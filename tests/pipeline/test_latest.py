"""Channels that lag, versions that were withdrawn, nightlies, stray assets, and the products beside ORT."""

import pytest

from auditor import Options, UsageError, audit
from fixtures import packages
from fixtures.builds import HEALTHY_GPU_CODE, NUGET_ID, ort_archive, ort_npm, ort_nupkg, ort_wheel
from fixtures.libraries import elf
from tests.support import feeds
from tests.support.judging import checked, config, of

PLUGIN = "libonnxruntime_providers_cuda_plugin.so"


def with_defaults(version, urls, dropped=(), **options):
    """Only these channels are default ones, so that no real address is asked."""
    others = {name: {"default": False} for name in ("nuget", "pypi", "github", "maven", "npm") if name not in urls}
    return audit(version, Options(urls=urls, config=config(channels=others, dropped=list(dropped)), **options))


def on_linux(version, urls, **options):
    """For a release that has only CPU packages for linux-x64."""
    return with_defaults(
        version, urls, [{"package": "onnxruntime-gpu"}], platforms=["linux-x64"], against="none", **options
    )


def named(version, channel, url, **options):
    return audit(version, Options(channels=[channel], urls={channel: url}, **options))


def read(report):
    return sorted((artifact.package, artifact.version) for artifact in report.artifacts)


@pytest.mark.parametrize("version", ["latest", "1.26.0"])
def test_a_default_channel_that_lags_is_a_warning_and_a_named_one_is_not(server, tmp_path, version):
    urls = {
        "pypi": feeds.pypi(server, [ort_wheel(tmp_path, each) for each in ("1.25.0", "1.26.0")]),
        "npm": feeds.npm(server, [ort_npm(tmp_path, "1.25.0")]),
    }
    report = on_linux(version, urls)
    [gap] = [finding for finding in of("platform-gap", report) if finding.channel == "npm"]
    assert (report.exit_code, gap.severity, read(report)) == (0, "warning", [("onnxruntime", "1.26.0")])
    assert on_linux(version, urls, channels=["pypi", "npm"]).exit_code == 3
    assert on_linux("1.27.0", urls).exit_code == 3


def test_a_default_channel_with_no_version_at_all_does_not_lag(server, tmp_path):
    urls = {"pypi": feeds.pypi(server, [ort_wheel(tmp_path, "1.26.0")]), "npm": feeds.npm(server, [])}
    assert [on_linux(version, urls).exit_code for version in ("latest", "1.26.0")] == [3, 3]


@pytest.mark.parametrize("version", ["latest", "1.26.0"])
def test_a_repository_that_answers_404(server, version):
    [problem] = named(version, "github", f"{server.url}/repos/example/gone").problems
    assert "since 2026-11-17" in problem.reason and "--channel nuget,pypi,maven,npm" in problem.reason


def test_each_package_has_its_own_newest_nightly(server, tmp_path):
    files = [ort_wheel(tmp_path, f"1.27.0.dev2026061200{build}") for build in (4, 5)]
    files += [ort_wheel(tmp_path, f"1.27.0.dev2026061200{build}", cuda=12) for build in (2, 3)]
    files += [ort_wheel(tmp_path, "1.20.0.dev20240101001", "win-x64", name="onnxruntime-directml")]
    report = named("latest", "pypi-nightly", feeds.pypi(server, files))
    assert read(report) == [("onnxruntime", "1.27.0.dev20260612005"), ("onnxruntime-gpu", "1.27.0.dev20260612003")]
    assert of("cuda-major", report) and not report.problems


@pytest.mark.parametrize(
    ("channel", "make", "word"),
    [("pypi", ort_wheel, "yanked"), ("nuget", ort_nupkg, "unlisted"), ("npm", ort_npm, "deprecated")],
)
def test_latest_passes_over_a_withdrawn_version(server, tmp_path, channel, make, word):
    files = [make(tmp_path, version) for version in ("1.25.0", "1.26.0")]
    url = getattr(feeds, channel)(server, files, withdrawn=["1.26.0"])
    assert [version for _, version in read(named("latest", channel, url))] == ["1.25.0"]
    report = named("1.26.0", channel, url)
    assert report.artifacts and any(notice.endswith(f"is withdrawn: {word}") for notice in report.notices)


def test_a_version_that_one_channel_withdrew(server, tmp_path):
    urls = {
        "pypi": feeds.pypi(server, [ort_wheel(tmp_path, each) for each in ("1.25.0", "1.26.0")], withdrawn=["1.26.0"]),
        "npm": feeds.npm(server, [ort_npm(tmp_path, "1.26.0")]),
    }
    report = on_linux("latest", urls)
    assert (report.exit_code, read(report)) == (0, [("onnxruntime", "1.25.0"), ("onnxruntime-node", "1.26.0")])


def test_a_published_asset_with_no_version_in_its_name(server, tmp_path):
    stray, notes = tmp_path / "onnxruntime-linux-aarch64.zip", tmp_path / "notes.txt"
    stray.write_bytes(packages.zip_bytes({"build.log": "ok"}))
    notes.write_text("news")
    report = named("1.26.0", "github", feeds.github(server, [ort_archive(tmp_path, "1.26.0")], extra=[stray, notes]))
    assert [(each.severity, each.package) for each in of("invalid-package", report)] == [("error", stray.name)]


def plugin(cuda):
    """A stand-in: the CUDA plugin's real packages were not at hand."""
    imports = [f"libcudart.so.{cuda}", f"libcublas.so.{cuda}"]
    return elf(PLUGIN, needed=imports, gpu=HEALTHY_GPU_CODE, exports=["CreateEpFactories", "ReleaseEpFactory"])


def plugin_packages(folder, named_for, built_for):
    tag = "py3-none-manylinux_2_28_x86_64"
    in_wheel = {"onnxruntime_ep_cuda/__init__.py": "", f"onnxruntime_ep_cuda/{PLUGIN}": plugin(built_for)}
    in_nupkg = {f"runtimes/linux-x64/native/{PLUGIN}": plugin(built_for)}
    asset = f"cuda_ep_cuda{named_for}_0.3.0_linux-x64.tar.gz"
    return {
        "pypi": packages.wheel(folder, f"onnxruntime-ep-cuda{named_for}", "0.3.0", tag, in_wheel),
        "nuget": packages.nupkg(folder, f"{NUGET_ID}.EP.Cuda{named_for}.linux-x64", "0.3.0", in_nupkg),
        "github": packages.archive(folder, asset, {PLUGIN: plugin(built_for)}, top="plugin"),
    }


@pytest.mark.parametrize(("named_for", "built_for"), [(12, 12), (13, 12), (14, 14), (14, 13)])
def test_the_cuda_major_in_a_plugins_name_is_its_declaration(tmp_path, named_for, built_for):
    for channel, path in plugin_packages(tmp_path, named_for, built_for).items():
        report = checked(path)
        [artifact] = report.artifacts
        assert (artifact.product, artifact.channel, artifact.version) == ("ep-cuda", channel, "0.3.0")
        errors = [finding.rule for finding in report.findings if finding.severity == "error"]
        assert errors == ([] if named_for == built_for else ["cuda-major"]) and not of("undeclared", report)


def test_a_product_has_its_own_latest_on_each_channel(server, tmp_path):
    files = plugin_packages(tmp_path, 12, 12)
    urls = {
        "pypi": feeds.pypi(server, [files["pypi"], ort_wheel(tmp_path, "1.26.0")]),
        "nuget": feeds.nuget(server, [files["nuget"], ort_nupkg(tmp_path, "1.26.0")]),
        "github": feeds.github(
            server, [ort_archive(tmp_path, "1.26.0")], prefixed={"plugin-ep-cuda/": [files["github"]]}
        ),
    }
    for product, version in (("EP_CUDA", "0.3.0"), ("ort", "1.26.0")):
        report = with_defaults("latest", urls, product=product)
        assert (report.problems, [each.version for each in report.artifacts]) == ((), [version] * 3)


def test_one_name_passes_from_one_product_to_another(server, tmp_path):
    files = [ort_wheel(tmp_path, version, "win-x64", name="onnxruntime-qnn") for version in ("1.24.4", "2.1.0")]
    url = feeds.pypi(server, files)
    assert read(named("latest", "pypi", url, product="ep-qnn")) == [("onnxruntime-qnn", "2.1.0")]
    assert read(named("latest", "pypi", url, packages=["onnxruntime-qnn"])) == [("onnxruntime-qnn", "1.24.4")]


def test_an_unknown_product(tmp_path):
    with pytest.raises(UsageError, match="did you mean 'genai'"):
        checked(tmp_path, product="gen-ai")


@pytest.mark.parametrize("channel", ["nuget", "github"])
def test_a_nupkg_that_is_attached_to_a_release_as_a_zip(tmp_path, channel):
    name = f"{NUGET_ID}.DirectML"
    asset = ort_nupkg(tmp_path, "1.18.0", name=name).rename(tmp_path / f"{name}.1.18.0.zip")
    [artifact] = checked(asset, channels=[channel]).artifacts
    assert (artifact.channel, artifact.package, artifact.official) == (channel, name, True)
