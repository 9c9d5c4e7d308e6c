"""Progress on stderr: bars on a terminal, and quiet lines anywhere else."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from auditor.cli.stderr import say
from auditor.limits import size_text
from auditor.progress import Progress
from auditor.prose import counted
from auditor.reports.document import printable

if TYPE_CHECKING:
    import rich.progress


class _Lines(Progress):
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._downloads: set[str] = set()
        self._planned = 0
        self._done = 0

    def planned(self, files: int, size: int, cached: int) -> None:
        self._planned = files
        self._done = 0
        if not files:
            self.notice(f"nothing to fetch: {counted(cached, 'file')} in the cache")
            return
        message = f"fetching {counted(files, 'file')}, {size_text(size)}"
        if cached:
            message += f"; {cached} more in the cache"
        self.notice(f"{message}. To fetch less, use --channel, --package, --platform or --python")

    def advanced(self, name: str, count: int) -> None:
        self._downloads.add(name)

    def finished(self, name: str) -> None:
        with self._lock:
            if name in self._downloads:
                self._done += 1
                say(f"[{self._done}/{self._planned}] {name}")

    def notice(self, message: str) -> None:
        say(message)


class _Bars(_Lines):
    def __init__(self, bars: "rich.progress.Progress") -> None:
        super().__init__()
        self._bars = bars
        self._tasks: dict[str, rich.progress.TaskID] = {}

    def started(self, name: str, size: int | None) -> None:
        _, _, file_name = name.replace("\\", "/").rpartition("/")
        self._tasks[name] = self._bars.add_task(printable(file_name), total=size)

    def advanced(self, name: str, count: int) -> None:
        self._bars.advance(self._tasks[name], count)

    def finished(self, name: str) -> None:
        task = self._tasks.pop(name, None)
        if task is not None:
            self._bars.remove_task(task)

    def notice(self, message: str) -> None:
        self._bars.console.print(printable(message), markup=False, emoji=False, highlight=False)


@contextmanager
def showing_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("CI"):
        yield _Lines()
        return
    from rich import console, progress, table

    columns = (
        progress.TextColumn("{task.description}", markup=False, table_column=table.Column(ratio=3, no_wrap=True)),
        progress.BarColumn(None, table_column=table.Column(ratio=1)),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
    )
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, expand=True) as bars:
        yield _Bars(bars)
