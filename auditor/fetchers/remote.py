"""What the protocols over HTTP share: fetching a document, and reading its JSON, names and digests."""

import base64
import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator

from auditor.errors import ReadError
from auditor.fetchers.base import Fetcher, Once
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.credentials import Credential
from auditor.fetchers.http.replies import Reply
from auditor.model.versions import Version

ABSENT = (404, 410)
# In the path of every Azure DevOps feed.
AZURE_FEED = "/_packaging/"
_T = TypeVar("_T")
_ALGORITHMS = {name for name in hashlib.algorithms_guaranteed if not name.startswith("shake")}


class RemoteFetcher(Fetcher):
    def __init__(self, http: Http, address: str, credential: Credential | None) -> None:
        self._http = http
        self._address = address
        self._credential = credential
        self._once = Once()

    def _request(self, url: str, accept: str = "*/*") -> Reply:
        return self._http.request("GET", url, headers={"Accept": accept}, credential=self._credential)

    def _document(self, url: str, what: str, parse: Callable[[Reply], _T], accept: str = "*/*") -> _T | None:
        """Fetched and parsed once. None when it is not there."""

        def load() -> _T | None:
            reply = self._request(url, accept)
            if self._is_absent(reply):
                return None
            with expecting(what, reply.require()):
                return parse(reply)

        return self._once.get((what, url), load)

    def _is_absent(self, reply: Reply) -> bool:
        return reply.status in ABSENT


class Shape(BaseModel):
    """The base of the models of a service's JSON. Unknown keys are ignored, and a null is the same as an absent key."""

    # With a bound on its length, pydantic looks into each string. It then refuses half a surrogate pair, which JSON
    # can spell but no report could write.
    model_config = ConfigDict(frozen=True, defer_build=True, str_min_length=0)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None}


@contextmanager
def expecting(what: str, reply: Reply) -> Iterator[None]:
    """Turns a reply of any other shape than the documented one into a FetchError."""
    try:
        yield
    # pydantic raises ValueError, and html.parser AssertionError.
    except (ValueError, AssertionError, ReadError):
        raise reply.unexpected(what) from None


def base_name(name: str) -> str:
    """A listed name is never a path."""
    last = re.split(r"[/\\]", name)[-1]
    if not last.strip("."):
        raise ValueError("not a file's name")
    return last


def spelling(version: Version, known: list[Version]) -> str | None:
    """How the channel writes `version`, if it lists it."""
    for listed in known:
        if listed == version:
            return listed.text
    return None


def from_hex(algorithm: str, value: str) -> dict[str, str]:
    """A digest as a channel publishes it. A malformed one raises ValueError; an unknown algorithm is left out."""
    algorithm = algorithm.lower()
    value = value.lower()
    if algorithm not in _ALGORITHMS:
        return {}
    length = 2 * hashlib.new(algorithm, usedforsecurity=False).digest_size
    if len(value) != length or not re.fullmatch(r"[0-9a-f]*", value):
        raise ValueError(f"not a {algorithm} digest")
    return {algorithm: value}


def from_base64(algorithm: str, value: str) -> dict[str, str]:
    return from_hex(algorithm, base64.b64decode(value, validate=True).hex())
