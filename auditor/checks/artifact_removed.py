from auditor.checks.base import Audit, Fault, Outcomes, Recorded, Rule, Skip, Traits
from auditor.model.filenames import parse_file_name
from auditor.model.versions import same_version
from auditor.policy.declarations import package_matches


def _check(audit: Audit) -> Outcomes:
    if audit.recorded is None:
        yield Skip("only `scan --state` remembers files")
        return
    for recorded in audit.recorded:
        if _is_removed(audit, recorded):
            name = parse_file_name(recorded.file)
            yield Fault(
                recorded,
                member=recorded.file,
                platform=name.platforms[0] if name and name.platforms else "",
                declared="a published file stays",
                source=f"seen with sha256 {recorded.sha256}",
                found="no longer on the channel",
                message="Builds that pin this version fail to restore. Put the file back. "
                "To withdraw a release, yank or unlist it.",
            )


def _is_removed(audit: Audit, recorded: Recorded) -> bool:
    """Only a listing of the file's own package and version can show that it is gone."""
    was_asked_for = False
    for listing in audit.listings:
        if listing.channel != recorded.channel or not same_version(listing.version, recorded.version):
            continue
        if not package_matches(recorded.package, [listing.package]):
            continue
        if any(file.name.lower() == recorded.file.lower() for file in listing.files):
            return False
        was_asked_for = True
    return was_asked_for and not audit.policy.channels[recorded.channel].nightly


RULE = Rule(
    id="artifact-removed",
    severity="warning",
    summary="a file that was published is gone",
    checks="Compares the files in the scan's state file with what their channels list now. "
    "A nightly feed may let its builds expire.",
    why="Lock files and pinned builds stop working, with no change on the user's side.",
    example="Old ORT wheels have been deleted from PyPI to stay within its size quota.",
    remedy="Restore the file. To withdraw a release, yank or unlist it.",
    run=_check,
    traits=Traits(recorded="name"),
)
