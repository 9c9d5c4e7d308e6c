"""What the steps of one audit share: the parsed options, the HTTP client, the cache and the workers."""

import copy
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self, TypeVar

from auditor.analysis.selection import Selection, parse_python
from auditor.errors import AuditError, Cancelled, ReadError, UsageError, describe
from auditor.fetchers import Fetcher, open_fetcher
from auditor.fetchers.http.client import Http
from auditor.model.platforms import parse_selector
from auditor.model.versions import Version, parse_commit
from auditor.policy.declarations import Stated, statements
from auditor.progress import Progress
from auditor.settings.options import Options
from auditor.storage.cache import Cache

Item = TypeVar("Item")
Result = TypeVar("Result")
_ALL = "all"
# Workers that have not ended this long after Ctrl-C are left behind. Their temporary files have no names.
_GRACE_SECONDS = 0.5


class Run:
    def __init__(self, options: Options, progress: Progress | None = None) -> None:
        if options.jobs < 1 or not options.timeout > 0 or not options.wait_minutes >= 0:
            raise UsageError("--jobs and --timeout must be above 0, and --wait cannot be below it")
        self.options, self.progress = options, progress or Progress()
        self.policy = options.config.policy(options.urls)
        self.product = self.policy.product_name(options.product)
        self.release = Version.of(options.release) if options.release is not None else None
        self.commit = _commit(options)
        names = [name.strip().lower() for name in options.channels]
        self.all_channels = _ALL in names
        self.selection = Selection(
            tuple(dict.fromkeys(self.policy.channel_name(name) for name in names if name != _ALL)),
            tuple(name.strip() for name in options.packages),
            tuple(platform for text in options.platforms for platform in parse_selector(text)),
            tuple(map(parse_python, options.pythons)),
        )
        # The channels that must have the version. Any other may lag behind.
        self.insisted_on = self.selection.channels
        self.flags = _flags(options)
        # A waiver's last day is told by UTC, so that no machine's time zone changes a verdict.
        self.today = datetime.now(UTC).date()
        self.stop = threading.Event()
        self.cache = Cache(options.cache_dir, self.progress.notice) if options.cache else None
        self.http = Http(timeout=options.timeout, stop=self.stop, notice=self.progress.notice)
        # If every worker downloaded, they would end together, and the link would idle while they read.
        self.download_turn = threading.Semaphore(max(options.jobs - 1, 1))
        self._fetchers: dict[tuple[str, str], Fetcher] = {}
        self._folders = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop.set()
        self.http.__exit__()
        self._folders.close()

    def temporary_folder(self) -> Path:
        """A new one, which lasts as long as the run."""
        folder = tempfile.TemporaryDirectory(prefix="ort-audit-", ignore_cleanup_errors=True)
        return Path(self._folders.enter_context(folder))

    def on_channels(self, channels: Sequence[str], may_lag: Sequence[str] = ()) -> Self:
        """The same run, sharing its client, cache and listings, for exactly these channels and those that `may_lag`."""
        narrowed = copy.copy(self)
        narrowed.all_channels = False
        narrowed.selection = replace(self.selection, channels=(*channels, *may_lag))
        narrowed.insisted_on = tuple(channels)
        return narrowed

    def for_product(self, product: str) -> Self:
        """The same run, sharing its client, cache and listings, for another product."""
        other = copy.copy(self)
        other.product = self.policy.product_name(product)
        other.options = replace(self.options, product=other.product)
        return other

    def fetcher(self, channel: str) -> Fetcher:
        tag_prefix = self.policy.products[self.product].tag_prefix
        if (channel, tag_prefix) not in self._fetchers:
            found = self.policy.channels[channel]
            self._fetchers[channel, tag_prefix] = open_fetcher(
                found.protocol, channel, found.url, self.http, tag_prefix=tag_prefix
            )
        return self._fetchers[channel, tag_prefix]

    def forget_listings(self) -> None:
        self._fetchers.clear()

    def checkpoint(self) -> None:
        if self.stop.is_set():
            raise Cancelled("interrupted")

    def sleep(self, seconds: float) -> None:
        try:
            time.sleep(seconds)
        except KeyboardInterrupt:
            self.stop.set()

    def each(self, work: Callable[[Item], Result], items: Sequence[Item], jobs: int = 0) -> list[Result | AuditError]:
        """Work in parallel. One item's failure is its result, and Ctrl-C keeps the results so far."""
        results: list[Result | AuditError] = [Cancelled("interrupted")] * len(items)
        waiting: queue.SimpleQueue[int] = queue.SimpleQueue()
        ended: queue.SimpleQueue[None] = queue.SimpleQueue()

        def worker() -> None:
            while (index := waiting.get()) < len(items) and not self.stop.is_set():
                results[index] = _attempt(work, items[index])
            ended.put(None)

        running = min(jobs or self.options.jobs, len(items))
        for index in range(len(items) + running):
            waiting.put(index)
        try:
            for _ in range(running):
                threading.Thread(target=worker, daemon=True).start()
            while running:
                if _arrives(ended, 0.2):
                    running -= 1
        except KeyboardInterrupt:
            self.stop.set()
            while running and _arrives(ended, _GRACE_SECONDS):
                running -= 1
        for result in results:
            if isinstance(result, UsageError):
                raise result
        return list(results)


def _arrives(signals: queue.SimpleQueue[None], seconds: float) -> bool:
    """A wait without a time-out cannot be interrupted on Windows."""
    try:
        signals.get(timeout=seconds)
    except queue.Empty:
        return False
    return True


def _attempt(work: Callable[[Item], Result], item: Item) -> Result | AuditError:
    try:
        return work(item)
    except AuditError as error:
        return error
    except (OSError, MemoryError) as error:
        return ReadError(describe(error))
    except Exception as error:
        # Even a bug of ours must leave the other files audited, and this one unread.
        return ReadError(f"internal error, please report it: {type(error).__name__}: {error}")


def _flags(options: Options) -> dict[str, Stated]:
    flags: dict[str, Stated] = {}
    for topic in ("cuda", "cudnn", "tensorrt", "glibc"):
        if (given := getattr(options, topic)) is not None:
            try:
                flags |= statements(topic, str(given), f"--{topic}")
            except ValueError as error:
                raise UsageError(f"--{topic}: {error}") from error
    return flags


def _commit(options: Options) -> str:
    if options.commit is None:
        return ""
    if not parse_commit(options.commit):
        raise UsageError(f"--commit: '{options.commit}' is not a commit's id; give at least 7 of its hex digits")
    if options.quick:
        raise UsageError("--quick does not read which commit a library was built from; leave it out to use --commit")
    return parse_commit(options.commit)
