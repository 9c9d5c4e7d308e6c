"""A month of nightly scans against feeds on loopback, with the scheduled workflow's flags and --warnings.

The packages are stand-ins, and the month is made up from the kinds of thing that happen to ORT's channels.
`pytest tests/scan/test_month.py -s` prints its log.
"""

import shutil

from auditor.storage.catalogue import load_catalogue
from fixtures.builds import (
    NUGET_ID,
    ort_archive,
    ort_gpu_meta,
    ort_jar,
    ort_managed,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from fixtures.libraries import fatbin
from tests.support import feeds
from tests.support.github_issues import REPO
from tests.support.server import no_fault, status

DESKTOP = ("linux-x64", "linux-arm64", "win-x64", "win-arm64", "osx-arm64")
WITHOUT_H100 = fatbin(["sm_75", "sm_80", "sm_100", "sm_120"], ["sm_120"], containers=2)
# rules/ has no declaration for Maven's newest GPU jars or for TensorRT, and the stand-in nupkg has no mobile libraries.
CONFIG = f"""
[[declarations]]
channels = ["maven"]
cuda = 13
cudnn = 9
source = "the month's release notes"

[[declarations]]
since = "1.31"
tensorrt = 10
source = "the month's release notes"

[[dropped]]
package = "{NUGET_ID}"
platforms = ["android", "ios"]
source = "the month's release notes"
"""


class Channels:
    """What is published, by channel."""

    def __init__(self, folder, server):
        self.folder, self.server, self.yanked = folder, server, []

    def release(self, version, *channels, windows=None, linux=None):
        """`windows` and `linux` change the GPU builds for that system."""
        gpu = {"cuda": 13}
        gpu_builds = {"win-x64": gpu | (windows or {}), "linux-x64": gpu | (linux or {})}
        for channel in channels:
            getattr(self, f"_on_{channel}")(self.folder / channel, version, gpu_builds)

    def _on_pypi(self, folder, version, gpu_builds):
        for platform in DESKTOP:
            ort_wheel(folder, version, platform, requires_python="==3.11.*")
        for platform, options in (gpu_builds | {"linux-arm64": gpu_builds["linux-x64"]}).items():
            ort_wheel(folder, version, platform, requires_python="==3.11.*", **options)

    def _on_nuget(self, folder, version, gpu_builds):
        ort_nupkg(folder, version, *DESKTOP, dependencies={f"{NUGET_ID}.Managed": version})
        ort_managed(folder, version)
        ort_gpu_meta(folder, version)
        for platform, options in gpu_builds.items():
            ort_nupkg(folder, version, platform, **options)

    def _on_github(self, folder, version, gpu_builds):
        for platform in DESKTOP:
            ort_archive(folder, version, platform)
        for platform, options in gpu_builds.items():
            for cuda in (12, 13):
                ort_archive(folder, version, platform, infix=f"gpu_cuda{cuda}", **options | {"cuda": cuda})

    def _on_maven(self, folder, version, gpu_builds):
        ort_jar(folder, version, *DESKTOP)
        ort_jar(folder, version, *gpu_builds, **gpu_builds["linux-x64"])

    def _on_npm(self, folder, version, gpu_builds):
        ort_npm(folder, version, *DESKTOP)

    def nightly(self, day, cuda):
        """The GPU package's builds are numbered apart from the CPU package's, and builds expire after a week."""
        folder, stem = self.folder / "pypi-nightly", "1.36.0.dev202611"
        ort_wheel(folder, f"{stem}{day:02}005", requires_python="==3.11.*")
        ort_wheel(folder, f"{stem}{day:02}003", requires_python="==3.11.*", cuda=cuda)
        for expired in folder.glob(f"*{stem}{day - 7:02}*"):
            expired.unlink()

    def urls(self):
        def files(channel):
            return sorted((self.folder / channel).iterdir())

        return {
            "pypi": feeds.pypi(self.server, files("pypi"), withdrawn=self.yanked),
            "pypi-nightly": feeds.pypi(self.server, files("pypi-nightly"), root="/nightly"),
            "nuget": feeds.nuget(self.server, files("nuget")),
            "github": feeds.github(self.server, files("github")),
            "maven": feeds.maven(self.server, files("maven")),
            "npm": feeds.npm(self.server, files("npm")),
        }


def live_through(day, channels, cache):
    archive = channels.folder / "github" / "onnxruntime-win-x64-1.35.2.zip"
    channels.nightly(day, cuda=12 if 7 <= day <= 10 else 13)
    match day:
        case 1:
            for version in ("1.33.0", "1.34.0"):
                channels.release(version, "pypi", "nuget", "github", "maven", "npm")
        case 3:
            channels.release("1.35.0", "pypi", "github", windows={"gpu": WITHOUT_H100})
        case 5:
            channels.release("1.35.0", "nuget", windows={"gpu": WITHOUT_H100})
        case 13:
            channels.release("1.35.1", "pypi", windows={"gpu": WITHOUT_H100}, linux={"cuda": 12})
        case 15:
            channels.yanked.append("1.35.1")
        case 16:
            channels.release("1.35.0", "maven")
        case 18:
            shutil.rmtree(cache)
        case 19:
            channels.server.always("maven-metadata.xml", status(503))
        case 20:
            channels.server.always("maven-metadata.xml", no_fault)
        case 22:
            channels.release("1.35.2", "pypi", "nuget", "github")
            archive.write_bytes(archive.read_bytes()[:1000])
        case 24:
            ort_archive(archive.parent, "1.35.2", "win-x64")
        case 27:
            # npm skips 1.35.0, and Maven never gets the patch.
            channels.release("1.35.2", "npm")


def test_a_month_of_nightly_scans(cli, server, github, tmp_path):
    (tmp_path / "ort-audit.toml").write_text(CONFIG)
    channels, cache = Channels(tmp_path / "published", server), tmp_path / "cache"
    red, opened_and_closed, lagging, log = {}, [], {}, []
    for day in range(1, 31):
        live_through(day, channels, cache)
        urls = channels.urls()
        result = cli(
            *("scan", "--product", "all", "--channel", ",".join(urls), "--warnings", "--fail-on", "never"),
            *("--repo", REPO, "--file-issues", "--state", "state.json", "--update-catalogue", "catalogue.json"),
            *("--cache-dir", cache, "--format", "json", *(f"--url={name}={url}" for name, url in urls.items())),
        )
        report = result.json
        if result.code:
            red[day] = {problem["subject"] for problem in report["problems"]}
            log.append(f"day {day}: red: {report['problems'][0]['reason']}")
        lagging[day] = {each["channel"] for each in report["findings"] if each["found"].startswith("not on ")}
        for action in report["actions"]:
            if action["done"]:
                log.append(f"day {day}: {action['action']} {action['issue']} ({action['reason']}): {action['title']}")
            if action["done"] and action["action"] != "update":
                opened_and_closed.append((day, action["action"], action["rule"], action["issue"]))
    print("", *log, sep="\n")

    assert red == {19: {"maven"}}
    assert opened_and_closed == [
        (3, "create", "gpu-coverage", 1),
        (7, "create", "cuda-major", 2),
        (11, "close", "cuda-major", 2),
        (13, "create", "cuda-major", 3),
        (15, "close", "cuda-major", 3),
        (22, "create", "invalid-package", 4),
        (22, "close", "gpu-coverage", 1),
        (24, "close", "invalid-package", 4),
    ]
    assert [issue["state"] for issue in github.issues.values()] == ["closed"] * 4
    assert (lagging[2], lagging[4], lagging[30]) == (set(), {"nuget", "maven", "npm"}, {"maven", "npm"})
    assert "1.35.2" in {build.version for build in load_catalogue(tmp_path / "catalogue.json").builds}
