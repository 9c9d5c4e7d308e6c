"""From the two arguments to two reports."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.api import audit, check
from auditor.errors import Cancelled, UsageError
from auditor.model.facts import Problem
from auditor.model.filenames import named_like_package, parse_file_name
from auditor.model.versions import Version
from auditor.policy import Policy
from auditor.policy.channels import ORT
from auditor.progress import Progress
from auditor.records import record
from auditor.settings.options import Options
from auditor.storage.documents import is_json
from auditor.storage.reports import load_report

Source = Literal["version", "file", "folder", "report"]


@record
class Side:
    source: Source
    report: Report


def read_sides(old: str, new: str, options: Options, progress: Progress | None = None) -> tuple[Side, Side]:
    """What is on disk is read first: a typo then costs no download, and it tells what to fetch of a version."""
    sources = {text: _source_of(text) for text in (old, new)}
    sides: dict[str, Side] = {}
    on_disk = None
    for text, source in sources.items():
        if source != "version":
            on_disk = sides[text] = Side(source, _local(text, source, options, progress))
    for text, source in sources.items():
        if source == "version":
            sides[text] = Side(source, _finished(_published(text, options, on_disk, progress)))
    return _with_broken_as_unread(sides[old]), _with_broken_as_unread(sides[new])


def _with_broken_as_unread(side: Side) -> Side:
    """To an audit, a published package that is corrupt is a finding. Here it is a gap: what it held is not known."""
    problems = list(side.report.problems)
    for finding in side.report.findings:
        if finding.is_broken_file and parse_file_name(finding.member):
            problems.append(Problem(finding.member, finding.found, finding.channel))
    return replace(side, report=replace(side.report, problems=tuple(problems)))


def of_product(side: Side, product: str, policy: Policy) -> Side:
    """Files and reports can hold several products. Unless one other than ORT is named, all are compared."""
    if product == ORT:
        return side
    kept = tuple(artifact for artifact in side.report.artifacts if _product_of(artifact, policy) == product)
    return replace(side, report=replace(side.report, artifacts=kept))


def _product_of(artifact: Artifact, policy: Policy) -> str:
    """A self-built file names none."""
    package = policy.package_on(artifact.channel, artifact.package, artifact.release)
    return artifact.product or (package.product if package else "")


def _source_of(text: str) -> Source:
    path = Path(text).expanduser()
    is_release = text.strip().lower() == "latest" or Version.parse(text) is not None
    if text and path.is_dir():
        if is_release:
            raise UsageError(f"'{text}' is both a version and a folder; write ./{text} or {_respelled(text)}")
        return "folder"
    if path.is_file():
        return "report" if is_json(path) else "file"
    if is_release and not is_json(path) and not named_like_package(text):
        return "version"
    raise UsageError(f"'{text}' is not a version, nor a file or folder that exists")


def _respelled(version: str) -> str:
    """Another way to name the same release."""
    if version.isalpha():
        return "its number"
    if version.startswith(("v", "V")):
        return version[1:]
    return f"v{version}"


def _finished(report: Report) -> Report:
    if report.interrupted:
        raise Cancelled("interrupted")
    return report


def _local(path: str, source: Source, options: Options, progress: Progress | None) -> Report:
    if source == "report":
        return load_report(Path(path).expanduser())
    destinations = [name for name in options.channels if name.strip().lower() != "all"]
    return _finished(check(path, replace(options, channels=destinations), progress))


def _published(version: str, options: Options, on_disk: Side | None, progress: Progress | None) -> Report:
    """When a version is compared with files, only the channels and packages of those files are fetched."""
    if on_disk is None:
        return audit(version, options, progress)
    held = [artifact for artifact in on_disk.report.artifacts if artifact.channel]
    products = {artifact.product for artifact in held} - {""}
    if options.product == ORT and len(products) == 1:
        options = replace(options, product=products.pop())
    # A version belongs to one product. A package that is not known goes with it.
    held = [artifact for artifact in held if artifact.product in (options.product, "")]
    if not held:
        return audit(version, options, progress)
    options = replace(
        options,
        channels=options.channels or sorted({artifact.channel for artifact in held}),
        packages=options.packages or _packages_like(held),
    )
    if on_disk.source != "file":
        return audit(version, options, progress)
    file = held[0]
    options = replace(options, platforms=options.platforms or file.platforms)
    if file.python and not options.pythons:
        report = audit(version, replace(options, pythons=[file.python]), progress)
        only_other_pythons = not report.artifacts and any(listing.files for listing in report.listings)
        if report.interrupted or not only_other_pythons:
            return report
    return audit(version, options, progress)


def _packages_like(artifacts: list[Artifact]) -> list[str]:
    """GitHub's archives have changed their names, and NuGet's natives have moved to the parts of a meta package."""
    if any(each.manifest.kind == "archive" for each in artifacts):
        return []
    return sorted({each.meta_package for each in artifacts})
