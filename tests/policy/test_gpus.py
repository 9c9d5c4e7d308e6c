"""Which GPUs a library's kernels run on."""

import io

import pytest

from auditor.binaries.fatbin import read_gpu_code
from auditor.policy import load_policy
from auditor.policy.gpus import Gpu, Targets
from fixtures.gpu import ARM64_1_32, LINUX_1_31, WINDOWS_1_28, WINDOWS_1_29, WINDOWS_1_31, fatbin

POLICY = load_policy()
H100 = Gpu(90)


def targets(code):
    return Targets.of(read_gpu_code(io.BytesIO(code), 0, len(code)))


def groups(count, *cubin, ptx=()):
    return fatbin([f"sm_{each}" for each in cubin], ptx, containers=count, ptx_version="9.0")


@pytest.mark.parametrize(
    ("code", "served"),
    [
        (fatbin(["sm_80"]), {80, 86, 89}),
        (fatbin(["sm_100f"]), {100, 103}),
        (fatbin(ptx=["sm_90a"]), {90}),
        (fatbin(ptx=["sm_103"]), {103, 110, 120, 121}),
    ],
    ids=["cubin", "family", "exact PTX", "PTX"],
)
def test_which_gpus_a_target_serves(code, served):
    assert {gpu.sm for gpu in POLICY.gpus if targets(code).serves(gpu)} == served


# The shapes of libraries whose kernels were launched on an H100, and how many of their groups failed there.
LAUNCHED = {
    "sm80": (groups(1, 80), "none", 1),
    "sm89": (groups(1, 89), "none", 1),
    "sm90": (groups(1, 90), "whole", 0),
    "sm90a": (groups(1, "90a"), "whole", 0),
    "sm100f": (groups(1, "100f"), "none", 1),
    "ptx80": (groups(1, 80, ptx=["sm_80"]), "whole", 0),
    "ptx90a": (groups(1, 80, ptx=["sm_90a"]), "whole", 0),
    "ptx100": (groups(1, 80, ptx=["sm_100"]), "none", 1),
    "relocatable": (groups(3, 80, 90), "whole", 0),
    "four of ten": (groups(6, 75, 80, 90) + groups(4, 75, 80), "part", 4),
    "one of ten": (groups(9, 75, 80, 90) + groups(1, 75, 80), "part", 1),
    "sm90 or PTX": (groups(4, 75, 80, 90) + groups(3, 75, 80, "90a") + groups(3, 75, 80, ptx=["sm_80"]), "whole", 0),
}


@pytest.mark.parametrize(("code", "extent", "lacking"), LAUNCHED.values(), ids=LAUNCHED)
def test_what_an_h100_did(code, extent, lacking):
    coverage = targets(code).coverage(H100)
    assert (coverage.extent, coverage.lacking) == (extent, lacking)


@pytest.mark.parametrize(
    ("code", "whole", "partly"),
    [
        (WINDOWS_1_28, {75, 80, 86, 89, 90, 100, 120, 121}, set()),
        (WINDOWS_1_29, {75, 80, 86, 89}, {120}),
        (WINDOWS_1_31, {75, 80, 86, 89, 120}, {121}),
        (LINUX_1_31, {75, 80, 86, 89, 90, 120}, set()),
        (ARM64_1_32, {87, 89, 90, 100, 103, 110, 120, 121}, set()),
    ],
    ids=["Windows 1.28", "Windows 1.29", "Windows 1.31", "Linux 1.31", "arm64 1.32"],
)
def test_published_wheels(code, whole, partly):
    extents = {gpu.sm: targets(code).coverage(gpu).extent for gpu in POLICY.gpus}
    assert {sm for sm in extents if extents[sm] == "whole"} == whole
    assert {sm for sm in extents if extents[sm] == "part"} == partly


def test_a_specialised_group_with_a_plain_target_must_serve_the_later_gpus():
    coverage = targets(groups(5, 75, 80, 90) + groups(2, 80)).coverage(H100)
    assert (coverage.extent, coverage.lacking, coverage.groups) == ("part", 2, 7)


def test_one_file_at_the_compilers_default_does_not_serve_its_gpu():
    code = targets(groups(9, 75, 80) + groups(1, 52, ptx=["sm_52"]))
    assert (code.oldest, code.serves(Gpu(52)), code.serves(H100), code.serves(Gpu(75))) == (75, False, False, True)


@pytest.mark.parametrize(
    ("cubin", "version", "driver"),
    [
        (["sm_80"], "9.0", None),
        (["sm_80"], "9.2", "595"),
        (["sm_80", "sm_90"], "9.2", None),
        (["sm_80"], "99.0", "611"),
    ],
)
def test_ptx_counts_against_the_driver_only_where_no_cubin_serves(cubin, version, driver):
    code = targets(fatbin(cubin, ["sm_80"], ptx_version=version))
    assert POLICY.raised_drivers(code, [13], [H100]).get(H100) == driver
