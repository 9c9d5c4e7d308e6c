"""What every fetcher offers, and what those over HTTP share with that of a folder."""

import copy
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeVar, cast

from auditor.errors import FetchError
from auditor.fetchers.http.credentials import Credential
from auditor.model.manifest import Dependency
from auditor.model.versions import Version
from auditor.records import record

_T = TypeVar("_T")


@record(kw_only=True)
class RemoteFile:
    name: str
    package: str
    # As the channel spells it.
    version: str
    # An address can hold a signature or a password, so it never reaches a report.
    location: str | Path = field(repr=False)
    size: int | None = None
    # What the channel publishes: a hashlib name, and lower-case hex.
    digests: dict[str, str] = field(default_factory=dict)
    # Changes when the bytes do: an ETag or a date. Empty when the server gives none.
    validator: str = ""
    requires_python: str = ""
    yanked: bool = False
    # Why a file in a folder could not be identified. It may be any package, so it is in every answer.
    problem: str = ""
    credential: Credential | None = field(default=None, repr=False, compare=False)
    accept: str = "*/*"
    # Asks the channel for a new location, where its listing hands out links that expire.
    relist: Callable[[], str] | None = field(default=None, repr=False, compare=False)


class Fetcher(ABC):
    """An empty answer means "not there". A channel that does not answer raises FetchError."""

    @abstractmethod
    def versions(self, package: str) -> list[Version]:
        """Oldest first."""

    @abstractmethod
    def files(self, package: str, version: Version) -> list[RemoteFile]:
        """Sorted by name, companions included."""

    def withdrawn(self, package: str) -> dict[Version, str]:
        """The versions that are still there but no longer offered, with the channel's word: yanked, unlisted..."""
        return {}

    def dependencies(self, package: str, version: Version) -> tuple[Dependency, ...]:
        """What the channel says a package depends on, without a download."""
        return ()


def matches_glob(package: str, glob: str) -> bool:
    return fnmatchcase(package.lower(), glob.lower())


def tarball_stem(package: str) -> str:
    """As `npm pack` names it: @scope/name becomes scope-name."""
    return package.lower().removeprefix("@").replace("/", "-")


class Once:
    """A failure is remembered too, so a channel that is down is waited for once."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, threading.Lock] = {}
        self._answers: dict[Hashable, Any] = {}

    def get(self, key: Hashable, work: Callable[[], _T]) -> _T:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._answers:
                try:
                    self._answers[key] = work()
                except FetchError as error:
                    self._answers[key] = error
        answer = self._answers[key]
        if isinstance(answer, FetchError):
            # Threads that raised one and the same exception would mix their tracebacks.
            raise copy.copy(answer)
        return cast(_T, answer)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._answers
