import pytest

from fixtures.builds import (
    ort_wheel,
)
from fixtures.libraries import fatbin
from tests.support.judging import config, found


def gaps(folder, code, **options):
    return found("gpu-coverage", ort_wheel(folder, "1.32.0", cuda=13, gpu=code), **options)


@pytest.mark.parametrize(
    ("cubin", "ptx", "lost"),
    [
        (["sm_75", "sm_80", "sm_90a"], ["sm_90"], ()),
        (["sm_75", "sm_80", "sm_90a"], ["sm_90a"], ("sm_100", "sm_120", "PTX")),
        (["sm_75", "sm_86"], ["sm_90"], ("sm_80",)),
        (["sm_90", "sm_100f", "sm_120f"], [], ("PTX",)),
    ],
)
def test_targets(tmp_path, cubin, ptx, lost):
    assert tuple(each for finding in gaps(tmp_path, fatbin(cubin, ptx)) for each in finding.subjects) == lost


def test_a_few_kernels_do_not_serve_a_gpu(tmp_path):
    code = fatbin(["sm_80", "sm_100", "sm_120a"], containers=9) + fatbin(["sm_90a"], containers=20)
    [finding] = gaps(tmp_path, code)
    assert (finding.severity, finding.found) == ("warning", "no code for H100 (sm_90); no PTX for future GPUs")


@pytest.mark.parametrize(("card", "levels"), [("V100", ["error"]), ("rtx-4090", [])])
def test_a_required_gpu(tmp_path, card, levels):
    findings = gaps(tmp_path, fatbin(["sm_80"], ["sm_80"]), config=config(require={"gpus": [card]}))
    assert [finding.severity for finding in findings] == levels
