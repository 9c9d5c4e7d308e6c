"""From a file's facts to an artifact: which package it is, and what it is held to."""

from dataclasses import replace

from packageurl import PackageURL

from auditor.analysis.artifacts import Artifact, cuda_in_name, oldest_tag
from auditor.analysis.needs import builds_of, load_sets
from auditor.compare.topics import worked_out
from auditor.model.filenames import FileName, parse_file_name, tag_platforms
from auditor.model.library import Library
from auditor.model.manifest import Manifest
from auditor.model.platforms import cpu_of, system_of
from auditor.model.python_modules import ModuleTag
from auditor.model.versions import Version
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT, PROTOCOL_OF, Package
from auditor.policy.declarations import Stated
from auditor.records import record
from auditor.storage.cache import Read


@record
class Identity:
    package: str
    version: str
    platforms: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    # What had to be assumed.
    notice: str = ""


def identity_of(file: str, manifest: Manifest) -> Identity:
    """A package's own metadata comes first. Only an archive, and a wheel's tags, go by the file's name."""
    if manifest.kind == "library":
        return Identity("", "")
    name = parse_file_name(file)
    if name is None or name.kind != manifest.kind:
        name = FileName(manifest.kind, "", "")
    if manifest.kind == "wheel":
        tags = name.tags or manifest.tags
        return Identity(manifest.name, manifest.version, tag_platforms(tags), tags)
    if manifest.kind == "archive":
        identity = _archive_identity(file, name, manifest)
    else:
        identity = Identity(manifest.name or name.package, manifest.version or name.version)
    if not identity.package:
        return replace(identity, notice=f"{file} does not say which package it is, so it is held only to the flags")
    return identity


def _archive_identity(file: str, name: FileName, manifest: Manifest) -> Identity:
    if name.package:
        return Identity(name.package, name.version, name.platforms)
    top = parse_file_name(manifest.name)
    if top and top.kind == "archive":
        notice = f"{file} is not named like a release archive, so it is held to its top folder's name, {manifest.name}"
        return Identity(top.package, top.version, top.platforms, notice=notice)
    return Identity("", manifest.version)


def artifact_of(run: Run, channel: str, file: str, read: Read, identity: Identity, *, quick: bool = False) -> Artifact:
    policy, contents = run.policy, read.contents
    name = _known_spelling(run, policy.protocol_of(channel), identity.package)
    version = Version.parse(identity.version)
    package = None if run.options.self_built else policy.package_on(channel, name, version)
    official = package is not None and package.product == ORT
    platforms = _platforms(identity, contents.libraries)
    sets = load_sets(contents.libraries, policy.nvidia, platforms, contents.manifest.preloads)
    artifact = Artifact(
        id=artifact_id(channel, file),
        file=file,
        channel=channel,
        package=name,
        version=identity.version,
        purl=_purl(contents.manifest, name or file, identity.version, file),
        sha256=read.sha256,
        size=read.size,
        platforms=platforms,
        tags=identity.tags,
        official=official,
        product=package.product if package else "",
        flavour=package.flavour if package else "",
        cuda_package=official and package is not None and package.cuda,
        declared=_declared(run, channel, replace(identity, package=name), package),
        complete=not contents.problems,
        quick=quick,
        builds=builds_of(sets, contents.manifest.frameworks),
        libraries=contents.libraries,
        manifest=contents.manifest,
    )
    return worked_out(artifact, policy)


def _platforms(identity: Identity, libraries: tuple[Library, ...]) -> tuple[str, ...]:
    """A plain linux tag names no C library: it is what a build on Alpine gets too."""
    is_plain = bool(identity.tags) and all("-linux_" in tag for tag in identity.tags)
    systems = {library.system or system_of(ModuleTag.of(library.name).platform) for library in libraries}
    if is_plain and "musl" in systems and "linux" not in systems:
        return tuple(f"musl-{cpu_of(platform)}" for platform in identity.platforms)
    return identity.platforms


def _known_spelling(run: Run, protocol: str, name: str) -> str:
    # A name from a package must not act as a pattern.
    if "*" in name:
        return name
    return next(iter(run.policy.full_names(protocol, name, product=None)), name)


def _declared(run: Run, channel: str, identity: Identity, package: Package | None) -> dict[str, Stated]:
    """From the weakest to the strongest: the package's name, the declarations, a wheel's tag, the flags."""
    declared = {}
    named = cuda_in_name(identity.package)
    if named and package and package.cuda:
        declared["cuda"] = named
    if channel and not run.options.self_built:
        declared |= run.policy.declared(channel, identity.package, Version.parse(identity.version))
    if floor := oldest_tag(identity.tags, "manylinux"):
        declared["glibc"] = floor
    return declared | run.flags


def artifact_id(channel: str, file: str) -> str:
    return f"{channel or 'file'}:{file}"


def _purl(manifest: Manifest, package: str, version: str, file: str) -> str:
    kind = PROTOCOL_OF.get(manifest.kind, "github").replace("github", "generic")
    namespace, _, name = package.replace(":", "/").strip("/ ").rpartition("/")
    qualifiers = {}
    if kind in ("pypi", "generic"):
        qualifiers = {"file_name": file.encode(errors="replace").decode()}
    elif manifest.kind == "aar":
        qualifiers = {"type": "aar"}
    return PackageURL(kind, namespace or None, name or "unnamed", version or None, qualifiers).to_string()
