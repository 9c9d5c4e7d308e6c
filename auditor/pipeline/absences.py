"""What it means when a channel lacks something that it was asked for.

What the user named and did not get is a problem. Anything else is listed as skipped, and left to the rules:
`artifact-missing` knows what a release should hold, and `platform-gap` sees a channel that lags.
"""

from auditor.model.facts import Problem
from auditor.model.listing import Listing
from auditor.model.versions import Version, nearest, parse_all
from auditor.pipeline.collected import Collected
from auditor.pipeline.requests import Request
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.prose import listed


def note_absences(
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
