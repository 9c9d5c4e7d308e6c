import json
import shutil

import pytest

from fixtures.builds import NUGET_ID, ort_archive, ort_gpu_meta, ort_jar, ort_npm, ort_nupkg, ort_wheel
from tests.support.github_issues import REPO, GitHub
from tests.support.server import Server

_BUILT = {}
_GPU_PLATFORMS = ("linux-x64", "win-x64")
_DESKTOP = ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-x64", "osx-arm64")
_ORTS_WHEELS = {"onnxruntime": {*_DESKTOP, "win-x86"}, "onnxruntime-gpu": {*_GPU_PLATFORMS, "linux-arm64"}}


@pytest.fixture
def api():
    with Server() as server:
        yield server


@pytest.fixture(autouse=True)
def github(api, monkeypatch, isolated, waits):
    stand_in = GitHub(api)
    monkeypatch.setenv("GITHUB_API_URL", api.url)
    monkeypatch.setenv("GITHUB_TOKEN", "workflow-token")
    yield stand_in
    assert stand_in.violations == []


class Shelf:
    """Stand-in packages in a folder that stands for every channel.

    ORT's eight wheels take three times as long to scan as one. So on PyPI and NuGet the shelf is a small fork, with an
    ort-audit.toml that drops what it has never published. A release that lacks what another had is still at fault.
    """

    def __init__(self, folder):
        self.folder, self.config = folder, folder.with_name("ort-audit.toml")
        self._wheels, self._has_nuget, self._is_fork, self._settings = {}, False, True, ""
        folder.mkdir()

    @property
    def files(self):
        return sorted(self.folder.iterdir())

    def nuget(self, windows=12, linux=11, version="1.18.0"):
        """By default the mix-up: CUDA 11 is declared."""
        self._has_nuget = True
        self._write_config()
        self._put(ort_gpu_meta, version)
        self._put(ort_nupkg, version, "linux-x64", cuda=linux)
        return self._put(ort_nupkg, version, "win-x64", cuda=windows)

    def wheel(self, version="1.18.0", platform="win-x64", python="3.11", **options):
        package = options.get("name") or ("onnxruntime-gpu" if options.get("cuda") else "onnxruntime")
        self._wheels.setdefault(package, set()).add(platform)
        self._write_config()
        return self._put(ort_wheel, version, platform, python, **options)

    def npm(self, version, **options):
        return self._put(ort_npm, version, *_DESKTOP, **options)

    def jars(self, version, cuda):
        self._put(ort_jar, version, *_DESKTOP)
        self._put(ort_jar, version, *_GPU_PLATFORMS, cuda=cuda)

    def archives(self, version, **cuda_by_infix):
        """A whole GitHub release. Its GPU archives are `gpu`, or from 1.27 `gpu_cuda12` and `gpu_cuda13`."""
        paths = [self._put(ort_archive, version, platform) for platform in _DESKTOP]
        for infix, cuda in cuda_by_infix.items():
            paths += [self._put(ort_archive, version, on, infix=infix, cuda=cuda) for on in _GPU_PLATFORMS]
        return paths

    def faults_in(self, *versions):
        """Each release brings a fault of its own: CUDA 11 is declared, and none needs the major of the one before."""
        for version, cuda in zip(versions, (12, 13, 12), strict=False):
            self.wheel(version, cuda=cuda)

    def configure(self, settings):
        """The rest of ort-audit.toml, in place of what was given before."""
        self._settings = settings
        self._write_config()

    def drop_nothing(self):
        """Holds each release to all that ORT's own have."""
        self._is_fork = False
        self._write_config()

    def _write_config(self):
        self.config.write_text(self._settings + "".join(self._drops() if self._is_fork else ()))

    def _drops(self):
        if self._has_nuget:
            yield _dropped("nuget", NUGET_ID)
            yield _dropped("nuget", f"{NUGET_ID}.Managed")
        for package, platforms in _ORTS_WHEELS.items() if self._wheels else ():
            if package not in self._wheels:
                yield _dropped("pypi", package)
            elif lacking := platforms - self._wheels[package]:
                yield _dropped("pypi", package) + f"platforms = {json.dumps(sorted(lacking))}\n"

    def _put(self, build, *arguments, **options):
        """Building takes longer than scanning, so each package is built once."""
        key = repr((build.__name__, arguments, options))
        if key not in _BUILT:
            path = build(self.folder, *arguments, **options)
            _BUILT[key] = path.name, path.read_bytes()
        name, data = _BUILT[key]
        (self.folder / name).write_bytes(data)
        return self.folder / name

    def clear(self):
        shutil.rmtree(self.folder)
        self.folder.mkdir()


def _dropped(channel, package):
    return f'\n[[dropped]]\nchannels = ["{channel}"]\npackage = "{package}"\n'


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path / "shelf")


@pytest.fixture
def arguments(shelf):
    def make(*more, channel="nuget", url=None, write=True):
        urls = [f"--url={name}={url or shelf.folder}" for name in channel.split(",")]
        writing = ["--repo", REPO, "--file-issues"] if write else []
        return ["scan", "--channel", channel, *urls, *writing, "--format", "json", *more]

    return make


@pytest.fixture
def scan(cli, github, arguments):
    """The result also has `did`: the writes that it reports, which must be those that the stand-in took."""

    def run(*more, **options):
        before = len(github.writes)
        result = cli(*arguments(*more, **options))
        if result.out.startswith("{"):
            actions = result.json["actions"]
            result.did = [(action["action"], action["issue"]) for action in actions if action["done"]]
            result.reasons = [action["reason"] for action in actions]
            taken = [request for request in github.writes[before:] if request.status < 300]
            assert len(taken) == len(result.did)
        return result

    return run
