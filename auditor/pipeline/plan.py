"""Asks the channels what a release consists of, before anything is downloaded."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from auditor.analysis.dependencies import least_version, ort_dependencies
from auditor.errors import AuditError
from auditor.fetchers import RemoteFile
from auditor.model.filenames import companion, named_like_package, parse_file_name, tag_python
from auditor.model.listing import ListedFile, Listing
from auditor.model.manifest import Manifest
from auditor.model.versions import Version
from auditor.pipeline.absences import note_absences
from auditor.pipeline.collected import Collected
from auditor.pipeline.requests import LISTING_JOBS, Request, no_answer
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key


@dataclass
class Plan:
    collected: Collected = field(default_factory=Collected)
    files: list[tuple[str, RemoteFile]] = field(default_factory=list)
    # What is expected and not there, which a channel that is still indexing may yet bring.
    pending: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _ListedPackage:
    listing: Listing
    files: list[RemoteFile]


def make_plan(run: Run, requests: Sequence[Request]) -> Plan:
    plan = Plan()
    asked = [(request, package) for request in requests for package in request.packages]
    for request in requests:
        run.fetcher(request.channel)
    results = run.each(lambda pair: _ask(run, *pair), asked, jobs=LISTING_JOBS)

    answers: dict[Request, dict[str, _ListedPackage]] = {request: {} for request in requests}
    failed = set()
    found = set()
    for (request, _), result in zip(asked, results, strict=True):
        if isinstance(result, AuditError):
            failed.add(request)
            plan.collected.problems.append(no_answer(run, request.channel, result))
            plan.pending.append(request.channel)
            continue
        for package in result:
            answers[request][package_key(package.listing.package)] = package
            if package.files:
                found.add(package_key(package.listing.package))

    for request, packages in answers.items():
        if request not in failed:
            listings = [package.listing for package in packages.values()]
            plan.collected.listings += listings
            plan.pending += note_absences(run, plan.collected, request, listings, found)
        for package in packages.values():
            _take_package(run, plan, request, package)
    return plan


def _ask(run: Run, request: Request, package: str) -> list[_ListedPackage]:
    """A package's files and, for a NuGet meta package, those of its parts."""
    answer = [_list(run, request.channel, package, request.version)]
    if run.policy.protocol_of(request.channel) != "nuget" or not answer[0].listing.files:
        return answer
    known = run.policy.package("nuget", package, request.version)
    if known and (not known.cuda or known.system):
        return answer
    dependencies = run.fetcher(request.channel).dependencies(package, request.version)
    for part in ort_dependencies(Manifest(kind="nupkg", dependencies=dependencies)):
        if known or package_key(part.name).startswith(package_key(package)):
            answer.append(_list(run, request.channel, part.name, least_version(part) or request.version))
    return answer


def _list(run: Run, channel: str, package: str, version: Version) -> _ListedPackage:
    fetcher = run.fetcher(channel)
    files = fetcher.files(package, version)
    named = tuple(ListedFile(file.name, file.requires_python) for file in files if not file.problem)
    if named:
        listing = Listing(
            channel, package, version.padded, named, withdrawn=fetcher.withdrawn(package).get(version, "")
        )
    else:
        listing = Listing(channel, package, version.padded, versions=tuple(map(str, fetcher.versions(package))))
    return _ListedPackage(listing, files)


def _take_package(run: Run, plan: Plan, request: Request, package: _ListedPackage) -> None:
    listing = package.listing
    if listing.withdrawn:
        subject = f"{listing.package} {listing.version} ({listing.channel})"
        if request.offered_only:
            plan.collected.skip(subject, f"withdrawn ({listing.withdrawn}), so it is not part of `latest`")
            return
        plan.collected.notices.append(f"{subject} is withdrawn: {listing.withdrawn}")
    taken = {(file.name, file.location) for channel, file in plan.files if channel == request.channel}
    for file in package.files:
        if (file.name, file.location) not in taken and _is_wanted(run, plan.collected, request.channel, file):
            plan.files.append((request.channel, file))


def _is_wanted(run: Run, collected: Collected, channel: str, file: RemoteFile) -> bool:
    if what := companion(file.name):
        collected.skip(file.name, what)
        return False
    if not file.package and not file.problem:
        if named_like_package(file.name) and not re.search(r"\d\.\d", file.name):
            collected.stray(channel, file.version, file.name)
        else:
            collected.skip(file.name, "not a release archive")
        return False
    name = parse_file_name(file.name)
    if name and not run.selection.has_python(tag_python(name.tags)):
        return False
    if name and name.platforms:
        return run.selection.has_platform(name.platforms)
    package = run.policy.package_on(channel, file.package, None)
    return package is None or run.selection.has_platform([package.system])
