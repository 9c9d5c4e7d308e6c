"""Adds reports and lists of wheels to a catalogue's file."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from auditor import limits
from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.compare.entries import Catalogue, Place, Wheels
from auditor.compare.releases import files_named
from auditor.errors import UsageError, describe
from auditor.model.versions import Version
from auditor.pipeline.entries import catalogue_of
from auditor.policy import Policy, load_policy
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.prose import listed
from auditor.records import record
from auditor.storage.atomic import locked
from auditor.storage.catalogue import load_catalogue, save_catalogue

_WHEEL_NAME = re.compile(r"(?<![\w.+-])[\w.+-]{1,250}\.whl")


@record
class CatalogueUpdate:
    catalogue: Catalogue
    # What the reports held and the catalogue does not take, and why.
    left_out: list[str]


def check_catalogue(path: Path) -> None:
    """Raises UsageError for a file that is there and is no catalogue, before any work is spent on it."""
    if path.exists():
        load_catalogue(path)


def update_catalogue(
    path: Path, reports: Sequence[Report], policy: Policy, withdrawn: Iterable[tuple[str, str, Version]] = ()
) -> list[str]:
    """Add what a scan read, and say what was left out. A new file starts from the packed catalogue."""
    gone = {(channel, package_key(package), version) for channel, package, version in withdrawn}

    def is_withdrawn(place: Place) -> bool:
        return (place.channel, package_key(place.package), place.release) in gone

    with locked(path):
        update = updated(load_catalogue(path if path.exists() else None), reports, [], policy)
        save_catalogue(update.catalogue.where(lambda place: not is_withdrawn(place)), path)
    removed = update.catalogue.where(is_withdrawn)
    names = [f"{place.package} {place.version}" for place in (*removed.builds, *removed.wheels)]
    return update.left_out + ([_notice("the channel has withdrawn it", names)] if names else [])


def update_file(path: Path, reports: Sequence[Report], lists: Iterable[tuple[str, Path]]) -> CatalogueUpdate:
    """A new file holds only what it is given. `lists` pairs a channel with a file that names wheels."""
    policy = load_policy()
    wheels: list[Wheels] = []
    for channel, file in lists:
        wheels += _wheels_in(policy.channel_name(channel), _wheel_list(file), policy)
    with locked(path):
        old = load_catalogue(path) if path.exists() else Catalogue(builds=())
        update = updated(old, reports, wheels, policy)
        save_catalogue(update.catalogue, path)
    return update


def updated(catalogue: Catalogue, reports: Sequence[Report], wheels: list[Wheels], policy: Policy) -> CatalogueUpdate:
    """A later report replaces what an earlier one measured."""
    left_out = defaultdict(list)
    # The builds of which a corrupt file is all that there is. An earlier reading of one no longer holds.
    corrupt: set[Hashable] = set()
    additions = [Catalogue(builds=(), wheels=tuple(wheels))]
    for report in reports:
        taken = []
        for artifact in report.artifacts:
            reason = _why_not_read(artifact) or _why_not(artifact.channel, artifact.package, artifact.release, policy)
            if reason:
                left_out[reason].append(f"{artifact.package or artifact.file} {artifact.version}".strip())
            else:
                taken.append(artifact)
        addition = catalogue_of(_unexcused(report), policy, taken)
        additions.append(addition)
        for finding in report.findings:
            if finding.is_broken_file:
                left_out["it is no sound package"].append(finding.member)
                corrupt.update(row.key for row in files_named(finding.channel, [finding.member], policy))
        corrupt -= {entry.key for entry in addition.builds}
    for addition in additions:
        belonging = addition.where(lambda place: not _why_not(place.channel, place.package, place.release, policy))
        catalogue = catalogue.updated(belonging)
    notices = [_notice(reason, names) for reason, names in left_out.items()]
    return CatalogueUpdate(catalogue.where(lambda place: place.key not in corrupt), notices)


def _notice(reason: str, names: list[str]) -> str:
    return f"left out of the catalogue, as {reason}: {listed(names, 12)}"


def _why_not_read(artifact: Artifact) -> str:
    if artifact.quick:
        return "--quick read only a part"
    if not artifact.complete:
        return "a member could not be read"
    if not artifact.official and not artifact.product:
        return "the audit did not know the package, or took it as self-built"
    return ""


def _why_not(channel: str, name: str, version: Version | None, policy: Policy) -> str:
    """Empty for a stable release of a known package on a known channel."""
    if channel not in policy.channels:
        return "the channel is not known"
    if policy.channels[channel].nightly:
        return "nightly builds expire"
    if version is None or not version.stable:
        return "the version is not a stable release"
    package = policy.package_on(channel, name, version)
    if package is None:
        return "the package is not known"
    if package.product == ORT and not policy.releases.covers(version):
        return f"the catalogue starts at {policy.releases.since}"
    return ""


def _wheel_list(path: Path) -> str:
    try:
        if path.stat().st_size > limits.DOCUMENT_BYTES:
            raise UsageError(f"{path} is over {limits.limit_text(limits.DOCUMENT_BYTES)}")
        text = path.read_text(encoding="utf-8", errors="replace")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {describe(error)}") from error
    if ".whl" not in text:
        raise UsageError(f"{path} names no wheel, or is not UTF-8 text")
    return text


def _unexcused(report: Report) -> Report:
    """A waiver quiets a gate, but the fault still hurts whoever installs the build."""
    findings = tuple(replace(finding, waived=False, in_baseline=False) for finding in report.findings)
    return replace(report, findings=findings)


def _wheels_in(channel: str, text: str, policy: Policy) -> list[Wheels]:
    """Every wheel that a text names: a listing, an index page or pip's verbose log."""
    return files_named(channel, sorted(set(_WHEEL_NAME.findall(text))), policy)
