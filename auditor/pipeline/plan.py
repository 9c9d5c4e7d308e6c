"""Asks the channels what a release consists of, before anything is downloaded.

What the user named and a channel lacks is a problem. Any other absence is listed as skipped, and left to the rules:
`artifact-missing` knows what a release should hold, and `platform-gap` sees a channel that lags.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from auditor.analysis.dependencies import least_version, ort_dependencies
from auditor.errors import AuditError
from auditor.fetchers import RemoteFile
from auditor.model.facts import Problem
from auditor.model.filenames import companion, named_like_package, parse_file_name, tag_python
from auditor.model.listing import ListedFile, Listing
from auditor.model.manifest import Manifest
from auditor.model.versions import Version, nearest, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.requests import LISTING_JOBS, Request, no_answer
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.prose import listed
from auditor.records import record


@dataclass
class Plan:
    collected: Collected = field(default_factory=Collected)
    files: list[tuple[str, RemoteFile]] = field(default_factory=list)
    # What is expected and not there, which a channel that is still indexing may yet bring.
    pending: list[str] = field(default_factory=list)


@record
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
            plan.pending += _note_absences(run, plan.collected, request, listings, found)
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


def _note_absences(
    run: Run, collected: Collected, request: Request, listings: list[Listing], found: set[str]
) -> list[str]:
    """`found` has the keys of the packages that any channel had. Returns what --wait should wait for."""
    absent = [listing for listing in listings if not listing.files]
    if not absent:
        return []
    has_nothing = len(absent) == len(listings)
    excuse = _excuse(run, request) if found else ""
    lags = has_nothing and bool(found) and request.channel not in run.insisted_on
    lags = lags and any(listing.versions for listing in absent)

    if has_nothing and (lags or not run.selection.packages):
        subject = f"{request.channel} {request.version}"
        if excuse:
            collected.skip(subject, excuse)
            return []
        if lags:
            collected.skip(subject, "not on the channel yet")
        else:
            collected.problems.append(Problem(subject, _not_there(request.version, absent), request.channel))
        return [subject]

    awaited = []
    for listing in absent:
        subject = f"{listing.package} {listing.version} ({request.channel})"
        if excuse:
            collected.skip(subject, excuse)
        elif _was_named(run, request, listing, found):
            collected.problems.append(Problem(subject, _not_there(request.version, [listing]), request.channel))
            awaited.append(subject)
        else:
            collected.skip(subject, "not on the channel")
            if _may_be_indexing(run, request, listing):
                awaited.append(subject)
    return awaited


def _excuse(run: Run, request: Request) -> str:
    if not request.expected or not request.version.stable:
        return "not there, and not promised"
    if run.policy.is_partial(request.version):
        return "not there, and the release is partial"
    return ""


def _was_named(run: Run, request: Request, listing: Listing, found: set[str]) -> bool:
    """A name that rules/ does not know is asked of every channel, and only one of them needs to have it."""
    if not run.selection.packages or listing.package not in request.packages:
        return False
    known = run.policy.package_on(request.channel, listing.package, request.version)
    return known is not None or package_key(listing.package) not in found


def _may_be_indexing(run: Run, request: Request, listing: Listing) -> bool:
    channel = run.policy.channels[request.channel]
    known = run.policy.any_package(channel.protocol, listing.package, request.version)
    # A channel that never had a package is not indexing it.
    if known is None or known.optional or not listing.versions:
        return False
    return known.cuda or channel.default


def _not_there(version: Version, listings: list[Listing]) -> str:
    others = parse_all(text for listing in listings for text in listing.versions)
    if near := nearest(version, others):
        reason = f"that version is not there; nearest: {listed(near)}"
        if all(each.release[:1] != version.release[:1] for each in near):
            reason += ". If it is a version of another product, such as genai, give --product"
        return reason
    return "that version is not there; the channel has no version of it at all, or its address is wrong"
