from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits


def _check(audit: Audit) -> Outcomes:
    if audit.recorded is None:
        yield Skip("only `scan --state` remembers digests")
        return
    digests = {(each.channel, each.file): each.sha256 for each in audit.recorded}
    for artifact in audit.artifacts:
        before = digests.get((artifact.channel, artifact.file))
        if before and artifact.sha256 and before != artifact.sha256:
            yield Fault(
                artifact,
                declared=f"sha256 {before}",
                source="as first seen",
                found=f"sha256 {artifact.sha256}",
                message="Builds that pin the digest fail, and caches hold two files under one name. "
                "Publish a fix as a new version.",
                subjects=(artifact.sha256,),
            )


RULE = Rule(
    id="artifact-replaced",
    severity="error",
    summary="a published file has the same name and other bytes",
    checks="Compares each file's digest with the one that the scan's state file recorded first.",
    why="Package recipes pin digests, and a silent change looks just like tampering.",
    example="The GitHub GPU archives of 1.20.0 were replaced under the same names.",
    remedy="Publish a fix as a new version. If the replacement stays, announce the new digests.",
    run=_check,
    traits=Traits(recorded="bytes"),
)
