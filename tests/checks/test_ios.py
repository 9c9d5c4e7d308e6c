import plistlib

import pytest

from fixtures.builds import NUGET_ID, ort_nupkg
from fixtures.frameworks import XCFRAMEWORK, static_library, xcframework_zip
from fixtures.packages import zip_bytes
from fixtures.samples import contents_of
from tests.support.judging import checked, config, found, of

DEVICE = "ios-arm64/onnxruntime.framework/onnxruntime"
SIMULATOR = "ios-arm64_x86_64-simulator/onnxruntime.framework/onnxruntime"
CATALYST = "ios-arm64_x86_64-maccatalyst/onnxruntime.framework/onnxruntime"

# What the stand-in lacks of the real package.
DROPPED = {"package": NUGET_ID, "platforms": ["win-arm64", "linux", "osx", "android"], "parts": [f"{NUGET_ID}.Managed"]}


def with_ios(folder, framework, version="1.22.0"):
    return ort_nupkg(folder, version, changes={XCFRAMEWORK: framework})


def test_each_slice_is_a_platform(tmp_path):
    package = with_ios(tmp_path, xcframework_zip())
    report = checked(package, config=config(dropped=[DROPPED]), against="none")
    assert [build.platform for build in report.artifacts[0].builds] == [
        "ios-arm64",
        "iossimulator-arm64",
        "iossimulator-x64",
        "maccatalyst-arm64",
        "maccatalyst-x64",
        "win-x64",
    ]
    assert not [finding for finding in report.findings if finding.rule != "unsigned"]
    assert contents_of(package.read_bytes(), quick=True).manifest.frameworks == report.artifacts[0].manifest.frameworks


def test_ios_can_be_required_and_a_simulator_does_not_do(tmp_path):
    # rules/contents.toml asks for iOS too. With that dropped, only the requirement does.
    dropped = [DROPPED, {"package": NUGET_ID, "platforms": ["ios"]}]
    required = config(dropped=dropped, require={"artifacts": [{"package": NUGET_ID, "platforms": ["ios"]}]})
    assert not found("artifact-missing", with_ios(tmp_path, xcframework_zip()), config=required)
    simulators = with_ios(tmp_path, xcframework_zip(device=False))
    assert found("artifact-missing", simulators, config=required)
    assert not found("artifact-missing", simulators, config=config(dropped=dropped))
    assert found("artifact-missing", simulators, config=config(dropped=[DROPPED]))


def test_ios_can_be_lost(tmp_path):
    before = with_ios(tmp_path, xcframework_zip(), "1.21.0")
    report = checked(with_ios(tmp_path, xcframework_zip(device=False)), against=str(before))
    losses = of("platform-gap", report) + of("regression", report)
    assert [finding for finding in losses if "ios-arm64" in finding.found + finding.declared]


@pytest.mark.parametrize(
    "framework",
    [
        b"",
        zip_bytes({}),
        zip_bytes({"README": ""}),
        xcframework_zip({"Info.plist": None}),
        xcframework_zip({"Info.plist": b"bplist00 cut short"}),
        xcframework_zip({"Info.plist": plistlib.dumps({"AvailableLibraries": "text"})}),
    ],
    ids=["no bytes", "no members", "no framework", "no plist", "a damaged plist", "no list"],
)
def test_an_empty_xcframework(tmp_path, framework):
    [finding] = found("provider-missing", with_ios(tmp_path, framework))
    assert (finding.severity, finding.platform, finding.found) == ("error", "ios", "no slice")


@pytest.mark.parametrize(
    ("changes", "platform", "what"),
    [
        ({DEVICE: None}, "ios-arm64", "no binary"),
        ({DEVICE: static_library("x86_64")}, "ios-arm64", "one for x64"),
        ({SIMULATOR: static_library("arm64")}, "iossimulator-x64", "one for arm64"),
        ({CATALYST: "Versions/Current/onnxruntime"}, "maccatalyst-arm64", "no binary"),
    ],
    ids=["absent", "another CPU", "a CPU too few", "a link that became text"],
)
def test_a_slice_that_the_plist_names(tmp_path, changes, platform, what):
    report = checked(with_ios(tmp_path, xcframework_zip(changes)))
    assert [(finding.platform, finding.found) for finding in of("provider-missing", report)] == [(platform, what)]
    assert platform not in [build.platform for build in report.artifacts[0].builds]


def test_a_plain_static_archive_is_taken_at_the_plists_word(tmp_path):
    assert not found("provider-missing", with_ios(tmp_path, xcframework_zip({DEVICE: b"!<arch>\n"})))


def test_a_framework_on_its_own_must_state_its_minimum_os(tmp_path):
    path = tmp_path / "onnxruntime.xcframework.zip"
    path.write_bytes(xcframework_zip())
    assert checked(path).verdict == "pass"
    path.write_bytes(xcframework_zip({"ios-arm64/onnxruntime.framework/Info.plist": plistlib.dumps({})}))
    assert [finding.severity for finding in found("invalid-package", path)] == ["error"]
