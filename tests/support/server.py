"""A loopback HTTP server that serves what a test gives it, with the faults that the test asks for.

with Server() as server:
    url = server.file("/a.whl", data)
    server.fault("/a.whl", status(503), reset_after(1000))  # the next two requests, in turn
    ...
    assert server.body_bytes("/a.whl") == len(data)
"""

import hashlib
import json
import re
import socket
import struct
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, unquote, urlsplit

SIGN_IN_PAGE = b'<!DOCTYPE html><html><body><form><input name="password"></form><a href="/help">Help</a></body></html>'
_WRITE_BYTES = 1 << 16


@dataclass
class Request:
    method: str
    # As sent: with its query, and whole when this server is used as a proxy.
    target: str
    headers: Message
    body: bytes = b""
    status: int = 0
    body_bytes: int = 0

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Response:
    """A header that is None is left out. Without Content-Length, the body ends with the connection."""

    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    # After this many bytes of the body the server does what `then` says: reset, stall or trickle.
    cut: int | None = None
    then: str = "reset"


Handler = Callable[[Request], Response]
# Gets the request and the reply that it would have had. None drops the connection with no reply.
Fault = Callable[[Request, Response], Response | None]


def as_json(value, status=200, headers=None):
    return Response(json.dumps(value).encode(), status, {"Content-Type": "application/json", **(headers or {})})


def redirect(url, status=302):
    return Response(status=status, headers={"Location": url})


def static(data, *, ranges=True, etag=True, headers=None):
    """A file as a blob store serves it: single closed or open ranges, and If-Range."""
    validator = {"ETag": f'"{hashlib.sha256(data).hexdigest()[:16]}"'} if etag else {}
    common = {"Content-Type": "application/octet-stream", **validator, **(headers or {})}

    def handle(request):
        wanted = request.headers.get("Range")
        if etag and request.headers.get("If-None-Match") == common["ETag"]:
            return Response(status=304, headers=validator)
        unchanged = request.headers.get("If-Range") in (None, common.get("ETag"), common.get("Last-Modified"))
        if not ranges or not wanted or not unchanged:
            return Response(data, headers=common)
        if not (match := re.fullmatch(r"bytes=(\d+)-(\d*)", wanted)):
            return Response(status=501)
        start, last = int(match[1]), min(int(match[2] or len(data)), len(data) - 1)
        if start >= len(data):
            return Response(status=416, headers={"Content-Range": f"bytes */{len(data)}"})
        return Response(data[start : last + 1], 206, {**common, "Content-Range": f"bytes {start}-{last}/{len(data)}"})

    return handle


def status(code, headers=None, body=b""):
    return lambda request, response: Response(body, code, headers or {})


def sign_in_page(code=200):
    return status(code, {"Content-Type": "text/html"}, SIGN_IN_PAGE)


def reset_after(count):
    return lambda request, response: replace(response, cut=count, then="reset")


def stall_after(count):
    return lambda request, response: replace(response, cut=count, then="stall")


def trickle_after(count):
    return lambda request, response: replace(response, cut=count, then="trickle")


def with_headers(headers):
    return lambda request, response: replace(response, headers={**response.headers, **headers})


def no_reply(request, response):
    """The request takes effect, and its reply is lost."""


def no_fault(request, response):
    return response


class Server:
    def __init__(self, tls=None):
        """`tls` is a server-side SSLContext."""
        # By decoded path, without the query. Any other path is left to `fallback`.
        self.routes: dict[str, Handler] = {}
        self.fallback: Handler = lambda request: Response(status=404)
        self.log: list[Request] = []
        self.stopped = threading.Event()
        self._faults, self._lasting = {}, {}
        self._listener = _Listener(("127.0.0.1", 0), _Connection)
        self._listener.owner, self._listener.tls = self, tls
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._listener.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self._listener.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stopped.set()
        self._listener.shutdown()
        self._listener.server_close()

    def route(self, path, handler):
        """`handler` is a function of the request, or a fixed Response. Returns the URL."""
        self.routes[path] = handler if callable(handler) else lambda request: handler
        return self.url + path

    def file(self, path, data, **options):
        return self.route(path, static(data, **options))

    def fault(self, ending, *faults):
        """Spoil the next requests whose path ends so, one fault each. An empty ending matches every path."""
        self._faults.setdefault(ending, []).extend(faults)

    def always(self, ending, fault):
        """Spoil every such request. `no_fault` mends it."""
        self._lasting[ending] = fault

    def requests(self, *endings):
        return [request for request in self.log if request.path.endswith(endings or "")]

    def body_bytes(self, *endings):
        return sum(request.body_bytes for request in self.requests(*endings))

    def answer(self, request):
        self.log.append(request)
        response = self.routes.get(request.path, self.fallback)(request)
        for ending, faults in self._faults.items():
            if faults and request.path.endswith(ending):
                return faults.pop(0)(request, response)
        fault = next((fault for ending, fault in self._lasting.items() if request.path.endswith(ending)), no_fault)
        return fault(request, response)


class _Listener(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def get_request(self):
        connection, address = super().get_request()
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address

    def handle_error(self, request, client_address):
        # A client may hang up whenever it likes.
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, body)
        response = self.server.owner.answer(request)
        if response is None:
            self.close_connection = True
            return
        request.status = response.status
        headers = {"Content-Length": len(response.body), **response.headers}
        self.send_response_only(response.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        if self.command == "HEAD":
            return
        self._write(request, response.body[: response.cut])
        spoiled = response.cut is not None and response.cut < len(response.body)
        if spoiled:
            self._spoil(request, response)
        self.close_connection |= spoiled or headers["Content-Length"] != len(response.body)

    do_GET = do_HEAD = do_POST = do_PATCH = do_PUT = do_DELETE = do_CONNECT = _serve

    def _write(self, request, data):
        for start in range(0, len(data), _WRITE_BYTES):
            piece = data[start : start + _WRITE_BYTES]
            # Counted first, so that the log is complete by the time that the client has the bytes.
            request.body_bytes += len(piece)
            self.wfile.write(piece)

    def _spoil(self, request, response):
        stopped = self.server.owner.stopped
        if response.then == "stall":
            stopped.wait()
        elif response.then == "trickle":
            for index in range(response.cut, len(response.body)):
                if stopped.wait(0.01):
                    break
                self._write(request, response.body[index : index + 1])
        else:
            # A reset discards what the client has not read yet.
            stopped.wait(0.03)
            linger = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
            with suppress(OSError):
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                self.rfile.close()
                self.connection.close()
