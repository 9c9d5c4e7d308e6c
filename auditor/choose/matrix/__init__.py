"""Releases by channels, from the catalogue or from saved reports."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from auditor.analysis.findings import Report
from auditor.analysis.selection import Selection
from auditor.choose.known import known_builds
from auditor.choose.matrix.cells import Cell, cell_of
from auditor.compare.entries import Catalogue, Entry
from auditor.model.platforms import parse_selector
from auditor.model.versions import Version
from auditor.pipeline.entries import catalogue_of
from auditor.policy import Policy, load_policy
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_matches
from auditor.records import record


@record(kw_only=True)
class MatrixScope:
    """The part to show, as it was typed."""

    channels: Sequence[str] = ()
    platforms: Sequence[str] = ()
    last: int | None = None
    since: str | None = None
    cpu: bool = False
    # None is ORT in the catalogue, and every product in reports.
    product: str | None = None
    packages: Sequence[str] = ()


@record(kw_only=True)
class Matrix:
    schema: Literal[1] = 1
    kind: Literal["CUDA", "CPU"]
    product: str = ORT
    heading: str = ""
    # Newest first.
    releases: tuple[str, ...]
    channels: tuple[str, ...]
    cells: tuple[Cell, ...]
    # What the reports could not read, or found missing from a channel.
    gaps: tuple[str, ...] = ()


def from_catalogue(catalogue: Catalogue, scope: MatrixScope) -> Matrix:
    return _matrix(builds_in_catalogue(catalogue, scope), scope, gaps=())


def from_reports(reports: Sequence[Report], scope: MatrixScope) -> Matrix:
    """With no CUDA build, the CPU ones are shown."""
    return _matrix(builds_in_reports(reports, scope), scope, gaps_in(reports))


def builds_in_catalogue(catalogue: Catalogue, scope: MatrixScope) -> list[Entry]:
    """ORT's flavours would crowd its cells, so they show only when --package names them."""
    policy = load_policy()
    product = policy.product_name(scope.product or ORT)
    builds = known_builds(catalogue, policy, product)
    if product == ORT and not scope.packages:
        return [entry for entry in builds if not _is_optional(entry, policy)]
    return builds


def _is_optional(entry: Entry, policy: Policy) -> bool:
    package = policy.package_on(entry.channel, entry.package, entry.release)
    return package is not None and package.optional


def builds_in_reports(reports: Sequence[Report], scope: MatrixScope) -> list[Entry]:
    """A later report replaces what an earlier one says of a build."""
    policy = load_policy()
    entries = {}
    for report in reports:
        read = catalogue_of(report, policy)
        pythons = {wheels.key: wheels.pythons for wheels in read.wheels}
        for entry in read.builds:
            # A file that does not say which package it is goes by its name.
            named = replace(entry, package=entry.package or entry.file, pythons=pythons.get(entry.key, entry.pythons))
            entries[named.key] = named
    # A meta package or an assembly is no build, but must show when it is at fault.
    shown = [entry for entry in entries.values() if entry.platform or entry.errors or not entry.complete]
    if scope.product:
        return [entry for entry in shown if entry.product == policy.product_name(scope.product)]
    return shown


def product_of(entries: Sequence[Entry], scope: MatrixScope, policy: Policy) -> str:
    """The one that was asked for, or else the one that all the builds belong to."""
    if scope.product:
        return policy.product_name(scope.product)
    products = {entry.product for entry in entries} & policy.products.keys()
    return products.pop() if len(products) == 1 else ORT


def gaps_in(reports: Sequence[Report]) -> tuple[str, ...]:
    unread, absent = [], []
    for report in reports:
        for problem in report.problems:
            unread.append(f"{problem.subject}: {problem.reason}")
        for each in report.findings:
            if not each.artifact and not each.excused and each.severity != "note":
                absent.append(f"{each.package} {each.version} ({each.channel}): {each.found} ({each.rule})")
    return tuple(dict.fromkeys(unread + absent))


def _matrix(entries: list[Entry], scope: MatrixScope, gaps: tuple[str, ...]) -> Matrix:
    policy = load_policy()
    product = product_of(entries, scope, policy)
    entries = [entry for entry in entries if not scope.packages or package_matches(entry.package, scope.packages)]
    has_cuda = any(entry.gpu for entry in entries)
    gpu = has_cuda and not scope.cpu
    chosen = [entry for entry in within(entries, scope, policy) if entry.gpu == gpu or not entry.platform]
    releases = sorted({entry.release for entry in chosen}, reverse=True)[: scope.last]
    cells = []
    for release in releases:
        cells += _cells_of(release, [entry for entry in chosen if entry.release == release], policy)
    present = [cell.channel for cell in cells]
    columns = dict.fromkeys([*policy.channels, *present])
    return Matrix(
        kind="CUDA" if gpu else "CPU",
        product=product,
        heading=_heading(policy, product, gpu=gpu, has_cuda=has_cuda),
        releases=tuple(_name_of(release) for release in releases),
        channels=tuple(name for name in columns if name in present),
        cells=tuple(cells),
        gaps=gaps,
    )


def _heading(policy: Policy, product: str, *, gpu: bool, has_cuda: bool) -> str:
    kind = "CUDA" if gpu else "CPU"
    title = policy.products[product].title
    if product == ORT:
        return f"{title}'s {kind} packages"
    if has_cuda:
        return f"The {kind} packages of {title}"
    return f"The packages of {title}"


def within(entries: list[Entry], scope: MatrixScope, policy: Policy) -> list[Entry]:
    """The entries of the packages, channels, platforms and releases that were asked for."""
    channels = _channels(scope, {entry.channel for entry in entries}, policy)
    platforms: list[str] = []
    for text in scope.platforms:
        platforms += parse_selector(text)
    selection = Selection(packages=tuple(scope.packages), platforms=tuple(platforms))
    since = Version.of(scope.since).release if scope.since else ()
    chosen = []
    for entry in entries:
        selected = selection.has_package(entry.package) and selection.has_platform([entry.platform])
        if selected and entry.channel in channels and entry.release.release >= since:
            chosen.append(entry)
    return chosen


def _channels(scope: MatrixScope, audited: set[str], policy: Policy) -> set[str]:
    """A report may name a channel that only its own configuration knew."""
    if not scope.channels or "all" in map(str.lower, scope.channels):
        return audited
    return {name if name in audited else policy.channel_name(name) for name in scope.channels}


def _cells_of(release: Version, entries: list[Entry], policy: Policy) -> list[Cell]:
    """The measured builds of a package, and those that are only declared, make a cell each."""
    groups = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: (not entry.measured, entry.key)):
        groups[entry.channel, entry.package, entry.measured].append(entry)
    return [cell_of(_name_of(release), group, policy) for group in groups.values()]


def _name_of(release: Version) -> str:
    return release.text or "no version"
