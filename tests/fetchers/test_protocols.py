"""What every protocol has in common, over HTTP and in a folder."""

import hashlib
import io
import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest

from auditor.errors import FetchError, UsageError
from auditor.fetchers import default_address, open_fetcher
from auditor.fetchers.http.transfer import download, probe
from auditor.model.urls import origin
from auditor.model.versions import Version
from fixtures import packages
from tests.support import feeds
from tests.support.server import sign_in_page, status

VERSION = Version.of("1.18.0")
# How a user may name the package, its real name, and how to make it.
PACKAGES = {
    "nuget": ("ML.ort", "ML.Ort", lambda folder, version: packages.nupkg(folder, "ML.Ort", version, {})),
    "pypi": ("Ort_GPU", "ort-gpu", lambda folder, v: packages.wheel(folder, "ort-gpu", v, "py3-none-any", {})),
    "maven": ("org.x:ort", "org.x:ort", lambda folder, v: packages.jar(folder, "ort", v, {}, group="org.x")),
    "npm": ("ort-node", "ort-node", lambda folder, version: packages.npm(folder, "ort-node", version, {})),
    "github": (
        "*",
        "onnxruntime-gpu",
        lambda folder, v: packages.archive(folder, f"onnxruntime-win-x64-gpu-{v}.zip", {}),
    ),
}
FEEDS = {
    "nuget": feeds.nuget,
    "nuget-registration": partial(feeds.nuget, flat=False),
    "pypi": feeds.pypi,
    "pypi-html": partial(feeds.pypi, html=True),
    "maven": partial(feeds.maven, group="org.x"),
    "npm": feeds.npm,
    "github": feeds.github,
}


class Channel:
    def __init__(self, feed, server, http, folder):
        self.protocol, self._http = feed.partition("-")[0], http
        self.package, self.real_name, make = PACKAGES[self.protocol]
        self.paths = [make(folder, version) for version in ("1.18.0", "1.9.0")]
        self._publish = partial(FEEDS[feed], server, self.paths)

    def open(self, **options):
        return open_fetcher(self.protocol, "test", self._publish(**options), self._http)


@pytest.fixture(params=FEEDS)
def channel(request, server, http, tmp_path):
    return Channel(request.param, server, http, tmp_path)


@pytest.mark.parametrize("digests", [True, False])
def test_lists_and_downloads(channel, http, digests):
    fetcher, data = channel.open(digests=digests), channel.paths[0].read_bytes()
    assert list(map(str, fetcher.versions(channel.package))) == ["1.9.0", "1.18.0"]
    [file] = fetcher.files(channel.package, Version.of("v1.18"))
    assert (file.name.lower(), file.package, file.version) == (channel.paths[0].name, channel.real_name, "1.18.0")
    assert bool(file.digests) == digests
    file = probe(http, file)
    assert file.size == len(data) and file.validator
    assert download(http, file, into := io.BytesIO(), lambda count: None) == hashlib.sha256(data).hexdigest()
    assert into.getvalue() == data


def test_what_is_not_there_is_an_empty_answer(channel):
    fetcher = channel.open()
    assert fetcher.files(channel.package, Version.of("1.17.0")) == []
    assert fetcher.versions("org.x:other") == fetcher.files("org.x:other", VERSION) == []
    assert fetcher.dependencies("org.x:other", VERSION) == ()


def test_no_request_is_made_early_or_twice(channel, server):
    fetcher = channel.open()
    assert not server.log
    questions = [partial(fetcher.versions, channel.package)]
    questions += [partial(ask, channel.package, VERSION) for ask in (fetcher.files, fetcher.dependencies)]
    with ThreadPoolExecutor(9) as pool:
        list(pool.map(lambda ask: ask(), questions * 3))
    targets = [request.target for request in server.log]
    assert len(targets) == len(set(targets)) <= 7


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (sign_in_page(), "sign-in page"),
        (sign_in_page(203), "sign-in page"),
        (status(200), "empty reply"),
        (status(200, {"Content-Type": "application/json"}, b'{"unrelated": 1}'), "malformed"),
        (status(200, {"Content-Type": "application/json"}, b"[" * 100_000), "malformed"),
        (status(500), "500 Internal Server Error"),
        (status(401), "401 Unauthorized without credentials"),
    ],
)
def test_a_channel_that_does_not_answer_is_never_absent(channel, server, fault, cause):
    fetcher = channel.open()
    server.always("", fault)
    with pytest.raises(FetchError, match=cause):
        fetcher.versions(channel.package)
    asked = len(server.log)
    with pytest.raises(FetchError, match=cause):
        fetcher.files(channel.package, VERSION)
    assert len(server.log) == asked


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def test_a_mutated_listing_is_read_or_refused(channel, server):
    choose, outcomes = random.Random(0), set()

    def mutate(request, response):
        if not response.body or choose.random() < 0.5:
            return response
        if not response.body.startswith((b"{", b"[")):
            at = choose.randrange(len(response.body))
            return replace(response, body=response.body[:at] + choose.choice([b"", b"<![", b"\xff", b"&#x;"]))
        parent, key = choose.choice(places(document := json.loads(response.body)))
        parent[key] = choose.choice([None, -1, 1.5, "", "..", "\ud800", "//[", [], [[]], {}, {"a": None}])
        return replace(response, body=json.dumps(document).encode())

    server.always("", mutate)
    for _ in range(25):
        fetcher = channel.open()
        try:
            for file in fetcher.files(channel.package, VERSION):
                assert origin(file.location) and "/" not in file.name and (file.name + file.package).encode()
            fetcher.versions(channel.package)
            fetcher.dependencies(channel.package, VERSION)
            outcomes.add("read")
        except FetchError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("protocol", PACKAGES)
def test_a_folder_serves_every_protocol(protocol, http, tmp_path):
    paths = {name: make(tmp_path / "a b" / "deep", "1.18.0") for name, (_, _, make) in PACKAGES.items()}
    package, real_name, _ = PACKAGES[protocol]
    for rename in (False, True):
        if rename:
            paths = {name: path.rename(path.with_name(f"{name} download")) for name, path in paths.items()}
        address = (tmp_path / "a b").as_uri() if rename else str(tmp_path / "a b")
        fetcher = open_fetcher(protocol, "test", address, http)
        [file] = fetcher.files(package, VERSION)
        assert (file.location, file.package, file.size) == (paths[protocol], real_name, paths[protocol].stat().st_size)
        assert fetcher.versions(package) == [VERSION]
        assert fetcher.files(package, Version.of("1.17.0")) == []


def test_a_folder_keeps_what_it_cannot_identify(http, tmp_path):
    (tmp_path / "download.nupkg").write_bytes(b"PK\x03\x04 cut short")
    (tmp_path / "notes.txt").write_text("no package")
    (tmp_path / "ml.ort.1.18.0.symbols.nupkg").write_text("a companion")
    fetcher = open_fetcher("nuget", "test", str(tmp_path), http)
    [file] = fetcher.files("ML.Ort", VERSION)
    assert file.name == "download.nupkg" and "truncated" in file.problem
    assert fetcher.versions("ML.Ort") == []
    assert open_fetcher("pypi", "test", str(tmp_path), http).files("ort", VERSION) == []


@pytest.mark.parametrize("where", ["flat", "registration", "folder", "npm"])
def test_dependencies(where, server, http, tmp_path):
    if where == "npm":
        address = feeds.npm(server, [packages.npm(tmp_path, "meta", "1.18.0", {}, dependencies={"Part": "[1.18.0]"})])
    else:
        path = packages.nupkg(tmp_path, "Meta", "1.18.0", {}, dependencies={"Part": "[1.18.0]"})
        address = str(tmp_path) if where == "folder" else feeds.nuget(server, [path], flat=where == "flat")
    [needed] = open_fetcher("npm" if where == "npm" else "nuget", "test", address, http).dependencies("meta", VERSION)
    assert (needed.name, needed.requirement) == ("Part", "[1.18.0]")
    assert feeds.package_bytes(server) == 0


@pytest.mark.parametrize(
    "address", ["", "ftp://127.0.0.1/", "http://", "http://[", "http://u:secret/x@127.0.0.1", "u:secret@feed/x", "no\0"]
)
def test_a_bad_address_is_a_usage_error(address, http):
    with pytest.raises(UsageError, match="channel side") as caught:
        open_fetcher("nuget", "side", address, http)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(("protocol", "path"), [("pypi", "/simple/"), ("maven", "/maven2/"), ("npm", "/")])
def test_default_addresses(protocol, path):
    address = default_address(protocol)
    assert address == f"https://{origin(address)[1]}{path}"


def test_a_run_on_folders_loads_no_network_code(tmp_path):
    script = """
import sys
from auditor.fetchers import open_fetcher
from auditor.fetchers.http import transfer
from auditor.fetchers.http.client import Http
with Http() as http:
    open_fetcher("pypi", "pypi", sys.argv[1], http).versions("ort")
print(sorted({"httpx", "ssl", "truststore", "packageurl"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "[]"


def test_a_check_of_local_files_loads_no_fetcher(tmp_path):
    wheel = packages.wheel(tmp_path, "ort-gpu", "1.18.0", "py3-none-any", {})
    script = "import atexit, sys, auditor.cli; atexit.register(lambda: print(*sys.modules)); auditor.cli.main()"
    done = subprocess.run([sys.executable, "-c", script, "check", wheel], capture_output=True, text=True)
    loaded = {name.removeprefix("auditor.fetchers.") for name in done.stdout.splitlines()[-1].split()}
    assert "auditor.checks" in loaded
    assert not loaded & {"folder", "remote", "github", "maven", "npm", "nuget", "pypi"}
    assert not loaded & {"httpx", "ssl", "http.transport", "http.downloads", "http.ranges"}
