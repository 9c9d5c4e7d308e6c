"""Imports take most of the time of --quick, so it must load only the readers that a package needs."""

import subprocess
import sys
from pathlib import Path

import pytest

from fixtures.libraries import elf, pe
from fixtures.natives import SIGNER
from fixtures.packages import zip_bytes

READ = """
import sys
from auditor.extractors import read_contents
with open(sys.argv[1], "rb") as file:
    assert read_contents(file, quick=True).libraries
print(*sys.modules)
"""
OTHER_FORMATS = ("apple", "archives.tar", "conda", "java", "native", "npm", "nupkg", "xml")
NEVER = {"lief", "zstandard", "tarfile", "elftools.elf.elffile", "auditor.binaries.macho"}


@pytest.mark.parametrize(
    ("library", "unneeded"),
    [(lambda: {"a.dll": pe("a.dll", signer=SIGNER)}, "elftools"), (lambda: {"a.so": elf("a.so")}, "pefile")],
    ids=["windows", "linux"],
)
def test_a_quick_read_of_a_wheel(tmp_path, library, unneeded):
    wheel = tmp_path / "a.whl"
    wheel.write_bytes(zip_bytes({"a-1.dist-info/METADATA": "Name: a\nVersion: 1\n", **library()}))
    command = [sys.executable, "-c", READ, wheel]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    unwanted = {unneeded, *NEVER, *(f"auditor.extractors.{name}" for name in OTHER_FORMATS)}
    assert not unwanted & set(done.stdout.split())
