from dataclasses import replace

from auditor.analysis.findings import Skipped
from auditor.choose.matrix import MatrixScope, from_reports
from auditor.choose.matrix.render import as_html
from auditor.model.facts import Problem
from auditor.reports import render


def test_every_row_has_its_own_evidence(report):
    nuget, pypi = render(report, "html").split("</tbody>")[0].split('<tr class="')[1:]
    assert nuget.startswith("bad")
    assert "<mark>≠ CUDA 12, cuDNN 8</mark>" in nuget
    assert "cudart64_12.dll" in nuget
    assert "<mark>" not in pypi
    assert all(text in pypi for text in ("cp311", "cp312", "libcudart.so.11.0"))
    assert "cudart64_12.dll" not in pypi


def test_gaps_waivers_and_skipped_rules_show(report):
    findings = tuple(replace(each, waived=True, waiver_reason="known upstream") for each in report.findings)
    problems, skipped = (Problem("maven", "no answer"),), (Skipped("unsigned", "no DLL"),)
    page = render(replace(report, verdict="incomplete", findings=findings, problems=problems, skipped=skipped), "html")
    assert all(text in page for text in ("INCOMPLETE", "no answer", "waived: known upstream", "no DLL"))
    assert "<mark>" not in page
    assert page.count("with an excused finding") == 1


def test_an_empty_report_renders(report):
    page = render(replace(report, verdict="incomplete", artifacts=(), findings=(), interrupted=True), "html")
    assert "interrupted" in page
    assert "<table" not in page


def test_markup_stays_text(marked_up):
    for page in (render(marked_up, "html"), as_html(from_reports([marked_up], MatrixScope()))):
        assert "&lt;script&gt;" in page
        assert "<script" not in page
        assert "<img" not in page


def test_invisible_characters_are_shown(report):
    page = render(replace(report, title="a\u202eb\n::error::c"), "html")
    assert "\u202e" not in page
    assert "\n::error" not in page
