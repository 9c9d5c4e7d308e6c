"""The one HTTP client: redirects, retries and paging."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

from auditor import limits
from auditor.errors import Cancelled, FetchError
from auditor.fetchers.http.credentials import Credential
from auditor.fetchers.http.replies import Reply, reason_of
from auditor.fetchers.http.retries import Transient, Unreachable, raise_if_transient
from auditor.model.urls import host, origin, resolve

if TYPE_CHECKING:
    from auditor.fetchers.http.transport import Stream, Wire

_REDIRECTS = (301, 302, 303, 307, 308)
_SAME_METHOD = (307, 308)
_ERROR_BODY_BYTES = 1 << 16
_LONG_WAIT_SECONDS = 5
_T = TypeVar("_T")


class Http:
    """Safe to share between threads. Setting `stop` ends every wait with Cancelled."""

    def __init__(
        self,
        *,
        timeout: float = 30,
        stop: threading.Event | None = None,
        notice: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._timeout = timeout
        self._stop = stop or threading.Event()
        self._notice = notice
        self._lock = threading.Lock()
        self._wire: Wire | None = None
        # Failures to connect that outlasted every attempt. They are not waited for a second time.
        self._unreachable: set[str] = set()
        # Ambient credentials that are no longer sent, and how each was refused.
        self._refusals: dict[Credential, str] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            if self._wire:
                self._wire.close()
            self._wire = None

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        credential: Credential | None = None,
    ) -> Reply:
        """Returns any status but a rate limit or a server's fault, which raise once the attempts are spent.

        A POST is repeated only when it certainly had no effect.
        """

        def attempt() -> Reply:
            with self.open(method, url, headers=headers, json=json, credential=credential) as stream:
                if not stream.reply.ok:
                    return stream.reply
                body = stream.read(limits.REPLY_BYTES)
                if len(body) > limits.REPLY_BYTES:
                    raise FetchError(f"a reply from {host(url)} is over {limits.limit_text(limits.REPLY_BYTES)}")
                return replace(stream.reply, body=body)

        return self.retry(attempt, repeatable=method.upper() != "POST")

    def pages(
        self, url: str, *, headers: Mapping[str, str] | None = None, credential: Credential | None = None
    ) -> Iterator[Reply]:
        """Each page of a listing, by its Link headers. Any status but success raises."""
        headers, credential = _bound(url, headers, credential)
        seen: set[str] = set()
        size = 0
        page: str | None = url
        while page:
            if page in seen or len(seen) >= limits.PAGES or size > limits.REPLY_BYTES:
                raise FetchError(f"a listing on {host(url)} does not end (stopped after {len(seen)} pages)")
            seen.add(page)
            reply = self.request("GET", page, headers=headers, credential=credential).require()
            yield reply
            page = reply.next_page
            size += len(reply.body)

    @contextmanager
    def open(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        credential: Credential | None = None,
    ) -> Iterator["Stream"]:
        """One attempt, for use inside `retry`. The body of a success is left unread."""
        if not origin(url):
            raise FetchError("an address is not a well-formed http or https URL")
        method = method.upper()
        first_url = url
        headers, credential = _bound(url, headers, credential)
        for _ in range(limits.REDIRECTS + 1):
            with closing(self._send(method, url, headers, json, credential)) as stream:
                if stream.reply.status not in _REDIRECTS:
                    yield stream
                    return
                url = _redirected(method, stream.reply)
        raise FetchError(f"{host(first_url)} redirects in a loop, or more than {limits.REDIRECTS} times")

    def has_refused(self, credential: Credential) -> bool:
        return credential in self._refusals

    def _send(
        self, method: str, url: str, headers: Mapping[str, str], json: Any, credential: Credential | None
    ) -> "Stream":
        """With the credential if it is for this address, and without it once an ambient one has been refused."""
        if not credential or not credential.covers(url):
            return self._exchange(method, url, headers, json, None)
        if not self.has_refused(credential):
            stream = self._exchange(method, url, headers, json, credential)
            if not credential.ambient or stream.reply.status not in (401, 403):
                return stream
            self._give_up(credential, stream.reply.refusal)
        stream = self._exchange(method, url, headers, json, None)
        stream.reply = replace(stream.reply, earlier_refusal=self._refusals[credential])
        return stream

    def _give_up(self, credential: Credential, refusal: str) -> None:
        with self._lock:
            is_news = credential not in self._refusals
            self._refusals[credential] = refusal
        if is_news:
            self._notice(f"{refusal}; trying without them")

    def _exchange(
        self, method: str, url: str, headers: Mapping[str, str], json: Any, credential: Credential | None
    ) -> "Stream":
        """Any reply but a success comes with its body read."""
        signed_in = ""
        if credential:
            headers = {**headers, "authorization": credential.authorization}
            signed_in = credential.source
        stream = self._connected().send(method, url, headers, json, signed_in)
        if not stream.reply.ok:
            with closing(stream):
                reply = replace(stream.reply, body=stream.read(_ERROR_BODY_BYTES))
            raise_if_transient(reply)
            stream.reply = replace(reply, reason=reason_of(reply, headers.get("authorization", "")))
        return stream

    def retry(
        self, attempt: Callable[[], _T], *, repeatable: bool = True, progress: Callable[[], int] = lambda: 0
    ) -> _T:
        """Run `attempt` until it raises no Transient. A new high in `progress` starts the count again."""
        failures = 0
        best_progress = progress()
        while True:
            try:
                return attempt()
            except Transient as error:
                if progress() > best_progress:
                    best_progress = progress()
                    failures = 0
                failures += 1
                self._pause_or_give_up(error, failures, repeatable)

    def wait(self, seconds: float) -> None:
        """Every pause goes through here, so a test can replace it."""
        if self._stop.wait(seconds):
            raise Cancelled("interrupted")

    def _pause_or_give_up(self, error: Transient, failures: int, repeatable: bool) -> None:
        if not repeatable and not error.refused:
            raise FetchError(f"{error}; the request may have taken effect", error.status) from None
        if failures >= limits.ATTEMPTS or str(error) in self._unreachable:
            if isinstance(error, Unreachable):
                self._unreachable.add(str(error))
            raise error.lasting(str(error)) from None
        seconds = error.pause(failures)
        if seconds > limits.RETRY_AFTER_SECONDS:
            raise error.lasting(f"{error}; it asks for a wait of {seconds / 60:.0f} min") from None
        if seconds >= _LONG_WAIT_SECONDS:
            self._notice(f"{error}; waiting {seconds:.0f} s")
        self.wait(seconds)

    def _connected(self) -> "Wire":
        with self._lock:
            if not self._wire:
                from auditor.fetchers.http.transport import Wire

                self._wire = Wire(self._timeout, self._stop)
            return self._wire


def _bound(
    url: str, headers: Mapping[str, str] | None, credential: Credential | None
) -> tuple[dict[str, str], Credential | None]:
    """An Authorization header of the caller's is held to its origin, like any other credential."""
    plain = {name.lower(): value for name, value in (headers or {}).items()}
    authorization = plain.pop("authorization", "")
    if authorization:
        credential = Credential(origin(url), authorization, "the Authorization header")
    return plain, credential


def _redirected(method: str, reply: Reply) -> str:
    target = resolve(reply.url, reply.headers.get("location", ""))
    if reply.url.lower().startswith("https:") and not target.lower().startswith("https:"):
        raise FetchError(f"{host(reply.url)} redirects from https to plain http")
    if method != "GET" and (reply.status not in _SAME_METHOD or origin(target) != origin(reply.url)):
        raise FetchError(f"{reply.summary} to a {method}, which is not sent on", reply.status)
    return target
