"""Everything that a build can lose, as one table, and the one comparison of two builds.

`regression`, `diff`, `init`, `require.artifacts` and the scan all go by TOPICS, so a new kind of loss is one row of it.
The classes above the table, and those of surface.py, are for the topics that are more than a plain major, floor or set.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Subject
from auditor.analysis.needs import Needs, with_offers
from auditor.compare import surface
from auditor.compare.kinds import Burdens, Change, Floor, Loss, Major, Parts, SetOf, Topic, Upgrade, Values
from auditor.model.versions import is_later_minor, numbers
from auditor.policy import Policy
from auditor.policy.declarations import Stated, named_majors, stated_value
from auditor.policy.gpus import Coverage, Gpu, gaps_in_words
from auditor.prose import listed
from auditor.records import record


@record(kw_only=True)
class _TaggedFloor(Floor):
    """A wheel's tag sets a floor too. Users feel the higher of the two, and `diff` shows each by itself."""

    def of(self, needs: Needs) -> Values:
        return self.normal(filter(None, [getattr(needs, f"least_{self.name}")]))

    def parse(self, text: str) -> str:
        return stated_value(self.name, text)

    def has_risen(self, upgrade: Upgrade) -> bool:
        return bool(self.lost(self.of(upgrade.before), self.of(upgrade.after), upgrade.policy))

    def change(self, upgrade: Upgrade) -> Change | None:
        old, new = (Floor.of(self, needs) or () for needs in (upgrade.before, upgrade.after))
        if old == new:
            return None
        is_to_blame = numbers("".join(new)) > numbers("".join(old)) and self.has_risen(upgrade)
        return Change(self.name, old, new, is_loss=is_to_blame)


class _Glibc(_TaggedFloor):
    def systems_lost(self, old: str, new: str, policy: Policy) -> list[str]:
        return policy.systems.distributions_between("GLIBC", old, new)


@record(kw_only=True)
class _WheelTag(Topic):
    # By the name of the system in a tag.
    floors: Mapping[str, _TaggedFloor]

    def of(self, needs: Needs) -> Values:
        tags = {system: getattr(needs, f"tag_{floor.name}") for system, floor in self.floors.items()}
        return tuple(f"{system} {version}" for system, version in tags.items() if version)[:1]

    def change(self, upgrade: Upgrade) -> Change | None:
        change = super().change(upgrade)
        return change and replace(change, is_loss=bool(self._raised(upgrade)))

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        for floor in self._raised(upgrade):
            yield from floor.losses(change, upgrade)

    def _raised(self, upgrade: Upgrade) -> list[_TaggedFloor]:
        raised = []
        for floor in self.floors.values():
            old, new = (getattr(needs, f"tag_{floor.name}") for needs in (upgrade.before, upgrade.after))
            if numbers(new) > numbers(old) and floor.has_risen(upgrade):
                raised.append(floor)
        return raised


class _Libstdcxx(Floor):
    """ORT declares only a glibc, which stands for the distributions that have it, and so for their libstdc++."""

    def subject(self, value: str) -> str:
        return f"{self.name.upper()} {value}"

    def systems_lost(self, old: str, new: str, policy: Policy) -> list[str]:
        return policy.systems.distributions_between(self.name.upper(), old, new)

    def announcement(self, floor: str, upgrade: Upgrade) -> Stated | None:
        glibc = upgrade.declared.get("glibc")
        promised = upgrade.policy.systems.distributions_from(glibc.value) if glibc else []
        if promised and all(numbers(each.newest(self.name.upper())) >= numbers(floor) for each in promised):
            return glibc
        return None


class _PartialFloor(Floor):
    """Only some steps matter, and `diff` shows no others."""

    def change(self, upgrade: Upgrade) -> Change | None:
        change = super().change(upgrade)
        if change and (change.is_loss or self.lost(change.new, change.old, upgrade.policy)):
            return change
        return None


class _MsvcToolset(_PartialFloor):
    """Toolsets rise with most releases, and only one step has broken older runtimes."""

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        step = numbers(policy.systems.mutex_toolset)
        return old if old and new and numbers(old[0]) < step <= numbers(new[0]) else ()

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        step = upgrade.policy.systems.mutex_toolset
        yield Loss(
            had=f"{self.label} {change.old[0]}",
            has=f"needs {self.label} {step}",
            harm=self.harm,
            remedy=self.remedy,
            subjects=(f"MSVC {step}",),
            evidence=f"toolset {change.new[0]}",
            announced=self.announcement(step, upgrade),
            declaration=self.declaration(step),
        )


class _NvidiaMinor(_PartialFloor):
    """Another major is a loss of its own."""

    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        return old if old and new and is_later_minor(new[0], old[0]) else ()

    def subject(self, value: str) -> str:
        return f"{self.label.removesuffix(' minor')} {value}"

    def announcement(self, floor: str, upgrade: Upgrade) -> Stated | None:
        stated = super().announcement(floor, upgrade)
        return stated if stated and numbers(stated.value)[0] == numbers(floor)[0] else None


class _ProviderSet(SetOf):
    """A provider may move from the core into a library of its own, or back."""

    def of(self, needs: Needs) -> Values | None:
        if needs.providers is None:
            return None
        return self.normal(needs.providers + (needs.built_in or ()))

    def answerable(self, required: Values, needs: Needs, policy: Policy) -> Values:
        if needs.providers is None:
            return ()
        unread = policy.exports.built_in_names() if needs.built_in is None else set()
        return tuple(name for name in required if name not in unread or name in needs.providers)

    def parse(self, text: str) -> str:
        """Also as ORT's API spells it: CUDAExecutionProvider, DmlExecutionProvider."""
        name = text.strip().lower().removesuffix("executionprovider")
        return "directml" if name == "dml" else name


class _Frameworks(SetOf):
    of_package = True

    def parse(self, text: str) -> str:
        return text.strip().lower()


class _Gpus(SetOf):
    """A GPU can be lost wholly, for some kernels, or for the older drivers."""

    def of(self, needs: Needs) -> Values:
        """No list can say that, so `change` compares the code itself."""
        return ()

    def change(self, upgrade: Upgrade) -> Change | None:
        if upgrade.before.unread_gpus or upgrade.after.unread_gpus:
            return None
        gone = _served_only_before(upgrade)
        gained = _served_only_before(Upgrade(upgrade.after, upgrade.before, upgrade.policy))
        return Change(self.name, gone, gained, is_loss=bool(gone)) if gone or gained else None

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        code = upgrade.after.targets
        # A provider with no GPU code at all is gpu-coverage's error.
        if not code.groups:
            return
        gaps = _new_gaps(upgrade)
        left_behind = _left_behind([gap.gpu for gap in gaps], upgrade)
        if left_behind:
            yield Loss(
                had=f"code for {listed(left_behind, 12)}",
                has=f"no code for {listed(left_behind, 12, ' or ')}",
                harm=f"{named_majors('cuda', upgrade.after.cuda)} cannot compile for them.",
                remedy="",
                subjects=tuple(map(Subject.of_gpu, left_behind)),
                announced=upgrade.declared["cuda"],
            )
        for gap in gaps:
            if gap.gpu not in left_behind:
                what = "inference fails" if gap.extent == "none" else "a model that uses those kernels fails"
                yield Loss(
                    had=f"code for {gap.gpu}",
                    has=gaps_in_words([gap]),
                    harm=f'There, {what} with "no kernel image is available".',
                    remedy="Build for it again",
                    subjects=(Subject.of_gap(gap),),
                    evidence=str(code),
                    is_risk=gap.extent != "none",
                )
        for gpu, driver in _raised_drivers(upgrade).items():
            yield Loss(
                had=f"{gpu} with an older driver",
                has=f"needs driver {driver} on {gpu}",
                harm="Only PTX serves it, which an older driver cannot compile.",
                remedy="Add a cubin for it",
                subjects=(Subject.of_driver(gpu, driver),),
                evidence=str(code),
            )
        if _has_lost_ptx(upgrade):
            yield Loss(
                had="PTX for future GPUs",
                has="no PTX for future GPUs",
                harm="It will not run on the next generation of GPUs.",
                remedy="Add plain PTX for the newest target",
                subjects=(Subject.FUTURE_GPUS,),
                evidence=str(code),
            )


def _served_only_before(upgrade: Upgrade) -> Values:
    served = []
    for gap in _new_gaps(upgrade):
        is_all_or_nothing = gap.extent == "none" and upgrade.before.targets.serves(gap.gpu)
        served.append(str(gap.gpu) if is_all_or_nothing else f"some kernels for {gap.gpu}")
    for gpu, driver in _raised_drivers(upgrade).items():
        served.append(f"{gpu} with a driver before {driver}")
    if _has_lost_ptx(upgrade):
        served.append("future GPUs (PTX)")
    return tuple(served)


def _new_gaps(upgrade: Upgrade) -> list[Coverage]:
    """What is left for each GPU that is served less than it was."""
    before = upgrade.before.targets
    gaps = []
    for gap in upgrade.after.targets.gaps(before.worth_naming(upgrade.policy.gpus)):
        if before.coverage(gap.gpu).extent not in ("none", gap.extent):
            gaps.append(gap)
    return [gap for gap in gaps if not any(_goes_with(gap.gpu, other.gpu) for other in gaps)]


def _goes_with(gpu: Gpu, other: Gpu) -> bool:
    """A B300 runs the B200's code, so losing both is one loss."""
    return other.watched and not gpu.watched and not gpu.tegra and other.sm // 10 == gpu.sm // 10 and other.sm < gpu.sm


def _raised_drivers(upgrade: Upgrade) -> dict[Gpu, str]:
    """The GPUs that need a newer driver than they did, with that driver. Another CUDA major is a loss of its own."""
    before, after, policy = upgrade.before, upgrade.after, upgrade.policy
    if before.cuda != after.cuda or not before.targets.knows_drivers:
        return {}
    served = before.targets.served(policy.gpus)
    old = policy.raised_drivers(before.targets, before.cuda, served)
    new = policy.raised_drivers(after.targets, after.cuda, served)
    return {gpu: driver for gpu, driver in new.items() if numbers(driver) > numbers(old.get(gpu, ""))}


def _has_lost_ptx(upgrade: Upgrade) -> bool:
    return upgrade.before.targets.serves_future_gpus and not upgrade.after.targets.serves_future_gpus


def _left_behind(lost: list[Gpu], upgrade: Upgrade) -> list[Gpu]:
    """Those that a declared move to another CUDA major takes with it."""
    cuda = upgrade.declared.get("cuda")
    if cuda is None or int(cuda.value) not in upgrade.after.cuda or upgrade.before.cuda == upgrade.after.cuda:
        return []
    oldest = upgrade.policy.nvidia.oldest_gpu_of(int(cuda.value))
    return [gpu for gpu in lost if gpu.sm < oldest]


def _java(artifact: Artifact, platform: str, policy: Policy) -> list[int | None] | None:
    is_unread = artifact.manifest.java is None and artifact.manifest.kind in ("jar", "aar")
    return None if is_unread else [artifact.manifest.java]


_GLIBC = _Glibc(
    name="glibc",
    label="glibc",
    harm="It no longer installs or loads on {systems}.",
    remedy="Build it on the older system",
)
_MACOS = _TaggedFloor(
    name="macos",
    label="macOS",
    harm="It no longer installs or loads on macOS before {new}.",
    remedy="Lower the deployment target",
)
# They are required by `gpus` and `driver`, which gpu-coverage judges.
GPUS = _Gpus(name="gpus", label="GPUs", requirable=False)

TOPICS: tuple[Topic, ...] = (
    _ProviderSet(
        name="providers",
        label="providers",
        one="the {} provider",
        spellings={
            name.lower(): name for name in ("CUDA", "TensorRT", "DirectML", "OpenVINO", "MIGraphX", "QNN", "WebGPU")
        },
        harm="Sessions that ask for it fail, or fall back to another provider.",
        remedy="Build and pack it again",
        when_required=(
            "the providers {}",
            "no {} provider",
            "Users who ask for it fall back to another provider. Pack it, or take it off the list.",
        ),
    ),
    # A configuration holds a build to these three by a declaration.
    Major(name="cuda", label="CUDA", joint=" or ", requirable=False),
    Major(name="cudnn", label="cuDNN", requirable=False),
    Major(name="tensorrt", label="TensorRT", requirable=False),
    *(
        _NvidiaMinor(
            name=f"{maker.lower()}_minor",
            label=f"{maker} minor",
            form=(r"(\d{1,2}\.\d{1,3})(?:\.\d{1,6})*", example),
            harm=f'With a {maker} before {{new}}, loading fails with "undefined symbol", or on Windows with error 127.',
            remedy=f"Build against {maker} {{old}}, or look up the newer functions when they are needed",
        )
        for maker, example in (("CUDA", "12.8"), ("cuDNN", "9.1"))
    ),
    _GLIBC,
    _Libstdcxx(
        name="glibcxx",
        label="libstdc++ GLIBCXX",
        form=(r"(3\.4(?:\.\d{1,3})?)", "3.4.25"),
        measure=lambda artifact, platform, policy: [library.glibcxx for library in artifact.libraries_on(platform)],
        harm="It no longer loads on {systems}.",
        remedy="Build it with the older libstdc++",
    ),
    _Libstdcxx(
        name="cxxabi",
        label="libstdc++ CXXABI",
        form=(r"(1\.3(?:\.\d{1,3})?)", "1.3.11"),
        measure=lambda artifact, platform, policy: [library.cxxabi for library in artifact.libraries_on(platform)],
        harm="It no longer loads on {systems}.",
        remedy="Build it with the older libstdc++",
    ),
    _MACOS,
    Floor(
        name="ios",
        label="iOS",
        form=(r"(\d{1,2}(?:\.\d{1,2}){0,2})", "15.1"),
        measure=lambda artifact, platform, policy: [each.minimum_os for each in artifact.slices_on(platform)],
        harm="An app for iOS before {new} can no longer use it.",
        remedy="Lower the deployment target",
    ),
    _WheelTag(name="wheel-tag", label="wheel tag", floors={"manylinux": _GLIBC, "macOS": _MACOS}, requirable=False),
    Floor(
        name="java",
        label="Java",
        # 1.8 is Java 8. From 45 on, a number is the version of a class file.
        form=(r"(?:1\.)?([5-9]|[1-3]\d|4[0-4])(?:\.\d[\d._]{0,20})?", "8"),
        measure=_java,
        harm="A JVM before {new} throws UnsupportedClassVersionError.",
        remedy="Compile with `--release {old}`",
    ),
    _MsvcToolset(
        name="msvc",
        label="Visual C++ runtime",
        form=(r"(14\.\d{1,2})(?:\.\d{1,6}){0,2}", "14.40"),
        harm="With an older msvcp140.dll, such as a JDK brings, it may crash at its first lock.",
        remedy="Define _DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR",
    ),
    GPUS,
    _Frameworks(
        name="frameworks",
        label=".NET frameworks",
        when_required=(
            "assemblies for {}",
            "none for {}",
            "Projects for that framework may get no assembly. Pack it, or take it off the list.",
        ),
    ),
    surface.WindowsLacks(
        name="windows",
        label="imports that an older Windows lacks",
        measure=surface.windows_lacks,
        harm="It no longer loads on {systems}.",
        remedy="Load it late",
    ),
    surface.Signatures(
        name="signatures",
        label="signatures",
        measure=surface.signatures,
        requirable=False,
        harm="Machines with an application control policy now refuse it.",
        remedy="Sign the DLLs before packing",
    ),
    surface.Subpackages(
        name="subpackages",
        label="subpackages",
        one="the subpackage {}",
        measure=surface.subpackages,
        harm="Code that imports from there fails.",
    ),
    surface.SubpackageImports(
        name="subpackage_imports",
        label="undeclared imports",
        measure=surface.subpackage_imports,
        of_file=True,
        is_bulky=True,
        harm="After an upgrade, importing that subpackage fails.",
        remedy="Pack or declare what it imports",
    ),
    Parts(
        name="headers",
        label="headers",
        one="the header {}",
        measure=surface.headers,
        harm="Code that includes what is gone no longer compiles.",
    ),
    Parts(
        name="import_libs",
        label="import libraries",
        one="the import library {}",
        measure=surface.import_libraries,
        of_file=False,
        harm="A C or C++ program no longer links.",
    ),
    surface.BuildFiles(
        name="build_files",
        label="build files",
        one="the build file {}",
        measure=surface.build_files,
        harm="A project that relies on them no longer finds the library.",
    ),
    Parts(
        name="legal_files",
        label="legal files",
        measure=surface.legal_files,
        harm="Whoever passes the package on must pass these on too.",
    ),
    Parts(
        name="entry_points",
        label="entry points",
        one="the entry point {}",
        measure=surface.entry_points,
        harm="Commands, imports or type checks that use what is gone fail.",
    ),
    Parts(
        name="extras",
        label="extras",
        one="the extra {}",
        measure=surface.extras,
        harm="pip only warns of an unknown extra, and leaves out what it stood for.",
        remedy="Put it back",
    ),
    Parts(
        name="functions",
        label="C functions",
        one="the function {}",
        measure=surface.functions,
        of_file=False,
        harm="A program that calls what is gone no longer links or loads.",
        remedy="Export it again",
    ),
    Burdens(
        name="outside_libraries",
        label="outside libraries",
        measure=surface.outside_libraries,
        is_bulky=True,
        is_risk=True,
        harm="Users who have not installed it cannot load the library that imports it.",
        remedy="Load it late",
    ),
    surface.Dependencies(
        name="dependencies",
        label="dependencies",
        measure=surface.dependencies,
        of_file=True,
        is_bulky=True,
        is_risk=True,
        harm="An upgrade brings it in, or fails where another package needs another version.",
        remedy="Keep the earlier requirements",
    ),
)


def find_topic(name: str) -> Topic | None:
    return next((topic for topic in TOPICS if topic.name == name), None)


def changes(upgrade: Upgrade) -> list[Change]:
    """All that differs, in the order of the table."""
    return [change for topic in TOPICS if (change := topic.change(upgrade))]


def losses(upgrade: Upgrade, *, of_file: bool = False) -> list[Loss]:
    """What the users of one platform lose, or those of the whole file. Lost GPUs come first: no installer warns."""
    found: list[Loss] = []
    for topic in sorted(TOPICS, key=lambda topic: topic is not GPUS):
        change = None if topic.of_package or topic.of_file != of_file else topic.change(upgrade)
        if change and change.is_loss:
            found += topic.losses(change, upgrade)
    # A floor that rose in the libraries and in the tag is one loss.
    return list(dict.fromkeys(found))


def uncompared(upgrade: Upgrade) -> list[Topic]:
    """The topics of which too little is known to tell a loss. GPUs have their own reason, in `unread_gpus`."""
    before, after, policy = upgrade.before, upgrade.after, upgrade.policy
    topics = []
    for topic in TOPICS:
        old, new = topic.of(before) or (), topic.of(after)
        is_blind = isinstance(topic, Burdens) and topic.of(before) is None and new
        if (
            new is None
            or is_blind
            or (topic.answerable(old, after, policy), topic.answerable(new, before, policy)) != (old, new)
        ):
            topics.append(topic)
    return topics


def worked_out(artifact: Artifact, policy: Policy) -> Artifact:
    """With all that follows from its facts and is not in a report: its package's row, and the rest of its Needs."""
    row = policy.package_on(artifact.channel, artifact.package, artifact.release)
    builds = tuple(_measured(artifact, build, policy) for build in artifact.builds)
    return replace(artifact, protocol=policy.protocol_of(artifact.channel), row=row, builds=builds)


def empty_builds(artifact: Artifact, platforms: Iterable[str], policy: Policy) -> list[Needs]:
    """For platforms that a package promises and has no library for."""
    return [_measured(artifact, Needs(platform=platform), policy) for platform in platforms]


def package_build(artifact: Artifact, policy: Policy) -> Needs:
    """The one for no platform, which has the topics that belong to a package as a whole."""
    return _measured(artifact, Needs(platform=""), policy)


def _measured(artifact: Artifact, build: Needs, policy: Policy) -> Needs:
    topics = {}
    for topic in TOPICS:
        values = topic.measured(artifact, build.platform, policy)
        if values is not None:
            topics[topic.name] = values
    libraries = artifact.libraries_on(build.platform)
    return replace(with_offers(build, libraries, artifact.tags, policy), topics=topics)
