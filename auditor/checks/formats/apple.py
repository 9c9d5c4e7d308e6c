"""Whether an xcframework holds what its Info.plist names, in the form that Xcode and the App Store take."""

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault, Outcomes
from auditor.model.manifest import FrameworkSlice
from auditor.prose import listed


def missing_slices(artifact: Artifact) -> Outcomes:
    for framework in artifact.manifest.frameworks or ():
        if not framework.slices:
            yield Fault(
                artifact,
                member=framework.path,
                platform="ios",
                declared="an Info.plist that names its slices, and those slices",
                source="an xcframework",
                found="no slice",
                message="An iOS app has nothing to link with. Pack the output of `xcodebuild -create-xcframework`.",
                subjects=("slices",),
            )
        for each in framework.slices:
            absent = _absent_platforms(each)
            if absent:
                yield Fault(
                    artifact,
                    member=each.path,
                    platform=absent[0],
                    declared=f"a binary for {listed(absent)}",
                    source="the xcframework's Info.plist",
                    found=f"one for {listed(each.built_for)}" if each.built_for else "no binary",
                    message="An app for this platform does not link. Pack the slice, with its symbolic links kept.",
                    subjects=tuple(absent),
                )


def _absent_platforms(each: FrameworkSlice) -> list[str]:
    named = [f"{each.system}-{cpu}" for cpu in each.cpus]
    return [platform for platform in named if platform not in each.platforms]


def incomplete_plists(artifact: Artifact) -> Outcomes:
    """Only the slice for devices is ever sent to the App Store.

    The NuGet package has .NET link the framework statically, so there its plist need not end up in the app.
    """
    for framework in artifact.manifest.frameworks or ():
        for each in framework.slices:
            if each.system == "ios" and each.plist and each.platforms and not each.minimum_os:
                yield Fault(
                    artifact,
                    member=each.plist,
                    platform=each.platforms[0],
                    declared="a MinimumOSVersion",
                    source="the App Store's checks (ORT issue 27396)",
                    found="none",
                    message="The App Store refuses an app that embeds this framework (ITMS-90360). "
                    "Add the key to the framework's Info.plist.",
                    subjects=("MinimumOSVersion",),
                    severity="warning" if artifact.manifest.kind == "nupkg" else "error",
                )
