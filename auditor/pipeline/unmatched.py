"""A flag that names something which is not there must not pass for an audit of it. An idle waiver gets a notice."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report, verdict_of
from auditor.analysis.selection import Selection, parse_python
from auditor.model.facts import Problem
from auditor.model.platforms import parse_selector
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.settings.waivers import waiver_notices


def with_unmatched_flags(run: Run, report: Report, channels: Sequence[str] = ()) -> Report:
    """Each of `channels` must have got a file too."""
    report = replace(report, notices=(*report.notices, *idle_waivers(run, report.findings, report.artifacts)))
    # What was not read may be what the flag names, and the report is no pass as it stands.
    broken = [each for each in report.findings if each.is_broken_file]
    if report.problems or any(each.reaches(report.fail_on) for each in broken):
        return report
    problems = tuple(unmatched_flags(run, report.artifacts, channels))
    return replace(report, problems=problems, verdict=verdict_of(report.findings, problems, report.fail_on))


def idle_waivers(run: Run, findings: Sequence[Finding], artifacts: Iterable[Artifact]) -> list[str]:
    files = {artifact.id: artifact.file for artifact in artifacts}
    return list(dict.fromkeys(waiver_notices(findings, run.options.config.waivers, files, run.today, run.policy)))


def unmatched_flags(run: Run, artifacts: Sequence[Artifact], channels: Sequence[str] = ()) -> list[Problem]:
    flags = []
    for channel in channels:
        if not any(artifact.channel == channel for artifact in artifacts):
            flags.append(f"--channel {channel}")
    for package in run.selection.packages:
        only = Selection(packages=(package,))
        if not any(only.has_package(artifact.package, artifact.meta_package) for artifact in artifacts):
            flags.append(f"--package {package}")
    platforms = [build.platform for artifact in artifacts for build in artifact.builds if build.platform]
    for platform in run.options.platforms:
        if not platforms or not Selection(platforms=parse_selector(platform)).has_platform(platforms):
            flags.append(f"--platform {platform}")
    # A wheel that names no single Python, such as an abi3 one, may serve any.
    pythons = {artifact.python for artifact in artifacts if artifact.manifest.kind == "wheel"}
    for python in run.options.pythons:
        if not pythons & {parse_python(python), ""}:
            flags.append(f"--python {python}")
    if run.product != ORT and not any(artifact.product == run.product for artifact in artifacts):
        flags.append(f"--product {run.product}")
    return [Problem(flag, "it matches nothing that was audited") for flag in flags]
