"""Lists every error, loss and missing artifact over the catalogue's releases, each judged as a published release.

It takes the folder that scripts.refresh_catalogue left, which has each release's report and the indexes' lists.
"""

import argparse
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from auditor import Options, load_report
from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report
from auditor.checks import is_loss
from auditor.checks.formats.defects import only_stops_an_upload
from auditor.compare.entries import Catalogue
from auditor.compare.releases import KnownBuilds
from auditor.model.filenames import parse_file_name
from auditor.model.listing import ListedFile, Listing
from auditor.model.versions import Version
from auditor.pipeline.collected import Collected
from auditor.pipeline.earlier import history_from
from auditor.pipeline.entries import catalogue_of
from auditor.pipeline.judge import audit_of, judge
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.storage.catalogue import load_catalogue

_MISSING = "artifact-missing"
_OF_A_RELEASE = ("regression", "platform-gap", _MISSING)
# By product, channel and version.
_Releases = dict[tuple[str, str, Version], list[Artifact]]


def _releases_in(folder: Path) -> tuple[_Releases, dict[str, list[Finding]]]:
    """Also, by artifact id, the errors that were found as it was read. A report lacks the symbols for that."""
    releases: _Releases = defaultdict(list)
    errors: dict[str, list[Finding]] = defaultdict(list)
    for path in sorted((folder / "reports").glob("*.json")):
        report = load_report(path)
        faults = [each for each in report.findings if each.reaches("error") and not only_stops_an_upload(each.subjects)]
        for artifact in report.artifacts:
            releases[artifact.product, artifact.channel, Version.of(artifact.version)].append(artifact)
            errors[artifact.id] += [each for each in faults if each.artifact == artifact.id]
    return releases, errors


def _wheel_lists(folder: Path) -> dict[str, dict[Version, list[ListedFile]]]:
    """By package key."""
    lists: dict[str, dict[Version, list[ListedFile]]] = {}
    for path in (folder / "lists").glob("*.txt"):
        by_version = lists[package_key(path.stem)] = defaultdict(list)
        for line in path.read_text(encoding="utf-8").splitlines():
            name = parse_file_name(line)
            if name:
                by_version[Version.of(name.version)].append(ListedFile(line))
    return lists


def _listings(
    run: Run, artifacts: list[Artifact], version: Version, wheels: dict[str, dict[Version, list[ListedFile]]]
) -> list[Listing]:
    """PyPI's are whole. On another channel, a package that was not read is not known to be absent."""
    channel = artifacts[0].channel
    if channel != "pypi":
        return [Listing(channel, each.package, version.text, (ListedFile(each.file),)) for each in artifacts]
    packages = run.policy.packages_on(channel, run.product)
    if artifacts[0].package not in packages:
        # Only --package brings it into an audit, and then nothing else is asked for.
        packages = (artifacts[0].package,)
    return [
        Listing(channel, package, version.text, tuple(wheels[package_key(package)][version]))
        for package in packages
        if package_key(package) in wheels
    ]


def _judged(run: Run, artifacts: list[Artifact], listings: list[Listing], read: Catalogue) -> Report:
    """The packed catalogue keeps some topics for its newest releases alone, so `read` comes first."""
    collected = Collected(artifacts=artifacts, listings=listings)
    sources = [KnownBuilds("scan", read), KnownBuilds("catalogue", load_catalogue())]
    history = history_from(run, artifacts, sources, is_whole=True)
    return judge(run, "", collected, replace(audit_of(run, collected, history), published=True))


def _line(finding: Finding) -> str:
    place = f"{finding.package.rpartition(':')[2]} {finding.version} {finding.platform}".strip()
    kind = f"{finding.severity}[{finding.rule}]"
    return f"{finding.channel:6}{kind:27}{place}: {finding.found} ({finding.declared}; {finding.source})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    (releases, own_errors), wheels = _releases_in(folder), _wheel_lists(folder)
    counts: Counter[str] = Counter()
    read = Catalogue(builds=())
    passing = 0
    with Run(Options(cache=False)) as whole_run:
        for product, channel, version in sorted(releases):
            run, artifacts = whole_run.for_product(product), releases[product, channel, version]
            report = _judged(run, artifacts, _listings(run, artifacts, version, wheels), read)
            read = read.updated(catalogue_of(report, run.policy))
            findings = [each for each in report.findings if each.rule in _OF_A_RELEASE]
            findings += [each for file in artifacts for each in own_errors[file.id] if each.rule not in _OF_A_RELEASE]
            findings = [each for each in findings if is_loss(each) or each.reaches("error") or each.rule == _MISSING]
            passing += not any(each.reaches("error") for each in findings)
            for finding in findings:
                counts[f"{finding.severity}[{finding.rule}]"] += 1
                print(_line(finding))
    totals = ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items()))
    print(f"{len(releases)} releases, of which {passing} pass: {totals}")


if __name__ == "__main__":
    main()
