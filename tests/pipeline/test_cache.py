import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor import Options, audit, check
from auditor.storage.cache import Cache
from fixtures.builds import ort_wheel
from fixtures.libraries import fatbin
from tests.support import feeds
from tests.support.server import as_json


def pypi(url, platform="linux-x64", **more):
    """The feed has one wheel of the release."""
    return Options(
        channels=["pypi"],
        urls={"pypi": url},
        packages=["onnxruntime-gpu"],
        platforms=[platform],
        against="none",
        **more,
    )


@pytest.mark.parametrize("feed", [{}, {"html": True}, {"digests": False}])
def test_the_same_audit_again_moves_no_package_bytes(server, tmp_path, feed):
    options = pypi(feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0", cuda=11)], **feed))
    first = audit("1.22.0", options)
    server.log.clear()
    assert audit("1.22.0", options) == first
    assert feeds.package_bytes(server) == 0


@pytest.mark.parametrize("digests", [True, False])
def test_a_replaced_file_is_read_again(server, tmp_path, digests):
    for cuda, verdict in ((12, "pass"), (11, "fail")):
        url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0", cuda=cuda)], digests=digests)
        assert audit("1.22.0", pypi(url)).verdict == verdict


def test_a_listed_size_that_is_not_the_cached_one_is_not_passed_over(server, tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0", cuda=12)
    url, data = feeds.pypi(server, [wheel]), wheel.read_bytes()
    entry = {"filename": wheel.name, "url": f"../../files/{wheel.name}"}
    entry["hashes"] = {"sha256": hashlib.sha256(data).hexdigest()}
    content_type = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    for size, verdict in ((len(data), "pass"), (len(data) - 1, "incomplete")):
        listing = {"meta": {"api-version": "1.1"}, "name": "onnxruntime-gpu", "files": [{**entry, "size": size}]}
        server.route("/pypi/simple/onnxruntime-gpu/", as_json(listing, 200, content_type))
        assert [audit("1.22.0", pypi(url, cache=cache)).verdict for cache in (False, True)] == [verdict] * 2


def test_a_server_with_only_dates(server, tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0", cuda=12)
    options = pypi(feeds.pypi(server, [wheel], digests=False))
    moved = []
    for day in (2, 2, 1):
        date = {"Last-Modified": f"Tue, 0{day} Jan 2024 00:00:00 GMT"}
        server.file(f"/pypi/files/{wheel.name}", wheel.read_bytes(), etag=False, ranges=False, headers=date)
        server.log.clear()
        assert audit("1.22.0", options).verdict == "pass"
        moved.append(feeds.package_bytes(server) > 0)
    assert moved == [True, False, True]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-20], lambda data: data.replace(b".so.11", b".so.12"), lambda _: b""]
)
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    wheel, options = ort_wheel(tmp_path, "1.22.0", cuda=11), Options(cache_dir=tmp_path / "cache")
    first = check(wheel, options)
    [entry] = (tmp_path / "cache").glob("*/*")
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert check(wheel, options) == first
    assert entry.read_bytes() == whole


def test_cached_facts_hold_nothing_of_the_name_or_channel(tmp_path):
    wheel = ort_wheel(tmp_path, "1.32.0", cuda=13)
    assert check(wheel, Options(against="none")).verdict == "pass"
    assert check(wheel, Options(channels=["pypi-cuda-12"])).verdict == "fail"
    assert (
        check(wheel.rename(wheel.with_name(wheel.name.replace("x86_64", "aarch64")))).findings[0].rule == "wrong-arch"
    )


def test_parallel_runs_share_it(tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0", cuda=11)
    with ThreadPoolExecutor(6) as pool:
        reports = list(pool.map(check, [wheel] * 12))
    assert all(report == reports[0] for report in reports) and Cache().usage().packages == 1


def test_a_cache_that_cannot_be_written_changes_no_result(cli, tmp_path):
    (tmp_path / "file").touch()
    result = cli("check", ort_wheel(tmp_path, "1.22.0", cuda=11), "--cache-dir", "file/cache")
    assert result.code == 1 and "cannot be written" in result.err


def test_clear_removes_only_its_own_files(cli, tmp_path):
    wheel = ort_wheel(tmp_path, "1.22.0")
    cli("check", wheel, "--cache-dir", ".")
    assert cli("cache", "--cache-dir", ".", "--format", "json").json["packages"] == 1
    assert cli("cache", "clear", "--cache-dir", ".").code == 0
    assert list(tmp_path.iterdir()) == [wheel]


def test_quick_catches_the_mix_up_cheaply_and_is_never_cached(server, tmp_path):
    payload = fatbin(["sm_75"], payload=random.Random(0).randbytes(12_000_000))
    wheel = ort_wheel(tmp_path, "1.18.0", "win-x64", cuda=12, gpu=payload)
    url = feeds.pypi(server, [wheel])
    quick = audit("1.18.0", pypi(url, "win-x64", quick=True))
    assert [finding.rule for finding in quick.findings] == ["cuda-major"]
    assert feeds.package_bytes(server) < wheel.stat().st_size / 10
    assert quick.artifacts[0].sha256 == "" and "digest" in quick.notices[0] and "GPU code" in quick.notices[0]
    full = audit("1.18.0", pypi(url, "win-x64"))
    assert [finding.rule for finding in full.findings] == ["cuda-major", "gpu-coverage"]


def test_quick_without_ranges_downloads(server, tmp_path):
    wheel = ort_wheel(tmp_path, "1.18.0", "win-x64", cuda=12)
    url = feeds.pypi(server, [wheel])
    server.file(f"/pypi/files/{wheel.name}", wheel.read_bytes(), ranges=False)
    report = audit("1.18.0", pypi(url, "win-x64", quick=True))
    assert (report.verdict, report.artifacts[0].quick) == ("fail", False)
