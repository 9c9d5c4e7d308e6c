"""The audit of a published release."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from auditor.analysis.dependencies import ort_dependencies
from auditor.analysis.findings import Report
from auditor.analysis.trials import Trial
from auditor.checks import traits_of
from auditor.checks.base import Audit, Recorded
from auditor.compare.ort import ort_requirements
from auditor.errors import AuditError
from auditor.model.facts import Problem
from auditor.model.versions import Version
from auditor.pipeline.collected import Collected
from auditor.pipeline.earlier import gather_earlier, validate_against
from auditor.pipeline.gather import gather
from auditor.pipeline.judge import audit_of, judge
from auditor.pipeline.plan import make_plan
from auditor.pipeline.requests import requests_for
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.prose import listed

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 30.0


def audit_published(
    run: Run,
    version: str,
    recorded: tuple[Recorded, ...] | None = None,
    earlier: Sequence[Report] | None = None,
    try_out: Callable[[Run, Collected], tuple[Trial, ...]] | None = None,
) -> Report:
    """With `earlier`, the release is compared with those reports alone. `try_out` is called once the wait is over."""
    validate_against(run)
    deadline = time.monotonic() + run.options.wait_minutes * 60
    pause = _FIRST_PAUSE_SECONDS
    while True:
        requests, problems = requests_for(run, version)
        plan = make_plan(run, requests)
        plan.collected.problems += problems
        for request in requests:
            for withdrawn in request.passed_over:
                plan.collected.notices.append(f"{withdrawn} is withdrawn on {request.channel}, and was passed over")
        pending = plan.pending + [problem.subject for problem in problems]
        if not pending or _wait_is_over(run, deadline):
            if run.options.wait_minutes and not plan.collected.problems:
                plan.collected.problems += [Problem(each, "still not there when the wait ended") for each in pending]
            title = listed(request.version for request in requests) or version
            collected = gather(run, plan)
            audit = _audit_of(run, collected, recorded, earlier)
            report = judge(run, title, collected, audit)
            pending = _awaited(report)
            if not pending or _wait_is_over(run, deadline):
                if try_out:
                    return judge(run, title, collected, replace(audit, trials=try_out(run, collected)))
                return report
        left = max(deadline - time.monotonic(), 0)
        run.progress.notice(f"waiting for {listed(pending, 3)} ({left / 60:.1f} minutes left)")
        run.sleep(min(pause, left))
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        run.forget_listings()


def _wait_is_over(run: Run, deadline: float) -> bool:
    return time.monotonic() >= deadline or run.stop.is_set()


def _awaited(report: Report) -> list[str]:
    on_wheel = {artifact.id for artifact in report.artifacts if artifact.manifest.kind == "wheel"}
    findings = (each for each in report.findings if not each.excused and each.artifact not in on_wheel)
    return [finding.declared for finding in findings if traits_of(finding.rule).worth_waiting]


def _audit_of(
    run: Run, collected: Collected, recorded: tuple[Recorded, ...] | None, earlier: Sequence[Report] | None
) -> Audit:
    versions = _dependency_versions(run, collected)
    history = gather_earlier(run, collected, published=True, earlier=earlier)
    return replace(audit_of(run, collected, history), published=True, dependency_versions=versions, recorded=recorded)


def _dependency_versions(run: Run, collected: Collected) -> dict[tuple[str, str], tuple[Version, ...]]:
    """By channel and package key: the versions of ORT's packages that the artifacts depend on."""
    needed = set()
    for artifact in collected.artifacts:
        if artifact.protocol == "github":
            continue
        for dependency in [*ort_dependencies(artifact.manifest), *ort_requirements(artifact, run.policy)]:
            needed.add((artifact.channel, dependency.name))

    def ask(question: tuple[str, str]) -> list[Version]:
        channel, name = question
        return run.fetcher(channel).versions(name)

    questions = sorted(needed)
    versions = {}
    for (channel, name), answer in zip(questions, run.each(ask, questions, jobs=8), strict=True):
        if isinstance(answer, AuditError):
            collected.problems.append(Problem(f"{name} ({channel})", f"the channel did not answer: {answer}", channel))
        else:
            versions[channel, package_key(name)] = tuple(answer)
    return versions
