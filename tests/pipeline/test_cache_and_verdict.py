"""The cache saves time, and never changes a verdict."""

import random

import pytest

from auditor import Options, audit, check
from fixtures.builds import ort_wheel
from fixtures.libraries import fatbin
from tests.support import feeds

NO_T4 = fatbin(["sm_80", "sm_90"], ["sm_90"])


def on(url, **more):
    return Options(channels=["pypi"], urls={"pypi": url}, packages=["onnxruntime-gpu"], platforms=["linux-x64"], **more)


def test_a_staging_feed_that_has_lost_a_gpu_does_not_hide_the_loss(server, tmp_path):
    candidate = ort_wheel(tmp_path, "1.41.0", cuda=13, gpu=NO_T4)
    cold = check(candidate, Options(cache=False))
    audit("1.40.0", on(feeds.pypi(server, [ort_wheel(tmp_path, "1.40.0", cuda=13, gpu=NO_T4)])))
    assert check(candidate) == cold
    assert ("regression", ("sm_75",)) in [(each.rule, each.subjects) for each in cold.findings]


def test_quick_gives_what_it_gives_without_a_cache(server, tmp_path):
    kernels = fatbin(["sm_80"], payload=random.Random(0).randbytes(3_000_000))
    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0", cuda=12, gpu=kernels)])
    cold = audit("1.22.0", on(url, quick=True, cache=False))
    audit("1.22.0", on(url))
    assert audit("1.22.0", on(url, quick=True)) == cold


@pytest.mark.parametrize("known_from", ["check", "an audit"])
def test_a_listed_digest_does_not_vouch_for_other_bytes(server, tmp_path, known_from):
    wheel = ort_wheel(tmp_path, "1.22.0", cuda=12)
    url = feeds.pypi(server, [wheel])
    earlier = (
        check(wheel, Options(against="none")) if known_from == "check" else audit("1.22.0", on(url, against="none"))
    )
    assert earlier.verdict == "pass"
    server.file(f"/pypi/files/{wheel.name}", wheel.read_bytes()[::-1])
    assert audit("1.22.0", on(url)).verdict == audit("1.22.0", on(url, cache=False)).verdict == "incomplete"


def test_it_says_when_no_earlier_release_is_known(cli, tmp_path):
    assert "no earlier release is known of onnxruntime" in cli("check", ort_wheel(tmp_path, "1.15.0")).out
    assert "no earlier release" not in cli("check", ort_wheel(tmp_path, "1.18.0")).out
    assert "no earlier release" not in cli("check", ort_wheel(tmp_path, "1.15.0"), "--against=none").out
