"""What other people's servers and machines ask of us."""

import io
import subprocess
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

from auditor.fetchers import RemoteFile
from auditor.fetchers.http.client import Http
from auditor.fetchers.http.transfer import download
from fixtures.builds import ort_archive, ort_wheel
from tests.support.server import redirect, status

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
DEPENDENCIES = {each.name: each for each in map(Requirement, PROJECT["dependencies"])}


def test_a_link_that_github_calls_expired_is_renewed_at_once(server, waits):
    server.file("/stored", b"bytes")
    server.fault("/stored", status(618))
    url = server.route("/asset", lambda request: redirect(f"{server.url}/stored"))
    with Http(timeout=5) as http:
        download(http, RemoteFile(name="a", package="a", version="1", location=url), into := io.BytesIO(), int)
    assert (into.getvalue(), waits) == (b"bytes", [])


def test_no_truststore_that_can_leave_verification_off_is_taken():
    assert list(DEPENDENCIES["truststore"].specifier.filter(["0.10.4", "0.10.5"])) == ["0.10.5"]


def test_windows_on_arm_needs_no_isal(tmp_path):
    marker = DEPENDENCIES["isal"].marker
    assert not marker.evaluate({"sys_platform": "win32", "platform_machine": "ARM64"})
    assert marker.evaluate({"sys_platform": "win32", "platform_machine": "AMD64"})
    packages = [ort_wheel(tmp_path, "1.18.0", cuda=12), ort_archive(tmp_path, "1.18.0", cuda=12)]
    program = "import sys; sys.modules['isal'] = None; from auditor.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", program, "check", "--against=none", *packages], capture_output=True, text=True
    )
    assert done.returncode == 1 and "problem" not in done.stdout and "2 errors" in done.stdout
