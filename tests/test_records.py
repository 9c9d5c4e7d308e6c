"""A record must behave as the frozen dataclass that it stands in for."""

from dataclasses import FrozenInstanceError, dataclass, field, replace
from functools import cached_property

import pytest

from auditor.records import record


@pytest.fixture(params=[record, dataclass(frozen=True)], ids=["record", "dataclass"])
def kind(request):
    @request.param
    class Thing:
        name: str
        note: str = field(default="", compare=False)
        secret: str = field(default="", repr=False)
        extra: dict = field(default_factory=dict, hash=False)

        @cached_property
        def loud(self):
            return self.name.upper()

    return Thing


def test_it_is_equal_and_hashes_by_its_fields(kind):
    assert kind("a", note="one") == kind("a", note="other")
    assert len({kind("a", note="one"), kind("a", note="other"), kind("b")}) == 2
    assert kind("a", extra={1: 2}) != kind("a")
    assert kind("a") != ("a", "", "", {})


def test_it_cannot_be_changed(kind):
    thing = kind("a")
    for name in ("name", "note", "unknown"):
        with pytest.raises(FrozenInstanceError):
            setattr(thing, name, "b")
    with pytest.raises(FrozenInstanceError):
        del thing.name
    assert (replace(thing, name="b").loud, thing.loud, thing) == ("B", "A", kind("a"))


def test_its_repr_leaves_a_secret_out(kind):
    assert repr(kind("a", secret="token")).endswith("Thing(name='a', note='', extra={})")
