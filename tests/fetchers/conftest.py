import os

import pytest

from auditor.fetchers.http import Http
from tests.support.server import Server


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(("ORT_AUDIT_", "GITHUB_", "SSL_CERT_")):
            monkeypatch.delenv(name)
    # With no proxy variable at all, Windows and macOS would fall back on the system's settings.
    monkeypatch.setenv("NO_PROXY", "unused.invalid")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def other():
    """A second origin."""
    with Server() as running:
        yield running


@pytest.fixture
def waits(monkeypatch):
    """The pauses between attempts, which are recorded and not taken."""
    seconds = []
    monkeypatch.setattr(Http, "wait", lambda self, pause: seconds.append(pause))
    return seconds


@pytest.fixture
def http(waits):
    with Http(timeout=10) as client:
        yield client


@pytest.fixture
def impatient(waits):
    with Http(timeout=0.15) as client:
        yield client
