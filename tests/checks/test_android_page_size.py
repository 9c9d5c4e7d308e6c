from fixtures import packages
from fixtures.builds import (
    ort_aar,
    ort_nupkg,
)
from fixtures.libraries import elf
from tests.support.judging import checked, found


def test_only_64_bit_libraries_also_inside_a_nupkg(tmp_path):
    abis = {"arm64-v8a": "arm64", "armeabi-v7a": "arm"}
    aar = packages.aar_bytes({f"jni/{abi}/a.so": elf("a.so", arch=cpu, android=True) for abi, cpu in abis.items()})
    [finding] = found(
        "android-page-size", ort_nupkg(tmp_path, "1.20.1", changes={"runtimes/android/native/a.aar": aar})
    )
    assert (finding.severity, finding.member) == ("warning", "runtimes/android/native/a.aar!/jni/arm64-v8a/a.so")


def test_an_aligned_aar_has_no_finding(tmp_path):
    assert checked(ort_aar(tmp_path, "1.22.0")).findings == ()
