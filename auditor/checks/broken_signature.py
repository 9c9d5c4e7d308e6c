from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.model.library import Library

_SIGN_LAST = "Sign it after the last step that changes it."


def _check(audit: Audit) -> Outcomes:
    # Xcode signs a framework for iOS anew as it builds the application.
    libraries = audit.libraries(lambda library: library.system in ("win", "osx"))
    if not libraries:
        yield Skip("no library for Windows or macOS")
    for artifact, library in libraries:
        if library.signature is None:
            yield _unread(library)
        elif library.format == "macho":
            yield from _macho(artifact, library)
        elif library.signature == "broken":
            yield _authenticode(artifact, library)


def _unread(library: Library) -> Unchecked:
    # Any signature that was read has a signer, or else is broken.
    if library.signer is None:
        return Unchecked("--quick does not verify a DLL's signature", "quick")
    return Unchecked(f"{library.name} holds GPU code, and its signature's digest is not SHA-256", "other-digest")


def _macho(artifact: Artifact, library: Library) -> Outcomes:
    apple_silicon = library.arch == "arm64"
    if library.signature == "broken":
        found = "page hashes that do not match"
    elif library.signature == "absent" and apple_silicon:
        found = "no signature"
    else:
        return
    if apple_silicon:
        harm = "On Apple silicon, macOS refuses it or kills the process that loads it."
    else:
        harm = "An application with the hardened runtime cannot load it."
    yield Fault(
        artifact,
        library,
        declared="a code signature that matches the file",
        found=found,
        message=f"{harm} {_SIGN_LAST} An ad-hoc signature will do: codesign --force --sign - FILE.",
        subjects=(library.signature,),
        severity="error" if apple_silicon else "warning",
    )


def _authenticode(artifact: Artifact, library: Library) -> Fault:
    signer = library.signer
    return Fault(
        artifact,
        library,
        declared="a signature that matches the file",
        found="a signature that does not verify" if signer else "a signature that cannot be read",
        evidence=f"signed by {signer.subject or signer.issuer}" if signer else "",
        message=f"Machines with an application control policy refuse it. {_SIGN_LAST}",
        subjects=("broken",),
        severity="warning",
    )


RULE = Rule(
    id="broken-signature",
    severity="error",
    summary="a library no longer matches its signature",
    checks="Every page hash of each macOS slice, and the Authenticode signature and digest of each DLL, whoever made "
    "it. It is an error for arm64 on macOS, which must have at least an ad-hoc signature, and otherwise a warning. "
    "Whether a certificate is trusted, or has expired, is not checked.",
    why="Apple silicon runs no code without a matching signature. Windows treats such a DLL as unsigned.",
    example="The dylib in the macOS wheel of onnxruntime-genai 0.15.0 has a wrong page hash; that of 0.14.1 does not.",
    remedy="Strip, patch and stamp a library first, and sign it last.",
    run=_check,
)
