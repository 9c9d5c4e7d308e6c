"""What `ort-audit init` writes: a configuration that holds the next release to a good one."""

import math
from collections import defaultdict
from collections.abc import Sequence

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import FUTURE
from auditor.analysis.needs import Needs
from auditor.compare.kinds import Floor, SetOf, Topic
from auditor.compare.requirements import REQUIRABLE
from auditor.compare.topics import package_build
from auditor.errors import UsageError
from auditor.model.versions import in_order, numbers
from auditor.policy import Policy
from auditor.policy.declarations import MAJOR_TOPICS
from auditor.policy.gpus import Targets
from auditor.prose import listed, toml_table
from auditor.reports.document import printable

# How much a package may grow before someone has to raise its budget.
_HEADROOM = 1.15
_INTRODUCTION = """\
# Written by `ort-audit init` from {releases}. With it, `ort-audit check` fails when a later release loses any of this.
# To lose something on purpose, paste what its finding prints. "future" is PTX, for GPUs that do not exist yet.
"""
_UNKNOWN_GPUS = (
    "# Some GPUs are not required, as a report of ort-audit 0.1.0 cannot tell them. Give `init` the packages.\n"
)
_DECLARATIONS = "# The majors that users have installed. A build for another one fails until its row is changed.\n"

Value = str | int | Sequence[str]

_OF_PACKAGE = [topic for topic in REQUIRABLE if topic.of_package]
# Platforms may share a row with the highest of their floors, since one for another system asks nothing of a build.
_FLOORS = [topic for topic in REQUIRABLE if isinstance(topic, Floor) and not topic.of_package]
_OFFERS = [topic for topic in REQUIRABLE if topic not in _OF_PACKAGE + _FLOORS]


def starter_config(artifacts: Sequence[Artifact], policy: Policy) -> str:
    if any(artifact.quick for artifact in artifacts):
        raise UsageError(
            "a report made with --quick knows nothing of GPUs or Java; give the packages, or a full report"
        )
    packages = _newest_by_package(artifacts)
    if not packages:
        raise UsageError("none of these files says which package it is, so there is nothing to require")
    versions = sorted({files[0].version for files in packages}, key=numbers, reverse=True)
    parts = [_INTRODUCTION.format(releases=printable(listed(versions)))]
    if any(build.unread_gpus for files in packages for file in files for build in file.builds):
        parts.append(_UNKNOWN_GPUS)
    for files in packages:
        parts += _requirements(files, policy)
    declarations = [row for files in packages if (row := _declaration(files))]
    if declarations:
        declarations[0] = _DECLARATIONS + declarations[0]
    return "\n".join(parts + declarations)


def _newest_by_package(artifacts: Sequence[Artifact]) -> list[list[Artifact]]:
    by_package = defaultdict(list)
    for artifact in artifacts:
        if artifact.package and artifact.channel and artifact.release:
            by_package[artifact.channel, artifact.package].append(artifact)
    newest = []
    for _, files in sorted(by_package.items()):
        release = max(file.release for file in files if file.release)
        newest.append([file for file in files if file.release == release])
    return newest


def _requirements(files: list[Artifact], policy: Policy) -> list[str]:
    """Only what every file for a platform has, so that these very files meet it."""
    builds: dict[str, list[tuple[Artifact, Needs]]] = defaultdict(list)
    for file in files:
        for build in file.builds:
            if build.platform:
                builds[build.platform].append((file, build))
    # Platforms that offer the same share a row.
    platforms: dict[tuple[tuple[str, Value], ...], list[str]] = defaultdict(list)
    for platform in sorted(builds):
        platforms[tuple(_offers(builds[platform], policy).items())].append(platform)
    packages = [package_build(file, policy) for file in files]
    rows = []
    if not platforms:
        platforms[tuple(_in_common(_OFFERS, packages).items())] = []
    for offers, names in platforms.items():
        sharing = [each for name in names for each in builds[name]]
        keys: dict[str, Value] = {"channel": files[0].channel, "package": files[0].package, "platforms": names}
        keys |= dict(offers)
        keys |= _in_common(_OF_PACKAGE, packages)
        keys |= _in_common(_FLOORS, [build for _, build in sharing])
        keys["max_size"] = _budget(max(file.size for file in [file for file, _ in sharing] or files))
        rows.append(toml_table("require.artifacts", keys))
    return rows


def _offers(on_platform: list[tuple[Artifact, Needs]], policy: Policy) -> dict[str, Value]:
    builds = [build for _, build in on_platform]
    gpus = tuple(_gpus([build.targets for build in builds], policy))
    return {
        "pythons": in_order(file.python for file, _ in on_platform),
        **_in_common(_OFFERS, builds),
        "gpus": gpus,
        "driver": _driver(builds, policy) if gpus else "",
    }


def _in_common(topics: Sequence[Topic], builds: list[Needs]) -> dict[str, Value]:
    keys: dict[str, Value] = {}
    for topic in topics:
        values = topic.in_common(builds)
        keys[topic.name] = values if isinstance(topic, SetOf) else next(iter(values), "")
    return keys


def _gpus(all_targets: list[Targets], policy: Policy) -> list[str]:
    """Those that every file serves wholly."""
    names = []
    for gpu in all_targets[0].served(policy.gpus):
        if all(targets.serves(gpu) for targets in all_targets[1:]):
            names.append(gpu.name)
    if all(targets.serves_future_gpus for targets in all_targets):
        names.append(FUTURE)
    return names


def _driver(builds: list[Needs], policy: Policy) -> str:
    """The oldest that runs every file on every GPU. Empty when that is not known."""
    drivers = []
    for build in builds:
        if not build.targets.knows_drivers:
            return ""
        drivers.append(policy.nvidia.driver_for_cuda(build.cuda))
        drivers += policy.raised_drivers(build.targets, build.cuda, build.targets.served(policy.gpus)).values()
    return max(drivers, key=numbers)


def _budget(size: int) -> str:
    """Empty for an unpacked folder, whose size is not known."""
    return f"{math.ceil(size * _HEADROOM / 1e6)} MB" if size else ""


def _declaration(files: list[Artifact]) -> str:
    majors: dict[str, Value] = {}
    for topic in MAJOR_TOPICS:
        found = {major for file in files for build in file.builds for major in getattr(build, topic)}
        # What was declared stands, even against these files: a wrong build must not become the rule.
        if stated := files[0].declared.get(topic):
            if any(build.gpu for file in files for build in file.builds):
                majors[topic] = int(stated.value)
        elif len(found) == 1:
            majors[topic] = found.pop()
    if not majors:
        return ""
    first = files[0]
    place: dict[str, Value] = {"channels": [first.channel], "packages": [first.package], "since": first.version}
    return toml_table("declarations", place | majors)
