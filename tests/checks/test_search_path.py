import pytest

from fixtures.libraries import elf, macho
from tests.support.judging import found


@pytest.mark.parametrize(
    ("make", "kinds"),
    [
        (lambda: elf("a.so", runpath="/usr/local/cuda-12.2/lib:"), ("a build-machine folder", "an empty entry")),
        (lambda: elf("a.so", rpath="lib"), ("a relative entry",)),
        (lambda: elf("a.so", rpath="$ORIGIN/../x.libs:/usr/lib64"), ()),
        (lambda: macho("a.so", rpath=["@loader_path", "/Users/runner/build"]), ("a build-machine folder",)),
    ],
)
def test_entries(tmp_path, make, kinds):
    (tmp_path / "a.so").write_bytes(make())
    assert tuple(kind for finding in found("search-path", tmp_path / "a.so") for kind in finding.subjects) == kinds
