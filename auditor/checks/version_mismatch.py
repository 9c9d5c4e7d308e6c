from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Unchecked
from auditor.checks.formats.native import api_version_faults
from auditor.model.filenames import parse_file_name
from auditor.model.library import Library
from auditor.model.roles import role_of
from auditor.model.versions import Version
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key, package_matches
from auditor.records import record


@record
class _Stamp:
    """A version that some part of a package states."""

    text: str
    # Whether its third number is the patch.
    shows_patch: bool
    # Empty for the file's name.
    member: str = ""
    library: Library | None = None


def _check(audit: Audit) -> Outcomes:
    yield from _other_releases(audit)
    if not any(artifact.release for artifact in audit.artifacts):
        yield Skip("no package states a version")
    for artifact in audit.artifacts:
        yield from api_version_faults(artifact)
        release = artifact.release
        if release is None:
            continue
        if artifact.manifest.kind == "wheel":
            yield from _misnamed(audit, artifact)
        libraries = _stamped_with_release(artifact)
        if any(library.partial and library.format == "pe" for library in libraries):
            yield Unchecked("--quick does not read a DLL's version resource", "quick")
        stamps = _stamps(artifact, libraries, audit.policy)
        of_ort = [Version.parse(stamp.text) for stamp in stamps if stamp.library and audit.self_built]
        for stamp in stamps:
            # A fork numbers its packages as it likes, and its parts need only be of one release of ORT.
            held_to = next(filter(None, of_ort), release)
            is_own_number = not stamp.library and (own := Version.parse(stamp.text)) and own.series == release.series
            yield from _compare(artifact, release if is_own_number else held_to, stamp)


def _stamped_with_release(artifact: Artifact) -> list[Library]:
    """A plugin or an extension has version numbers of its own, and may bundle any ORT."""
    if artifact.row is None or artifact.row.product != ORT:
        return []
    return [library for library in artifact.libraries if role_of(library)]


def _stamps(artifact: Artifact, libraries: list[Library], policy: Policy) -> list[_Stamp]:
    stamps = []
    # Others may number their packages as they like, so only the series must agree there.
    for claim in artifact.manifest.claims:
        if claim.topic == "version":
            stamps.append(_Stamp(claim.value, shows_patch=artifact.official, member=claim.source))
    named = parse_file_name(artifact.file)
    if named and package_matches(artifact.package, [named.package]):
        stamps.append(_Stamp(named.version, shows_patch=False))
    for library in libraries:
        if library.version:
            shows_patch = artifact.official and policy.stamps.shows_patch(library)
            stamps.append(_Stamp(library.version, shows_patch, library.path, library))
        elif library.release_strings and artifact.official:
            stamps.append(_Stamp(_likeliest_release(artifact, library.release_strings), False, library.path, library))
    return stamps


def _likeliest_release(artifact: Artifact, strings: tuple[str, ...]) -> str:
    """A module also names the versions of what is linked into it, so any one of the right series will do."""
    for text in strings:
        if artifact.release and Version.of(text).series == artifact.release.series:
            return text
    return strings[-1]


def _compare(artifact: Artifact, release: Version, stamp: _Stamp) -> Outcomes:
    stamped = Version.parse(stamp.text)
    if stamped is None:
        return
    if stamped.series != release.series:
        declared, found = release.series, stamped.series
        harm = "Users get parts of another release, which may lack the API that the rest calls."
    elif stamp.shows_patch and _with_patch(stamped) != _with_patch(release):
        declared, found = _with_patch(release), _with_patch(stamped)
        harm = f"Users get parts of {found} under the name of {declared}, so a fix may not reach them."
    else:
        return
    yield Fault(
        artifact,
        stamp.library,
        member=stamp.member,
        declared=f"version {declared}",
        source="the package's version" if release == artifact.release else "its first library",
        found=f"version {found}",
        evidence=stamp.text if stamp.member else f"{stamp.text} in the file's name",
        message=f"{harm} Package from a clean build.",
    )


def _with_patch(version: Version) -> str:
    """Three numbers, with no label: a pre-release carries the stamps of its release."""
    major, minor, patch = (*version.release, 0, 0, 0)[:3]
    return f"{major}.{minor}.{patch}"


def _misnamed(audit: Audit, wheel: Artifact) -> Outcomes:
    """pip discards a wheel whose name and metadata disagree, also in the patch. Another series is reported anyway."""
    named = parse_file_name(wheel.file)
    if not named or named.kind != "wheel" or not audit.policy.full_names("pypi", named.package, product=None):
        return
    own = wheel.manifest
    by_name = Version.of(named.version)
    inside = Version.parse(own.version)
    other_patch = inside is not None and inside != by_name and inside.series == by_name.series
    if other_patch or package_key(named.package) != package_key(own.name):
        yield Fault(
            wheel,
            member="(file name)",
            declared=f"{named.package} {named.version}",
            source="the file's name",
            found=f"{own.name} {own.version}",
            evidence="its METADATA",
            message="pip refuses a wheel whose name and metadata disagree. Build it under the right name; "
            "do not rename it.",
        )


def _other_releases(audit: Audit) -> Outcomes:
    if audit.release is None:
        return
    for artifact in audit.artifacts:
        # Another product has version numbers of its own.
        if artifact.product not in (audit.product, "") or not artifact.version:
            continue
        if artifact.release and audit.release.fits(artifact.release):
            continue
        # A package that rules/ does not know may be anyone's, unless all the files are the user's own builds.
        if artifact.product or not any(each.product for each in audit.artifacts):
            yield Fault(
                artifact,
                member="(release)",
                declared=f"version {audit.release}",
                source="--release",
                found=f"version {artifact.version}",
                message="A file of another release would be uploaded with this one. Take it out, or rebuild it.",
            )


RULE = Rule(
    id="version-mismatch",
    severity="error",
    summary="a library or metadata inside belongs to another release",
    checks="The package's version against its own metadata and, in ORT's packages, against the stamps of ORT's "
    "libraries: version resource, version definition, dylib version, or a Python module's strings. In ORT's packages "
    "the patch must agree too, but for those strings and for DLLs before 1.29, which do not show it. An absent stamp "
    "is no finding. A wheel's file name must agree with its metadata exactly, and so must the version that "
    "onnxruntime-node's install script fetches. Under --self-built, ORT's libraries need only agree with each other. "
    "In any package, the ORT_API_VERSION of onnxruntime_c_api.h "
    "must not be above the release of the core beside it. In ORT's own, a lower one is a warning.",
    why="A binding from one release asks the core of another for an API version that it does not have, and a hotfix "
    "with the libraries of the release before it fixes nothing.",
    example="The DLLs of 1.17 carry stamps such as 1.17.20240419.3; one of those in a 1.18 package is a stale build.",
    remedy="Package from a clean build of the release's commit.",
    run=_check,
)
