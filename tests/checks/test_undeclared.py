from fixtures.builds import (
    ort_jar,
    ort_wheel,
)
from fixtures.libraries import elf
from tests.support.judging import checked, config, found, skips


def test_a_gpu_build_with_no_declaration(tmp_path):
    jar = ort_jar(tmp_path, "1.29.0", cuda=12)
    [finding] = found("undeclared", jar)
    assert (finding.severity, finding.found) == ("warning", "CUDA 12")
    assert not found("undeclared", jar, cuda=12)
    assert not found("undeclared", jar, config=config(declarations=[{"channels": ["maven"], "cuda": 12}]))


def test_a_provider_that_shows_no_major(tmp_path):
    name = "libonnxruntime_providers_cuda.so"
    [finding] = found(
        "undeclared", ort_wheel(tmp_path, "1.32.0", "linux-arm64", cuda=13, changes={name: elf(name, arch="arm64")})
    )
    assert "no evidence" in finding.found


def test_self_built_without_a_flag_is_skipped(tmp_path):
    report = checked(ort_jar(tmp_path, "1.29.0", cuda=12), self_built=True)
    assert not report.findings and "--cuda" in skips("undeclared", report)[0]
