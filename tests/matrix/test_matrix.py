from dataclasses import replace

import pytest

from auditor.api import check
from auditor.model.facts import Problem
from auditor.storage.documents import to_json
from fixtures.builds import ort_gpu_meta, ort_nupkg, ort_wheel


@pytest.fixture
def saved(tmp_path):
    def save(name, *files, **changes):
        (tmp_path / name).write_text(to_json(replace(check(files), **changes)))
        return name

    return save


def row(text, start):
    return next(line for line in text.splitlines() if line.startswith(start))


def test_measured_and_declared_cells_differ(cli):
    result = cli("matrix", "--channel", "nuget,pypi,maven")
    assert result.code == 0
    assert row(result.out, "release").split() == ["release", "nuget", "pypi", "maven"]
    assert row(result.out, "1.18.0").split()[1:4] == ["(11/8)", "ERROR", "11/8"]
    assert "CUDA 12 where CUDA 11 was declared" in result.out


def test_what_was_not_read_never_passes(cli):
    cells = cli("matrix", "--format", "json").json["cells"]
    assert {cell["verdict"] for cell in cells if cell["basis"] == "declared only"} == {"unread", "known error"}


def test_gpus_and_glibc_are_shown_for_each_platform(cli):
    cells = cli("matrix", "--channel", "pypi", "--platform", "win_amd64,linux-x64", "--format", "json").json["cells"]
    served = {(cell["release"], b["platform"]): (b["gpus"], b["glibc"]) for cell in cells for b in cell["builds"]}
    assert served["1.32.0", "win-x64"] == ("T4, A100, RTX 3090, RTX 4090, RTX 5090; not H100, B200 or B300", "")
    assert served["1.28.0", "linux-x64"] == (
        "T4, A100, RTX 3090, RTX 4090, H100, B200, RTX 5090 and later; not B300",
        "2.27",
    )
    assert ("1.32.0", "linux-arm64") not in served


def test_narrowing(cli):
    def shown(*arguments):
        return cli("matrix", *arguments, "--format", "json").json

    everything = shown()["releases"]
    assert shown("--last", "2")["releases"] == everything[:2]
    assert shown("--since", "v1.30")["releases"] == everything[: everything.index("1.30.0") + 1]
    assert {cell["package"] for cell in shown("--cpu", "--channel", "PyPI")["cells"]} == {"onnxruntime"}
    assert "No known build" in cli("matrix", "--since", "9.0").out


def test_reports_take_the_place_of_the_catalogue(cli, saved, tmp_path):
    old = saved("old.json", ort_wheel(tmp_path, "1.17.1", cuda=11))
    new = saved("new.json", ort_nupkg(tmp_path, "1.18.0", cuda=12), ort_wheel(tmp_path, "1.18.0", cuda=11))
    result = cli("matrix", old, new, "--format", "markdown")
    assert row(result.out, "| 1.18.0") == "| 1.18.0 | **12/8 FAIL** | 11/8 pass |"
    assert "1.32.0" not in result.out
    assert cli("matrix", old, new, "--format", "json").json["releases"] == ["1.18.0", "1.17.1"]


def test_gaps_and_faulty_meta_packages_show(cli, saved, tmp_path):
    files = ort_gpu_meta(tmp_path, "1.18.0"), ort_nupkg(tmp_path, "1.18.0", cuda=11)
    report = check(files)
    blamed = replace(
        check(ort_nupkg(tmp_path, "1.17.3", cuda=12)).findings[0], artifact=report.artifacts[0].id, platform=""
    )
    name = saved("r.json", *files, findings=(blamed,), problems=(Problem("maven", "no answer\x1b[2J"),))
    out = cli("matrix", name).out
    assert "FAIL" in row(out, "1.18.0")
    assert "gap: maven: no answer\\x1b[2J" in out


@pytest.mark.parametrize(
    "arguments",
    [
        ("absent.json",),
        ("--channel", "nugget"),
        ("--since", "soon"),
        ("--last", "0"),
        ("--format", "sarif"),
        ("--wheels", "pypi=names.txt"),
        ("--update-catalogue", "new.json"),
        ("--update-catalogue", "new.json", "--wheels", "pypi=absent.txt"),
    ],
)
def test_wrong_usage(cli, arguments):
    result = cli("matrix", *arguments)
    assert (result.code, result.out) == (2, "")


def test_a_warning_has_its_reason_and_the_page_labels_what_differs(cli):
    warned = [line for line in cli("matrix", "--last", "1").out.splitlines() if "-x64" in line and " warn " in line]
    assert warned and all("gpu-coverage" in line for line in warned)
    page = cli("matrix", "--last", "3", "--format", "html").out
    assert "2.34 on linux-arm64" in page and "unread" not in page


@pytest.mark.parametrize("product", ["genai", "extensions", "ep-webgpu", "ep-qnn", "onnxruntime-GenAI"])
def test_each_product_has_a_matrix_of_its_own(cli, product):
    matrix = cli("matrix", "--product", product, "--format", "json").json
    assert matrix["cells"]
    assert {build["evidence"]["product"] for cell in matrix["cells"] for build in cell["builds"]} == {matrix["product"]}
    assert matrix["heading"] in cli("matrix", "--product", product, "--format", "markdown").out
    assert cli("matrix", "--product", product, "--format", "html").code == 0


def test_a_product_with_no_known_build_and_a_flavour(cli, saved, tmp_path):
    assert "No known build" in cli("matrix", "--product", "ep-cuda").out
    report = saved("r.json", ort_wheel(tmp_path, "0.3.0", name="onnxruntime-ep-cuda13", cuda=13))
    assert cli("matrix", report, "--product", "ep-cuda", "--format", "json").json["releases"] == ["0.3.0"]
    assert cli("matrix", report, "--product", "ort", "--format", "json").json["releases"] == []
    cells = cli("matrix", "--package", "onnxruntime_directml", "--format", "json").json["cells"]
    assert {cell["package"] for cell in cells} == {"onnxruntime-directml"}


def test_a_releases_requirements_for_its_notes(cli):
    out = cli("matrix", "--requirements", "v1.32", "--channel", "pypi", "--format", "markdown").out
    assert out.startswith("## Requirements of ONNX Runtime 1.32.0\n")
    header = [name.strip() for name in row(out, "| package").split("|")]
    cells = dict(zip(header, map(str.strip, row(out, "| onnxruntime-gpu | pypi | win-x64").split("|")), strict=True))
    assert [cells[name] for name in ("CUDA", "cuDNN", "TensorRT", "driver", "glibc")] == ["13", "9", "10", "580", ""]
    assert cells["GPUs"] == "T4, A100, RTX 3090, RTX 4090, RTX 5090; not H100, B200 or B300"
    assert cells["Python"].startswith("3.11, 3.12")


def test_a_candidates_requirements_come_from_its_report(cli, saved, tmp_path):
    wheels = [ort_wheel(tmp_path, "1.40.0", python=python, cuda=13) for python in ("3.12", "3.13")]
    [needs] = cli("matrix", saved("r.json", *wheels), "--requirements", "latest", "--format", "json").json["packages"]
    assert (needs["cuda"], needs["glibc"], needs["pythons"]) == ([13], "2.28", ["3.12", "3.13"])


def test_requirements_that_were_only_declared_say_so_and_an_unknown_release_is_refused(cli):
    assert "was not read" in cli("matrix", "--requirements", "1.18.0", "--channel", "nuget").out
    result = cli("matrix", "--requirements", "1.99")
    assert (result.code, result.out, "nearest" in result.err) == (2, "", True)
