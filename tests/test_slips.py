"""The slips benchmark's own machinery, on stand-in packages."""

import zipfile

import pytest

from benchmarks.slips import damage, sources
from benchmarks.slips.__main__ import SLIPS, chosen, totals
from benchmarks.slips.package import read_package, unpacked
from benchmarks.slips.slip import Base, add, change, link, move, remove, rename_file, rewrite
from benchmarks.slips.trial import Outcome, Trial, make, try_slip
from fixtures.builds import ort_npm, ort_wheel

MODULE = "*/onnxruntime_pybind11_state*"
HARMLESS = add("onnxruntime/notes.txt", b"notes")


@pytest.fixture
def base(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "FOLDER", tmp_path / "kept")
    package = read_package(ort_wheel(tmp_path, "1.22.0"))
    return Base("wheel", lambda: package)


def test_slips_have_their_own_names_and_every_base_has_a_control():
    assert len({slip.name for slip in SLIPS}) == len(SLIPS)
    assert {slip.base.source for slip in chosen(["*-untouched"])} == {slip.base.source for slip in SLIPS}


def test_a_repacked_wheel_is_sound_and_has_a_fresh_record(base, tmp_path):
    with zipfile.ZipFile(make(base.slip("notes", "stage", HARMLESS), tmp_path / "out")) as wheel:
        assert wheel.testzip() is None
        rows = wheel.read("onnxruntime-1.22.0.dist-info/RECORD").decode().splitlines()
        assert [row.split(",")[0] for row in rows] == wheel.namelist()


def test_a_tarball_keeps_its_members_and_links(tmp_path):
    package = read_package(ort_npm(tmp_path, "1.22.0"))
    link("package/package.json", "elsewhere")(package)
    assert unpacked(package.file_name, package.packed()) == package


@pytest.mark.parametrize(
    "edit", [remove("absent"), move("absent", "x"), rewrite("*/METADATA", "absent", "x"), rename_file("absent", "x")]
)
def test_a_slip_that_changes_nothing_is_an_error(base, tmp_path, edit):
    with pytest.raises(LookupError):
        make(base.slip("idle", "stage", edit), tmp_path / "out")


@pytest.mark.parametrize(
    ("step", "edit", "label", "outcome"),
    [
        ("stage", HARMLESS, {}, Outcome.MISSED),
        ("control", HARMLESS, {}, Outcome.PASSED),
        ("stage", HARMLESS, {"risks": "harm"}, Outcome.MISSED),
        ("control", change(MODULE, damage.executable_stack), {}, Outcome.FALSE_ALARM),
        ("link", change(MODULE, damage.executable_stack), {}, Outcome.ERROR),
    ],
)
def test_a_control_must_pass_and_a_slip_must_not(base, step, edit, label, outcome):
    assert try_slip(base.slip("one", step, edit, **label)).outcome is outcome


def test_totals_keep_running_apart_from_reading(base):
    slip = base.slip("notes", "stage", HARMLESS)
    trials = [Trial(each, "pass", (), ran=True, failed=("import",)) for each in (slip, base.untouched())]
    assert totals([*trials, Trial(slip, "fail", ())]) == [
        "an error: 1",
        "only --run: 1",
        "FALSE ALARM: 1",
        "of 1 slips that were run, 1 failed there",
    ]
