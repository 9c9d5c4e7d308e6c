"""One exchange over the httpx client. Only this module imports httpx, and it is loaded at the first request."""

import os
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from functools import cache
from typing import Any, TypeVar

import httpx

from auditor import __version__, limits
from auditor.errors import Cancelled, FetchError, describe
from auditor.fetchers.http.replies import Reply
from auditor.fetchers.http.retries import Transient, Unreachable
from auditor.model.urls import host

_HEADERS = {"user-agent": f"ort-audit/{__version__}", "accept": "*/*", "accept-encoding": "gzip"}
_CHUNK_BYTES = limits.MIB
_CHUNK_SECONDS = 0.2
_POLL_SECONDS = 0.05
# Connecting, the handshake and the reply's head may each take one time-out.
_STEPS = 3
_T = TypeVar("_T")


class Wire:
    def __init__(self, timeout: float, stop: threading.Event) -> None:
        self.timeout = timeout
        self._stop = stop
        context = _certificates(os.environ.get("SSL_CERT_FILE", ""))
        try:
            self._client = httpx.Client(verify=context, timeout=timeout, limits=httpx.Limits(max_connections=None))
        except (ValueError, ImportError, httpx.InvalidURL):
            raise FetchError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is malformed or names SOCKS") from None

    def close(self) -> None:
        self._client.close()

    def send(self, method: str, url: str, headers: Mapping[str, str], json: Any, signed_in: str) -> "Stream":
        try:
            # Not built by the client, which would add cookies: those are not bound to an origin.
            request = httpx.Request(method, url, headers={**_HEADERS, **headers}, json=json)
            response = self.interruptibly(lambda: self._client.send(request, stream=True), url)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, OSError) as error:
            raise self.explain(error, url) from None
        reply = Reply(response.status_code, response.headers, url, signed_in=signed_in, next_link=_next_link(response))
        return Stream(self, response, reply)

    def interruptibly(self, work: Callable[[], _T], url: str) -> _T:
        """Nothing wakes a thread that waits for a name or a socket, so that waiting is left to a disposable one."""
        future: Future[_T] = Future()

        def run() -> None:
            try:
                future.set_result(work())
            except Exception as error:
                future.set_exception(error)

        deadline = time.monotonic() + _STEPS * self.timeout + _CHUNK_SECONDS
        if not self._stop.is_set():
            threading.Thread(target=run, daemon=True).start()
        while not self._stop.is_set():
            if wait([future], _POLL_SECONDS).done:
                return future.result()
            if time.monotonic() > deadline:
                raise self.stalled(url)
        raise Cancelled("interrupted")

    def stalled(self, url: str) -> Transient:
        return Transient(f"{host(url)} stalled: next to nothing came in {self.timeout:g} s")

    def explain(self, error: Exception, url: str) -> FetchError:
        """httpx's own messages quote headers and addresses, so only those of the system are passed on."""
        cause = _system_error(error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = getattr(cause, "verify_message", None) or describe(cause)
            return FetchError(f"the certificate of {host(url)} is not trusted ({reason}); see SSL_CERT_FILE")
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return Unreachable(f"cannot connect to {host(url)}: {describe(cause or error)}", refused=True)
        if isinstance(error, httpx.ProxyError):
            status = str(error)[:3]
            return Unreachable(f"the proxy refused a tunnel to {host(url)} ({status})", refused=True)
        if isinstance(error, httpx.TimeoutException):
            return self.stalled(url)
        if isinstance(error, httpx.LocalProtocolError | httpx.InvalidURL | UnicodeError):
            return FetchError(f"a request to {host(url)} has an address or a header that cannot be sent")
        return Transient(f"the reply from {host(url)} broke off or was garbled")


class Stream:
    """A reply whose body is yet to be read."""

    def __init__(self, wire: Wire, response: httpx.Response, reply: Reply) -> None:
        self._wire = wire
        self._response = response
        self.reply = reply

    def close(self) -> None:
        self._response.close()

    def chunks(self, *, decoded: bool = False) -> Iterator[bytes]:
        """All that came before a failure is yielded first, so that a download can resume from there."""
        url = self.reply.url
        # Layers of compression multiply, and one read could inflate to gigabytes.
        if decoded and self.reply.headers.get("content-encoding", "").lower() not in ("", "identity", "gzip"):
            raise FetchError(f"{host(url)} sent an encoding that was not asked for")
        pieces = self._response.iter_bytes() if decoded else self._response.iter_raw()
        period_start = time.monotonic()
        bytes_in_period = 0
        while True:
            chunk, end = self._wire.interruptibly(lambda: _gather(pieces), url)
            arrived = time.monotonic()
            bytes_in_period += len(chunk)
            if chunk:
                yield chunk
            if isinstance(end, StopIteration):
                return
            if end:
                raise self._wire.explain(end, url)
            if bytes_in_period >= limits.LEAST_BYTES_PER_TIMEOUT:
                period_start = time.monotonic()
                bytes_in_period = 0
            elif arrived - period_start > self._wire.timeout:
                raise self._wire.stalled(url)

    def read(self, limit: int) -> bytes:
        """The decoded body, or enough of it to show that it is longer than `limit`."""
        body = bytearray()
        for chunk in self.chunks(decoded=True):
            body += chunk
            if len(body) > limit:
                break
        return bytes(body)


def _next_link(response: httpx.Response) -> str:
    for link in response.links.values():
        # One link can have several relations.
        if "next" in link.get("rel", "").lower().split():
            return link["url"]
    return ""


def _system_error(error: BaseException) -> OSError | None:
    """The system's own error behind one of httpx's."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, OSError):
            return cause
        cause = cause.__cause__ or cause.__context__
    return None


def _gather(pieces: Iterator[bytes]) -> tuple[bytes, Exception | None]:
    """Small reads joined into one chunk, and what ended the body if anything did."""
    gathered = []
    size = 0
    deadline = time.monotonic() + _CHUNK_SECONDS
    try:
        while size < _CHUNK_BYTES and time.monotonic() < deadline:
            piece = next(pieces)
            gathered.append(piece)
            size += len(piece)
    except (StopIteration, httpx.HTTPError, OSError) as end:
        return b"".join(gathered), end
    return b"".join(gathered), None


@cache
def _certificates(bundle: str) -> ssl.SSLContext:
    if not bundle:
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        return ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise FetchError(f"SSL_CERT_FILE names no usable certificates: {describe(error)}") from None
