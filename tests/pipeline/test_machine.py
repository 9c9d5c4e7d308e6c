"""A full disk, Ctrl-C and SIGKILL."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from auditor import Options, audit
from auditor.storage.cache import Cache
from fixtures.builds import ort_wheel
from tests.support import feeds
from tests.support.server import no_fault, stall_after

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def start(url, temporary, **more):
    command = [
        sys.executable,
        "-m",
        "auditor",
        "1.22.0",
        "--channel",
        "pypi",
        "--url",
        f"pypi={url}",
        "--format",
        "json",
    ]
    # The stand-in release is not a whole one.
    config = temporary.with_name("ort-audit.toml")
    config.write_text('partial = ["1.22.0"]')
    command += ["--config", str(config)]
    temporary.mkdir()
    environment = {**os.environ, "TMPDIR": str(temporary)}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **more)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_run_that_is_stopped_in_mid_download(server, tmp_path, stop):
    whole, stalled = (ort_wheel(tmp_path, "1.22.0", platform) for platform in ("linux-x64", "win-x64"))
    url = feeds.pypi(server, [whole, stalled])
    server.always(stalled.name, stall_after(500))
    process = start(url, tmp_path / "temporary", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    while process.poll() is None and not (server.body_bytes(stalled.name) and Cache().usage().packages):
        time.sleep(0.02)
    process.send_signal(getattr(signal, stop))
    out, err = process.communicate(timeout=60)
    assert list((tmp_path / "temporary").iterdir()) == [] and "Traceback" not in err
    if stop == "SIGINT":
        report = json.loads(out)
        assert (process.returncode, [each["file"] for each in report["artifacts"]]) == (3, [whole.name])
        assert [(each["subject"], each["reason"]) for each in report["problems"]] == [(stalled.name, "interrupted")]
    server.always(stalled.name, no_fault)
    narrowed = {"packages": ["onnxruntime"], "platforms": ["linux-x64", "win-x64"]}
    again = audit("1.22.0", Options(channels=["pypi"], urls={"pypi": url}, against="none", **narrowed))
    assert (again.verdict, len(again.artifacts)) == ("pass", 2)


def test_a_disk_that_takes_no_more(server, tmp_path):
    import resource

    url = feeds.pypi(server, [ort_wheel(tmp_path, "1.22.0")])
    process = start(
        url, tmp_path / "temporary", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))
    )
    out, _ = process.communicate(timeout=60)
    assert (process.returncode, Cache().usage().packages) == (3, 0)
    assert "File too large" in json.loads(out)["problems"][0]["reason"]
