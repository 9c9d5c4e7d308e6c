"""A Simple API on loopback, whose downloads share one throttled link."""

import hashlib
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

_PIECE_BYTES = 1 << 20


@dataclass
class Link:
    url: str = ""
    package_bytes: int = 0
    free_at: float = 0


@contextmanager
def serving(files: dict[str, Path], bytes_per_second: float) -> Iterator[Link]:
    """`files` are the onnxruntime-gpu wheels, by the names under which they are listed."""
    link, lock = Link(), threading.Lock()
    digests = {path: _sha256(path) for path in set(files.values())}
    entries = [
        {"filename": name, "url": f"/{name}", "size": path.stat().st_size, "hashes": {"sha256": digests[path]}}
        for name, path in files.items()
    ]
    listing = json.dumps({"meta": {"api-version": "1.1"}, "name": "onnxruntime-gpu", "files": entries}).encode()

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, format: str, *arguments: object) -> None:
            pass

        def do_GET(self) -> None:
            path = files.get(self.path[1:])
            size = path.stat().st_size if path else len(listing)
            self.send_response(200 if path or "onnxruntime-gpu" in self.path else 404)
            self.send_header("Content-Type", "application/zip" if path else "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(size))
            self.end_headers()
            if path is None:
                self.wfile.write(listing)
                return
            with path.open("rb") as file:
                for offset in range(0, size, _PIECE_BYTES):
                    count = min(_PIECE_BYTES, size - offset)
                    with lock:
                        # An idle link saves nothing up for later.
                        link.free_at = due = max(link.free_at, time.monotonic()) + count / bytes_per_second
                        link.package_bytes += count
                    self.connection.sendfile(file, offset, count)
                    time.sleep(max(due - time.monotonic(), 0))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        link.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield link
        server.shutdown()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
