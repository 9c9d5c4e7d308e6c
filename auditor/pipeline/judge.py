"""Runs the rules. The one place where findings are filtered and the verdict is set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from auditor.analysis.artifacts import Artifact
from auditor.analysis.faults import Severity
from auditor.analysis.findings import SEVERITIES, Finding, Report, Skipped, fingerprint, verdict_of
from auditor.analysis.selection import Selection, parse_python
from auditor.checks import RULES, find_rule, is_loss
from auditor.checks.base import OVER_LIMIT, QUICK, QUICK_BUT_REQUIRED, Audit, Fault, Rule, Skip, Unchecked
from auditor.compare.ort import is_product
from auditor.compare.releases import History, KnownBuilds
from auditor.model.facts import Problem
from auditor.model.platforms import parse_selector
from auditor.model.versions import parse_all
from auditor.pipeline.collected import NOT_SELECTED, Collected
from auditor.pipeline.run import Run
from auditor.policy.channels import ORT
from auditor.policy.declarations import package_key
from auditor.prose import counted
from auditor.settings.baseline import apply_baseline
from auditor.settings.dropped import apply_dropped, idle_rows
from auditor.settings.waivers import apply_waivers, waiver_notices
from auditor.storage.catalogue import load_catalogue

_RULE_ORDER = {rule.id: index for index, rule in enumerate(RULES)}


def audit_of(run: Run, collected: Collected, previous: History | None) -> Audit:
    requirements = run.options.config.require
    for name in dict.fromkeys([*run.selection.channels, *(each.channel for each in collected.artifacts)]):
        if name:
            requirements = requirements.also_on(name, run.policy.channels[name])
    return Audit(
        policy=run.policy,
        artifacts=tuple(collected.artifacts),
        listings=tuple(collected.listings),
        broken=tuple(collected.broken),
        product=run.product,
        release=run.release,
        commit=run.commit,
        today=run.today,
        selection=run.selection,
        requirements=requirements,
        self_built=run.options.self_built,
        previous=previous,
        known=[KnownBuilds("catalogue", load_catalogue())] if any(map(is_product, collected.artifacts)) else [],
    )


def judge(run: Run, title: str, collected: Collected, audit: Audit) -> Report:
    options = run.options
    findings, skipped = _run_rules(run, audit)
    # Rules see whole packages; --platform only narrows what is reported.
    artifacts = _selected_artifacts(run, collected)
    files = {artifact.id: artifact.file for artifact in artifacts}
    findings = [finding for finding in findings if _is_selected(run, finding, files)]
    findings = apply_dropped(findings, artifacts, run.policy)
    compared_with: tuple[str, ...] = ()
    if audit.previous:
        findings = _marked_against(findings, artifacts, audit.previous)
        compared_with = audit.previous.compared_with(artifacts, run.policy)

    findings = apply_waivers(findings, options.config.waivers, files, run.today, run.policy)
    if options.baseline:
        findings = apply_baseline(findings, options.baseline)
    findings.sort(key=_place_in_report)
    problems = _problems(run, title, collected, artifacts) + _required_but_unread(run, skipped)
    return Report(
        title=title,
        verdict=verdict_of(tuple(findings), problems, options.fail_on),
        fail_on=options.fail_on,
        artifacts=tuple(sorted(artifacts, key=lambda artifact: artifact.id)),
        findings=tuple(findings),
        problems=tuple(sorted(problems, key=lambda problem: (problem.subject, problem.reason))),
        skipped=tuple(sorted({*collected.skipped, *skipped})),
        notices=tuple(dict.fromkeys(collected.notices + _quick_notices(artifacts))),
        listings=tuple(collected.listings),
        compared_with=compared_with,
        trials=audit.trials,
        interrupted=run.stop.is_set(),
    )


def _run_rules(run: Run, audit: Audit) -> tuple[list[Finding], list[Skipped]]:
    severities = run.options.config.rule_severities()
    findings, skipped = [], []
    for rule in RULES:
        for outcome in rule.run(audit):
            if isinstance(outcome, Skip):
                unchecked = isinstance(outcome, Unchecked)
                skipped.append(Skipped(rule.id, outcome.reason, unchecked=unchecked, code=outcome.code))
            else:
                findings.append(_finding(rule, outcome, severities.get(rule.id), run.options.config.TABLE_PREFIX))
    return findings, skipped


def _finding(rule: Rule, fault: Fault, configured: Severity | None, table_prefix: str) -> Finding:
    about, library = fault.about, fault.library
    artifact_id, member, platform = "", fault.member, fault.platform
    if library:
        member = library.path
    if isinstance(about, Artifact):
        artifact_id = about.id
        if library:
            platform = about.platform_of(library)
    severity = fault.severity or rule.severity
    # A difference that was declared stays a note, whatever level the rule is given.
    if configured and severity != "note":
        severity = configured
    identity = [rule.id, about.channel, package_key(about.package), about.version, platform, member]
    if fault.one_of_several:
        identity += fault.subjects
    return Finding(
        rule=rule.id,
        severity=severity,
        artifact=artifact_id,
        channel=about.channel,
        package=about.package,
        version=about.version,
        platform=platform,
        member=str(member),
        declared=fault.declared,
        source=fault.source,
        found=fault.found,
        evidence=fault.evidence,
        output=fault.output,
        message=fault.message,
        subjects=tuple(map(str, fault.subjects)),
        required=tuple(map(str, fault.required)),
        demanded=fault.demanded,
        declare=fault.declare.replace("[[", f"[[{table_prefix}", 1) if severity != "note" else "",
        fingerprint=fingerprint(*identity),
    )


def _selected_artifacts(run: Run, collected: Collected) -> list[Artifact]:
    """Each with only the builds for --platform. One that was read in part may hold more builds than it shows."""
    selected = []
    for artifact in collected.artifacts:
        builds = tuple(build for build in artifact.builds if run.selection.has_platform([build.platform]))
        if builds or not artifact.builds or not artifact.complete:
            selected.append(replace(artifact, builds=builds))
        else:
            collected.skip(artifact.file, NOT_SELECTED)
    return selected


def _is_selected(run: Run, finding: Finding, files: dict[str, str]) -> bool:
    if finding.artifact and finding.artifact not in files:
        return False
    return run.selection.has_platform([finding.platform])


def _marked_against(findings: list[Finding], artifacts: list[Artifact], history: History) -> list[Finding]:
    """Tells the warnings that the last release had too from those that it did not."""
    by_id = {artifact.id: artifact for artifact in artifacts}
    marked = []
    for finding in findings:
        if finding.severity == "warning" and finding.artifact in by_id and not is_loss(finding):
            finding = history.marked(finding, by_id[finding.artifact])
        marked.append(finding)
    return marked


def _place_in_report(finding: Finding) -> tuple[bool, int, int, str, str, str]:
    severity = SEVERITIES.index(finding.severity)
    return finding.excused, severity, _RULE_ORDER[finding.rule], finding.artifact, finding.platform, finding.member


def _problems(run: Run, title: str, collected: Collected, artifacts: list[Artifact]) -> tuple[Problem, ...]:
    """A run that was interrupted, or that read nothing, never passes."""
    if collected.problems:
        return tuple(dict.fromkeys(collected.problems))
    if run.stop.is_set():
        return (Problem(title, "interrupted"),)
    if artifacts or collected.broken:
        return ()
    if run.selection.packages or run.selection.platforms or run.selection.pythons:
        return (Problem(title, "nothing was found to audit within --package, --platform and --python"),)
    return (Problem(title, "nothing was found to audit"),)


def _required_but_unread(run: Run, skipped: list[Skipped]) -> tuple[Problem, ...]:
    """--quick cannot pass for what the configuration requires, or has made an error. No run passes past a limit."""
    severities = run.options.config.rule_severities()
    problems = []
    for skip in dict.fromkeys(skipped):
        if skip.code == QUICK_BUT_REQUIRED or (skip.code == QUICK and severities.get(skip.rule) == "error"):
            problems.append(Problem(skip.rule, f"{skip.reason}, and the configuration requires it; leave out --quick"))
        elif skip.code == OVER_LIMIT:
            problems.append(Problem(skip.rule, skip.reason, over_limit=True))
    return tuple(problems)


def _quick_notices(artifacts: list[Artifact]) -> list[str]:
    quick = [artifact for artifact in artifacts if artifact.quick]
    if not quick:
        return []
    unchecked = (
        "the digest, members that no rule reads, the GPU code of large libraries, "
        "and the signature and version of large DLLs"
    )
    return [f"--quick read {counted(len(quick), 'file')} in part. Left unchecked: {unchecked}"]


def with_unmatched_flags(run: Run, report: Report, channels: Sequence[str] = ()) -> Report:
    """A flag that names what is not there must not pass for an audit of it. Each of `channels` needs a file too."""
    notices = idle_waivers(run, report.findings, report.artifacts)
    notices += idle_rows(report.findings, report.artifacts, run.policy)
    if run.release in parse_all(run.policy.partial):
        notices.append(f"{run.release} is declared partial, so no package, platform or Python counts as missing")
    report = replace(report, notices=(*report.notices, *notices))
    # What was not read may be what the flag names, and the report is no pass as it stands.
    broken = [each for each in report.findings if each.is_broken_file]
    if report.problems or any(each.reaches(report.fail_on) for each in broken):
        return report
    problems = tuple(unmatched_flags(run, report.artifacts, channels))
    return replace(report, problems=problems, verdict=verdict_of(report.findings, problems, report.fail_on))


def idle_waivers(run: Run, findings: Sequence[Finding], artifacts: Iterable[Artifact]) -> list[str]:
    files = {artifact.id: artifact.file for artifact in artifacts}
    waivers = run.options.config.waivers
    judged = [each for each in waivers if run.options.run or not find_rule(each.rule).traits.needs_running]
    return list(dict.fromkeys(waiver_notices(findings, judged, files, run.today, run.policy)))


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
