"""An undeclared loss fails with no flag, and the lines that its finding prints clear it."""

import re
import tomllib

import pytest

from auditor import load_config
from auditor.compare.entries import Catalogue
from auditor.model.dotnet import serves
from auditor.pipeline.entries import catalogue_of
from auditor.policy import load_policy
from auditor.storage.catalogue import load_catalogue, save_catalogue
from fixtures import packages
from fixtures.builds import NUGET_ID, Build, ort_archive, ort_jar, ort_managed, ort_npm, ort_nupkg, ort_wheel
from fixtures.libraries import elf, fatbin, pe
from tests.support.judging import checked, config, of

OLD, NEW = "1.40.0", "1.41.0"
PYD, MODULE = "onnxruntime_pybind11_state.pyd", "onnxruntime_pybind11_state.so"
QUANTIZATION = "onnxruntime/quantization/__init__.py"
NO_H100 = fatbin(["sm_75", "sm_80"], ["sm_100"], containers=2)
PROPS = "<Project />"
WEBGPU = "@workgroup_size"


def windows_module(version, **options):
    return {PYD: pe(PYD, version=version, linker="14.44", exports=["PyInit_onnxruntime_pybind11_state"], **options)}


def node(folder, version, *, providers):
    build = Build("win-x64", version)
    exports = ["OrtGetApiBase", *(["OrtSessionOptionsAppendExecutionProvider_DML"] if providers else [])]
    core = build.library("onnxruntime.dll", core=True, exports=exports, strings=[WEBGPU] if providers else [])
    return ort_npm(folder, version, *ALL_OF_NODE, changes={"win32/x64/onnxruntime.dll": core})


def with_core(folder, version, *functions):
    build = Build("linux-x64", version)
    core = build.library(build.core_name, core=True, exports=["OrtGetApiBase", *functions])
    return ort_archive(folder, version, changes={f"libonnxruntime.so.{version}": core})


def wheel(platform="linux-x64", **options):
    return lambda folder, version: ort_wheel(folder, version, platform, **options)


def holding(members, **options):
    return wheel(changes=members, **options)


def nupkg(members):
    return lambda folder, version: ort_nupkg(folder, version, "win-x64", name="Acme.Ort", changes=members)


def web(**fields):
    members = {"a.js": "", "b.js": "", "types.d.ts": ""}
    return lambda folder, version: packages.npm(folder, "acme-web", version, members, **fields)


ALL_OF_NODE = ("win-x64", "win-arm64", "linux-x64", "linux-arm64", "osx-arm64")
MOBILE = {f"buildTransitive/net9.0-{each}/Acme.Ort.targets": PROPS for each in ("android35.0", "ios18.0")}
DESKTOP = {"build/netstandard2.0/Acme.Ort.props": PROPS}
SCRIPT = "[console_scripts]\nort_test = other:main\n"
OWN_SCRIPT = SCRIPT.replace("other", "onnxruntime.tool")

# How the last release was made, how this one is, and the subjects of its errors.
LOSSES = {
    "the H100": (wheel("win-x64", cuda=13), wheel("win-x64", cuda=13, gpu=NO_H100), ["sm_90"]),
    "TensorRT 10": (wheel(cuda=13, tensorrt=10), wheel(cuda=13, tensorrt=11), ["TensorRT 11"]),
    "the TensorRT provider": (wheel(cuda=13), wheel(cuda=13, tensorrt=0), ["TensorRT provider", "provider:tensorrt"]),
    "glibc 2.28": (wheel(), wheel(platform_tag="manylinux_2_34_x86_64"), ["glibc 2.34"]),
    "netstandard2.0": (ort_managed, lambda *place: ort_managed(*place, ["net8.0"]), ["netstandard2.0"]),
    "a signature": (
        wheel("win-x64"),
        lambda folder, version: ort_wheel(folder, version, "win-x64", changes=windows_module(version)),
        ["no signature"],
    ),
    "Windows Server 2019": (
        lambda folder, version: ort_wheel(folder, version, "win-x64", changes=windows_module(version)),
        lambda folder, version: ort_wheel(
            folder, version, "win-x64", changes=windows_module(version, imports=["dxcore.dll"])
        ),
        ["dxcore.dll"],
    ),
    "DirectML and WebGPU": (
        lambda *place: node(*place, providers=True),
        lambda *place: node(*place, providers=False),
        ["provider:directml", "provider:webgpu"],
    ),
    "a platform of a jar": (
        lambda *place: ort_jar(*place, "win-x64", "linux-x64", "linux-arm64", "osx-arm64"),
        lambda *place: ort_jar(*place, "win-x64", "linux-x64", "osx-arm64"),
        ["linux-arm64"],
    ),
    "a subpackage": (
        holding({QUANTIZATION: "", "onnxruntime/quantization/operators/a.py": ""}),
        wheel(),
        ["subpackage:onnxruntime.quantization"],
    ),
    "an undeclared import": (
        holding({QUANTIZATION: "import onnx"}),
        holding({QUANTIZATION: "import onnx\nfrom . import a", "onnxruntime/quantization/a.py": "import ml_dtypes"}),
        ["onnxruntime.quantization: ml_dtypes"],
    ),
    "a module that a subpackage imports": (
        holding({QUANTIZATION: "from .a import b", "onnxruntime/quantization/a.py": "b = 1"}),
        holding({QUANTIZATION: "from .a import b"}),
        ["onnxruntime.quantization: onnxruntime.quantization.a"],
    ),
    "mobile targets": (
        nupkg(MOBILE | DESKTOP),
        nupkg(DESKTOP),
        ["build_file:net9.0-android targets", "build_file:net9.0-ios targets"],
    ),
    "legal files": (
        holding({"onnxruntime/LICENSE": "", "onnxruntime/ThirdPartyNotices.txt": ""}),
        wheel(),
        ["legal_file:licence", "legal_file:third-party notices"],
    ),
    "a header": (nupkg({"build/native/include/a.h": ""}), nupkg({}), ["header:a.h"]),
    "an import library": (
        nupkg({"runtimes/win-x64/native/onnxruntime.lib": b"!<arch>\n" + bytes(60)}),
        nupkg({}),
        ["import_lib:onnxruntime.lib"],
    ),
    "a command": (
        holding({f"onnxruntime-{OLD}.dist-info/entry_points.txt": SCRIPT}),
        wheel(),
        ["entry_point:ort_test"],
    ),
    "a command's module": (
        holding({f"onnxruntime-{OLD}.dist-info/entry_points.txt": OWN_SCRIPT, "onnxruntime/tool.py": ""}),
        holding({f"onnxruntime-{NEW}.dist-info/entry_points.txt": OWN_SCRIPT}),
        ["entry_point:ort_test"],
    ),
    "an export and its types": (
        web(exports={".": {"types": "./types.d.ts", "default": "./a.js"}, "./b": "./b.js"}),
        web(exports={".": "./a.js"}),
        ["entry_point:import acme-web/b", "entry_point:types for acme-web"],
    ),
    "an extra": (wheel(requires=["numpy", 'sympy; extra == "symbolic"']), wheel(), ["extra:symbolic"]),
    "a C function": (lambda *place: with_core(*place, "OrtOld"), with_core, ["function:OrtOld"]),
}


def subjects(report, severity):
    return sorted({each for finding in report.findings if finding.severity == severity for each in finding.subjects})


def pasted(output):
    """The lines of configuration in a text report."""
    blocks = re.findall(r"add to the configuration:\n((?:      .*\n)+)", output)
    return "".join(blocks)


@pytest.mark.parametrize("loss", LOSSES)
def test_it_is_an_error_until_its_lines_are_pasted(cli, tmp_path, loss):
    before, after, expected = LOSSES[loss]
    old, new = before(tmp_path, OLD), after(tmp_path, NEW)
    assert subjects(checked(new, against=old), "error") == expected

    failed = cli("check", new, "--against", old)
    (tmp_path / "ort-audit.toml").write_text(pasted(failed.out))
    passed = cli("check", new, "--against", old, "--format=json")
    assert (failed.code, passed.code) == (1, 0)
    left = [each for each in passed.json["findings"] if each["severity"] != "note"]
    assert not [each for each in left if set(each["subjects"]) <= set(expected)]


@pytest.mark.parametrize("loss", [each for each in LOSSES if each != "TensorRT 10"])
def test_the_same_lines_clear_what_init_requires(cli, tmp_path, loss):
    before, after, _ = LOSSES[loss]
    old, new = before(tmp_path, OLD), after(tmp_path, NEW)
    assert cli("init", old).code == 0
    failed = cli("check", new, "--against", old)
    with (tmp_path / "ort-audit.toml").open("a") as file:
        file.write(pasted(failed.out))
    assert (failed.code, cli("check", new, "--against", old).code) == (1, 0)


@pytest.mark.parametrize("loss", LOSSES)
def test_diff_and_stored_files_show_the_same(cli, tmp_path, loss):
    before, after, expected = LOSSES[loss]
    old, new = before(tmp_path, OLD), after(tmp_path, NEW)
    assert "Losses" in cli("diff", old, new).out
    cli("check", old, "--output=json=old.json")
    save_catalogue(catalogue_of(checked(old), load_policy()), tmp_path / "catalogue.json")
    for stored in ("old.json", "catalogue.json"):
        assert subjects(checked(new, against=tmp_path / stored), "error") == expected


def test_init_requires_both_providers_of_node(cli, tmp_path):
    cli("init", node(tmp_path, OLD, providers=True))
    result = cli("check", node(tmp_path, NEW, providers=False), "--against=none", "--format=json")
    assert [each["subjects"] for each in result.json["findings"] if each["severity"] == "error"] == [
        ["directml", "webgpu"]
    ]


def test_the_lines_hold_only_where_they_say(tmp_path):
    row = {"package": "onnxruntime-gpu", "since": NEW, "on": ["win-x64"], "lost": ["sm_90"]}
    for platform, version, verdict in (
        ("win-x64", NEW, "pass"),
        ("linux-x64", NEW, "fail"),
        ("win-x64", "1.40.1", "fail"),
    ):
        old, new = (
            ort_wheel(tmp_path, OLD, platform, cuda=13),
            ort_wheel(tmp_path, version, platform, cuda=13, gpu=NO_H100),
        )
        assert checked(new, against=old, config=config(dropped=[row])).verdict == verdict


def test_a_lost_signature_of_the_dlls_does_not_excuse_that_of_the_package(tmp_path):
    package = ort_nupkg(tmp_path, NEW, changes={".signature.p7s": None})
    meant = config(dropped=[{"package": NUGET_ID, "lost": ["no signature"]}])
    assert [each.severity for each in of("unsigned", checked(package, config=meant))] == ["warning"]


def test_a_second_rise_takes_a_second_paste(cli, tmp_path):
    last, text = ort_wheel(tmp_path, OLD), ""
    for version, glibc in ((NEW, 34), ("1.42.0", 39)):
        new = ort_wheel(tmp_path, version, platform_tag=f"manylinux_2_{glibc}_x86_64")
        text += pasted(cli("check", new, "--against", last).out)
        (tmp_path / "ort-audit.toml").write_text(text)
        assert cli("check", new, "--against", last).code == 0
        last = new
    assert len(tomllib.loads(text)["declarations"]) == 2


def test_the_lines_fit_a_pyproject(cli, tmp_path):
    before, after, _ = LOSSES["a subpackage"]
    old, new = before(tmp_path, OLD), after(tmp_path, NEW)
    start = "[tool.ort-audit]\npartial = []\n"
    (tmp_path / "pyproject.toml").write_text(start)
    (tmp_path / "pyproject.toml").write_text(start + pasted(cli("check", new, "--against", old).out))
    assert cli("check", new, "--against", old).code == 0


def test_a_name_from_a_package_stays_one_value(cli, tmp_path):
    name = 'a"]\\ ##[error]::\x1b é'
    old, new = web(main="a.js", bin={name: "a.js"})(tmp_path, OLD), web(main="a.js")(tmp_path, NEW)
    (tmp_path / "ort-audit.toml").write_text(pasted(cli("check", new, "--against", old).out))
    assert [row.lost for row in load_config(tmp_path / "ort-audit.toml").dropped] == [(f"entry_point:{name}",)]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("lost = []", "is empty"),
        ('partial = ["1.1"]', "above"),
        ('on = ["win"]', "`on` says"),
        ('platforms = ["win"]\nlost = ["a"]', "write `on`"),
    ],
)
def test_a_row_that_could_mean_two_things(cli, tmp_path, keys, words):
    (tmp_path / "ort-audit.toml").write_text(f'[[dropped]]\npackage = "a"\n{keys}\n')
    result = cli("check", ort_wheel(tmp_path, NEW))
    assert result.code == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("before", "after", "warned"),
    [
        (["numpy"], ["numpy", "torch"], ["torch"]),
        (["numpy>=1.21"], ["numpy>=2.5"], ["numpy >=2.5"]),
        (["numpy>=1.21"], ["numpy>=1.21,<2"], ["numpy <2,>=1.21"]),
        (["numpy>=1.21,<2"], ["numpy>=1.20"], []),
        (["numpy", "sympy"], ["numpy"], []),
        (["numpy"], ["numpy", 'torch; extra == "training"', 'pywin32; sys_platform == "win32"'], []),
    ],
)
def test_a_new_or_narrower_dependency_is_a_warning(cli, tmp_path, before, after, warned):
    old, new = ort_wheel(tmp_path, OLD, requires=before), ort_wheel(tmp_path, NEW, requires=after)
    report = checked(new, against=old)
    assert (report.verdict, subjects(report, "warning")) == ("pass", warned)
    assert all(each in cli("diff", old, new).out for each in warned)


def test_a_new_outside_library_is_a_warning(tmp_path):
    build = Build("linux-x64", NEW)
    new = ort_wheel(tmp_path, NEW, changes={MODULE: build.library(MODULE, ["libgomp.so.1", "librt.so.1"])})
    report = checked(new, against=ort_wheel(tmp_path, OLD))
    assert (report.verdict, subjects(report, "warning")) == ("pass", ["libgomp"])


def test_an_import_that_an_extra_declares_is_a_note(tmp_path):
    old = ort_wheel(tmp_path, OLD, changes={QUANTIZATION: "import onnx"})
    requires = ["numpy", 'ml_dtypes; extra == "quantization"']
    new = ort_wheel(tmp_path, NEW, requires=requires, changes={QUANTIZATION: "import onnx, ml_dtypes"})
    assert [each.severity for each in of("regression", checked(new, against=old))] == ["note"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            holding({"onnxruntime/_private/a.py": "", "onnxruntime/LICENSE": "", QUANTIZATION: "import onnx"}),
            holding(
                {
                    "onnxruntime/_other/b.py": "",
                    "onnxruntime/licenses/LICENSE.txt": "",
                    "onnxruntime/new/__init__.py": "import torch",
                    QUANTIZATION: "import numpy, helper\ntry:\n    import torch\nexcept ImportError:\n    pass",
                    "onnxruntime/quantization/helper.py": "",
                }
            ),
        ),
        (
            nupkg({"build/native/include/a.h": "", "build/net8.0-ios17.0/Acme.Ort.targets": PROPS} | DESKTOP),
            nupkg(
                {
                    "buildTransitive/native/include/a.h": "",
                    "buildTransitive/net8.0-ios18.0/Acme.Ort.targets": PROPS,
                    "buildTransitive/netstandard1.1/Acme.Ort.props": PROPS,
                }
            ),
        ),
        (web(main="a.js", types="types.d.ts"), web(exports={"types": "./types.d.ts", "default": "./b.js"})),
        (holding({"onnxruntime/capi/libhelp-1a2b3c4d.so": elf("libhelp-1a2b3c4d.so")}), wheel()),
        (
            lambda folder, version: ort_nupkg(folder, version, name="Acme.Ort", dependencies={NUGET_ID: version}),
            lambda folder, version: ort_nupkg(folder, version, name="Acme.Ort", dependencies={NUGET_ID: version}),
        ),
    ],
)
def test_a_healthy_release_moves_things_about(tmp_path, before, after):
    assert of("regression", checked(after(tmp_path, NEW), against=before(tmp_path, OLD))) == []


def test_a_framework_that_another_serves_is_a_warning(tmp_path):
    report = checked(ort_managed(tmp_path, NEW, ["netstandard2.0"]), against=ort_managed(tmp_path, OLD))
    assert (report.verdict, subjects(report, "warning")) == ("pass", ["net8.0"])


@pytest.mark.parametrize(
    ("kept", "lost", "expected"),
    [
        ("netstandard2.0", "net472", True),
        ("netstandard2.0", "net46", False),
        ("netstandard2.1", "net48", False),
        ("netstandard2.0", "netcoreapp3.1", True),
        ("net6.0", "net8.0", True),
        ("net8.0", "net6.0", False),
        ("net8.0", "netstandard2.0", False),
        ("net8.0", "net8.0-ios", False),
        ("net8.0-ios", "net9.0-ios", True),
        ("native", "native", True),
    ],
)
def test_which_framework_serves_which(kept, lost, expected):
    assert serves(kept, lost) == expected


def test_a_catalogue_keeps_bulky_topics_only_for_what_a_release_may_follow(tmp_path):
    versions = ("1.39.0", OLD, "1.40.1", NEW)
    wheels = [ort_wheel(tmp_path, version, changes={QUANTIZATION: ""}) for version in versions]
    stored = tmp_path / "catalogue.json"
    save_catalogue(Catalogue(builds=()).updated(catalogue_of(checked(*wheels), load_policy())), stored)
    assert ["subpackages" in entry.topics for entry in load_catalogue(stored).builds] == [False, False, True, True]
    assert stored.read_text().count("onnxruntime.quantization") == 1
    for version in ("1.40.2", "1.42.0"):
        assert checked(ort_wheel(tmp_path, version), against=stored).verdict == "fail"
    report = checked(ort_wheel(tmp_path, "1.39.1"), against=stored)
    assert report.verdict == "pass"
    assert any("give 1.39.0 to --against" in each.reason for each in report.skipped)


def test_one_row_names_the_wheels_that_lost_it_and_no_others(cli, tmp_path):
    for platform in ("linux-x64", "linux-arm64", "win-x64"):
        ort_wheel(tmp_path / "old", OLD, platform, changes={QUANTIZATION: ""})
        ort_wheel(tmp_path / "new", NEW, platform, changes={QUANTIZATION: ""} if platform == "win-x64" else {})
    [row] = tomllib.loads(pasted(cli("check", "new", "--against=old").out))["dropped"]
    assert sorted(row["on"]) == ["linux-arm64", "linux-x64"]


@pytest.mark.parametrize(
    ("name", "verdict"), [("onnxruntime.quantization", "pass"), ("onnxruntime.quantisation", "fail")]
)
def test_a_name_that_was_typed(tmp_path, name, verdict):
    old, new = ort_wheel(tmp_path, OLD, changes={QUANTIZATION: ""}), ort_wheel(tmp_path, NEW)
    report = checked(
        new, against=old, config=config(dropped=[{"package": "onnxruntime", "since": NEW, "lost": [name]}])
    )
    assert (report.verdict, any("matches no finding" in each for each in report.notices)) == (
        verdict,
        verdict == "fail",
    )


def test_the_packed_catalogue_knows_the_parts_of_the_newest_release(tmp_path):
    assert "subpackage:onnxruntime.quantization" in subjects(checked(packages_without_parts(tmp_path)), "error")


def packages_without_parts(folder):
    members = {f"onnxruntime/capi/{MODULE}": Build("linux-x64", NEW).library(MODULE)}
    return packages.wheel(folder, "onnxruntime", NEW, "cp311-cp311-manylinux_2_28_x86_64", members)
