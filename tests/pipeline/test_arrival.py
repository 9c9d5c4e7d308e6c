"""What is the publisher's fault, and what is only ours: a file that arrived broken, or did not arrive."""

import pytest

from auditor import Options, audit, limits
from fixtures.builds import ort_wheel
from fixtures.packages import archive
from tests.support import feeds
from tests.support.judging import config
from tests.support.server import SIGN_IN_PAGE, sign_in_page, status, with_headers

# Each channel has one file of the release.
LACKING = {
    "pypi": [{"package": "onnxruntime"}, {"package": "onnxruntime-gpu", "platforms": ["win-x64"]}],
    "github": [{"package": "onnxruntime-gpu"}, {"package": "onnxruntime", "platforms": ["linux", "osx"]}],
}


@pytest.fixture
def wheel(tmp_path):
    return ort_wheel(tmp_path, "1.22.0", cuda=12)


def audited(channel, url, **options):
    lacking = config(dropped=LACKING[channel])
    return audit("1.22.0", Options(channels=[channel], urls={channel: url}, config=lacking, against="none", **options))


def invalid(report):
    return [finding for finding in report.findings if finding.rule == "invalid-package"]


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("feed", [{}, {"digests": False}, {"html": True, "digests": False}])
@pytest.mark.parametrize("keep", [0, 2000])
def test_an_upload_that_was_cut_short_is_a_finding(server, wheel, feed, keep, quick):
    wheel.write_bytes(wheel.read_bytes()[:keep])
    report = audited("pypi", feeds.pypi(server, [wheel], **feed), quick=quick)
    assert (report.verdict, report.problems, len(invalid(report))) == ("fail", (), 1)


def test_an_error_page_that_was_uploaded_is_a_finding(server, wheel):
    wheel.write_bytes(SIGN_IN_PAGE)
    report = audited("pypi", feeds.pypi(server, [wheel]))
    assert (report.verdict, report.problems, len(invalid(report))) == ("fail", (), 1)


@pytest.mark.parametrize("quick", [False, True])
def test_a_corrupt_member_is_a_finding(server, tmp_path, quick):
    path = archive(tmp_path, "onnxruntime-win-x64-1.22.0.zip", {"lib/onnxruntime.dll": b"MZ cut short"})
    report = audited("github", feeds.github(server, [path]), quick=quick)
    assert not report.problems
    assert any("lib/onnxruntime.dll is a corrupt library" in repr(finding) for finding in invalid(report))


@pytest.mark.parametrize("quick", [False, True])
def test_a_bad_transfer_is_a_problem(server, wheel, quick):
    url = feeds.pypi(server, [wheel])
    server.file(f"/pypi/files/{wheel.name}", wheel.read_bytes()[:-100] + bytes(100))
    report = audited("pypi", url, quick=quick)
    assert (report.verdict, invalid(report)) == ("incomplete", [])
    assert "digest is wrong" in report.problems[0].reason


def test_damage_with_no_digest_and_no_length_is_a_problem(server, wheel):
    wheel.write_bytes(wheel.read_bytes()[:2000])
    url = feeds.pypi(server, [wheel], html=True, digests=False)
    server.file(f"/pypi/files/{wheel.name}", wheel.read_bytes(), ranges=False)
    server.always(".whl", with_headers({"Content-Length": None}))
    report = audited("pypi", url)
    assert (report.verdict, invalid(report)) == ("incomplete", [])


@pytest.mark.parametrize("limit", ["MEMBERS", "DOCUMENT_BYTES"])
def test_our_own_limit_is_a_problem(server, wheel, monkeypatch, limit):
    url = feeds.pypi(server, [wheel])
    monkeypatch.setattr(limits, limit, 3)
    report = audited("pypi", url)
    assert any("limit" in problem.reason or "more than" in problem.reason for problem in report.problems)


@pytest.mark.parametrize("feed", [{}, {"html": True}])
@pytest.mark.parametrize(("fault", "cause"), [(status(404), "404"), (sign_in_page(), "sign-in page")])
def test_a_cached_file_must_still_be_served(server, wheel, feed, fault, cause):
    url = feeds.pypi(server, [wheel], **feed)
    assert audited("pypi", url).verdict == "pass"
    server.log.clear()
    assert audited("pypi", url).verdict == "pass"
    assert [request.body_bytes for request in server.requests(".whl")] == [1]
    server.always(".whl", fault)
    report = audited("pypi", url)
    assert report.verdict == "incomplete" and cause in report.problems[0].reason


def test_a_cached_asset_with_no_digest_must_still_be_served(server, tmp_path):
    path = archive(tmp_path, "onnxruntime-win-x64-1.22.0.zip", {})
    url = feeds.github(server, [path], digests=False)
    assert not audited("github", url).problems
    server.always(".zip", status(404))
    assert "404" in audited("github", url).problems[0].reason
