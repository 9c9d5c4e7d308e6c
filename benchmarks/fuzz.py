"""A seeded, coverage-guided mutation fuzzer for the readers: python -m benchmarks.fuzz READER

Anything but a result or a ReadError is a find, and so is too much time or memory. It needs a POSIX system.
"""

import argparse
import hashlib
import json
import random
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

from auditor.errors import ReadError
from benchmarks.fuzz_quick import QUICK_READERS
from benchmarks.fuzz_streams import STREAM_READERS
from fixtures.code_samples import CODE_READERS
from fixtures.memory import ALLOWED_BYTES, cap_memory, peak_bytes
from fixtures.samples import READERS, Reader

_READERS = READERS | CODE_READERS | QUICK_READERS | STREAM_READERS
_CPU_SECONDS = 3
_LARGEST_INPUT = 1 << 20
_LARGEST_KEPT = 1 << 18
_FOLLOWED = ("/auditor/", "/zipfile")
_EDGES = (0, 1, 2, 8, 0x7F, 0xFF, 0x1000, 0x7FFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**63 - 1, 2**63, 2**64 - 1)
_TOKENS = [
    *(b"\0", b"\n", b"\r", b"\xff", b"\xef\xbb\xbf"),
    *rb"""/ \ .. " ' ( [ { < & ; $( ${ /* # - 9 null [] {} =?utf-8?b? \ud800""".split(),
]


class TooSlow(BaseException):
    """No reader's `except Exception` may swallow it."""


def mutate(data: bytes, others: list[bytes], rng: random.Random) -> bytes:
    mutant = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 3, 6))):
        at = _position(mutant, rng)
        width = rng.choice((1, 2, 4, 8))
        match rng.randrange(12):
            case 0 | 1:
                mutant[at : at + 1] = rng.randbytes(1)
            case 2 | 3 | 4 | 5 | 6:
                _change_number(mutant, at, width, rng)
            case 7:
                del mutant[at : at + rng.choice((width, 512, len(mutant)))]
            case 8:
                mutant[at : at + rng.randrange(2)] = rng.choice(_TOKENS)
            case 9:
                # Long runs are what a regular expression or a recursive parser chokes on.
                repeated = mutant[at : at + rng.randint(1, 64)]
                mutant[at:at] = repeated * rng.choice((1, 1, 1, 2, 2, 20, 1_000, 50_000))
            case _:
                other = rng.choice(others)
                start = _position(other, rng)
                piece = other[start : start + rng.choice((width, 32, 128))]
                mutant[at : at + len(piece)] = piece
    return bytes(mutant[:_LARGEST_INPUT])


def _change_number(mutant: bytearray, at: int, width: int, rng: random.Random) -> None:
    if rng.randrange(2):
        # Most fields are aligned.
        at -= at % width
    order: Any = rng.choice(("little", "little", "big"))
    old = int.from_bytes(mutant[at : at + width], order)
    edge = rng.choice(_EDGES)
    nearby = old + rng.randint(-32, 32)
    one_bit_flipped = old ^ (1 << rng.randrange(width * 8))
    new = rng.choice((edge, nearby, one_bit_flipped))
    mutant[at : at + width] = (new % 256**width).to_bytes(width, order)


def _position(data: bytes | bytearray, rng: random.Random) -> int:
    """Most of a small library is padding, so places near other bytes are preferred."""
    for _ in range(100):
        at = rng.randrange(len(data) or 1)
        if any(data[max(at - 16, 0) : at + 16]):
            break
    return at


def attempt(read: Callable[[bytes], object], data: bytes, jumps: set[tuple[str, int, int]]) -> str | None:
    """Describe the find, if `data` is one. The jumps from line to line that it causes are added to `jumps`."""

    def on_call(frame: FrameType, event: str, argument: object) -> Any:
        file = frame.f_code.co_filename
        previous = frame.f_lineno

        def on_line(frame: FrameType, event: str, argument: object) -> Any:
            nonlocal previous
            jumps.add((file, previous, frame.f_lineno))
            previous = frame.f_lineno
            return on_line

        return on_line if any(map(file.__contains__, _FOLLOWED)) else None

    allowed = max(peak_bytes(), ALLOWED_BYTES)
    # Tracing slows a long run many times over, so only short inputs are followed, and a slow one is tried again.
    tracers: list[Any] = [None]
    if len(data) <= _LARGEST_KEPT:
        tracers.insert(0, on_call)
    for tracer in tracers:
        try:
            try:
                signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS / 10 if tracer else _CPU_SECONDS)
                sys.settrace(tracer)
                result = read(data)
            finally:
                sys.settrace(None)
                signal.setitimer(signal.ITIMER_PROF, 0)
            # Facts are stored and reported as UTF-8.
            json.dumps(result, default=vars, ensure_ascii=False).encode()
        except TooSlow as error:
            if tracer:
                continue
            return _place(error)
        except ReadError as error:
            if isinstance(error.__cause__, MemoryError) and peak_bytes() > ALLOWED_BYTES:
                return _place(error.__cause__)
        except Exception as error:
            return _place(error)
        break
    if peak_bytes() > allowed:
        return f"{peak_bytes() // 10**6} MB of memory"
    return None


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "/auditor/" in frame.filename]
    last = (ours or frames)[-1]
    return f"{type(error).__name__} at {Path(last.filename).name}:{last.lineno}"


def _too_slow(number: int, frame: FrameType | None) -> None:
    # An exception in tree-sitter's callback would become a SystemError, and leak the tree.
    if any(caller.f_code.co_qualname == "_Feed.read" for caller, _ in traceback.walk_stack(frame)):
        signal.setitimer(signal.ITIMER_PROF, 0.001)
        return
    raise TooSlow


def fuzz(reader: Reader, corpus: list[bytes], seconds: float, seed: int, folder: Path) -> int:
    """Each distinct find is printed and saved in `folder`. Returns their number."""
    rng = random.Random(seed)
    samples = list(corpus)
    jumps: set[tuple[str, int, int]] = set()
    finds: set[str] = set()
    runs = 0
    end = time.process_time() + seconds
    # Ctrl-C ends the run early, with its summary.
    with suppress(KeyboardInterrupt):
        while runs < len(samples) or time.process_time() < end:
            if runs < len(samples):
                data = samples[runs]
            else:
                # The first samples are picked as often as all that were kept since.
                pool = rng.choice((samples, corpus))
                data = mutate(rng.choice(pool), corpus, rng)
            runs += 1
            known = len(jumps)
            find = attempt(reader.read, data, jumps)
            if find and find not in finds:
                finds.add(find)
                folder.mkdir(parents=True, exist_ok=True)
                path = folder / hashlib.sha256(data).hexdigest()[:12]
                path.write_bytes(data)
                print(f"find: {find}: {path}", flush=True)
            elif not find and len(jumps) > known and runs > len(samples):
                corpus.append(data)
    print(
        f"{runs} executions in {time.process_time():.0f} s of CPU, {len(jumps)} jumps,"
        f" {len(corpus)} inputs kept, peak {peak_bytes() // 10**6} MB, {len(finds)} finds"
    )
    return len(finds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reader", choices=_READERS)
    parser.add_argument("samples", nargs="*", type=Path, help="more inputs to start from, or finds to replay")
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--finds", type=Path, default=Path(tempfile.gettempdir(), "ort-audit-finds"))
    options = parser.parse_args()
    reader = _READERS[options.reader]
    corpus = reader.samples() + [path.read_bytes() for path in options.samples]
    # The timer must not interrupt this import, which lief does not survive.
    import_module("auditor.binaries.quiet_lief")
    cap_memory()
    signal.signal(signal.SIGPROF, _too_slow)
    return 1 if fuzz(reader, corpus, options.seconds, options.seed, options.finds) else 0


if __name__ == "__main__":
    sys.exit(main())
