import json
import shutil

import pytest

from fixtures.builds import (
    NUGET_ID,
    Build,
    ort_archive,
    ort_gpu_meta,
    ort_jar,
    ort_managed,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from fixtures.frameworks import XCFRAMEWORK, xcframework_zip
from fixtures.libraries import elf, fatbin, pe
from tests.support import feeds

GPU = f"{NUGET_ID}.Gpu"
PROVIDER = "onnxruntime_providers_cuda.dll"


@pytest.fixture
def diff(cli):
    def run(*arguments, code=0):
        result = cli("diff", *arguments, "--format", "json")
        assert result.code == code, result.out + result.err
        assert result.json["complete"] == (code == 0)
        return result.json["entries"]

    return run


@pytest.fixture
def old(tmp_path):
    return tmp_path / "old"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new"


def changes(entry):
    return {each["library"] or each["topic"]: (each["old"], each["new"]) for each in entry["changes"]}


def nuget_release(folder, version, windows_cuda=11):
    ort_gpu_meta(folder, version)
    ort_nupkg(folder, version, "linux-x64", cuda=11, tensorrt=0)
    return ort_nupkg(folder, version, "win-x64", cuda=windows_cuda, tensorrt=0)


def test_the_nuget_mix_up_shows_its_four_dlls(cli, diff, tmp_path):
    nuget_release(tmp_path / "feed", "1.17.3")
    nuget_release(tmp_path / "feed", "1.18.0", windows_cuda=12)
    arguments = ("1.17.3", "v1.18.0", "--channel", "nuget", "--url", "nuget=feed", "--package", GPU)
    assert [changes(entry) for entry in diff(*arguments)] == [
        {},
        {},
        {
            "cuda": (["11"], ["12"]),
            PROVIDER: (
                ["cublas64_11.dll", "cublasLt64_11.dll", "cudart64_110.dll", "cufft64_10.dll"],
                ["cublas64_12.dll", "cublasLt64_12.dll", "cudart64_12.dll", "cufft64_11.dll"],
            ),
        },
    ]
    assert "cufft64_10.dll -> cufft64_11.dll" in cli("diff", *arguments).out
    assert "`cudart64_110.dll` → `cudart64_12.dll`" in cli("diff", *arguments, "--format", "md").out


def test_siblings_are_shown_once_and_one_that_differs_apart(diff, old, new):
    for python in ("3.8", "3.9", "3.10", "3.11"):
        ort_wheel(old, "1.18.1", python=python, cuda=11)
    for python in ("3.9", "3.10", "3.11", "3.12"):
        ort_wheel(new, "1.19.2", python=python, cuda=11 if python == "3.11" else 12)
    siblings, odd = diff(old, new)
    assert (siblings["pythons"], odd["pythons"]) == (["3.9", "3.10"], ["3.11"])
    assert changes(siblings).items() >= {"python": (["3.8"], ["3.12"]), "cudnn": (["8"], ["9"])}.items()
    assert changes(odd) == {}


def test_gpus_go_by_card_name(diff, old, new):
    ort_wheel(old, "1.31.1", "win-x64", cuda=13, gpu=fatbin(["sm_75", "sm_90a"], ["sm_120"]))
    ort_wheel(new, "1.32.0", "win-x64", cuda=13, gpu=fatbin(["sm_75", "sm_100", "sm_120a"]))
    assert changes(diff(old, new)[0])["gpus"] == (["H100 (sm_90)", "future GPUs (PTX)"], ["B200 (sm_100)"])


def test_floors_libraries_platforms_and_frameworks(diff, old, new):
    newer = elf("libextra.so.2", symbols={"GLIBC_2.28": ["fcntl64"], "GLIBCXX_3.4.22": ["_ZNSt6thread"]})
    ort_npm(old, "1.22.0", "linux-x64", "osx-x64", "osx-arm64")
    ort_npm(new, "1.24.3", "linux-x64", "osx-arm64", "win-x64", changes={"bin/napi-v3/linux/x64/libextra.so.2": newer})
    ort_managed(old, "1.22.0", ["net6.0", "netstandard2.0"])
    ort_managed(new, "1.24.3", ["net8.0", "netstandard2.0"])
    assert {each["platform"]: changes(each) or each["status"] for each in diff(old, new)} == {
        "linux-x64": {
            "glibc": (["2.17"], ["2.28"]),
            "glibcxx": (["3.4.19"], ["3.4.22"]),
            "libraries": ([], ["libextra.so"]),
        },
        "osx-arm64": {"macos": (["13.0"], ["14.0"])},
        "osx-x64": "removed",
        "win-x64": "added",
        "": {"frameworks": (["net6.0"], ["net8.0"])},
    }


def test_versions_in_library_names_are_no_change(diff, old, new):
    for folder, version in ((old, "1.18.1"), (new, "1.19.2")):
        ort_jar(folder, version, "linux-x64", "osx-arm64")
        ort_archive(folder, version, "linux-x64")
        ort_archive(folder, version, "osx-arm64")
    assert [changes(entry) for entry in diff(old, new)] == [{}] * 4


def test_renamed_archives_pair_by_their_cuda_major(diff, old, new):
    ort_archive(old, "1.26.0", cuda=12, infix="gpu")
    for cuda in (12, 13):
        ort_archive(new, "1.27.0", cuda=cuda, infix=f"gpu_cuda{cuda}")
    renamed, added = diff(old, new)
    assert changes(renamed) == {"package": (["onnxruntime-gpu"], ["onnxruntime-gpu_cuda12"])}
    assert (added["package"], added["status"]) == ("onnxruntime-gpu_cuda13", "added")


def test_natives_that_moved_to_the_parts_of_a_meta_package(diff, old, new):
    ort_nupkg(old, "1.16.3", "win-x64", "linux-x64", cuda=11, tensorrt=0)
    nuget_release(new, "1.17.3")
    assert [changes(entry) for entry in diff(old, new)] == [
        {"package": ([GPU], [f"{GPU}.{system}"])} for system in ("Linux", "Windows")
    ]


def test_two_single_files_pair_whatever_they_are(diff, old, new):
    wheel = ort_wheel(old, "1.18.1", "win-x64", "3.8", cuda=11)
    (entry,) = diff(wheel, ort_wheel(new, "1.19.2", "win-x64", "3.12", cuda=12))
    assert changes(entry).items() >= {"python": (["3.8"], ["3.12"]), "cuda": (["11"], ["12"])}.items()
    (entry,) = diff(wheel, ort_nupkg(new, "1.18.1", cuda=12))
    assert changes(entry).keys() >= {"package", "cuda", PROVIDER}
    (entry,) = diff(wheel, ort_wheel(new, "1.18.1", "linux-x64", "3.8", cuda=11))
    assert changes(entry)["platform"] == (["win-x64"], ["linux-x64"])
    (old / "a.dll").write_bytes(pe("a.dll", imports=["KERNEL32.dll", "cudnn64_8.dll"]))
    (new / "b.dll").write_bytes(pe("b.dll", imports=["kernel32.DLL"], delay_imports=["cudnn64_9.dll"]))
    (entry,) = diff(old / "a.dll", new / "b.dll")
    assert changes(entry) == {
        "cudnn": (["8"], ["9"]),
        "outside_libraries": (["cudnn"], []),
        "b.dll": (["cudnn64_8.dll"], ["cudnn64_9.dll (delayed)"]),
    }


@pytest.mark.parametrize("python", ["3.11", "3.13"])
def test_a_file_is_compared_with_its_like_in_a_version_or_a_folder(diff, old, new, python):
    for platform in ("linux-x64", "win-x64"):
        ort_wheel(old, "1.18.1", platform)
        for each in ("3.10", "3.11"):
            ort_wheel(old, "1.18.1", platform, each, cuda=11)
    wheel = ort_wheel(new, "1.19.2", python=python, cuda=12)
    for before in ("1.18.1", old):
        (entry,) = diff(before, wheel, "--url", "pypi=old")
        assert changes(entry)["cuda"] == (["11"], ["12"])
        assert changes(entry).get("python") == (None if python == "3.11" else ([], ["3.13"]))


def test_a_saved_report_gives_what_its_files_give(cli, diff, old, new, tmp_path):
    nuget_release(old, "1.17.3")
    nuget_release(new, "1.18.0", windows_cuda=12)
    cli("check", old, "--output", "json=1.17.3.json")
    (tmp_path / "saved").write_text(cli("check", new, "--format", "json").out, encoding="utf-16")
    assert diff("1.17.3.json", "saved") == diff(old, "saved") == diff(old, new)
    assert [each["platform"] for each in diff("1.17.3.json", "saved", "--platform", "win")] == ["", "win-x64"]


def test_a_second_download_of_a_file_changes_nothing(diff, old, new):
    ort_wheel(old, "1.18.1")
    wheel = shutil.copytree(old, new) / next(old.iterdir()).name
    shutil.copy(wheel, wheel.with_stem(f"{wheel.stem} (1)"))
    assert [entry["status"] for entry in diff(old, new)] == ["unchanged"]


def test_an_unread_file_is_neither_removed_nor_added(cli, diff, old, new):
    for folder, version in ((old, "1.18.0"), (new, "1.18.1")):
        files = [ort_wheel(folder, version, *each) for each in (("win-x64",), ("linux-x64", "3.10"), ("linux-x64",))]
    for file in files[:2]:
        file.write_bytes(file.read_bytes()[:300])
    for sides in ((old, new), (new, old)):
        linux, windows = diff(*sides, code=3)
        assert (changes(linux), linux["unknown"][0][:11], windows["status"]) == ({}, "Python 3.10", "unknown")
        for name in ("text", "markdown"):
            shown = cli("diff", *sides, "--format", name).out.lower()
            assert "incomplete" in shown
            assert not any(word in shown for word in ("removed", "added", "no change"))


def test_an_unread_member_is_no_lost_library(diff, old, new):
    ort_nupkg(old, "1.18.0", cuda=11)
    ort_nupkg(new, "1.18.1", cuda=11, changes={PROVIDER: Build("win-x64", "1.18.1", 11).providers()[PROVIDER][:200]})
    (entry,) = diff(old, new, code=3)
    assert (entry["changes"], len(entry["unknown"])) == ([], 1)


def test_a_corrupt_published_file_is_not_read_as_removed(cli, diff, server, old):
    files = [
        ort_wheel(old, version, platform) for version in ("1.22.0", "1.22.1") for platform in ("linux-x64", "win-x64")
    ]
    files[-1].write_bytes(files[-1].read_bytes()[:300])
    feed = ("--channel", "pypi", "--url", f"pypi={feeds.pypi(server, files)}")
    assert [entry["status"] for entry in diff("1.22.0", "1.22.1", *feed, code=3)][-1] == "unknown"
    shown = cli("1.22.1", *feed).out
    assert f"error[invalid-package] onnxruntime 1.22.1 (pypi)\n  {files[-1].name}" in shown
    assert "FAIL     invalid-package" in shown


def test_a_version_that_is_not_there_removes_nothing(diff, old):
    ort_wheel(old, "1.18.0")
    entries = diff("1.18.0", "1.99.0", "--channel", "pypi", "--url", "pypi=old", code=3)
    assert [entry["status"] for entry in entries] == ["unknown"]


def test_a_quick_report_loses_no_gpus(cli, diff, old, tmp_path):
    ort_nupkg(old, "1.18.0", cuda=11)
    report = cli("check", old, "--format", "json").json
    report["artifacts"][0]["builds"][0]["targets"] = {}
    for library in report["artifacts"][0]["libraries"]:
        library |= {"partial": True, "gpu": {}}
    (tmp_path / "quick.json").write_text(json.dumps(report))
    for before in (old, "quick.json"):
        (entry,) = diff(before, "quick.json", code=3)
        assert (entry["status"], entry["changes"]) == ("unknown", [])


@pytest.mark.parametrize("narrowing", [("--platform", "win"), ("--python", "3.11"), ("--channel", "pypi")])
def test_what_a_saved_report_left_out_is_not_removed(cli, diff, old, narrowing):
    for platform in ("linux-x64", "win-x64"):
        for python in ("3.10", "3.11"):
            ort_wheel(old, "1.18.0", platform, python)
    ort_nupkg(old, "1.18.0", "linux-x64", "win-x64")
    nuget_release(old, "1.18.0")
    audit = ("1.18.0", "--url", "pypi=old", "--url", "nuget=old")
    both = ("--channel", "pypi,nuget")
    cli(*audit, *both, "--output", "json=whole.json")
    cli(*audit, *narrowing, *(() if "--channel" in narrowing else both), "--output", "json=part.json")
    entries = diff("whole.json", "part.json")
    assert {entry["status"] for entry in entries} == {"unchanged", "unknown"}


def test_ios_is_compared_unless_a_saved_report_never_read_it(cli, diff, old, new, tmp_path):
    ort_nupkg(old, "1.22.0", changes={XCFRAMEWORK: xcframework_zip()})
    ort_nupkg(new, "1.22.1", changes={XCFRAMEWORK: xcframework_zip(device=False)})
    assert [each["platform"] for each in diff(old, new) if each["status"] == "removed"] == ["ios-arm64"]
    assert "  serves       ios-arm64\n  at least     OS " in cli("inspect", next(old.iterdir())).out

    report = cli("check", old, "--format", "json").json
    [artifact] = report["artifacts"]
    del artifact["manifest"]["frameworks"]
    artifact["builds"] = [build for build in artifact["builds"] if build["platform"] == "win-x64"]
    (tmp_path / "earlier.json").write_text(json.dumps(report))
    assert {each["status"] for each in diff("earlier.json", old)} == {"unchanged", "unknown"}


def test_sides_with_nothing_in_common_are_not_called_unchanged(diff, old, new):
    ort_npm(old, "1.22.0")
    assert [entry["status"] for entry in diff(old, ort_wheel(new, "1.22.0"), code=3)] == ["unknown"]


def test_wrong_usage_names_its_cause(cli, old, tmp_path):
    ort_wheel(old, "1.18.0")
    ort_wheel(old, "1.18.1")
    (tmp_path / "1.18.0").mkdir()
    (tmp_path / "other.json").write_text("{}")
    for arguments, cause in {
        ("1.17.0", "1.19.0.json"): "not a version, nor a file",
        ("1.17.0", "1.18.0"): "write ./1.18.0 or v1.18.0",
        ("1.17.0", "other.json"): "not a JSON report",
        ("old", "old"): "one release on each side",
        ("old", "old", "--format", "sarif"): "text, json, markdown",
    }.items():
        result = cli("diff", *arguments, "--channel", "pypi", "--url", "pypi=old")
        assert (result.code, result.out) == (2, "")
        assert cause in result.err


def test_a_flood_of_api_sets_is_counted_in_text_and_listed_in_json(cli, diff, old, new):
    names = [f"api-ms-win-core-{each}-l1-1-0.dll" for each in ("debug", "file", "heap", "path", "synch")]
    ort_nupkg(old, "1.18.0", changes={"onnxruntime.dll": pe("onnxruntime.dll")})
    ort_nupkg(new, "1.18.1", changes={"onnxruntime.dll": pe("onnxruntime.dll", imports=[*names, "dxgi.dll"])})
    assert "added dxgi.dll, 5 Windows API sets" in cli("diff", old, new).out
    assert changes(diff(old, new)[0])["onnxruntime.dll"][1] == [*names, "dxgi.dll"]


def test_hostile_names_stay_text(cli, old, new):
    name = "\x1b[2J ::error::##[x] `@a` <b>.dll"
    ort_nupkg(old, "1.18.0")
    ort_nupkg(new, "1.18.1", changes={f"runtimes/win-x64/native/{name}": pe("a.dll")})
    for format in ("text", "markdown"):
        shown = cli("diff", old, new, "--format", format).out
        assert "<b>.dll" in shown
        assert not any(text in shown for text in ("\x1b", "::", "##["))
