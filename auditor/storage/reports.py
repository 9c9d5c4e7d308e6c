"""Reads a saved report."""

from dataclasses import replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.analysis.needs import Build, kernel_library
from auditor.model.library import KernelGroups
from auditor.storage.catalogue import packed_entry
from auditor.storage.documents import load_stored


def load_report(path: str | Path) -> Report:
    """Read what `--format json` wrote."""
    report = load_stored(Report, Path(path), "a JSON report of ort-audit")
    artifacts = []
    for artifact in report.artifacts:
        artifacts.append(replace(artifact, builds=tuple(_with_groups(artifact, build) for build in artifact.builds)))
    return replace(report, artifacts=tuple(artifacts))


def _with_groups(artifact: Artifact, build: Build) -> Build:
    """Version 0.1.0 stored no groups of kernels. They are known for a published file, and where all were alike."""
    if not build.targets.lacks_groups:
        return build
    groups: tuple[KernelGroups, ...] = ()
    libraries = [library for library in artifact.libraries if artifact.platform_of(library) == build.platform]
    if packed := packed_entry(artifact.sha256, build.platform):
        groups = packed.targets.groups
    elif libraries:
        code = kernel_library(libraries).gpu
        if {*code.cubin_containers.values(), *code.ptx_containers.values()} == {code.containers}:
            groups = (KernelGroups(code.containers, code.cubin, code.ptx),)
    return replace(build, targets=replace(build.targets, groups=groups))
