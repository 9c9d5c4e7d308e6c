"""The least minor of CUDA and of cuDNN follows from the functions that a build imports."""

import pytest

from auditor import UsageError
from fixtures.builds import ort_jar
from fixtures.libraries import elf, pe
from fixtures.natives import HEALTHY_GPU_CODE
from tests.support.judging import checked, config, found

OLD, NEW = "cudaMalloc", "cudaLibraryGetKernel"


def jar(folder, function, version="1.29.0", platform="linux-x64", cuda=12):
    if platform == "win-x64":
        name, runtime = "onnxruntime_providers_cuda.dll", f"cudart64_{cuda}.dll"
        provider = pe(name, imports=[runtime], functions={runtime: function}, gpu=HEALTHY_GPU_CODE)
    else:
        name = "libonnxruntime_providers_cuda.so"
        symbols = {f"libcudart.so.{cuda}": [function], "libcudnn.so.9": ["cudnnCreate"]}
        provider = elf(name, symbols=symbols, gpu=HEALTHY_GPU_CODE)
    return ort_jar(folder, version, platform, cuda=cuda, changes={name: provider})


@pytest.mark.parametrize("platform", ["linux-x64", "win-x64"])
@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(("function", "least"), [(OLD, "12.0"), (NEW, "12.8")])
def test_it_is_a_fact_of_the_build(tmp_path, platform, quick, function, least):
    [artifact] = checked(jar(tmp_path, function, platform=platform), quick=quick).artifacts
    assert [build.cuda_minor for build in artifact.builds] == [least]


def test_inspect_shows_it(cli, tmp_path):
    package = jar(tmp_path, NEW)
    assert "CUDA 12 (12.8 or later), cuDNN 9 (9.0 or later)" in cli("inspect", package).out
    assert cli("inspect", package, "--format=json").json["builds"][0]["cuda_minor"] == "12.8"


@pytest.mark.parametrize(
    ("old", "new", "cuda", "subjects"),
    [(OLD, NEW, 12, [("CUDA 12.8",)]), (NEW, OLD, 12, []), (NEW, NEW, 12, []), (OLD, NEW, 13, [("CUDA 13",)])],
)
def test_a_rise_is_a_loss(tmp_path, old, new, cuda, subjects):
    before = jar(tmp_path, old, "1.28.0")
    assert [each.subjects for each in found("regression", jar(tmp_path, new, cuda=cuda), against=before)] == subjects


def test_a_saved_report_keeps_it_and_a_declaration_announces_it(cli, tmp_path):
    new, saved = jar(tmp_path, NEW), tmp_path / "old.json"
    saved.write_text(cli("check", jar(tmp_path, OLD, "1.28.0"), "--format=json").out)
    assert [each.severity for each in found("regression", new, against=saved)] == ["error"]
    declared = config(declarations=[{"since": "1.29", "cuda": "12.8"}])
    assert [each.severity for each in found("regression", new, against=saved, config=declared)] == ["note"]


@pytest.mark.parametrize(("cuda", "errors"), [("12", 0), ("12.x", 0), ("v12.3.1", 1), ("12.8", 0)])
def test_a_declared_minor_must_do(tmp_path, cuda, errors):
    findings = found("unresolved-import", jar(tmp_path, NEW), cuda=cuda)
    assert [each.evidence for each in findings] == ["not in CUDA 12.3 (it came with 12.8)"] * errors


def test_a_configuration_can_require_it(tmp_path):
    required = config(require={"artifacts": [{"package": "onnxruntime_gpu", "cuda_minor": "12.4"}]})
    old, new = (checked(jar(tmp_path, each), config=required, against="none") for each in (OLD, NEW))
    [added] = set(new.findings) - set(old.findings)
    assert (added.severity, added.subjects) == ("error", ("CUDA 12.8",))


def test_a_configuration_can_date_a_new_function(tmp_path):
    dated = config(nvidia={"functions": {"cudaOfTheFuture": "12.10"}})
    [artifact] = checked(jar(tmp_path, "cudaOfTheFuture"), config=dated).artifacts
    assert artifact.builds[0].cuda_minor == "12.10"
    with pytest.raises(UsageError, match=r"write it like 12\.8"):
        config(nvidia={"functions": {"cudaOfTheFuture": "soon"}}).policy()


@pytest.fixture
def catalogue(cli, tmp_path):
    for function, version in ((OLD, "1.27.0"), (NEW, "1.29.0")):
        (tmp_path / f"{version}.json").write_text(cli("check", jar(tmp_path, function, version), "--format=json").out)
    assert cli("matrix", "1.27.0.json", "1.29.0.json", "--update-catalogue=own.json").code == 0
    return "--catalogue=own.json"


@pytest.mark.parametrize(
    ("flags", "version"),
    [
        (["--cuda=12.3"], "1.27.0"),
        (["--cuda=12.8"], "1.29.0"),
        (["--cuda=12"], "1.29.0"),
        (["--cuda=12.3,12.9"], "1.29.0"),
        (["--cuda=12.3,13.0"], "1.27.0"),
        (["--torch=2.8.0+cu126"], "1.27.0"),
    ],
)
def test_which_respects_it(cli, catalogue, flags, version):
    offers = cli("which", catalogue, *flags, "--channel=maven", "--platform=linux-x64", "--format=json").json["offers"]
    assert [each["version"] for each in offers if each["basis"] == "measured"] == [version]


def test_which_and_matrix_show_it(cli, catalogue):
    assert "CUDA 12.8+" in cli("which", catalogue, "--cuda=12", "--channel=maven").out
    assert "12.8+/9" in cli("matrix", catalogue).out
    assert "<dt>least CUDA</dt><dd>12.8</dd>" in cli("matrix", catalogue, "--format=html").out


def test_which_says_why_it_passes_a_release_over(cli):
    assert "needs CUDA 12.8" in cli("which", "--cuda=12.3", "--channel=maven").out
