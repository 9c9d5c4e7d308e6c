from fixtures.builds import (
    NUGET_ID,
    ort_managed,
    ort_wheel,
)
from tests.support.judging import config, found

WHEELS = {"package": "onnxruntime_gpu", "channel": "pypi", "platforms": ["linux-x64", "win_amd64"], "pythons": ["3.11"]}
REQUIRED = config(require={"artifacts": [WHEELS, {"package": f"{NUGET_ID}.Managed"}]})


def absent(folder, **options):
    return [(each.severity, each.found) for each in found("artifact-missing", folder, config=REQUIRED, **options)]


def test_each_platform_and_package_must_be_there(tmp_path):
    ort_wheel(tmp_path, "1.22.0", cuda=12)
    assert absent(tmp_path) == [("error", "no file for win-x64 3.11"), ("error", "no such file")]
    ort_wheel(tmp_path, "1.22.0", "win-x64", cuda=12)
    ort_managed(tmp_path, "1.22.0")
    assert absent(tmp_path) == []


def test_what_was_not_asked_for_is_not_missed(tmp_path):
    ort_wheel(tmp_path, "1.22.0", cuda=12)
    assert absent(tmp_path, channels=["pypi"], platforms=["linux"]) == []


def test_a_leftover_of_an_older_version_meets_nothing(tmp_path):
    ort_wheel(tmp_path, "1.22.0", cuda=12)
    ort_wheel(tmp_path, "1.21.0", "win-x64", cuda=12)
    assert absent(tmp_path, channels=["pypi"]) == [("error", "no file for win-x64 3.11")]
