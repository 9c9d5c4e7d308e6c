from collections import defaultdict

from auditor.analysis.trials import TrialStep
from auditor.checks.base import Audit, Fault, Outcomes, Rule, Skip, Traits
from auditor.prose import listed

_MESSAGE = "A new user of this package meets this."


def _check(audit: Audit) -> Outcomes:
    if not audit.trials:
        yield Skip("only --run installs and runs a package")
    artifacts = {artifact.id: artifact for artifact in audit.artifacts}
    # A wheel that fails one step with several Pythons has one fault.
    failures: dict[tuple[str, str, str], dict[str, TrialStep]] = defaultdict(dict)
    for trial in audit.trials:
        for step in trial.steps:
            if step.outcome == "failed":
                failures[trial.artifact, trial.platform, step.name][trial.tool] = step
    for (artifact, platform, name), by_tool in failures.items():
        step = next(iter(by_tool.values()))
        yield Fault(
            artifacts[artifact],
            member=f"({name})",
            platform=platform,
            declared=f"a user can {name}",
            found=step.reason,
            evidence=f"with {listed(by_tool)}",
            output=step.output,
            message=f"{_MESSAGE} {step.cause}".strip(),
            # A baseline with one kind of failure must not excuse a crash.
            subjects=(step.reason,),
        )


RULE = Rule(
    id="run-failed",
    severity="error",
    summary="a package fails when it is installed and run",
    checks="Only with --run. Installs each package that this machine can run with its real client, in a fresh folder. "
    "It then loads each library, runs a small model, and expects an error for a bad one.",
    why="Reading cannot see an initialiser that aborts, code that calls what is not there, or a build file that no "
    "project can use.",
    example="The wheels of 1.16.0 raise ValueError for InferenceSession(model). The arm64 core of 1.21.0 dies of an "
    "illegal instruction on a Raspberry Pi 4.",
    remedy="Mend what the tool's last lines name. If a subpackage needs a module that users install themselves, "
    "declare that under [[trials.undeclared]].",
    run=_check,
    traits=Traits(needs_running=True),
)
