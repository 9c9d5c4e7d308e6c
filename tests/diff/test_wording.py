"""Losses lead, a shared change is told once, and sizes are folded."""

from auditor.compare.kinds import Change
from auditor.diff.model import BuildDiff, Diff, Size
from auditor.diff.wording import document_of
from fixtures import packages
from fixtures.builds import ort_wheel
from fixtures.libraries import elf
from tests.support.documents import as_markdown, as_text

MB = 1_000_000
DXGI = Change("imports", (), ("dxgi.dll",), "onnxruntime.dll")


def build(platform, *changes, size=(100, 110), status="changed"):
    size = Size("file", size[0] * MB, size[1] * MB) if status == "changed" else None
    return BuildDiff(status=status, channel="pypi", package="ort", platform=platform, changes=changes, size=size)


DIFF = Diff(
    old="1.0",
    new="2.0",
    entries=(
        build("linux-arm64", size=(100, 94)),
        build("linux-x64", Change("glibc", ("2.27",), ("2.28",), is_loss=True), size=(100, 200)),
        build("osx-x64", status="removed"),
        build("win-arm64", DXGI),
        build("win-x64", Change("gpus", ("H100 (sm_90)",), ("B200 (sm_100)",), is_loss=True)),
        build("win-x86", DXGI),
    ),
    problems=(),
    complete=True,
)


def test_losses_lead_and_sizes_take_one_line():
    _, losses, shared, gained, sizes, _ = as_text(document_of, DIFF).split("\n\n")
    assert losses.splitlines() == [
        "Losses",
        "  1 build removed",
        "    in ort (pypi), osx-x64",
        "  lost H100 (sm_90)",
        "    in ort (pypi), win-x64",
        "  glibc 2.27 -> 2.28",
        "    in ort (pypi), linux-x64",
        "  a jump in size: 1 build grew by 100%",
        "    in ort (pypi), linux-x64",
    ]
    assert shared.startswith("ort (pypi), win-arm64, win-x86\n") and "dxgi.dll" in shared
    assert "gained B200" in gained and "H100" not in gained
    assert sizes == "size: 4 builds grew by 10% to 100%; 1 build shrank by 6% (-v lists them)"
    assert as_text(document_of, DIFF, verbose=True).count("\nsize: ") == 5


def test_markdown_has_the_same_order():
    shown = as_markdown(document_of, DIFF)
    places = [shown.index(words) for words in ("### Losses", "H100", "dxgi.dll", "<details>", "94.0 MB")]
    assert places == sorted(places)


def test_another_product_is_compared_by_flag_or_by_its_file(cli, tmp_path):
    wheels = {}
    for version, glibc in (("0.14.0", "2.27"), ("0.15.0", "2.28")):
        members = {"onnxruntime_genai/a.so": elf("a.so", symbols={f"GLIBC_{glibc}": ["expf"]})}
        tag = f"cp311-cp311-manylinux_{glibc.replace('.', '_')}_x86_64"
        wheels[version] = packages.wheel(tmp_path / "feed", "onnxruntime-genai", version, tag, members)
    feed = ("--channel", "pypi", "--url", "pypi=feed")
    for sides in (("0.14.0", "0.15.0", "--product", "genai"), ("0.14.0", wheels["0.15.0"])):
        assert "  glibc 2.27 -> 2.28\n    in onnxruntime-genai (pypi)" in cli("diff", *sides, *feed).out

    for folder, version, ort in (("old", "0.14.0", "1.22.0"), ("new", "0.15.0", "1.23.0")):
        ort_wheel(tmp_path / folder, ort)
        wheels[version].rename(tmp_path / folder / wheels[version].name)
    for flags, count in (((), 2), (("--product", "genai"), 1)):
        assert len(cli("diff", "old", "new", *flags, "--format", "json").json["entries"]) == count
