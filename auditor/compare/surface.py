"""What users build on in a package, and what it asks of them: how each such topic is measured and compared.

Names leave out what a healthy release changes, such as versions and the folders that private files move between.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import least_version, supplies_module
from auditor.compare.kinds import Burdens, Change, Loss, Parts, SetOf, Upgrade, Values
from auditor.model import dotnet
from auditor.model.facts import NESTED
from auditor.model.library import Library
from auditor.model.manifest import Dependency
from auditor.model.package_paths import public_subpackages
from auditor.model.platforms import folder_platform, system_of
from auditor.model.roles import CORE, PROVIDER, role_of
from auditor.model.versions import numbers
from auditor.policy import Policy
from auditor.policy.declarations import Stated, is_among, package_key
from auditor.prose import listed

_HEADER = re.compile(r"(?:.*/)?(?:include|headers)/(?P<name>.+\.(?:h|hh|hpp|hxx|cuh))")
_MSBUILD_FILE = re.compile(
    r"(?i)build(?P<transitive>transitive)?/(?:(?P<framework>[^/]+)/)?[^/]+\.(?P<kind>props|targets)"
)
_OTHER_BUILD_FILE = re.compile(r".*([cC]onfig(Version|-version)?\.cmake|\.pc|\.podspec)|build\.gradle")
_LEGAL_FILES = {
    "licence": re.compile(r"(?i)(licen[cs]e|copying)[\w.-]*"),
    "third-party notices": re.compile(r"(?i)(third.?party[\w.-]*|notices?(\.\w+)?)"),
}
_VERSION_AND_ENDING = re.compile(r"(64)?(_[\d_]+)?\.dll$|[\d.]*\.(so|dylib).*")
_CODE_ENDINGS = (".py", ".js", ".ts", ".class", ".h")
_MOST_FRAMEWORKS = 256
_TRANSITIVE = " (transitive)"
_SOME_DLLS, _EVERY_DLL = "on some DLLs", "on every DLL"
_IN_AN_EXTRA = " (in an extra)"


# Parts.


def _own_files(artifact: Artifact) -> list[str]:
    return [path for path in artifact.manifest.files if NESTED not in path and "/node_modules/" not in path]


def subpackages(artifact: Artifact, platform: str, policy: Policy) -> list[str]:
    names = public_subpackages(artifact.manifest.files) if artifact.manifest.kind == "wheel" else []
    return [name for name in names if not is_among(name, policy.layouts.private_subpackages)]


class Subpackages(Parts):
    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        """One stands for those below it."""
        gone = dict.fromkeys(super().lost(old, new, policy))
        return tuple(name for name in gone if name.rpartition(".")[0] not in gone)


def headers(artifact: Artifact, platform: str, policy: Policy) -> list[str]:
    """As a program includes them."""
    return [match["name"] for match in map(_HEADER.fullmatch, _own_files(artifact)) if match]


def import_libraries(artifact: Artifact, platform: str, policy: Policy) -> list[str]:
    """Those of its DLLs. No program links with a provider."""
    dlls = [each for each in artifact.libraries_on(platform) if each.format == "pe" and role_of(each) in (CORE, "")]
    wanted = {f"{posixpath.splitext(each.name.lower())[0]}.lib" for each in dlls}
    paths = [path for path in artifact.manifest.files if posixpath.basename(path).lower() in wanted]
    return [posixpath.basename(path).lower() for path in paths if platform in (folder_platform(path) or [platform])]


def build_files(artifact: Artifact, platform: str, policy: Policy) -> Iterator[str]:
    """Props and targets go by their framework, as "net9.0-ios targets", since their names follow the package's."""
    for path in _own_files(artifact):
        if match := _MSBUILD_FILE.fullmatch(path):
            name = f"{dotnet.without_sdk_level(match['framework'] or 'any')} {match['kind'].lower()}"
            yield from (name, name + _TRANSITIVE) if match["transitive"] else (name,)
        elif _OTHER_BUILD_FILE.fullmatch(posixpath.basename(path)):
            yield posixpath.basename(path)


class BuildFiles(Parts):
    def lost(self, old: Values, new: Values, policy: Policy) -> Values:
        kept = [name.partition(" ") for name in new[:_MOST_FRAMEWORKS]]
        gone = set()
        for name in super().lost(old, new, policy):
            framework, _, kind = name.partition(" ")
            if not any(kind == its and (each == "any" or dotnet.serves(each, framework)) for each, _, its in kept):
                gone.add(name)
        return tuple(sorted(gone - {name + _TRANSITIVE for name in gone}))


def legal_files(artifact: Artifact, platform: str, policy: Policy) -> list[str]:
    names = {posixpath.basename(path) for path in _own_files(artifact) if not path.endswith(_CODE_ENDINGS)}
    return [what for what, pattern in _LEGAL_FILES.items() if any(map(pattern.fullmatch, names))]


def entry_points(artifact: Artifact, platform: str, policy: Policy) -> Values | None:
    return artifact.manifest.entry_points


def extras(artifact: Artifact, platform: str, policy: Policy) -> list[str]:
    return [package_key(each.extra) for each in artifact.manifest.dependencies]


def functions(artifact: Artifact, platform: str, policy: Policy) -> list[str] | None:
    """A provider's own function goes with that provider, which is a topic of its own."""
    names: set[str] = set()
    for entry in (each for each in policy.exports.libraries if each.public):
        for library in filter(entry.applies_to, artifact.libraries_on(platform)):
            # An older report names only a few exports.
            if library.exports is None or artifact.manifest.entry_points is None:
                return None
            names.update(
                name for name in library.exports if name.startswith(entry.public) and name not in entry.private
            )
    return list(names - {provider.symbol for provider in policy.exports.providers})


def signatures(artifact: Artifact, platform: str, policy: Policy) -> list[str] | None:
    dlls = [each for each in _makers_own(artifact, platform) if each.format == "pe"]
    if any(each.signature is None and each.signer is None for each in dlls):
        return None
    # A signature too damaged to name its signer is broken-signature's to report.
    signed = [not each.signer.is_for_tests if each.signer else each.signature == "broken" for each in dlls]
    if not any(signed):
        return []
    return [_SOME_DLLS, _EVERY_DLL] if all(signed) else [_SOME_DLLS]


def _makers_own(artifact: Artifact, platform: str) -> list[Library]:
    """In ORT's packages, its own libraries. In any other, all."""
    libraries = artifact.libraries_on(platform)
    return [each for each in libraries if role_of(each)] or libraries


class Signatures(SetOf):
    def change(self, upgrade: Upgrade) -> Change | None:
        """Where every DLL gained or lost its signature, that says all."""
        change = super().change(upgrade)
        return change and replace(change, old=change.old[:1], new=change.new[:1])

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        yield Loss(
            had=f"a signature {change.old[0]}",
            has=f"no release signature on {'some' if self.of(upgrade.after) else 'any'} of its own DLLs",
            harm=self.harm,
            remedy=self.remedy,
            # As the rule `unsigned` spells it.
            subjects=("no signature",),
        )


# Burdens.


def outside_libraries(artifact: Artifact, platform: str, policy: Policy) -> Iterator[str]:
    """Hard imports that are not in the package, and that a bare system may lack. A new version is no new library."""
    libraries = artifact.libraries_on(platform)
    shipped = {name.lower() for each in libraries for name in (each.name, each.soname or "")}
    system = system_of(platform)
    for name in {name for library in libraries for name in library.imports}:
        file = posixpath.basename(name).lower()
        if file not in shipped and not policy.systems.always_has(system, name):
            nvidia = policy.nvidia.identify(name)
            # The parts of cuDNN, and those of TensorRT, are installed together.
            is_part = nvidia is not None and nvidia.family in ("cudnn", "tensorrt")
            yield nvidia.family if nvidia and is_part else _VERSION_AND_ENDING.sub("", file)


def dependencies(artifact: Artifact, platform: str, policy: Policy) -> Iterator[str]:
    """Each with its bounds. A pin on a package of the same release moves with the release."""
    for each in artifact.manifest.dependencies:
        if each.applies and not each.extra:
            least = least_version(each)
            is_sibling = least is not None and artifact.release is not None and least.fits(artifact.release)
            name = package_key(each.name) if artifact.manifest.kind == "wheel" else each.name
            yield name if is_sibling else f"{name} {each.requirement}".strip()


class Dependencies(Burdens):
    def added(self, upgrade: Upgrade) -> Values:
        """npm installs a copy of its own for each package, so only elsewhere can a bound be in the way."""
        before = defaultdict(list)
        for each in self.of(upgrade.before) or ():
            name, _, bounds = each.partition(" ")
            before[name].append(bounds)
        added = []
        for each in super().added(upgrade):
            name, _, bounds = each.partition(" ")
            if all(_is_narrower(bounds, old) for old in before[name]):
                added.append(each)
        return tuple(added)


def _is_narrower(new: str, old: str) -> bool:
    """Whether it shuts out a version that the old bounds let in."""
    if new.startswith(("^", "~")) and not new.startswith("~="):
        return False
    try:
        was, now = SpecifierSet(old[:200]), SpecifierSet(new[:200])
        edges = re.findall(r"\d{1,9}(?:\.\d{1,9})*", f"{old[:200]} {new[:200]}")
        tried = ["0", "99999", *edges, *(f"{edge}.0.0.1" for edge in edges)]
        return any(version in was and version not in now for version in tried)
    except InvalidSpecifier:
        # NuGet's, which name the lowest version.
        least, lowest_before = (least_version(Dependency("", bounds)) for bounds in (new, old))
        return least is not None and (lowest_before is None or numbers(least.text) > numbers(lowest_before.text))


def subpackage_imports(artifact: Artifact, platform: str, policy: Policy) -> list[str] | None:
    """What a clean install does not supply, as "onnxruntime.quantization: onnx"."""
    manifest = artifact.manifest
    if manifest.kind != "wheel":
        return []
    if manifest.subpackage_imports is None:
        return None
    installed = [each.name for each in manifest.dependencies if each.applies and not each.extra]
    optional = [each.name for each in manifest.dependencies if each.extra]
    return [
        f"{each.source}: {each.name}" + (_IN_AN_EXTRA if supplies_module(optional, each.name, policy) else "")
        for each in manifest.subpackage_imports
        if not supplies_module(installed, each.name, policy)
    ]


class SubpackageImports(Burdens):
    def added(self, upgrade: Upgrade) -> Values:
        """Nobody used a new subpackage, and one whose parent needed the module needed it too."""
        before = [each.removesuffix(_IN_AN_EXTRA).split(": ", 1) for each in self.of(upgrade.before) or ()]
        added = []
        for each in super().added(upgrade):
            subpackage, module = each.removesuffix(_IN_AN_EXTRA).split(": ", 1)
            was_needed = any(f"{subpackage}.".startswith(f"{user}.") and module == name for user, name in before)
            if subpackage in upgrade.before.topics.get("subpackages", ()) and not was_needed:
                added.append(each)
        return tuple(added)

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        modules = defaultdict(list)
        for each in self.added(upgrade):
            subpackage, module = each.removesuffix(_IN_AN_EXTRA).split(": ", 1)
            modules[subpackage, each.endswith(_IN_AN_EXTRA)].append(module)
        for (subpackage, is_in_an_extra), names in modules.items():
            yield Loss(
                had=f"{subpackage} can be imported",
                has=f"{subpackage} imports {listed(names, 3, ' and ')}",
                evidence="" if is_in_an_extra else "which neither the wheel nor its dependencies supply",
                harm=self.harm,
                remedy=self.remedy,
                subjects=tuple(f"{subpackage}: {name}" for name in names),
                announced=Stated(listed(names), "an extra in Requires-Dist") if is_in_an_extra else None,
            )


def windows_lacks(artifact: Artifact, platform: str, policy: Policy) -> list[str] | None:
    """As "Windows Server 2019: dxcore.dll". A provider's imports stop only those who ask for it."""
    found = []
    for library in _makers_own(artifact, platform):
        if library.format != "pe" or library.managed or role_of(library).startswith(PROVIDER):
            continue
        if library.system_calls is None:
            return None
        beside = artifact.names_beside(library)
        for windows in policy.systems.windows:
            dlls, calls = windows.lacking(library, beside)
            found += [f"{windows.name}: {name}" for name in (*map(str.lower, dlls), *calls)]
    return found


class WindowsLacks(Burdens):
    def added(self, upgrade: Upgrade) -> Values:
        failed_before = {each.rpartition(": ")[0] for each in self.of(upgrade.before) or ()}
        return tuple(each for each in super().added(upgrade) if each.rpartition(": ")[0] not in failed_before)

    def losses(self, change: Change, upgrade: Upgrade) -> Iterator[Loss]:
        added = [each.rpartition(": ") for each in self.added(upgrade)]
        names = tuple(sorted({name for _, _, name in added}))
        versions = listed((windows for windows, _, _ in added), last=" and ")
        yield Loss(
            had=f"loads on {versions}",
            has=f"a hard import of {listed(names)}",
            harm=self.harm.format(systems=versions),
            remedy=self.remedy,
            subjects=names,
        )
