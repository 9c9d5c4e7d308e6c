"""What --run did with each package."""

from typing import Literal

from auditor.records import record


@record(kw_only=True)
class TrialStep:
    # Such as "install" or "import". It does not change with the version.
    action: str
    # What it was done to, or how: "onnxruntime.backend", "on the module path".
    subject: str = ""
    outcome: Literal["passed", "failed", "left-out"]
    # How it failed, or why it was left out.
    reason: str = ""
    # Of a failed step: the tool's last lines, and what doctor makes of them.
    output: tuple[str, ...] = ()
    cause: str = ""

    @property
    def name(self) -> str:
        return f"{self.action} {self.subject}".strip()


@record(kw_only=True)
class Trial:
    """One package with one tool. A wheel has a trial for each Python that it fits."""

    # An artifact's id.
    artifact: str
    # This machine's.
    platform: str
    # Such as "Python 3.12.1".
    tool: str = ""
    steps: tuple[TrialStep, ...] = ()
    # Why it has no steps. Empty for a trial that ran.
    not_run: str = ""

    @property
    def file(self) -> str:
        return self.artifact.partition(":")[2]
