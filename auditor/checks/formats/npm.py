"""What an npm package fetches beside itself: in its install script, and through Gradle and CocoaPods."""

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault, Outcomes
from auditor.model.manifest import MobileDependency
from auditor.model.platforms import folder_platform
from auditor.model.versions import Version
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
