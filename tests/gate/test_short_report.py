"""What a reader sees first, what takes one sentence, and what the last line promises."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from auditor import Options, Skipped, check, render
from auditor.analysis.findings import Finding, verdict_of
from auditor.model.listing import Listing
from auditor.reports.audit import document_of
from auditor.reports.overview import rows_of
from fixtures.builds import ort_nupkg, ort_wheel
from fixtures.libraries import elf
from tests.support import feeds
from tests.support.documents import as_text

FOR_PEOPLE = ("text", "markdown", "html", "github", "azure", "sarif", "junit")
ADVICE = "Mend it like this."
BOTH = "Microsoft.ML.OnnxRuntime.Gpu.Windows and onnxruntime-gpu"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Two wheels and a NuGet package, with no finding."""
    folder = tmp_path_factory.mktemp("release")
    wheels = [ort_wheel(folder, "1.18.0", "win-x64", python, cuda=11) for python in ("3.11", "3.12")]
    report = check([*wheels, ort_nupkg(folder, "1.18.0", cuda=11)], Options(cache=False))
    return replace(report, findings=(), verdict="pass", notices=(), skipped=())


def fault(report, rule, severity="warning", channel=None, **fields):
    """The same fault in every file, or in those of one channel."""
    defaults = {"member": "a.dll", "declared": "this", "found": f"that {rule}", "message": ADVICE, "fingerprint": rule}
    return [
        Finding(
            rule=rule,
            severity=severity,
            artifact=each.id,
            channel=each.channel,
            package=each.package,
            version=each.version,
            platform="win-x64",
            **defaults | fields,
        )
        for each in report.artifacts
        if channel in (None, each.channel)
    ]


def having(report, *faults, fail_on="error"):
    findings = tuple(finding for each in faults for finding in each)
    return replace(report, findings=findings, fail_on=fail_on, verdict=verdict_of(findings, (), fail_on))


def lines_with(word, report, **terminal):
    return [line for line in as_text(document_of, report, **terminal).splitlines() if word in line]


def unwrapped(report):
    return " ".join(render(report).split())


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_errors_lead_then_losses_then_news_then_the_table(release, name):
    report = having(
        release,
        fault(release, "unsigned", also_in="1.17.3"),
        fault(release, "undeclared"),
        fault(release, "search-path", new=True),
        fault(release, "regression"),
        fault(release, "wrong-arch", "error", also_in="1.17.3"),
    )
    order = ("that wrong-arch", "that regression", "that search-path", "that undeclared", "cuDNN 8", "that unsigned")
    shown = render(report, name).partition("<body>")[2] or render(report, name)
    places = [shown.index(words) for words in order]
    assert places == sorted(places)


def test_one_fault_on_several_channels_is_shown_once(release):
    report = having(release, fault(release, "wrong-arch", "error"))
    [heading] = lines_with("error[", report)
    assert "Gpu.Windows 1.18.0 (nuget) and onnxruntime-gpu 1.18.0 (pypi), win-x64" in heading
    assert all(artifact.file in render(report) for artifact in report.artifacts)
    assert render(report).endswith("1 error in 3 files\n")
    assert render(report, "markdown").count("### Error") == render(report, "github").count("::error") == 1


def test_a_warning_that_the_last_release_had_takes_one_sentence_until_verbose(release):
    report = having(release, fault(release, "unsigned", also_in="1.17.3", found="long " * 50))
    assert f"warning[unsigned] {BOTH}, win-x64: declared this; found {'long ' * 50}(also in 1.17.3)" in unwrapped(
        report
    )
    assert max(map(len, lines_with("long", report))) <= 120
    assert not lines_with(ADVICE, report)
    assert lines_with(ADVICE, report, verbose=True)
    assert "1 also in 1.17.3" in render(report).splitlines()[-1]


def test_an_old_warning_is_told_at_length_when_it_fails_the_gate_or_has_spread(release):
    old = fault(release, "unsigned", channel="pypi", also_in="1.17.3")
    assert not lines_with(ADVICE, having(release, old, fault(release, "unsigned", channel="nuget")))
    assert lines_with(ADVICE, having(release, old, fault(release, "unsigned", channel="nuget", new=True)))
    assert lines_with(ADVICE, having(release, old, fail_on="warning"))


@pytest.mark.parametrize(
    ("lost", "severity", "at_length"), [("sm_90", "warning", 1), ("3.9", "warning", 2), ("sm_90", "error", 2)]
)
def test_a_gap_that_a_regression_tells_is_not_told_again(release, lost, severity, at_length):
    gap = fault(release, "gpu-coverage", severity, subjects=("sm_90", "sm_100"))
    report = having(release, gap, fault(release, "regression", channel="pypi", subjects=(lost,)))
    assert len(lines_with(ADVICE, report)) == at_length
    assert "that gpu-coverage" in unwrapped(report)


@pytest.mark.parametrize(("warnings", "with_member", "with_advice"), [(2, 4, 4), (5, 2, 7), (12, 2, 2), (40, 2, 42)])
def test_warnings_are_shortened_to_keep_under_forty_lines(release, warnings, with_member, with_advice):
    """An error and a loss stay whole. So many warnings that no form fits keep their advice."""
    many = [fault(release, "unsigned", "warning", "nuget", found=f"case {number};") for number in range(warnings)]
    report = having(release, fault(release, "wrong-arch", "error", "nuget"), fault(release, "regression"), *many)
    assert (len(lines_with("a.dll", report)), len(lines_with(ADVICE, report))) == (with_member, with_advice)
    assert len(lines_with("case ", report)) == warnings
    assert (len(render(report).splitlines()) < 40) == (warnings < 40)
    assert len(lines_with("a.dll", report, verbose=True)) == warnings + 2


def test_an_announced_loss_names_the_release_that_had_it(release):
    loss = fault(release, "regression", "note", declared="glibc 2.27", source="in 1.17.3", found="needs glibc 2.28")
    assert "needs glibc 2.28 (glibc 2.27 in 1.17.3)" in unwrapped(having(release, loss))


def test_the_notes_of_one_rule_share_a_line(release):
    report = having(release, *(fault(release, "unsigned", "note", found=name) for name in ("one", "two", "three")))
    assert lines_with("note[", report) == [f"note[unsigned] {BOTH}, win-x64: declared this; found one and 2 more"]
    assert len(lines_with("note[", report, verbose=True)) == 3


@pytest.mark.parametrize(
    ("name", "first_line"),
    [
        ("text", "waived error[wrong-arch]"),
        ("markdown", "Waived error `wrong-arch`"),
        ("html", 'waived error</span> <code class="rule">wrong-arch'),
        ("github", "::notice title=waived error[wrong-arch]"),
        ("azure", "note: waived error[wrong-arch]"),
        ("sarif", '"text": "Waived error in '),
        ("junit", "<system-out>waived error[wrong-arch]"),
    ],
)
def test_a_waived_error_says_so_on_its_first_line(release, name, first_line):
    shown = render(having(release, fault(release, "wrong-arch", "error", waived=True, waiver_reason="agreed")), name)
    assert first_line in shown and "waived: agreed" in shown
    assert shown.count("error[") == shown.count("waived error[")


def test_every_row_that_is_no_pass_says_why(release):
    unread = replace(release, artifacts=(replace(release.artifacts[0], complete=False), *release.artifacts[1:]))
    report = having(unread, fault(release, "glibc-floor", "error", "pypi"), fault(release, "unsigned", channel="pypi"))
    assert [(row.verdict, row.why) for row in rows_of(report)] == [
        ("incomplete", "a part could not be read"),
        ("fail", "glibc-floor"),
    ]
    assert "| **fail** | glibc-floor |" in render(report, "markdown")
    assert '<span class="cause"><code>glibc-floor</code> that glibc-floor' in render(report, "html")
    assert [row.why for row in rows_of(having(release, fault(release, "unsigned")))] == ["unsigned"] * 2


@pytest.mark.parametrize(("screen", "columns"), [(None, 7), (200, 7), (105, 6), (70, 0)])
def test_the_table_gives_way_to_a_narrow_screen_and_keeps_the_cause(release, screen, columns):
    report = having(release, fault(release, "unresolved-import", "error"))
    table = as_text(document_of, report, width=min(screen or 120, 120), screen=screen).split("\n\n")[1].splitlines()
    assert all(len(line) <= (screen or 200) for line in table)
    assert "".join(table).count("unresolved-import") == 2
    if columns:
        assert len(table[0].split()) == columns
    else:
        assert table[0].startswith("FAIL Microsoft.ML.OnnxRuntime.Gpu.Windows (nuget), win-x64")


def test_what_is_absent_has_a_heading_and_a_row(release):
    [finding] = fault(release, "artifact-missing", "error", "nuget", member="")
    absent = replace(finding, artifact="", channel="maven", package="onnxruntime_gpu", platform="")
    stray = replace(absent, rule="invalid-package", channel="github", package="", member="stray.zip")
    report = having(release, [absent, stray])
    assert lines_with("error[", report) == [
        "error[artifact-missing] onnxruntime_gpu 1.18.0 (maven)",
        "error[invalid-package] stray.zip 1.18.0 (github)",
    ]
    failing = [(row.package, row.why) for row in rows_of(report) if row.verdict == "fail"]
    assert failing == [("stray.zip", "invalid-package"), ("onnxruntime_gpu", "artifact-missing")]
    assert all("stray.zip" in render(report, name) for name in FOR_PEOPLE)


@pytest.mark.parametrize("name", FOR_PEOPLE)
def test_the_earlier_release_and_a_withdrawal_are_named(release, name):
    yanked = Listing("pypi", "onnxruntime-gpu", "1.18.0", withdrawn="yanked")
    shown = render(replace(release, compared_with=("1.17.3 (pypi, from the catalogue)",), listings=(yanked,)), name)
    assert "compared with 1.17.3 (pypi, from the catalogue)" in shown
    assert "onnxruntime-gpu 1.18.0 is yanked on pypi" in shown


def test_the_last_line_tells_a_quick_pass_from_a_full_one(release):
    skipped = tuple(Skipped(rule, "unread", unchecked=True, code="quick") for rule in ("gpu-coverage", "unsigned"))
    artifacts = (replace(release.artifacts[0], quick=True), *release.artifacts[1:])
    quick = replace(release, artifacts=artifacts, skipped=skipped)
    for name in ("text", "github", "azure"):
        last = render(quick, name).splitlines()[-1]
        assert last.startswith("PASS (quick) ") and last.endswith("1 read only in part")
    for name in ("markdown", "html", "junit"):
        assert "PASS (quick)" in render(quick, name) and "(quick)" not in render(release, name)
    assert len(lines_with("skipped: gpu-coverage, unsigned: --quick", quick)) == 1


@pytest.mark.parametrize("closed", [("stdout",), ("stderr",), ("stdout", "stderr")])
@pytest.mark.parametrize("code", [0, 1])
def test_a_reader_that_leaves_early_does_not_change_the_exit_code(server, tmp_path, closed, code):
    changes = {"onnxruntime/capi/a.so": elf("a.so", exec_stack=True)} if code else {}
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0", changes=changes)])
    reader, writer = os.pipe()
    os.close(reader)
    streams = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL) | dict.fromkeys(closed, writer)
    words = [
        "1.22.0",
        "--channel",
        "pypi",
        "--url",
        f"pypi={url}",
        "--package",
        "onnxruntime",
        "--platform",
        "linux-x64",
        "--against=none",
    ]
    done = subprocess.run([sys.executable, "-m", "auditor", *words], **streams, check=False)
    os.close(writer)
    assert done.returncode == code
