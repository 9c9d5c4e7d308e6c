import pytest

from fixtures import packages
from fixtures.builds import (
    NUGET_ID,
    ort_gpu_meta,
    ort_npm,
    ort_nupkg,
    ort_wheel,
)
from tests.support.judging import audited, checked, found, of, skips


def test_a_part_that_is_not_published(tmp_path):
    ort_gpu_meta(tmp_path, "1.22.0")
    ort_nupkg(tmp_path, "1.22.0", "win-x64", cuda=12)
    ort_nupkg(tmp_path, "1.23.0", "linux-x64", cuda=12)
    [finding] = of("broken-dependency", audited("1.22.0", tmp_path, "nuget"))
    assert (finding.severity, finding.found) == ("error", f"{NUGET_ID}.Gpu.Linux is not published")


def test_a_side_feed_need_not_hold_the_managed_package(tmp_path):
    ort_nupkg(
        tmp_path, "1.32.0", "win-x64", name=f"{NUGET_ID}.Gpu", cuda=12, dependencies={f"{NUGET_ID}.Managed": "[1.32.0]"}
    )
    assert not of("broken-dependency", audited("1.32.0", tmp_path, "nuget-cuda-12"))
    assert of("broken-dependency", audited("1.32.0", tmp_path, "nuget"))


def test_in_check_only_a_sibling_of_another_version_counts(tmp_path):
    meta = ort_gpu_meta(tmp_path, "1.22.0")
    assert skips("broken-dependency", checked(meta)) and not found("broken-dependency", meta)
    assert not found("broken-dependency", meta, ort_nupkg(tmp_path, "1.22.0", cuda=12))
    [finding] = found("broken-dependency", meta, ort_nupkg(tmp_path, "1.21.0", cuda=12))
    assert "is given as 1.21.0" in finding.found


@pytest.mark.parametrize(
    ("wanted", "fails"),
    [("1.22.0", True), ("file:../common", True), ("~1.22.0", False), ("~1.21.0", True), ("^1.21.0", False)],
)
def test_npm_ranges(tmp_path, wanted, fails):
    ort_npm(tmp_path, "1.22.0", dependencies={"onnxruntime-common": wanted})
    packages.npm(tmp_path, "onnxruntime-common", "1.22.1", {})
    assert bool(of("broken-dependency", audited("1.22.0", tmp_path, "npm"))) == fails


@pytest.mark.parametrize(
    ("cuda", "extra", "why"),
    [
        (13, "nvidia-cuda-runtime-cu13~=13.0", "does not exist"),
        (13, "nvidia-cuda-runtime-cu12~=12.0", "is for CUDA 12"),
        (12, "nvidia-cuda-runtime~=13.0", "does not exist"),
        (13, "nvidia-cufft~=13.0", "pinned"),
        (12, "nvidia-cudnn-cu12~=8.9", "pinned"),
        (13, "nvidia-cuda-runtime>=12,<13", "pinned"),
        (13, "nvidia-cuda-runtime==13.0.96", None),
        (13, "nvidia-cufft~=12.0", None),
        (13, "nvidia_cudnn_cu13~=9.0", None),
    ],
)
def test_nvidia_extras(tmp_path, cuda, extra, why):
    findings = found(
        "broken-dependency", ort_wheel(tmp_path, "1.27.0", cuda=cuda, requires=[f'{extra}; extra == "cuda"'])
    )
    assert [why in finding.found for finding in findings] == ([True] if why else [])
