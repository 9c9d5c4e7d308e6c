"""Reads files on disk, and settles which channel each is bound for."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.binaries import read_libraries
from auditor.errors import AuditError, ReadError, UsageError
from auditor.model.facts import NESTED, Contents, Problem
from auditor.model.filenames import named_like_unversioned_archive, parse_file_name, tag_python, wheel_file_name
from auditor.model.library import Library
from auditor.model.listing import ListedFile, Listing
from auditor.model.manifest import Manifest
from auditor.pipeline.bundles import Unpacker, is_bundle_after_all, packages_inside
from auditor.pipeline.candidates import Candidate, CandidateSearch, Channels, Exclusions, skip_all
from auditor.pipeline.collected import NOT_SELECTED, Collected
from auditor.pipeline.identify import Identity, artifact_of, identity_of
from auditor.pipeline.maven_files import defects_beside, files_beside
from auditor.pipeline.reading import named, read_loose, read_path
from auditor.pipeline.run import Run
from auditor.policy.channels import PROTOCOL_OF
from auditor.prose import listed
from auditor.storage.cache import Read

_Reads = dict[Candidate, Read | AuditError]


class UnpackedCopies:
    """Tells the files that a pipeline unpacked from a package, and left beside it, from packages of their own.

    A copy ends in a member's whole path, folders and all. A library's copy reads the same too.
    """

    def __init__(self, packages: Iterable[tuple[str, Contents]]) -> None:
        # By a member's path: the package's name, and the slices if the member is a library.
        self._members: dict[str, list[tuple[str, list[Library]]]] = defaultdict(list)
        for name, contents in packages:
            slices = defaultdict(list)
            for library in contents.libraries:
                slices[library.path].append(library)
            for path in contents.manifest.files:
                if "/" in path:
                    self._members[path].append((name, slices[path]))

    def source_of(self, file: Path) -> str | None:
        """The name of the package that the file was unpacked from."""
        parts = file.absolute().parts
        for start in range(1, len(parts) - 1):
            for package, slices in self._members.get("/".join(parts[start:]), ()):
                if not slices or _reads_as(file, slices):
                    return package
        return None


def gather_local(run: Run, bound: Sequence[tuple[Channels, Path]]) -> Collected:
    collected = Collected()
    exclusions = Exclusions(run.options.exclude)
    search = CandidateSearch(collected, exclusions, Unpacker(run.temporary_folder(), run.checkpoint))
    candidates = search.find(bound)
    _read_and_add(run, collected, *_read_files(run, collected, search, candidates))
    for bundle in search.bundles:
        _note_if_stray(run, collected, bundle)
    if assumed := listed(sorted(collected.assumed_channels)):
        collected.notices.append(f"assumed channel {assumed}; --channel or --to names another destination")
    collected.notices += [f"--exclude {pattern} matches no file" for pattern in exclusions.unused()]
    return collected


def _read_files(
    run: Run, collected: Collected, search: CandidateSearch, candidates: list[Candidate]
) -> tuple[list[Candidate], _Reads]:
    """Reads all but the folders. An archive that turns out to hold packages gives way to them."""
    found: list[Candidate] = []
    reads: _Reads = {}
    while candidates:
        selected = []
        for each in candidates:
            if not each.loose and _selected_by_name(run, each.name):
                selected.append(each)
            elif not each.loose:
                collected.skip(each.name, NOT_SELECTED)
        found += candidates
        candidates = []
        for each, read in zip(selected, _read_all(run, selected), strict=True):
            if isinstance(read, Read) and is_bundle_after_all(each.name, read.contents):
                found.remove(each)
                candidates += search.in_bundle(each)
            else:
                reads[each] = read
    return found, reads


def _read_and_add(run: Run, collected: Collected, candidates: list[Candidate], reads: _Reads) -> None:
    """Packages come first, since what they hold tells which other files are only copies."""
    files = [each for each in candidates if not each.loose]
    copies = UnpackedCopies((each.name, read.contents) for each, read in reads.items() if isinstance(read, Read))
    for file in list(reads):
        if source := copies.source_of(file.path):
            collected.skip(file.name, f"an unpacked copy from {source}")
            del reads[file]
    _list_files(run, collected, files, reads)

    folders = [_without_copies(collected, each, copies) for each in candidates if each.loose]
    reads |= zip(folders, _read_all(run, folders), strict=True)
    for candidate, result in reads.items():
        try:
            if isinstance(result, AuditError):
                raise ReadError(result)
            _add(run, collected, candidate, result)
        except ReadError as error:
            collected.problems.append(Problem(candidate.label, str(error), next(iter(candidate.channels), "")))


def _read_all(run: Run, candidates: list[Candidate]) -> list[Read | AuditError]:
    """Nothing waits for a network here, and more workers than cores only slow each other down."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return run.each(lambda each: _read(run, each), candidates, jobs=min(run.options.jobs, cores))


def _read(run: Run, candidate: Candidate) -> Read:
    run.progress.started(candidate.label, None)
    try:
        if candidate.path.is_dir():
            return read_loose(run, candidate.path, list(candidate.loose))
        read = read_path(run, candidate.path)
        return replace(read, contents=named(read.contents, candidate.name))
    finally:
        run.progress.finished(candidate.label)


def _without_copies(collected: Collected, folder: Candidate, copies: UnpackedCopies) -> Candidate:
    own = []
    for path in folder.loose:
        if source := copies.source_of(path):
            collected.skip(path.relative_to(folder.path).as_posix(), f"an unpacked copy from {source}")
        else:
            own.append(path)
    return replace(folder, loose=tuple(own))


def _selected_by_name(run: Run, file: str) -> bool:
    name = parse_file_name(file)
    return not name or (run.selection.has_platform(name.platforms) and run.selection.has_python(tag_python(name.tags)))


def _list_files(run: Run, collected: Collected, files: list[Candidate], reads: _Reads) -> None:
    """What a channel would list, so that the rules on listings apply before the upload too.

    Wheels are listed for the grid that they span, and an unread file so that it is not called missing as well.
    """
    listed_files = defaultdict(list)
    for file in files:
        read = reads.get(file)
        file_name = _name_on_upload(file.name, read.contents.manifest) if isinstance(read, Read) else file.name
        name = parse_file_name(file_name)
        if name and (name.kind == "wheel" or (run.release and isinstance(read, AuditError))):
            for channel in _fitting(run, file, PROTOCOL_OF[name.kind]):
                listed_files[channel, name.package, name.version].append(ListedFile(file_name))
    for (channel, package, version), names in listed_files.items():
        collected.listings.append(Listing(channel, package, version, tuple(names)))


def _name_on_upload(file: str, manifest: Manifest) -> str:
    """A renamed wheel goes by the name that its own metadata gives it."""
    if manifest.kind != "wheel" or not manifest.tags or parse_file_name(file):
        return file
    return wheel_file_name(manifest.name, manifest.version, manifest.tags)


def _fitting(run: Run, candidate: Candidate, protocol: str) -> list[str]:
    return [name for name in candidate.channels or [protocol] if run.policy.protocol_of(name) == protocol]


def _note_if_stray(run: Run, collected: Collected, candidate: Candidate) -> bool:
    channels = _fitting(run, candidate, "github")
    stray = bool(channels) and named_like_unversioned_archive(candidate.name) and not run.options.self_built
    if stray:
        collected.stray(channels[0], str(run.release or ""), candidate.name)
    return stray


def _add(run: Run, collected: Collected, candidate: Candidate, read: Read) -> None:
    contents, is_folder = read.contents, candidate.path.is_dir()
    identity = identity_of(candidate.name, contents.manifest)
    is_empty = not contents.libraries and not contents.problems and not contents.manifest.frameworks
    if is_folder and is_empty:
        skip_all(collected, candidate.path, candidate.loose)
        return
    if contents.manifest.kind == "archive" and not identity.package:
        is_stray = not is_folder and _note_if_stray(run, collected, candidate)
        if is_empty and not _claims_to_be_a_package(candidate):
            if not contents.manifest.files:
                raise ReadError("the archive is empty, so whatever was meant to be in it was not audited")
            if not is_stray:
                collected.skip(candidate.name, "it holds no native library")
            return
    channel = _channel(run, candidate, read, identity)
    artifact = artifact_of(run, channel, candidate.name, read, identity, quick=not is_folder and not read.sha256)
    for member in packages_inside(contents.manifest):
        reason = f"a package inside this {contents.manifest.kind}, which was not audited as one; give it by itself"
        collected.problems.append(Problem(candidate.label + NESTED + member, reason, channel))
    selection = run.selection
    if not selection.has_package(artifact.package, artifact.meta_package) or not selection.has_python(artifact.python):
        collected.skip(candidate.name, NOT_SELECTED)
        return
    if run.policy.protocol_of(channel) == "maven" and not is_folder and artifact.package:
        artifact = _with_files_beside(collected, artifact, candidate.path)
    collected.add(replace(artifact, path=candidate.label), read, candidate.path)
    if run.options.self_built:
        return
    if identity.notice:
        collected.notices.append(identity.notice)
    elif contents.manifest.kind == "conda":
        collected.notices.append(
            f"ORT declares nothing for conda's builds, so {artifact.package} is held to its own claims"
        )
    elif identity.package and not artifact.product:
        collected.notices.append(f"{artifact.package} is not one of ORT's packages, so ORT's declarations do not apply")
    if artifact.product and not candidate.channels:
        collected.assumed_channels.add(artifact.channel)


def _with_files_beside(collected: Collected, artifact: Artifact, jar: Path) -> Artifact:
    defects = (*artifact.manifest.defects, *defects_beside(jar, artifact.package, artifact.version))
    read = {path.name for path in files_beside(jar)}
    collected.skipped[:] = [each for each in collected.skipped if each.subject.rpartition("/")[2] not in read]
    return replace(artifact, manifest=replace(artifact.manifest, defects=defects))


def _claims_to_be_a_package(candidate: Candidate) -> bool:
    """Such a file is judged even if it holds no library, where any other zip is passed over."""
    name = parse_file_name(candidate.name)
    if name and name.package.lower().startswith("onnxruntime"):
        return True
    return candidate.name.lower().endswith((".whl", ".nupkg", ".aar"))


def _channel(run: Run, candidate: Candidate, read: Read, identity: Identity) -> str:
    kind = read.contents.manifest.kind
    if kind == "library" or (kind == "archive" and not identity.package):
        return next(iter(candidate.channels), "")
    if kind not in PROTOCOL_OF:
        return ""
    fitting = _fitting(run, candidate, PROTOCOL_OF[kind])
    name = parse_file_name(candidate.name)
    if not fitting and name and name.kind == "archive":
        # ORT also attaches a nupkg to its GitHub releases, under the name of a zip.
        fitting = _fitting(run, candidate, "github")
    if len(fitting) > 1:
        raise UsageError(f"{candidate.name} could go to {listed(fitting, last=' or ')}; bind it with --to CHANNEL=PATH")
    if not fitting:
        raise ReadError(
            f"this {kind} cannot go to {listed(candidate.channels, last=' or ')}; it belongs on {PROTOCOL_OF[kind]}"
        )
    return fitting[0]


def _reads_as(file: Path, slices: list[Library]) -> bool:
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            found = read_libraries(stream, slices[0].path)
    except (OSError, AuditError):
        return False
    return [_what_it_needs(each) for each in found] == [_what_it_needs(each) for each in slices]


def _what_it_needs(library: Library) -> tuple[object, ...]:
    """Only what --quick knows too."""
    return library.size, library.arch, library.imports, library.version_needs
