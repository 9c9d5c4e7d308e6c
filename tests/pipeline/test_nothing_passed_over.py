"""Everything under the given paths is audited or named, and what could hold a package and was not read is no pass."""

import gzip
import lzma
import os
import sys
import zipfile
from io import BytesIO

import pytest

from auditor import limits
from fixtures.builds import ort_jar, ort_npm, ort_wheel
from fixtures.frameworks import xcframework_zip
from fixtures.packages import Link, java_class, tgz_bytes, zip_bytes
from tests.support.judging import audited, checked, config, of

SEVEN_ZIP = b"7z\xbc\xaf\x27\x1c" + bytes(100)
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links and pipes")


@pytest.fixture
def dist(tmp_path):
    """A folder with one sound wheel."""
    return ort_wheel(tmp_path / "dist", "1.18.0").parent


@pytest.fixture
def wrong(tmp_path):
    """CUDA 11 is declared."""
    return ort_wheel(tmp_path / "elsewhere", "1.18.0", cuda=12)


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def skipped(report):
    return {each.subject: each.reason for each in report.skipped if not each.rule}


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("drop.tgz", tgz_bytes),
        ("drop.zip", zip_bytes),
        ("drop-1.18.0.tgz", tgz_bytes),
        ("onnxruntime-drop-1.18.0.tgz", tgz_bytes),
        ("onnxruntime-linux-x64-gpu-1.18.0.zip", zip_bytes),
        ("wheels-and-symbols.zip", zip_bytes),
    ],
)
def test_a_bundle_that_looks_like_something_else(dist, wrong, name, pack):
    put(dist / name, pack({"package/SHA256SUMS": "", f"package/{wrong.name}": wrong.read_bytes()}))
    for given in (dist, dist / name):
        assert of("cuda-major", checked(given))


def test_a_bundle_whose_package_has_lost_its_name(dist, wrong):
    put(dist / "drop.zip", zip_bytes({"artifact": wrong.read_bytes()}))
    assert of("cuda-major", checked(dist))


def test_a_package_inside_a_package_is_no_pass(tmp_path, wrong):
    report = checked(ort_npm(tmp_path, "1.15.0", changes={wrong.name: wrong.read_bytes()}))
    [problem] = report.problems
    assert problem.subject.endswith(f"!/package/{wrong.name}")


@pytest.mark.parametrize("pack", [tgz_bytes, zip_bytes])
@pytest.mark.parametrize("target", ["/mnt/builds/a.whl", "../a.whl", "absent.whl"])
@pytest.mark.parametrize("name", ["onnxruntime_gpu-1.18.0-cp311-cp311-win_amd64.whl", "wheels"])
def test_a_link_that_leads_out_of_a_bundle(tmp_path, dist, pack, target, name):
    [good] = dist.iterdir()
    bundle = put(tmp_path / "drop", pack({good.name: good.read_bytes(), name: Link(target)}))
    report = checked(bundle)
    assert (report.verdict, [each.subject for each in report.problems]) == ("incomplete", [f"{bundle}!/{name}"])
    assert checked(bundle, exclude=[name]).verdict == "pass"


def test_links_within_a_bundle_are_followed(tmp_path, dist):
    [good] = dist.iterdir()
    members = {f"out/{good.name}": good.read_bytes(), "latest": Link("out"), "a.whl": Link(f"latest/{good.name}")}
    report = checked(put(tmp_path / "drop.tgz", tgz_bytes(members)))
    assert (report.verdict, len(report.artifacts)) == ("pass", 1)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("wheels.7z", SEVEN_ZIP),
        ("wheels", SEVEN_ZIP),
        ("wheels.RAR", b""),
        ("wheels.tar.xz", lzma.compress(b"x")),
        ("wheels.zip.002", b"rest"),
        ("wheels.zip", zip_bytes({})),
        ("wheels.tgz", tgz_bytes({})),
        ("logs.zip", zip_bytes({"wheels": SEVEN_ZIP})),
        ("logs.zip", zip_bytes({"wheels": tgz_bytes({"a": "b"})})),
        ("links.zip", zip_bytes({"wheels": Link("/mnt/wheels")})),
        ("wheel.gz", gzip.compress(zip_bytes({"a": "b"}))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_archive_that_was_not_read_or_is_empty(dist, name, data):
    put(dist / name, data)
    report = checked(dist)
    [problem] = report.problems
    assert report.verdict == "incomplete" and name in problem.subject


def test_logs_are_named_and_are_no_problem(tmp_path, dist):
    [good] = dist.iterdir()
    logs = {"build-2026-12-31T02:00:00.log": "ok", "build.log.gz": gzip.compress(b"ok\n" * 900), ".git/HEAD": "x"}
    report = checked(put(tmp_path / "drop.zip", zip_bytes({good.name: good.read_bytes(), **logs})))
    assert (report.verdict, len(skipped(report))) == ("pass", 3)


@posix_only
def test_a_pipe_is_named_and_a_dead_link_is_a_problem(dist):
    os.mkfifo(dist / "pipe")
    assert skipped(checked(dist)) == {"pipe": "not a regular file"}
    (dist / "gpu").symlink_to("/mnt/absent")
    assert checked(dist).verdict == "incomplete"


@pytest.mark.parametrize("flags", [{"platforms": ["linux"]}, {"packages": ["onnxruntime"]}, {"pythons": ["3.11"]}])
def test_what_a_flag_leaves_out_is_named(dist, flags):
    other = ort_wheel(dist, "1.18.0", "win-x64", "3.12", cuda=11)
    assert list(skipped(checked(dist, **flags))) == [other.name]


@pytest.mark.parametrize("name", ["pod-archive-onnxruntime-c-1.32.0.zip", "onnxruntime.xcframework.zip"])
def test_an_ios_bundle_gets_one_verdict_however_it_is_given(tmp_path, dist, name):
    sound = zipfile.ZipFile(BytesIO(xcframework_zip()))
    members = {
        path: sound.read(path)
        for path in sound.namelist()
        if not path.endswith("/ios-arm64/onnxruntime.framework/onnxruntime")
    }
    pod = put(dist / name, zip_bytes(members))
    bundle = put(tmp_path / "drop.zip", zip_bytes({path.name: path.read_bytes() for path in dist.iterdir()}))
    unpacked = tmp_path / "unpacked"
    zipfile.ZipFile(pod).extractall(unpacked)
    for given in (pod, dist, bundle, unpacked):
        assert ("error", "ios-arm64") in [
            (each.severity, each.platform) for each in of("provider-missing", checked(given))
        ]


def test_exclude_matches_only_below_the_given_path(tmp_path, monkeypatch):
    wheel = ort_wheel(tmp_path / "test" / "dist" / "gpu", "1.18.0", cuda=12)
    dist = wheel.parents[1]
    for given in (wheel, dist, dist.parent, dist / "*" / "*.whl"):
        assert checked(given, exclude=["test"]).verdict == "fail"
    ort_wheel(dist, "1.18.0")
    monkeypatch.chdir(dist.parent)
    for given, pattern in (
        (dist, "gpu"),
        (dist / "**" / "*.whl", "gpu"),
        ("dist", "dist/gpu"),
        ("dist", "./dist/gpu/"),
        (dist, "dist/gpu"),
        ("dist", str(dist / "gpu")),
    ):
        assert checked(given, exclude=[pattern]).verdict == "pass"


def test_a_dot_hides_no_package_from_a_pattern(dist, wrong):
    put(dist / ".gitignore", b"*")
    assert checked(dist / "*").verdict == "pass"
    put(dist / ".staging" / wrong.name.replace("cp311", "cp312"), wrong.read_bytes())
    assert of("cuda-major", checked(dist / "**" / "*.whl"))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse the name")
def test_a_package_whose_name_is_not_utf_8(cli, dist, wrong):
    put(dist / os.fsdecode(b"f\xfcr.whl"), wrong.read_bytes())
    assert cli("check", dist, "--format=json").code == 1


def test_a_report_overwrites_no_package_that_goes_by_another_name(cli, dist, wrong):
    put(dist / "artifact", wrong.read_bytes())
    assert cli("check", dist, f"--output=json={dist / 'artifact'}").code == 2
    assert (dist / "artifact").read_bytes() == wrong.read_bytes()


class TestAFeedThatFollowsAnother:
    FEED = {"staging": {"protocol": "pypi", "follows": "PyPI"}}  # noqa: RUF012
    ROW = {"channel": "pypi", "package": "onnxruntime-gpu", "platforms": ["linux-x64", "win-x64"], "gpus": ["V100"]}  # noqa: RUF012

    def errors(self, tmp_path, channel, *rows):
        settings = config(channels=self.FEED, require={"artifacts": list(rows)})
        report = checked(ort_wheel(tmp_path, "1.18.0", cuda=11), channels=[channel], config=settings, against="none")
        return {finding.rule for finding in report.findings if finding.severity == "error"}, report

    @pytest.mark.parametrize("channel", ["pypi", "staging", "pypi-nightly"])
    def test_it_is_held_to_that_ones_requirements(self, tmp_path, channel):
        assert self.errors(tmp_path, channel, self.ROW)[0] == {"artifact-missing", "gpu-coverage"}

    def test_a_row_of_its_own_comes_first(self, tmp_path):
        own = {"channel": "staging", "package": "onnxruntime-gpu", "platforms": ["linux-x64"]}
        assert self.errors(tmp_path, "staging", self.ROW, own)[0] == set()

    def test_requirements_that_are_all_for_another_channel_are_called_unchecked(self, tmp_path):
        errors, report = self.errors(tmp_path, "pypi-cuda-11", self.ROW)
        assert not errors and [each.unchecked for each in report.skipped if each.rule == "artifact-missing"] == [True]


def test_a_large_entry_point_that_is_cut_short_is_called_unchecked(cli, tmp_path):
    script = "function f() {\n" + "f();\n" * limits.SOURCE_BYTES
    result = cli("check", ort_npm(tmp_path, "1.15.0", changes={"dist/index.js": script}))
    assert "skipped: invalid-package: package/dist/index.js" in result.out


def test_an_entry_point_behind_too_many_other_scripts_is_called_unchecked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ALL_SOURCES_BYTES", 1000)
    package = ort_npm(tmp_path, "1.15.0", changes={"dist/index.js": "/" * 999, "late.js": "f(("}, main="late.js")
    report = checked(package)
    assert report.artifacts[0].manifest.unparsed == ("package/late.js",)
    assert [each.unchecked for each in report.skipped if each.code == "unparsed"] == [True]


def test_a_large_class_is_called_unchecked(tmp_path):
    path = "ai/onnxruntime/Large.class"
    jar = ort_jar(tmp_path, "1.15.0", changes={path: java_class(path) + bytes(limits.SOURCE_BYTES)})
    assert checked(jar).artifacts[0].manifest.unparsed == (path,)


@pytest.mark.parametrize("line", ["return", "break", "await x", "nonlocal x", "def f(a, a): pass"])
def test_python_that_parses_and_does_not_compile(tmp_path, line):
    wheel = ort_wheel(tmp_path, "1.18.0", changes={"onnxruntime/__init__.py": f"import os\n{line}\n"})
    assert [(each.severity, each.found) for each in of("invalid-package", checked(wheel))] == [
        ("error", "a syntax error at line 2")
    ]


def test_a_flag_that_names_a_broken_upload_is_not_called_unmatched(tmp_path):
    wheel = ort_wheel(tmp_path, "1.18.0", cuda=11)
    wheel.write_bytes(wheel.read_bytes()[:300])
    report = audited("1.18.0", tmp_path, "pypi", packages=["onnxruntime-gpu"], platforms=["linux-x64"])
    assert (report.verdict, report.problems) == ("fail", ())
