"""No run loses or overwrites what a user stored, or leaves a verdict that is not its own."""

import os
import subprocess
import sys
import tomllib

import pytest

from fixtures.builds import ort_wheel
from fixtures.packages import zip_bytes

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links, modes and signals")


@pytest.fixture
def good(tmp_path):
    return ort_wheel(tmp_path, "1.18.0")


@pytest.fixture
def saved(cli, good, tmp_path):
    assert cli("check", good, "--output=json=saved.json").code == 0
    return tmp_path / "saved.json"


@pytest.mark.parametrize(
    "words",
    [
        ("check", "dist", "--baseline", "saved.json", "--output", "json=saved.json"),
        ("check", "dist", "--against=./saved.json", "--output=json=saved.json"),
        ("check", "dist", "--config", "saved.json", "--output", "markdown=dist/../saved.json"),
        ("matrix", "saved.json", "--output", "json=saved.json"),
        ("diff", "saved.json", "dist", "--output", "json=saved.json"),
        ("which", "--catalogue", "saved.json", "--output", "json=saved.json"),
        ("matrix", "--update-catalogue=c.json", "--wheels=pypi=saved.json", "--output", "json=saved.json"),
    ],
    ids=lambda words: " ".join(words[:3]),
)
def test_an_output_cannot_be_an_input(cli, saved, tmp_path, words):
    ort_wheel(tmp_path / "dist", "1.18.0", cuda=12)
    before = saved.read_bytes()
    result = cli(*words)
    assert (result.code, result.out, saved.read_bytes()) == (2, "", before)
    assert "also a file that this run reads" in result.err


@posix_only
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_nor_by_way_of_a_link(cli, good, saved, link):
    link("saved.json", "other.json")
    assert cli("check", good, "--baseline=saved.json", "--output=json=other.json").code == 2
    assert saved.stat().st_size


def test_nor_the_configuration(cli, good, tmp_path):
    (tmp_path / "ort-audit.toml").write_text('partial = ["1.18.0"]')
    assert cli("check", good, "--output=json=ort-audit.toml").code == 2
    assert (tmp_path / "ort-audit.toml").read_text() == 'partial = ["1.18.0"]'


@pytest.mark.parametrize(
    "mistake",
    [["nosuch"], ["--no-such-flag"], ["--channel=nosuch"], ["--jobs=x"], ["--output=xml=a"], ["--output=text=."]],
)
def test_wrong_usage_leaves_no_stale_verdict(cli, good, saved, mistake):
    assert cli("check", good, *mistake, "--output", "json=saved.json").code == 2
    assert saved.read_bytes() == b""


def test_asking_for_help_empties_nothing(cli, saved):
    assert cli("check", "--output=json=saved.json", "--help").code == 0
    assert saved.stat().st_size


class TestInit:
    def test_it_writes_the_configuration_and_never_a_second_time(self, cli, good, tmp_path):
        printed = cli("init", good).out
        assert (tmp_path / "ort-audit.toml").read_text() == printed and "require" in tomllib.loads(printed)
        again = cli("init", ort_wheel(tmp_path, "1.19.0"))
        assert again.code == 2 and (tmp_path / "ort-audit.toml").read_text() == printed

    def test_it_leaves_no_file_when_it_fails(self, cli, tmp_path):
        assert cli("init", "nosuch").code == 2
        assert not (tmp_path / "ort-audit.toml").exists()

    def test_it_does_not_hide_a_configuration_in_pyproject(self, cli, good, tmp_path):
        (tmp_path / "pyproject.toml").write_text('[tool.ort-audit]\npartial = ["1.18.0"]\n')
        assert cli("init", good).code == 2
        assert cli("init", good, "--file=-").out.startswith("# Written by")
        assert not (tmp_path / "ort-audit.toml").exists()

    @posix_only
    @pytest.mark.parametrize("mode", ["w", "a"])
    def test_its_output_can_be_sent_to_that_file(self, good, tmp_path, mode):
        with (tmp_path / "ort-audit.toml").open(mode) as file:
            subprocess.run([sys.executable, "-m", "auditor", "init", good], cwd=tmp_path, stdout=file, check=True)
        assert len(tomllib.loads((tmp_path / "ort-audit.toml").read_text())["require"]["artifacts"]) == 1

    @pytest.mark.parametrize("text", ["", "\ufeff\r\n# nothing\r\n"])
    def test_an_empty_configuration_gets_a_notice(self, cli, good, tmp_path, text):
        (tmp_path / "ort-audit.toml").write_text(text, encoding="utf-8")
        assert "ort-audit.toml is empty, so it requires nothing" in cli("check", good).err


@posix_only
def test_sigterm_removes_the_unpacked_files(good, tmp_path):
    (tmp_path / "drop.zip").write_bytes(zip_bytes({good.name: good.read_bytes()}))
    (tmp_path / "temporary").mkdir()
    # The run stops itself at the first read, when the bundle lies unpacked.
    program = """
import os, signal, sys, time
from auditor import cli
from auditor.pipeline import local

def stop(run, path):
    print(path.is_file(), file=sys.stderr)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)

local.read_path = stop
cli.main(["check", "drop.zip"])
"""
    environment = {**os.environ, "TMPDIR": str(tmp_path / "temporary")}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert (done.returncode, "True" in done.stderr, list((tmp_path / "temporary").iterdir())) == (3, True, [])
