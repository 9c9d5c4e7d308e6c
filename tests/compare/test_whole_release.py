"""--release means all of it, and the files of one release agree with each other."""

import pytest

from auditor.model.versions import Version
from fixtures import packages
from fixtures.builds import NUGET_ID, Build, ort_archive, ort_jar, ort_managed, ort_npm, ort_nupkg, ort_wheel
from tests.support.judging import audited, checked, config, found, of, skips

PLATFORMS = ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64")
PYTHONS = ("3.13", "3.14")
MODULE = "onnxruntime_pybind11_state.so"
FAB, ADF = "fab30a46491a40f5e4c968b80e8a59acbbb91b53", "adf4e9713"


def grid(folder, version, pythons=PYTHONS, without=(), **options):
    folder = folder / version
    for platform in PLATFORMS:
        for python in pythons:
            if (platform, python) not in without:
                ort_wheel(folder, version, platform, python, requires_python=">=3.13", **options)
    return folder


def severities(report):
    return sorted({(each.rule, each.severity) for each in report.findings})


@pytest.fixture
def last(tmp_path):
    return grid(tmp_path, "1.40.0")


def test_one_wheel_is_no_whole_patch(tmp_path, last):
    wheel = ort_wheel(tmp_path / "one", "1.40.1", python="3.13", requires_python=">=3.13")
    report = checked(wheel, release="1.40.1", against=last)
    assert severities(report) == [("artifact-missing", "error"), ("platform-gap", "error"), ("regression", "error")]
    assert checked(wheel, release="1.40.1", against=last, config=config(partial=["1.40.1"])).findings == ()
    published = audited("1.40.1", wheel.parent, "pypi", against=last)
    assert {severity for _, severity in severities(published)} == {"warning"}


def test_the_lines_for_a_patch_do_not_outlast_its_series(cli, tmp_path, last):
    wheel = ort_wheel(tmp_path / "one", "1.40.1", python="3.13", requires_python=">=3.13")
    findings = checked(wheel, release="1.40.1", against=last).findings
    (tmp_path / "ort-audit.toml").write_text("".join(each.declare for each in findings))
    assert cli("check", wheel, "--release=1.40.1", "--against", last).code == 0
    wheel = ort_wheel(tmp_path / "next", "1.41.0", python="3.13", requires_python=">=3.13")
    assert cli("check", wheel, "--release=1.41.0", "--against", last).code == 1


@pytest.mark.parametrize(
    ("options", "errors"),
    [
        ({}, []),
        ({"pythons": ["3.14"]}, [("regression", ("3.13",))]),
        ({"without": [("win-x64", "3.13")]}, [("platform-gap", ("3.13 win-x64",))]),
        ({"pythons": [*PYTHONS, "3.15"], "without": [("win-x64", "3.15")]}, []),
    ],
)
def test_every_python_on_every_platform(cli, tmp_path, last, options, errors):
    new = grid(tmp_path, "1.41.0", **options)
    report = checked(new, release="1.41.0", packages=["onnxruntime"], against=last)
    assert [(each.rule, each.subjects) for each in report.findings if each.severity == "error"] == errors
    cli("init", last)
    with (tmp_path / "ort-audit.toml").open("a") as file:
        file.writelines(each.declare for each in report.findings)
    assert cli("check", new, "--release=1.41.0", "--package=onnxruntime", "--against", last).code == 0


def test_a_declared_patch_passes_what_init_requires(cli, tmp_path, last):
    text = cli("init", last, "--file=-").out
    wheel = ort_wheel(tmp_path / "one", "1.40.1", python="3.13", requires_python=">=3.13")
    for start, code in (("", 1), ('partial = ["1.40.1"]\n', 0)):
        (tmp_path / "ort-audit.toml").write_text(start + text)
        assert cli("check", wheel, "--release=1.40.1", "--against", last).code == code


@pytest.mark.parametrize(
    ("release", "version", "fits"),
    [
        ("1.33.0rc1", "1.33.0-rc.1", True),
        ("1.33.0rc1", "1.33.0-rc.20261231-fab30a4649", True),
        ("1.33.0rc1", "1.33.0-rc.2", False),
        ("1.33.0rc1", "1.33.1-rc.1", False),
        ("1.33.0rc1", "1.33.0", False),
        ("1.33.0", "1.33.0-rc.1", False),
        ("1.33.0rc1", "1.33.0-dev.20261231-fab30a4649", False),
        ("1.33.0.dev20261231001", "1.33.0-dev-20261231-0412-fab30a4649", True),
        ("1.33.0.dev20261231001", "1.33.0-dev.20261231-fab30a4649", True),
        ("1.33.0-dev-20261231-0412-fab30a4649", "1.33.0-dev.20261231-fab30a4649", True),
        ("1.33.0-dev-20261231-0412-fab30a4649", "1.33.0-dev.20261230-fab30a4649", False),
        ("1.33.0.dev20261231001", "1.33.0-SNAPSHOT", True),
        ("1.33.0.dev20261231001", "1.33.0.dev20261230001", False),
    ],
)
def test_each_ecosystem_spells_a_pre_release_in_its_own_way(release, version, fits):
    assert Version.of(release).fits(Version.of(version)) == fits


def test_a_candidate_as_ort_names_it(tmp_path):
    on_npm = "1.41.0-rc.20261231-fab30a4649"
    files = [ort_managed(tmp_path, "1.41.0-rc.1"), ort_npm(tmp_path, on_npm, *PLATFORMS)]
    wanted = [f"{NUGET_ID}.Managed", "onnxruntime-node"]
    assert checked(*files, release="1.41.0rc1", packages=wanted, against="none").findings == ()
    assert len(found("version-mismatch", *files, release="1.41.0rc2", packages=wanted, against="none")) == 1


def test_two_files_of_one_name_are_both_named(tmp_path):
    one, other = ort_wheel(tmp_path / "a", "1.41.0"), ort_wheel(tmp_path / "b", "1.41.0", changes={"a.txt": ""})
    [finding] = found("invalid-package", one, other, release="1.41.0")
    assert str(one) in finding.found
    assert str(other) in finding.found


@pytest.mark.parametrize(("provider", "errors"), [("1.32.0", 0), ("1.31.0", 1)])
def test_a_fork_has_its_own_version_numbers(tmp_path, provider, errors):
    members = {
        "runtimes/win-x64/native/onnxruntime.dll": Build("win-x64", "1.32.0").core(),
        **packages.under("runtimes/win-x64/native", Build("win-x64", provider).providers()),
    }
    fork = packages.nupkg(tmp_path, NUGET_ID, "7.0.0", members)
    assert len(found("version-mismatch", fork, self_built=True)) == errors
    assert found("version-mismatch", fork)


def wheel_from(folder, commit, **options):
    build = Build("linux-x64", "1.32.0", cuda=options.get("cuda"))
    module = build.library(
        MODULE, strings=[f"ORT Build Info: git-branch=HEAD, git-commit-id={commit}, build type=Release"]
    )
    return ort_wheel(folder, "1.32.0", changes={MODULE: module}, **options)


def nupkg_from(folder, commit):
    nuspec = (
        f"<package><metadata><id>{NUGET_ID}.Managed</id><version>1.32.0</version><authors>a</authors>"
        f'<description>a</description><repository commit="{commit}" /></metadata></package>'
    )
    return packages.nupkg(folder, f"{NUGET_ID}.Managed", "1.32.0", {f"{NUGET_ID}.Managed.nuspec": nuspec})


def test_the_files_of_a_release_are_from_one_commit(tmp_path):
    sound = [
        wheel_from(tmp_path, FAB[:7]),
        nupkg_from(tmp_path, FAB),
        ort_jar(tmp_path, "1.32.0", changes={"GIT_COMMIT_ID": f"{FAB}\r\n"}),
    ]
    assert found("release-split", *sound) == []
    assert found("release-split", *sound, commit=f" {FAB[:10].upper()} ") == []
    gpu = wheel_from(tmp_path, ADF, cuda=13)
    [warning] = found("release-split", *sound, gpu)
    assert (warning.severity, warning.file) == ("warning", gpu.name)
    assert (warning.declared, warning.found) == ("commit fab30a4", f"commit {ADF}")
    assert [(each.severity, each.file) for each in found("release-split", *sound, gpu, commit=FAB)] == [
        ("error", gpu.name)
    ]
    assert len(found("release-split", *sound, gpu, commit=ADF)) == 3


def test_a_file_that_names_no_commit_is_said_to_be_unchecked(tmp_path):
    report = checked(ort_archive(tmp_path, "1.32.0"), commit=FAB)
    assert "does not say which commit" in skips("release-split", report)[0]


@pytest.mark.parametrize("flags", [["--commit=main"], ["--commit=fab3"], ["--commit="], [f"--commit={FAB}", "--quick"]])
def test_a_commit_that_cannot_be_checked(cli, tmp_path, flags):
    result = cli("check", ort_wheel(tmp_path, "1.32.0"), *flags)
    assert result.code == 2
    assert "--commit" in result.err


def node(folder, version, fetched=None, cuda=12):
    path = "runtimes/linux-x64/native/libonnxruntime_providers_cuda.so"
    scripts = {
        "script/install.js": "require('./install-metadata.js');",
        "script/install-metadata.js": f"""const versions = require('./install-metadata-versions.js');
            module.exports = {{
              manifests: {{ 'linux/x64:cuda{cuda}': {{ './provider.so': {{ path: '{path}' }} }} }},
              packages: {{ 'nuget:linux/x64:cuda{cuda}': {{ name: '{NUGET_ID}.Gpu.Linux', versions }} }},
            }};""",
        "script/install-metadata-versions.js": f"exports.nuget = [{{ version: '{fetched or version}' }}];",
    }
    return ort_npm(folder, version, changes=scripts, scripts={"postinstall": "node ./script/install"})


@pytest.mark.parametrize(
    ("version", "cuda", "expected"), [("1.31.1", 12, [("CUDA 12", "CUDA 13")]), ("1.26.0", 12, []), ("1.31.1", 13, [])]
)
def test_node_says_one_cuda_and_fetches_another(tmp_path, version, cuda, expected):
    findings = found("cuda-major", node(tmp_path, version, cuda=cuda))
    assert [(each.declared, each.found) for each in findings] == expected


def test_node_is_held_to_the_package_that_is_given_with_it(tmp_path):
    files = [node(tmp_path, "1.26.0"), ort_nupkg(tmp_path, "1.26.0", "linux-x64", cuda=13)]
    assert "onnxruntime-node" in [each.package for each in found("cuda-major", *files)]
    ort_nupkg(tmp_path, "1.26.0", "linux-x64", cuda=12, changes={"libonnxruntime_providers_cuda.so": None})
    assert [each.package for each in found("dangling-reference", *files)] == ["onnxruntime-node"]


def test_node_fetches_a_stale_version(tmp_path):
    [finding] = found("version-mismatch", node(tmp_path, "1.23.2", "1.23.1"))
    assert (finding.found, finding.member) == ("version 1.23.1", "package/script/install-metadata-versions.js")


def test_a_pinned_package_must_be_in_the_release(tmp_path):
    binding = ort_npm(tmp_path, "1.41.0", dependencies={"onnxruntime-common": "1.41.0"})
    common = packages.npm(tmp_path, "onnxruntime-common", "1.41.0", {"index.js": "// stand-in"})
    assert [each.found for each in found("broken-dependency", binding, release="1.41.0")] == [
        "onnxruntime-common is not in the release"
    ]
    assert found("broken-dependency", binding, common, release="1.41.0") == []
    assert found("broken-dependency", binding) == []


@pytest.mark.parametrize(("second", "differs"), [([], True), (["app-core==2.0"], True), (["App_Core == 1.0"], False)])
def test_sibling_wheels_have_the_same_requirements(tmp_path, second, differs):
    wheels = [
        packages.wheel(tmp_path, "app", "1.0", f"cp311-cp311-linux_{cpu}", {"app.py": ""}, requires=requires)
        for cpu, requires in (("x86_64", ["app-core==1.0"]), ("armv7l", second))
    ]
    assert [each.subjects for each in of("release-split", checked(*wheels))] == ([("app-core",)] if differs else [])
