import pytest

from auditor.model.library import Signer
from fixtures.builds import (
    ort_nupkg,
)
from fixtures.libraries import pe
from fixtures.natives import SIGNER
from tests.support.judging import audited, checked, found, of, skips


@pytest.mark.parametrize(
    ("signer", "expected"),
    [
        (None, ["no signature"]),
        (Signer("Stand-in", "Stand-in Testing PCA"), ["a test certificate"]),
        (Signer("Stand-in", "Latest Attestation CA"), []),
    ],
)
def test_orts_own_dlls(tmp_path, signer, expected):
    changes = {
        "onnxruntime.dll": pe("onnxruntime.dll", signer=signer),
        "runtimes/win-x64/native/tbb.dll": pe("tbb.dll"),
    }
    package = ort_nupkg(tmp_path, "1.22.0", changes=changes)
    assert [finding.found for finding in found("unsigned", package)] == expected
    assert not found("unsigned", package, self_built=True)


def test_a_nupkg_without_its_signature_before_the_upload(tmp_path):
    package = ort_nupkg(tmp_path, "1.22.0", "linux-x64", changes={".signature.p7s": None})
    [finding] = found("unsigned", package)
    assert (finding.severity, finding.found) == ("warning", "no package signature")
    assert not found("unsigned", package, self_built=True)
    assert not of("unsigned", audited("1.22.0", tmp_path, "nuget"))


def test_a_nupkg_of_another_maker_need_not_be_signed(tmp_path):
    assert not found("unsigned", ort_nupkg(tmp_path, "1.22.0", name="Some", changes={".signature.p7s": None}))


def test_quick_leaves_a_signature_unchecked_and_still_sees_that_there_is_none(tmp_path):
    changes = {
        "onnxruntime.dll": pe("onnxruntime.dll", signer=SIGNER),
        "onnxruntime_providers_shared.dll": pe("onnxruntime_providers_shared.dll"),
    }
    report = checked(ort_nupkg(tmp_path, "1.22.0", changes=changes), quick=True)
    [finding] = of("unsigned", report)
    assert finding.found == "no signature" and finding.member.endswith("providers_shared.dll")
    assert skips("unsigned", report) == ["--quick does not read a DLL's signature"]
    assert skips("broken-signature", report) == ["--quick does not verify a DLL's signature"]
