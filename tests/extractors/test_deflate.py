import random
import zlib

import pytest

from auditor.extractors.archives.deflate import inflate_part


def mixed(seed):
    """Stretches that pack well, and stretches that are stored as they are."""
    choose = random.Random(seed)
    words = [choose.randbytes(choose.randint(2, 12)) for _ in range(3000)]
    stretches = []
    for _ in range(6):
        stretches.append(b"".join(choose.choices(words, k=30_000)))
        stretches.append(choose.randbytes(choose.choice([0, 90_000])))
    return b"".join(stretches)


def deflated(data, level=6, strategy=zlib.Z_DEFAULT_STRATEGY):
    deflater = zlib.compressobj(level, wbits=-15, strategy=strategy)
    return deflater.compress(data) + deflater.flush()


@pytest.mark.parametrize("level", [0, 1, 6, 9])
def test_what_is_known_of_a_tail_is_true_wherever_it_starts(level):
    data = mixed(level)
    stream = deflated(data, level)
    known = 0
    for start in range(1001, len(stream) - 200_000, len(stream) // 24):
        piece = inflate_part(stream[start:], ends_stream=True)
        truth = data[-len(piece.data) :]
        for at in range(0, len(truth) - 8, 499):
            assert piece.known(at, 8) in (None, truth[at : at + 8])
            known += piece.known(at, 8) is not None
    assert known > 1000


def test_a_byte_that_is_copied_from_before_the_part_is_unknown():
    choose = random.Random(0)
    marker = b"copied from the start, again and again"
    words = [choose.randbytes(4) for _ in range(5000)]
    data = b"".join(marker + b"".join(choose.choices(words, k=500)) for _ in range(300)) + marker
    piece = inflate_part(deflated(data)[100_000:], ends_stream=True)
    assert piece.known(len(piece.data) - len(marker), len(marker)) is None


def test_a_part_from_the_middle():
    data = mixed(1)
    stream = deflated(data)
    assert inflate_part(stream[50_000:400_000], ends_stream=True) is None
    piece = inflate_part(stream[50_000:400_000], ends_stream=False)
    known = [piece.known(at, 16) for at in range(0, len(piece.data), 5000)]
    assert any(known) and all(each in data for each in known if each)


@pytest.mark.parametrize(
    "part",
    [b"", bytes(100_000), b"\0\0\xff\xff" * 50_000, random.Random(0).randbytes(100_000)],
    ids=["empty", "zeros", "headers", "noise"],
)
def test_what_is_no_stream_gives_nothing(part):
    assert inflate_part(part, ends_stream=True) is None


def test_fixed_codes_show_no_start():
    data = bytes(random.Random(0).choices(b"abcdefgh", k=600_000))
    assert inflate_part(deflated(data, strategy=zlib.Z_FIXED)[1000:], ends_stream=True) is None
