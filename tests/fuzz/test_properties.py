"""Seeded properties: damage to a package is noticed or harmless, and no reader crashes."""

import contextlib
import zipfile
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.errors import ReadError
from fixtures.builds import natives
from fixtures.documents import DOCUMENTS
from fixtures.packages import Link, aar_bytes, tgz_bytes, zip64_bytes, zip_bytes
from fixtures.samples import READERS, contents_of

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=30)
PACKERS = {
    "zip": zip_bytes,
    "stored zip": lambda members: zip_bytes(members, zipfile.ZIP_STORED),
    "zip64": zip64_bytes,
    "tgz": tgz_bytes,
}


@cache
def intact(kind):
    members = {"Demo.nuspec": DOCUMENTS["Demo.nuspec"], **natives("win-x64", "1.18.0", 12)}
    package = PACKERS[kind](members | {"link.dll": Link("onnxruntime.dll"), "a.aar": aar_bytes({})})
    return package, contents_of(package)


def mutants(original):
    """Overwritten bytes. Places count from either end, as a zip's directory comes last."""
    edits = st.tuples(st.integers(-len(original), len(original) - 1), st.binary(min_size=1, max_size=8))

    def apply(chosen):
        mutant = bytearray(original)
        for at, data in chosen:
            mutant[at % len(original) : at % len(original) + len(data)] = data
        return bytes(mutant)

    return st.lists(edits, min_size=1, max_size=3).map(apply)


@pytest.mark.parametrize("kind", PACKERS)
@SEEDED
@given(data=st.data())
def test_a_truncated_package_is_refused(kind, data):
    package, _ = intact(kind)
    with pytest.raises(ReadError):
        contents_of(package[: data.draw(st.integers(-len(package), -1))])


@pytest.mark.parametrize("kind", PACKERS)
@SEEDED
@given(data=st.data())
def test_a_mutated_package_is_refused_or_gives_the_same_facts(kind, data):
    package, facts = intact(kind)
    with contextlib.suppress(ReadError):
        found = contents_of(data.draw(mutants(package)))
        assert found.problems or found == facts


@pytest.mark.parametrize("reader", READERS)
@SEEDED
@given(data=st.data())
def test_a_reader_raises_nothing_but_its_own_errors(reader, data):
    samples = READERS[reader].samples()
    sample = samples[data.draw(st.integers(0, len(samples) - 1))]
    assert READERS[reader].read(sample)
    with contextlib.suppress(ReadError):
        READERS[reader].read(data.draw(mutants(sample)))
