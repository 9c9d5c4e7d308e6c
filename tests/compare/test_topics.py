"""One table decides what a loss is, so every command gives the same answer."""

import subprocess
import sys
import tomllib
from pathlib import Path
from shutil import copytree

import pytest

import auditor
from auditor import UsageError
from auditor.analysis.needs import Needs
from auditor.compare.kinds import Upgrade
from auditor.compare.topics import changes, find_topic, losses
from auditor.policy import load_policy
from fixtures import packages
from fixtures.builds import ort_jar, ort_wheel
from fixtures.libraries import elf, pe
from tests.support.judging import checked, config, of, skips

SHARED = "libonnxruntime_providers_shared.so"


def upgrade(old, new, platform="linux-x64"):
    return Upgrade(Needs(platform=platform, **old), Needs(platform=platform, **new), load_policy())


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        ({"glibc": "2.9"}, {"glibc": "2.17"}, ["glibc"]),
        ({"glibc": "2.28"}, {"glibc": "2.17"}, []),
        ({}, {"glibc": "2.17"}, []),
        ({"glibc": "2.17", "tag_glibc": "2.28"}, {"glibc": "2.27", "tag_glibc": "2.28"}, []),
        ({"glibc": "2.27", "tag_glibc": "2.27"}, {"glibc": "2.27", "tag_glibc": "2.28"}, ["wheel-tag"]),
        ({"tag_macos": "11.0"}, {"tag_macos": "13.0"}, ["wheel-tag"]),
        ({"tag_glibc": "2.28"}, {"tag_macos": "13.0"}, []),
        ({"cuda": (12,)}, {"cuda": (13,)}, ["cuda"]),
        ({"cuda": (12,)}, {"cuda": (12, 13)}, []),
        ({"mixed": True}, {"cuda": (12,)}, []),
        ({"msvc": "14.38"}, {"msvc": "14.41"}, ["msvc"]),
        ({"msvc": "14.40"}, {"msvc": "14.44"}, []),
        ({"providers": ("cuda", "tensorrt")}, {"providers": ("cuda",)}, ["providers"]),
        ({"providers": ("webgpu",)}, {"providers": (), "built_in": ("webgpu",)}, []),
        ({"providers": (), "built_in": ("directml",)}, {"providers": ()}, ["providers"]),
        ({"providers": (), "built_in": ("directml",)}, {"providers": (), "built_in": None}, []),
        ({"topics": {"java": ("8",)}}, {"topics": {"java": ("11",)}}, ["java"]),
        ({"topics": {"ios": ("13.0",)}}, {"topics": {"ios": ("15.1",)}}, ["ios"]),
        ({"topics": {"cxxabi": ("1.3.9",)}}, {"topics": {"cxxabi": ("1.3.11",)}}, ["cxxabi"]),
        ({}, {"topics": {"glibcxx": ("3.4.30",)}}, []),
        ({"providers": ("cuda",)}, {"providers": None}, []),
    ],
)
def test_what_counts_as_a_loss(old, new, lost):
    step = upgrade(old, new)
    assert [change.topic for change in changes(step) if change.is_loss] == lost
    assert len(losses(step)) == len(lost)


def test_a_floor_that_rose_in_the_libraries_and_in_the_tag_is_one_loss():
    step = upgrade({"glibc": "2.17", "tag_glibc": "2.17"}, {"glibc": "2.27", "tag_glibc": "2.28"})
    assert [loss.subjects for loss in losses(step)] == [("glibc 2.28",)]


def with_libstdcxx(folder, version, glibcxx):
    library = elf(SHARED, symbols={"GLIBC_2.17": ["memcpy"], f"GLIBCXX_{glibcxx}": ["_Znwm"]})
    return ort_wheel(folder, version, changes={SHARED: library})


def test_a_newer_libstdcxx_shows_in_every_command(cli, tmp_path):
    old, new = with_libstdcxx(tmp_path, "1.40.0", "3.4.22"), with_libstdcxx(tmp_path, "1.41.0", "3.4.24")
    [loss] = of("regression", checked(new, against=old))
    assert (loss.subjects, loss.severity) == (("GLIBCXX 3.4.24",), "note")
    assert "Losses\n  libstdc++ GLIBCXX 3.4.22 -> 3.4.24\n" in cli("diff", old, new).out
    written = tomllib.loads(cli("init", old, "--file", "-").out)
    assert not of("artifact-missing", checked(old, config=config(**written)))
    [unmet] = of("artifact-missing", checked(new, config=config(**written)))
    assert (unmet.declared, unmet.found) == ("a build for GLIBCXX 3.4.22", "one that needs GLIBCXX 3.4.24")


def test_a_libstdcxx_that_the_declared_systems_lack_is_not_announced(tmp_path):
    old, new = with_libstdcxx(tmp_path, "1.40.0", "3.4.22"), with_libstdcxx(tmp_path, "1.41.0", "3.4.29")
    [loss] = of("regression", checked(new, against=old))
    assert loss.severity == "error"
    assert "RHEL 8" in loss.message


def test_the_step_to_msvc_14_40_shows_in_diff_too(cli, tmp_path):
    wheels = []
    for version, linker in (("1.40.0", "14.38"), ("1.41.0", "14.40")):
        members = {"thing/a.dll": pe("a.dll", imports=["MSVCP140.dll"], linker=linker)}
        wheels.append(packages.wheel(tmp_path, "thing", version, "cp311-cp311-win_amd64", members))
    assert [each.subjects for each in of("regression", checked(wheels[1], against=wheels[0]))] == [("MSVC 14.40",)]
    assert "Losses\n  Visual C++ runtime 14.38 -> 14.40\n" in cli("diff", *wheels).out


NEW_ROW = """    GPUS,
    SetOf(
        name="notes",
        label="notes",
        one="the note {}",
        measure=lambda artifact, *_: [path for path in artifact.manifest.files if path.endswith(".note")],
        harm="Nobody can read it.",
        remedy="Pack it again",
    ),
"""


def test_a_new_kind_of_loss_is_one_row(tmp_path):
    source = Path(auditor.__file__).parents[1]
    for folder in ("auditor", "rules"):
        copytree(source / folder, tmp_path / folder)
    table = tmp_path / "auditor/compare/topics.py"
    table.write_text(table.read_text(encoding="utf-8").replace("    GPUS,\n", NEW_ROW), encoding="utf-8")
    ort_wheel(tmp_path / "feed", "1.40.0", changes={"onnxruntime/Read.note": b"text"})
    ort_wheel(tmp_path / "feed", "1.41.0")
    old, new = sorted((tmp_path / "feed").iterdir())

    def run(*words):
        command = [sys.executable, "-m", "auditor", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8").stdout

    assert "no note onnxruntime/Read.note" in run("check", new, "--against", old)
    assert "lost notes onnxruntime/Read.note" in run("diff", old, new)
    scanned = run("scan", "--channel", "pypi", "--url", "pypi=feed", "--warnings")
    assert "would create an issue (a new fault): [regression] linux-x64 users of onnxruntime 1.41.0" in scanned
    run("init", old)
    assert "artifact-missing]" not in run("check", old)
    assert "error[artifact-missing]" in run("check", new)

    (tmp_path / "ort-audit.toml").unlink()
    tag = "py3-none-any"
    old = packages.wheel(tmp_path, "pure", "1.0", tag, {"pure/__init__.py": b"", "pure/Read.note": b"text"})
    new = packages.wheel(tmp_path, "pure", "1.1", tag, {"pure/__init__.py": b""})
    assert "no note pure/Read.note" in run("check", new, "--against", old)
    run("init", old)
    assert "artifact-missing]" not in run("check", old)
    assert "no pure/Read.note" in run("check", new)


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("java", "1.8", "8"),
        ("java", "JDK 17.0.2", "17"),
        ("msvc", "v14.38.33130", "14.38"),
        ("glibcxx", "GLIBCXX_3.4.19", "3.4.19"),
        ("ios", "iOS 15.1", "15.1"),
        ("providers", ["CUDAExecutionProvider"], "cuda"),
        ("providers", ["dml"], "directml"),
    ],
)
def test_a_requirement_as_people_type_it(key, typed, value):
    [required] = config(require={"artifacts": [{"package": "*", key: typed}]}).require.artifacts
    assert required.values(find_topic(key)) == (value,)


@pytest.mark.parametrize(
    ("key", "typed"),
    [("msvc", "19.38"), ("msvc", "17.8"), ("glibcxx", "6.0.19"), ("cxxabi", "3.4.19"), ("java", "52")],
)
def test_a_number_of_another_kind_is_refused_since_nothing_would_fail_it(key, typed):
    with pytest.raises(UsageError, match=f"'{typed}' is not a version of .*; write it like"):
        config(require={"artifacts": [{"package": "*", key: typed}]})


def test_a_topic_that_a_quick_read_left_out_is_said_to_be_uncompared(cli, tmp_path):
    old, new = ort_jar(tmp_path, "1.40.0", "linux-x64"), ort_jar(tmp_path, "1.41.0", "linux-x64")
    cli("check", old, "--quick", "--output", "json=quick.json")
    diff = cli("diff", "quick.json", new)
    assert (diff.code, "Java: a side was read with --quick" in diff.out) == (3, True)
    assert skips("regression", checked(new, against=tmp_path / "quick.json")) == [
        "give 1.40.0 to --against to compare Java"
    ]
    assert skips("regression", checked(new, against=old, quick=True)) == [
        "--quick does not read enough to compare Java"
    ]
    assert skips("regression", checked(new, against=old)) == []
