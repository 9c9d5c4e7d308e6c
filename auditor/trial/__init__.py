"""--run: install each package with its real client, and run a model. See docs/running.md.

This is the only part of ort-audit that runs a package's code.
"""

import hashlib
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from auditor.analysis.artifacts import Artifact
from auditor.analysis.dependencies import companions_of
from auditor.analysis.trials import Trial, TrialStep
from auditor.doctor.host import Host, this_host
from auditor.errors import AuditError, describe
from auditor.fetchers import RemoteFile
from auditor.fetchers.http.transfer import download
from auditor.model.facts import Problem
from auditor.model.platforms import selects
from auditor.model.versions import numbers
from auditor.pipeline.collected import Collected
from auditor.pipeline.run import Run
from auditor.policy.declarations import package_key
from auditor.trial import archive, jar, npm, nupkg, wheel
from auditor.trial.bench import Bench, Copy, Hindered, NotRun, Tool, TrialOver, has_core, is_ort


class _Driver(Protocol):
    def find_tools(self) -> list[Tool]:
        """Raises NotRun if there is none."""

    def unfit(self, artifact: Artifact, tool: Tool) -> str:
        """Why this tool cannot try the package, if it cannot."""

    def file_name(self, artifact: Artifact) -> str:
        """As its client expects it, whatever the download was called."""

    def try_out(self, bench: Bench) -> None: ...


_DRIVERS: dict[str, _Driver] = {"wheel": wheel, "npm": npm, "jar": jar, "nupkg": nupkg, "archive": archive}


def try_packages(run: Run, collected: Collected) -> tuple[Trial, ...]:
    """One at a time, so that none takes from another's time. What hinders a trial is added to the problems."""
    runner = _Runner(run, collected)
    trials: list[Trial] = []
    for artifact in sorted(collected.artifacts, key=lambda each: each.id):
        try:
            if not run.stop.is_set():
                trials.extend(runner.trials_of(artifact))
        except KeyboardInterrupt:
            run.stop.set()
        if run.stop.is_set():
            trials.append(runner.not_run(artifact, "interrupted"))
    if trials and not run.stop.is_set() and not runner.hindered and all(trial.not_run for trial in trials):
        collected.problems.append(Problem("--run", "none of the packages could be run on this machine"))
    return tuple(trials)


class _Runner:
    def __init__(self, run: Run, collected: Collected) -> None:
        self._run, self._collected = run, collected
        self._host: Host = this_host(run.policy)
        self._tools: Callable[[str], list[Tool]] = cache(lambda kind: _DRIVERS[kind].find_tools())
        self._copies = run.temporary_folder().resolve()
        self.hindered = False

    def trials_of(self, artifact: Artifact) -> Iterator[Trial]:
        try:
            tools = self._tools_for(artifact)
        except NotRun as reason:
            yield self.not_run(artifact, str(reason))
            return
        for tool in tools:
            self._run.progress.notice(f"running {artifact.file} with {tool.name}")
            with tempfile.TemporaryDirectory(prefix="ort-audit-", ignore_cleanup_errors=True) as folder:
                trial = self._trial(artifact, tool, Path(folder).resolve())
            yield trial

    def not_run(self, artifact: Artifact, reason: str, tool: str = "") -> Trial:
        return Trial(artifact=artifact.id, platform=self._host.platform, tool=tool, not_run=reason)

    def _tools_for(self, artifact: Artifact) -> list[Tool]:
        kind = artifact.manifest.kind
        if reason := self._not_for_this_machine(artifact):
            raise NotRun(reason)
        if kind not in _DRIVERS or not artifact.sha256:
            raise NotRun("there is no trial for this kind of file")
        reasons = {tool: _DRIVERS[kind].unfit(artifact, tool) for tool in self._tools(kind)}
        if all(reasons.values()):
            raise NotRun(next(iter(reasons.values())))
        return [tool for tool, reason in reasons.items() if not reason]

    def _not_for_this_machine(self, artifact: Artifact) -> str:
        host = self._host
        if reason := host.policy.trials.elsewhere.get(package_key(artifact.package)):
            return reason
        platforms = artifact.platforms or [build.platform for build in artifact.builds if build.platform]
        if platforms and not any(selects(host.platform, platform) for platform in platforms):
            return "another platform"
        if not self._run.selection.has_platform([host.platform]):
            return "--platform leaves this machine out"
        # Whether those floors are as declared is for the rules to say.
        for build in (each for each in artifact.builds if each.platform == host.platform):
            for name, needed, here in (
                ("glibc", build.least_glibc, host.glibc),
                ("macOS", build.least_macos, host.macos),
            ):
                if here and numbers(needed) > numbers(here):
                    return f"it needs {name} {needed}, and this machine has {here}"
        return ""

    def _trial(self, artifact: Artifact, tool: Tool, folder: Path) -> Trial:
        try:
            if sys.platform == "linux" and os.statvfs(folder).f_flag & os.ST_NOEXEC:
                raise Hindered("the temporary folder is mounted noexec; set TMPDIR to another")
            others = [self._copy(each) for each in self._installed_with(artifact, tool)]
            bench = Bench(folder, self._host, tool, self._copy(artifact), others)
        except (AuditError, OSError) as error:
            return self.not_run(artifact, self._hinder(artifact, error), tool.name)
        try:
            with suppress(TrialOver):
                _DRIVERS[artifact.manifest.kind].try_out(bench)
        except NotRun as error:
            return self.not_run(artifact, str(error), tool.name)
        except (AuditError, OSError) as error:
            reason = self._hinder(artifact, error)
            if not any(step.outcome == "failed" for step in bench.steps):
                return self.not_run(artifact, reason, tool.name)
        if any(step.outcome == "failed" for step in bench.steps):
            # A waiver of the failure must not make the rest look tried.
            bench.steps.append(TrialStep(action="any other step", outcome="left-out", reason="an earlier one failed"))
        if all(step.outcome == "left-out" for step in bench.steps):
            return self.not_run(artifact, "".join(step.reason for step in bench.steps[:1]) or "nothing in it runs")
        return Trial(artifact=artifact.id, platform=self._host.platform, tool=tool.name, steps=tuple(bench.steps))

    def _hinder(self, artifact: Artifact, error: Exception) -> str:
        self.hindered = True
        self._collected.problems.append(Problem(artifact.file, f"--run: {describe(error)}", artifact.channel))
        return "see its problem"

    def _installed_with(self, artifact: Artifact, tool: Tool) -> list[Artifact]:
        """What it depends on and, if it runs on ORT, one ORT: two would overwrite each other."""
        driver = _DRIVERS[artifact.manifest.kind]
        given = [
            each
            for each in self._collected.artifacts
            if each.manifest.kind == artifact.manifest.kind and each.sha256 and not driver.unfit(each, tool)
        ]
        # The builds for two CUDA majors have one name, and go to different channels.
        given.sort(key=lambda each: (each.channel != artifact.channel, each.cuda_package, each.id))
        if artifact.manifest.kind == "wheel":
            given = [each for each in given if not self._not_for_this_machine(each)]
        together = list(companions_of(artifact, given, self._host.policy).given)
        depends_on_ort = any(
            self._host.policy.package(artifact.protocol, each.name, None) for each in artifact.manifest.dependencies
        )
        if artifact.row and not has_core(artifact) and not depends_on_ort and artifact.manifest.kind != "npm":
            cores = [each for each in given if has_core(each) and not self._not_for_this_machine(each)]
            if is_ort(artifact):
                cores = [each for each in cores if each.version == artifact.version]
            for core in cores[:1]:
                together += [core, *companions_of(core, given, self._host.policy).given]
        by_name = {package_key(each.package): each for each in reversed(together)}
        return [each for name, each in by_name.items() if name != package_key(artifact.package)]

    def _copy(self, artifact: Artifact) -> Copy:
        """The very bytes that were audited. An earlier trial may have changed its copy, so each is checked."""
        name = _DRIVERS[artifact.manifest.kind].file_name(artifact)
        if not re.fullmatch(r"\w[\w.+!-]{0,250}", name, re.ASCII):
            raise Hindered("its name or version is not one that a client takes")
        copy = self._copies / artifact.sha256[:16] / name
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            origin, part = self._collected.origins[artifact.id], self._copies / "part"
            if isinstance(origin, RemoteFile) and isinstance(origin.location, str):
                with part.open("w+b") as file:
                    download(self._run.http, origin, file, lambda count: None)
            else:
                shutil.copyfile(origin.location if isinstance(origin, RemoteFile) else origin, part)
            part.rename(copy)
        with copy.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != artifact.sha256:
                raise Hindered(f"{artifact.file} has changed since it was read")
        return Copy(artifact, copy)
