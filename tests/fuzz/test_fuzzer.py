import signal

import pytest

from auditor.errors import ReadError
from benchmarks.fuzz_quick import QUICK_READERS
from benchmarks.fuzz_streams import STREAM_READERS
from fixtures.samples import Reader

fuzzer = pytest.importorskip("benchmarks.fuzz", reason="the fuzzer needs a POSIX system", exc_type=ImportError)


@pytest.fixture(autouse=True)
def timer():
    previous = signal.signal(signal.SIGPROF, fuzzer._too_slow)
    yield
    signal.signal(signal.SIGPROF, previous)


def crash(data):
    raise KeyError


def refuse(data):
    raise ReadError


def hang(data):
    while True:
        pass


@pytest.mark.parametrize(("read", "find"), [(crash, "KeyError"), (hang, "TooSlow"), (refuse, ""), (len, "")])
def test_crashes_and_hangs_are_saved_and_refusals_are_not(read, find, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(fuzzer, "_CPU_SECONDS", 0.1 if read is hang else 30)
    assert fuzzer.fuzz(Reader(list, read), [b"input"], 0, 1, tmp_path) == bool(find)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"input"] * bool(find)
    assert find in capsys.readouterr().out


def test_the_samples_of_the_quick_readers_take_the_quick_paths():
    ends, deflate = QUICK_READERS["elf-ends"], QUICK_READERS["deflate"]
    assert all(library.partial for sample in ends.samples() for library in ends.read(sample))
    assert all(map(deflate.read, deflate.samples()))


@pytest.mark.parametrize("name", STREAM_READERS)
def test_the_samples_of_the_stream_readers_are_read_truly(name):
    for sample in STREAM_READERS[name].samples():
        STREAM_READERS[name].read(sample)
