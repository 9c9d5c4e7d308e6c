from auditor.analysis.artifacts import Artifact, linux_floors
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits, Unchecked
from auditor.compare.ort import ITS_ORT, is_product
from auditor.model.library import FAMILIES, Library, VersionNeed, needed_release, newest_need
from auditor.model.platforms import system_of
from auditor.model.versions import numbers
from auditor.policy.declarations import Stated
from auditor.policy.systems import Linux, Systems
from auditor.prose import listed


def _check(audit: Audit) -> Outcomes:
    libraries = []
    for artifact, library in audit.libraries(lambda library: library.format == "elf"):
        if artifact.platform_of(library).startswith("linux"):
            libraries.append((artifact, library))
    if not libraries:
        yield Skip("no library for glibc Linux")
    for artifact, library in libraries:
        floor = artifact.declared.get("glibc")
        if floor:
            yield from _past_floor(artifact, library, floor, audit.policy.systems)
        else:
            yield Unchecked(f"no glibc floor is declared for {artifact.package or artifact.file}; give --glibc")
    yield from _glibc_above_orts(audit)


def _past_floor(artifact: Artifact, library: Library, floor: Stated, systems: Systems) -> Outcomes:
    allowed = linux_floors(artifact, library.arch, systems)
    too_new = [need for need in library.version_needs if _exceeds(need, allowed)]
    if not too_new:
        return
    too_new.sort(key=lambda need: numbers(need.version), reverse=True)

    needed: dict[str, str] = {}
    for family in FAMILIES:
        release = newest_need(too_new, family)
        if release:
            needed[family] = release
    lost = [each.name for each in systems.distributions_from(floor.value) if not _has_all(each, needed)]
    symbols = []
    for need in too_new:
        symbols += [f"{symbol}@{need.version}" for symbol in need.symbols]

    declared = f"glibc {floor.value}"
    ceilings = [f"{family}_{allowed[family]}" for family in needed if family != "GLIBC"]
    if ceilings:
        declared += f" ({listed(ceilings)})"
    yield Fault(
        artifact,
        library,
        declared=declared,
        source=floor.source,
        found=listed(f"{family}_{release}" for family, release in needed.items()),
        evidence=listed(symbols),
        message=f"It does not load on {listed(lost, most=14, last=' or ') or 'the oldest systems promised'}. "
        "Build it on the oldest system promised.",
        subjects=tuple(sorted({need.version for need in too_new})),
        demanded=(floor.value, *(allowed[family] for family in needed if family != "GLIBC")),
    )


def _exceeds(need: VersionNeed, allowed: dict[str, str]) -> bool:
    for family, newest in allowed.items():
        release = needed_release(need, family)
        if release and numbers(release) > numbers(newest):
            return True
    return False


def _has_all(distribution: Linux, needed: dict[str, str]) -> bool:
    return all(numbers(release) <= numbers(distribution.newest(family)) for family, release in needed.items())


def _glibc_above_orts(audit: Audit) -> Outcomes:
    """A product that does not load on a system that ORT serves."""
    for artifact in filter(is_product, audit.artifacts):
        for build in artifact.builds:
            if not build.glibc or system_of(build.platform) != "linux":
                continue
            ort = audit.ort.beside(artifact, build.platform)
            if ort is None:
                continue
            promised = audit.ort.declared(ort, "glibc")
            theirs = audit.ort.glibc(ort, build.platform) or promised
            # ORT's baseline is what it promises, also where one build happens to need less.
            floor = max(theirs, promised, key=numbers)
            if not floor or numbers(build.glibc) <= numbers(floor):
                continue
            lost = audit.policy.systems.distributions_between("GLIBC", theirs, build.glibc)
            yield Fault(
                artifact,
                member=ITS_ORT,
                platform=build.platform,
                declared=f"glibc {theirs}",
                source=f"what {ort.name} needs",
                found=f"glibc {build.glibc}",
                message=f"ORT runs on {listed(lost, 4, ' and ') or 'older systems'}, and this product does not. "
                "Build it on the system that ORT is built on.",
                subjects=(f"glibc {build.glibc}",),
                demanded=(theirs,),
                severity="warning",
            )


RULE = Rule(
    id="glibc-floor",
    severity="error",
    summary="a library needs a newer glibc or libstdc++ than the floor",
    checks="The GLIBC, GLIBCXX, CXXABI and GCC version needs of each Linux library. The floor is --glibc, or else a "
    "wheel's oldest tag, or else the declaration. Weak needs, Android and musl are left out. "
    "A product beside ORT that needs a newer glibc than the ORT it runs on gets a warning.",
    why="The package installs on the older distribution, and then the loader refuses it.",
    example="A self-built jar needed GLIBC_2.32, and failed on Ubuntu 20.04.",
    remedy="Build in an image of the oldest system promised, such as manylinux. The finding names the symbols.",
    run=_check,
    traits=Traits(topic="glibc"),
)
