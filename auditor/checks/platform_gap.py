from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import excludes_python
from auditor.analysis.faults import Aspect, Severity
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.checks.formats.nupkg import unpicked_runtime_folders
from auditor.compare.declaring import dropped_row
from auditor.compare.entries import Wheels
from auditor.compare.ort import DESKTOP_SYSTEMS, ITS_ORT, is_product
from auditor.compare.releases import ORT_CUDA_LINE, History, Release
from auditor.model import dotnet
from auditor.model.listing import Listing
from auditor.model.platforms import parse_platform, system_of
from auditor.model.versions import Version, numbers
from auditor.policy.declarations import package_key
from auditor.prose import listed

_FREE_THREADED = "t"
# Their file is for one platform, so only a whole release shows that another is gone.
_ONE_FILE_EACH = ("wheel", "archive", "library")


class _GridCell(NamedTuple):
    python: str
    platform: str


def _check(audit: Audit) -> Outcomes:
    for artifact in audit.artifacts:
        if artifact.manifest.kind == "nupkg":
            yield from unpicked_runtime_folders(audit, artifact)
    for release in audit.releases:
        if release.is_partial(audit.policy):
            yield Skip(f"{release.version} is declared partial", "partial-release")
        elif release.artifacts[0].manifest.kind == "wheel":
            yield from _wheel_grid(audit, release)
    yield from _lost_platforms(audit)
    yield from _platforms_short_of_orts(audit)
    yield from _absent_releases(audit)


def _wheel_grid(audit: Audit, release: Release) -> Outcomes:
    first = release.artifacts[0]
    cells = _cells_of(release.files)
    requirement = _requires_python(release)
    if not _has_lower_bound(requirement):
        yield from _dropped_in_silence(audit, first, cells, requirement)
    if not audit.published and not audit.release and len({cell.python for cell in cells}) < 2:
        yield Skip("the wheels given are for one Python, so they span no grid", "one-python")
        return
    yield from _grid_faults(audit, release, cells)
    unbuilt = [python for python in _admitted_without_wheel(requirement, cells) if audit.selection.has_python(python)]
    if unbuilt:
        yield Fault(
            first,
            member="(Requires-Python)",
            declared=f"Python {requirement}",
            source="Requires-Python",
            found=f"no wheel for Python {listed(unbuilt)}",
            message="Resolvers such as uv lock this release for that Python, and then cannot install it. "
            "Raise Requires-Python.",
            subjects=tuple(unbuilt),
        )


def _requires_python(release: Release) -> str:
    """What the wheel says, or else what the index says of it."""
    said = [release.artifacts[0].manifest.requires_python]
    said += [file.requires_python for file in release.offered]
    return next(filter(None, said), "")


def _grid_faults(audit: Audit, release: Release, cells: set[_GridCell]) -> Outcomes:
    """A hole that the last release had too, or that a new Python brings, takes nothing from anyone."""
    wheel, selection = release.artifacts[0], audit.selection
    lost = _lost_cells(audit, release, cells)
    holes = dict.fromkeys(_holes(cells) + lost)
    pythons_on = defaultdict(list)
    subjects = {}
    for cell in holes:
        if selection.has_python(cell.python) and selection.has_platform([cell.platform]):
            pythons_on[cell.platform].append(cell.python)
            subjects[cell] = f"{cell.python} {cell.platform}"
    if not subjects:
        return
    gaps = [f"{listed(pythons)} on {platform}" for platform, pythons in pythons_on.items()]
    required = [subjects[cell] for cell in lost if cell in subjects]
    severity = audit.severity_of_lost_file(release.version) if required else "warning"
    yield Fault(
        wheel,
        member=Aspect.WHEEL_GRID,
        declared="a wheel for each Python on each platform",
        source="the release's other wheels",
        found="no wheel for " + "; ".join(gaps),
        evidence=f"the last release had {listed(required, 3)}" if required else "",
        message="There, pip quietly picks an older release, or finds none. Publish the missing wheels.",
        subjects=tuple(subjects.values()),
        required=tuple(required) if severity == "error" else (),
        severity=severity,
        declare=dropped_row(wheel, is_left_out=True, lost=required) if required else "",
    )


def _lost_cells(audit: Audit, release: Release, cells: set[_GridCell]) -> list[_GridCell]:
    """Of the Pythons and the platforms that are still served. The loss of a whole one is told by itself."""
    history = audit.previous
    before = history.last_whole(release.artifacts[0], audit.policy) if history else None
    if history is None or before is None or not history.all_pythons or audit.is_stray(release):
        return []
    pythons, platforms = {cell.python for cell in cells}, {cell.platform for cell in cells}
    # A wheel that names no Python serves them all.
    platforms -= {file.platform for file in release.files if not file.pythons}
    return sorted(
        cell for cell in _cells_of(before.files) - cells if cell.python in pythons and cell.platform in platforms
    )


def _dropped_in_silence(audit: Audit, wheel: Artifact, cells: set[_GridCell], requirement: str) -> Outcomes:
    """Without Requires-Python, a release still admits the Pythons that only earlier ones had wheels for."""
    history = audit.previous
    last = history.last_whole(wheel, audit.policy) if history else None
    if not cells or history is None or last is None:
        return
    # Some of a release's wheels do not show its oldest Python, which may be as old as the last release's.
    kept = cells if history.all_pythons else cells | _cells_of(last.files)
    oldest = min(numbers(cell.python) for cell in kept)
    for release in history.of(wheel):
        dropped = {cell.python for cell in _cells_of(release.files) if numbers(cell.python) < oldest}
        pythons = sorted(filter(audit.selection.has_python, dropped), key=numbers)
        if pythons:
            yield Fault(
                wheel,
                member="(Requires-Python)",
                declared=f"Python {requirement}" if requirement else "any Python",
                source="Requires-Python" if requirement else "it has no Requires-Python",
                found=f"no wheel for Python {listed(pythons)}",
                evidence=f"{release.name} had one",
                message="Resolvers such as uv lock this release for that Python, and then cannot install it. "
                "Set Requires-Python.",
                subjects=tuple(pythons),
            )
            return


def _absent_releases(audit: Audit) -> Outcomes:
    """A default channel that lacks a release which another has."""
    holders = defaultdict(set)
    first_listings: dict[tuple[str, str], Listing] = {}
    for listing in audit.listings:
        first_listings.setdefault((listing.channel, listing.version), listing)
        if listing.files:
            holders[listing.version].add(listing.channel)
    for listing in first_listings.values():
        version, others = Version.parse(listing.version), holders[listing.version]
        if version is None or not others or listing.channel in others or audit.policy.is_partial(version):
            continue
        if listing.channel and audit.policy.channels[listing.channel].default:
            yield Fault(
                listing,
                declared=f"{version} on every channel",
                source=f"it is on {listed(sorted(others))}",
                found=f"not on {listing.channel}",
                message="Users of this channel cannot get the release. Publish it, or declare the release partial.",
                subjects=(f"not on {listing.channel}",),
            )


def _platforms_short_of_orts(audit: Audit) -> Outcomes:
    """A product's one package for all platforms lacks some that ORT's has."""
    for artifact in filter(is_product, audit.artifacts):
        held = {build.platform for build in artifact.builds if system_of(build.platform) in DESKTOP_SYSTEMS}
        if artifact.manifest.kind not in ("jar", "nupkg") or not artifact.complete or not held:
            continue
        package = artifact.row
        # A provider is for certain hardware, and so for some platforms alone.
        if package is None or package.cuda or package.flavour or package.optional:
            continue
        ort = audit.ort.beside(artifact, min(held))
        if ort is None:
            continue
        for platform in sorted(ort.served - held):
            if system_of(platform) in DESKTOP_SYSTEMS and audit.selection.has_platform([platform]):
                yield Fault(
                    artifact,
                    member=ITS_ORT,
                    declared=platform,
                    source=f"{ort.name} has it",
                    found=f"no {platform}",
                    message="ORT runs there, and this product has nothing to load. Build it for that platform too.",
                    subjects=(platform,),
                    one_of_several=True,
                )


def _cells_of(files: Iterable[Wheels]) -> set[_GridCell]:
    cells = set()
    for file in files:
        for python in file.pythons:
            cells.add(_GridCell(python, file.platform))
    return cells


def _holes(cells: set[_GridCell]) -> list[_GridCell]:
    """Free-threaded builds are a grid of their own, as few platforms have them."""
    free_threaded = {cell for cell in cells if cell.python.endswith(_FREE_THREADED)}
    return _holes_in(cells - free_threaded) + _holes_in(free_threaded)


def _holes_in(grid: set[_GridCell]) -> list[_GridCell]:
    pythons = sorted({cell.python for cell in grid}, key=numbers)
    absent = []
    for platform in sorted({cell.platform for cell in grid}):
        for python in pythons:
            if _GridCell(python, platform) not in grid:
                absent.append(_GridCell(python, platform))
    return absent


def _has_lower_bound(requires_python: str) -> bool:
    return excludes_python(requires_python, "3.0")


def _admitted_without_wheel(requires_python: str, cells: set[_GridCell]) -> list[str]:
    """Only versions below the newest wheel's: an open upper end is the custom."""
    if not cells or not _has_lower_bound(requires_python):
        return []
    built = {cell.python for cell in cells}
    newest = max(numbers(python) for python in built)
    older = [f"3.{minor}" for minor in range(100) if (3, minor) < newest]
    return [python for python in older if python not in built and not excludes_python(requires_python, python)]


def _lost_platforms(audit: Audit) -> Outcomes:
    """The platforms and .NET target frameworks that the last release served, and this one does not."""
    history = audit.previous
    if history and history.named and not any(history.releases.values()):
        yield Unchecked("the release given to --against has none of these packages", "previous-unrelated")
    elif history is None or not any(history.releases.values()):
        yield Skip("no earlier release is known, so a lost platform would not show; give --against", "no-previous")
    else:
        for release in audit.releases:
            yield from _lost_by(audit, history, release)


def _lost_by(audit: Audit, history: History, release: Release) -> Outcomes:
    first = release.artifacts[0]
    before = history.last_whole(first, audit.policy)
    if before is None or release.is_partial(audit.policy) or not all(each.complete for each in release.artifacts):
        return
    if first.manifest.kind in _ONE_FILE_EACH and (audit.is_stray(release) or not history.all_platforms):
        yield Skip("these files may be part of a release, so no platform counts as lost; give --release", "not-whole")
        return
    for platform in sorted(_served_before(audit, release, before) - release.served):
        if _is_in_view(audit, history, release, platform):
            yield _lost_platform(audit, release, before, platform)


def _served_before(audit: Audit, release: Release, before: Release) -> set[str]:
    """With --package, the other archives of the earlier release have nothing to be compared with."""
    if not audit.selection.packages or release.artifacts[0].manifest.kind != "archive":
        return before.served
    audited = {package_key(artifact.package) for artifact in release.artifacts}
    return {each.platform for each in (*before.files, *before.builds) if package_key(each.package) in audited}


def _is_in_view(audit: Audit, history: History, release: Release, platform: str) -> bool:
    """NuGet's GPU package has a part for each system, and a part that was not read has lost nothing."""
    if not audit.selection.has_platform([platform]):
        return False
    if release.package != ORT_CUDA_LINE or release.artifacts[0].manifest.kind != "nupkg":
        return True
    read = {artifact.file for artifact in release.artifacts}
    all_read = all(file.name in read for file in release.offered)
    has_meta = any(artifact.package == artifact.meta_package for artifact in release.artifacts)
    if history.all_platforms and all_read and (has_meta or not audit.selection.packages):
        return True
    return any(system_of(each) == system_of(platform) for each in release.served)


def _lost_platform(audit: Audit, release: Release, before: Release, platform: str) -> Fault:
    first = release.artifacts[0]
    dropped = None
    if first.release and parse_platform(platform):
        dropped = audit.policy.drop_of(release.channel, first.meta_package, release.version, platform)
    message = "Those users break when they upgrade. Ship it again, or declare that it is dropped."
    severity: Severity = "error"
    # NuGet's GPU package has a part for each system.
    is_own_file = first.manifest.kind in _ONE_FILE_EACH or (first.manifest.kind == "nupkg" and first.cuda_package)
    if dropped:
        message = f"Those users must stay on {before.name}. The drop is declared: {dropped.source}."
        severity = "note"
    elif others := listed(sorted(each for each in release.served if dotnet.serves(each, platform)), 1):
        message = f"Those projects now get the assembly for {others}, which may lack parts of the API."
        severity = "warning"
    elif is_own_file:
        severity = audit.severity_of_lost_file(release.version)
    what = {"platforms" if parse_platform(platform) else "lost": [platform]}
    about = Listing(first.channel, first.meta_package, first.version)
    return Fault(
        first,
        member=Aspect.PLATFORMS,
        declared=platform,
        source=f"in {before.name}",
        found=f"no {platform}",
        message=message,
        subjects=(platform,),
        severity=severity,
        declare=dropped_row(about, is_left_out=is_own_file, **what),
        one_of_several=True,
    )


RULE = Rule(
    id="platform-gap",
    severity="warning",
    summary="a Python, platform, framework or channel is left without a package",
    checks="It looks for holes in the grid of Python versions and platforms; a Requires-Python, or the lack of one, "
    "that admits a version with no wheel; a platform or .NET target framework that the last release had; a platform "
    "that ORT has and a product's jar or NuGet package lacks; a NuGet runtime folder that .NET does not pick; and a "
    "default channel that lacks a release. What the last release had is an error, but for a file that a published "
    "patch leaves out and a framework that another one serves. A release that is declared partial is exempt, and a "
    "declared drop is a note.",
    why="Nothing fails at release time. Those users stay on an old version, or break when they upgrade.",
    example="onnxruntime 1.24.1 requires Python >=3.10 and has no 3.10 wheel. onnxruntime-node 1.24.3 lost darwin/x64.",
    remedy="Publish what is missing; or announce the loss, and paste the lines that the finding prints.",
    run=_check,
    traits=Traits(losses_under=Aspect.PLATFORMS, can_be_meant=True, across_files=True, found_is_title=True),
)
