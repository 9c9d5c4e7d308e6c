"""What an npm package fetches beside itself: in its install script, and through Gradle and CocoaPods."""

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Audit, Fault, Outcomes, Unchecked
from auditor.model.manifest import MobileDependency
from auditor.model.platforms import folder_platform
from auditor.model.versions import Version
from auditor.policy.declarations import named_majors, package_key
from auditor.prose import listed


def unpinned_mobile_builds(artifact: Artifact) -> Outcomes:
    """A React Native package holds no natives. Gradle and CocoaPods fetch them, and must fetch this release's."""
    loose: dict[str, list[MobileDependency]] = {}
    for each in artifact.manifest.mobile_dependencies:
        # Extensions has its own version numbers, and a variable cannot be judged.
        if "extensions" in each.name or "$" in each.requirement or "version" in each.requirement:
            continue
        asked = Version.parse(each.requirement.removeprefix("=").strip())
        if not asked or (artifact.official and artifact.release and asked.series != artifact.release.series):
            loose.setdefault(each.source, []).append(each)
    for source, dependencies in loose.items():
        asked_for = [f"{each.name.rpartition(':')[2]} {each.requirement or 'at any version'}" for each in dependencies]
        yield Fault(
            artifact,
            member=source,
            declared=f"ONNX Runtime {artifact.version}",
            source="the package's version",
            found=f"a dependency on {listed(asked_for, last=' and ')}",
            message="An app gets the native library of another release, and its build changes with no change of its "
            "own. Ask for this release's version.",
            subjects=tuple(each.name for each in dependencies),
            severity="warning",
        )


def wrong_downloads(artifact: Artifact) -> Outcomes:
    """These files are never in the package. What can be judged is the folder that they are sought in."""
    wrong = [each for each in artifact.manifest.downloads if each.platform not in folder_platform(each.path)]
    if wrong:
        first = wrong[0]
        yield Fault(
            artifact,
            member=first.source,
            platform=first.platform,
            declared=f"files under runtimes/{first.platform}",
            source="the platform that they are downloaded for",
            found=listed((each.path for each in wrong), 3),
            message="The install script does not find them in the package that it downloads, so npm install fails. "
            "Mend the paths.",
            subjects=tuple(each.path for each in wrong),
        )


def fetched_cuda_faults(audit: Audit, artifact: Artifact) -> Outcomes:
    """The install script says which CUDA its providers are for, and takes them from NuGet's package of some release."""
    for download in {
        each.platform: each for each in artifact.manifest.downloads if each.cuda and each.package
    }.values():
        version = _fetched_version(artifact)
        given = _fetched_package(audit, download.package, version)
        majors = [major for build in given.builds for major in build.cuda] if given else []
        stated = audit.policy.declared("nuget", download.package, version).get("cuda")
        if not majors and stated:
            majors = [int(stated.value)]
        if not majors:
            yield Unchecked(f"which CUDA {download.package} {version} needs is unknown; give it too")
        elif int(download.cuda) not in majors:
            needed = named_majors("cuda", majors)
            yield Fault(
                artifact,
                member=download.source,
                platform=download.platform,
                declared=f"CUDA {download.cuda}",
                source="its install script",
                found=needed,
                evidence=f"it fetches {download.package} {version} from NuGet",
                message=f"With CUDA {download.cuda} installed, the provider does not load. Fetch the build for that "
                f"CUDA, or say {needed} in the script and the README.",
                subjects=(needed,),
                demanded=(download.cuda,),
            )


def unpacked_downloads(audit: Audit, artifact: Artifact) -> Outcomes:
    """Where the package that the script takes them from is audited too."""
    absent = []
    for each in artifact.manifest.downloads:
        given = _fetched_package(audit, each.package, _fetched_version(artifact))
        if given and each.path not in given.manifest.files and each.platform in folder_platform(each.path):
            absent.append(each)
    if absent:
        yield Fault(
            artifact,
            member=absent[0].source,
            platform=absent[0].platform,
            declared=listed((each.path for each in absent), 3),
            source="its install script",
            found=f"not in {absent[0].package}",
            message="npm install fails. Pack the files in that package, or take them out of the script.",
            subjects=tuple(each.path for each in absent),
        )


def _fetched_version(artifact: Artifact) -> Version | None:
    """The first claim is package.json's own."""
    versions = [claim.value for claim in artifact.manifest.claims if claim.topic == "version"]
    return Version.parse(versions[1]) if len(versions) > 1 else artifact.release


def _fetched_package(audit: Audit, name: str, version: Version | None) -> Artifact | None:
    for each in audit.artifacts:
        if (each.channel, package_key(each.package), each.release) == ("nuget", package_key(name), version):
            return each
    return None
