"""One pass over a layer, which leaves a list of its entries and excerpts of a few files."""

import marshal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from auditor.binaries.forward import ForwardReader
from auditor.doctor.image import bounds
from auditor.doctor.image.bounds import Budget
from auditor.doctor.image.keeping import Kept
from auditor.doctor.image.spool import Spooled
from auditor.doctor.image.streams import Unpacking
from auditor.doctor.image.tar import Kind, tar_entries
from auditor.doctor.image.tree import FileTree
from auditor.errors import ReadError

# The name under which the archive of a whole file system is its own only layer.
WHOLE = ""
_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"
_ENTRIES_IN_BATCH = 2_000
# Path, kind, the target of a link, and the number of a file. Plain tuples, because marshal takes no others.
_Listed = tuple[str, Kind, str, int]


@dataclass
class Layer:
    # Its name in the archive or the folder.
    blob: str
    # Each entry of an image has a number, counted through all the layers in the order in which they were read.
    numbers: range
    digest: str = ""
    compressed: bool = False
    # The lists wait in the spool, since a compressed archive names the order of its layers only at its end.
    additions: list[Spooled] = field(default_factory=list)
    whiteouts: list[Spooled] = field(default_factory=list)


class LayerReader:
    def __init__(self, kept: Kept) -> None:
        self.kept = kept
        self._budget = Budget()
        self._second_passes = 0

    def read(self, blob: str, stored: Iterator[bytes]) -> Layer:
        unpacking = Unpacking(stored)
        with unpacking.reader() as reader:
            layer = self.read_tar(blob, reader)
        layer.digest, layer.compressed = unpacking.digest, unpacking.compressed
        return layer

    def read_tar(self, blob: str, reader: ForwardReader) -> Layer:
        first = self._budget.entries
        additions, whiteouts = _EntryList(self.kept), _EntryList(self.kept)
        for number, entry in enumerate(tar_entries(reader, self._budget, needs_end=blob == WHOLE), first):
            listed = (entry.path, entry.kind, entry.link, number)
            if _WHITEOUT in entry.path and entry.path.rpartition("/")[2].startswith(_WHITEOUT):
                whiteouts.add(listed)
                continue
            additions.add(listed)
            if entry.kind == "file":
                self.kept.consider(number, entry, reader)
        numbers = range(first, self._budget.entries)
        return Layer(blob, numbers, additions=additions.finish(), whiteouts=whiteouts.finish())

    def read_again(self, layer: Layer, stored: Iterator[bytes], wanted: int) -> None:
        """Keep the whole of one file that the first pass did not."""
        self._second_passes += 1
        if self._second_passes > bounds.SECOND_PASSES:
            raise ReadError(f"layers were read again {bounds.SECOND_PASSES} times already; unpack the image")
        with Unpacking(stored).reader() as reader:
            for number, entry in enumerate(tar_entries(reader, Budget()), layer.numbers.start):
                if number == wanted:
                    self.kept.keep_whole(number, reader, entry.size)
                    return
        raise ReadError("the image changed while it was read")

    def apply(self, layer: Layer, tree: FileTree) -> None:
        """A whiteout hides only what the layers below hold, wherever in its own layer it stands."""
        for path, _, _, _ in self._listed(layer.whiteouts):
            folder, _, name = path.rpartition("/")
            if name == _OPAQUE:
                tree.empty(folder)
            else:
                tree.remove(folder, name.removeprefix(_WHITEOUT))
        for path, kind, link, number in self._listed(layer.additions):
            tree.add(path, kind, link, number)

    def _listed(self, batches: list[Spooled]) -> Iterator[_Listed]:
        for batch in batches:
            yield from marshal.loads(self.kept.spool.read(batch))


@contextmanager
def naming_layer(blob: str) -> Iterator[None]:
    try:
        yield
    except ReadError as error:
        if blob == WHOLE:
            raise
        raise ReadError(f"layer {blob}: {error}") from error


class _EntryList:
    def __init__(self, kept: Kept) -> None:
        self._spool = kept.spool
        self._batch: list[_Listed] = []
        self._batches: list[Spooled] = []

    def add(self, entry: _Listed) -> None:
        self._batch.append(entry)
        if len(self._batch) >= _ENTRIES_IN_BATCH:
            self._set_aside()

    def finish(self) -> list[Spooled]:
        self._set_aside()
        return self._batches

    def _set_aside(self) -> None:
        self._batches.append(self._spool.add(marshal.dumps(self._batch)))
        self._batch = []
