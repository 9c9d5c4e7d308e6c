from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.model.library import Library
from auditor.model.roles import role_of

# NuGet takes only this spelling, at the package's root.
_PACKAGE_SIGNATURE = ".signature.p7s"


def _check(audit: Audit) -> Outcomes:
    if audit.self_built:
        yield Skip("a self-built file is not expected to be signed", "self-built")
        return
    libraries = audit.libraries(lambda library: library.format == "pe" and role_of(library))
    packages = []
    # The gallery adds a signature of its own to every package, so a published one shows nothing.
    if not audit.published:
        packages = [artifact for artifact in audit.artifacts if artifact.manifest.kind == "nupkg" and artifact.product]
    if not libraries and not packages:
        yield Skip("none of ORT's own DLLs")
    for artifact, library in libraries:
        yield from _dll(artifact, library)
    for artifact in packages:
        if _PACKAGE_SIGNATURE not in artifact.manifest.files:
            yield _unsigned_package(artifact)


def _dll(artifact: Artifact, library: Library) -> Outcomes:
    if library.signature is None and library.signer is None:
        yield Unchecked("--quick does not read a DLL's signature", "quick")
        return
    signer = library.signer
    if signer and signer.is_for_tests:
        found = "a test certificate"
    # A signature too damaged to name its signer is broken-signature's to report.
    elif signer is None and library.signature != "broken":
        found = "no signature"
    else:
        return
    yield Fault(
        artifact,
        library,
        declared="a release signature",
        found=found,
        evidence=f"{signer.subject}, issued by {signer.issuer}" if signer else "",
        message="Machines with an application control policy refuse it. Sign it before packing.",
        subjects=(found,),
    )


def _unsigned_package(artifact: Artifact) -> Fault:
    return Fault(
        artifact,
        member=_PACKAGE_SIGNATURE,
        declared="a signed package",
        found="no package signature",
        message="The gallery refuses it from an owner who has registered a certificate, and so does a client that "
        "requires signatures. Sign it after packing.",
        subjects=("no package signature",),
    )


RULE = Rule(
    id="unsigned",
    severity="warning",
    summary="one of ORT's own DLLs or NuGet packages has no signature, or a test one",
    checks="Whether a DLL has an Authenticode signature, and whether its signer or issuer is named as a test. Before "
    "the upload, whether a known NuGet package holds .signature.p7s; that file is not verified. broken-signature "
    "checks that a DLL still matches its signature.",
    why="App Control and Smart App Control block unsigned code, and stores refuse applications that bundle it.",
    example="onnxruntime.dll is unsigned in onnxruntime-node 1.20.1. NuGet 1.18.1 was signed with a test certificate.",
    remedy="Sign the DLLs before the packaging step, and the nupkg after it.",
    run=_check,
    traits=Traits(can_be_meant=True),
)
