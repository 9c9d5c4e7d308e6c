"""`check`, on files as people really have them."""

import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor import Options, UsageError, check
from fixtures.builds import ort_archive, ort_jar, ort_npm, ort_nupkg, ort_wheel
from fixtures.libraries import elf
from tests.support.judging import checked, config

# The platforms that the stand-ins lack, which would fail them whatever became of their faults.
LACKING = config(
    dropped=[
        {"package": "onnxruntime_gpu", "channels": ["maven"], "platforms": ["win-x64"]},
        {"package": "onnxruntime-node", "platforms": ["win", "osx", "linux-arm64"]},
    ]
)


def outcome(report):
    return report.verdict, [(each.rule, each.fingerprint) for each in report.findings]


@pytest.mark.parametrize("make", [ort_wheel, ort_nupkg, ort_jar, ort_archive])
@pytest.mark.parametrize("rename", [str.upper, lambda name: "download", lambda name: "a (1).zip"])
def test_a_renamed_download_gives_the_same_result(tmp_path, make, rename):
    path = make(tmp_path, "1.22.0", cuda=11)
    clean = outcome(checked(path, config=LACKING))
    path.rename(path.with_name(rename(path.name)))
    assert clean[0] == "fail" and outcome(checked(tmp_path, config=LACKING)) == clean


def test_to_binds_folders_whose_files_have_the_same_names(tmp_path):
    for cuda in (12, 13):
        ort_wheel(tmp_path / str(cuda), "1.32.0", cuda=cuda)
    alone = Options(against="none")
    right = check(options=alone, to=[("pypi", tmp_path / "13"), ("PyPI-CUDA-12", tmp_path / "12")])
    swapped = check(options=alone, to=[("pypi", tmp_path / "12"), ("pypi-cuda-12", tmp_path / "13")])
    assert (right.verdict, right.notices) == ("pass", ())
    assert [finding.rule for finding in swapped.findings] == ["cuda-major"] * 2
    unbound = check(tmp_path)
    assert len({each.id for each in unbound.artifacts}) == 2 and "assumed channel pypi" in unbound.notices[0]


def test_a_destination_must_fit_and_be_clear(tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0")
    assert "belongs on pypi" in checked(wheel, channels=["nuget"]).problems[0].reason
    with pytest.raises(UsageError, match="--to"):
        checked(wheel, channels=["pypi", "pypi-cuda-12"])


def test_companions_are_listed_as_skipped(tmp_path):
    ort_jar(tmp_path, "1.22.0")
    names = ["a-1.22.0-sources.jar", "a.jar.asc", "a.pom", "a.snupkg", "notes.txt"]
    for name in names:
        (tmp_path / name).write_text("text")
    report = checked(tmp_path, platforms=["linux-x64"])
    assert (report.verdict, sorted(each.subject for each in report.skipped if not each.rule)) == ("pass", names)


def test_an_unpacked_archive_is_one_package(tmp_path):
    with zipfile.ZipFile(ort_archive(tmp_path, "1.18.0", "win-x64", cuda=12)) as archive:
        archive.extractall(tmp_path / "unpacked")
    for folder in (tmp_path / "unpacked", *(tmp_path / "unpacked").iterdir()):
        assert [finding.rule for finding in checked(folder).findings] == ["cuda-major"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "truncated"),
        (lambda path: path.write_text("<!DOCTYPE html><title>Sign in</title>"), "HTML"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.unlink(), "holds no package"),
        (
            lambda path: ort_wheel(path.parent, "1.22.0", changes={"a.so": elf("a.so")[:200]}),
            "a.so is a corrupt library",
        ),
    ],
)
def test_what_cannot_be_read_is_named_in_one_line_and_exits_3(cli, tmp_path, spoil, cause):
    spoil(ort_wheel(tmp_path, "1.22.0"))
    result = cli("check", tmp_path, "--fail-on", "never")
    [line] = [line for line in result.out.splitlines() if line.startswith("problem")]
    assert result.code == 3 and cause in line


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    paths = [make(folder, "1.22.0", cuda=11) for make in (ort_wheel, ort_nupkg, ort_jar, ort_archive)]
    paths.append(ort_npm(folder, "1.22.0", main="absent.js"))
    return [(path, path.read_bytes()) for path in paths]


@settings(derandomize=True, database=None, max_examples=200, deadline=None)
@given(data=st.data())
def test_a_truncated_or_mutated_faulty_package_never_passes_and_never_crashes(faulty, data):
    path, whole = data.draw(st.sampled_from(faulty))
    places = st.integers(0, len(whole) - 1)
    spoiled = bytearray(whole)
    for place, value in data.draw(st.lists(st.tuples(places, st.integers(0, 255)), max_size=4)):
        spoiled[place] = value
    path.write_bytes(spoiled[: data.draw(st.none() | places)])
    report = check(path, Options(cache=False, config=LACKING))
    assert report.verdict != "pass"
    assert not any("internal error" in problem.reason for problem in report.problems)
