import json
import os
import socket
from dataclasses import dataclass

import pytest

from auditor.cli import main
from auditor.fetchers.http.client import Http
from tests.support.server import Server

_OUTSIDE_SETTINGS = ("GITHUB_", "ORT_AUDIT_", "FORCE_COLOR", "SSL_CERT_")


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def isolated(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the developer's cache, tokens or proxy."""
    for name in list(os.environ):
        if name.startswith(_OUTSIDE_SETTINGS) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    # With no proxy variable at all, Windows and macOS would fall back on the system's settings.
    monkeypatch.setenv("NO_PROXY", "unused.invalid")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("ORT_AUDIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """A test that would reach a channel's real address fails, even where the product swallows the error."""
    resolve, refused = socket.getaddrinfo, []

    def guarded(host, *arguments, **keywords):
        if host not in ("127.0.0.1", "localhost", "::1"):
            refused.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "tests stay on loopback")
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not refused


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are recorded and not taken."""
    seconds = []
    monkeypatch.setattr(Http, "wait", lambda self, pause: seconds.append(pause))
    return seconds


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, from the test's own folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(argument) for argument in arguments])
        return Result(end.value.code, *capsys.readouterr())

    return run
