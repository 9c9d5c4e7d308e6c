"""Every rule reads a module's suffix in the same way."""

import pytest

from auditor.model.python_modules import ModuleTag
from fixtures import packages
from fixtures.libraries import elf
from tests.support.judging import checked

MUSL = ["libc.musl-x86_64.so.1"]


def errors(folder, tag, suffix, imports):
    module = elf(None, needed=imports, exports=["PyInit_fast"])
    members = {"thing/__init__.py": b"", f"thing/fast.{suffix}.so": module}
    report = checked(packages.wheel(folder, "thing", "1.0", tag, members), self_built=True)
    assert not report.problems
    return {finding.rule for finding in report.findings if finding.severity == "error"}


@pytest.mark.parametrize(
    ("tag", "suffix", "imports"),
    [
        ("cp311-cp311-linux_x86_64", "cpython-311-x86_64-linux-musl", MUSL),
        ("cp311-cp311-linux_x86_64", "cpython-311-x86_64-linux-musl", []),
        ("cp311-cp311-linux_x86_64", "cpython-311-x86_64-linux-gnu", ["libc.so.6"]),
        ("cp310-cp310-linux_x86_64", "cpython-310-x86_64-linux-gnu", MUSL),
        ("cp310-cp310-musllinux_1_2_x86_64", "cpython-310-x86_64-linux-gnu", MUSL),
        ("cp311-cp311-musllinux_1_2_x86_64", "cpython-311-x86_64-linux-musl", MUSL),
    ],
)
def test_a_module_that_its_python_finds(tmp_path, tag, suffix, imports):
    assert errors(tmp_path, tag, suffix, imports) == set()


@pytest.mark.parametrize(
    ("tag", "suffix", "imports"),
    [
        ("cp311-cp311-musllinux_1_2_x86_64", "cpython-311-x86_64-linux-gnu", MUSL),
        ("cp311-cp311-manylinux_2_28_x86_64", "cpython-311-x86_64-linux-musl", ["libc.so.6"]),
        ("cp311-cp311-linux_x86_64", "cpython-311-x86_64-linux-musl", ["libc.so.6"]),
        ("cp311-cp311-linux_x86_64", "cpython-311-aarch64-linux-musl", MUSL),
    ],
)
def test_a_module_that_its_python_does_not_look_for(tmp_path, tag, suffix, imports):
    assert errors(tmp_path, tag, suffix, imports) == {"invalid-package", "wrong-arch"}


@pytest.mark.parametrize(
    ("name", "imports", "tag"),
    [
        ("a.cpython-313t-darwin.so", [], ModuleTag("3.13t", "osx")),
        ("a.cpython-37m-powerpc64le-linux-gnu.so", [], ModuleTag("3.7", "linux-ppc64")),
        ("A.CP311-WIN_AMD64.PYD", ["python310.dll"], ModuleTag("3.11", "win-x64")),
        ("a.pyd", ["KERNEL32.dll", "Python312.dll"], ModuleTag("3.12")),
        ("a.pyd", ["python3.dll"], ModuleTag()),
        ("a.abi3.so", [], ModuleTag()),
    ],
)
def test_what_a_name_and_its_imports_show(name, imports, tag):
    assert ModuleTag.of(name, imports) == tag
