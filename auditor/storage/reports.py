"""Reads a saved report. What earlier versions stored in another way is brought up to date here, and nowhere else."""

import re
from dataclasses import replace
from pathlib import Path

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Finding, Report
from auditor.analysis.needs import Needs, kernel_library
from auditor.compare.topics import worked_out
from auditor.model.gpu_code import KernelGroups
from auditor.policy import load_policy
from auditor.storage.catalogue import STORED_WITHOUT_GROUPS, lacks_groups, packed_entry
from auditor.storage.documents import load_stored

# Before `demanded` was a field, these rules had it only in the words of `declared`.
_HELD_TO_A_VERSION = ("cuda-major", "cudnn-major", "tensorrt-major", "glibc-floor", "macos-floor", "msvc-runtime")


def load_report(path: str | Path) -> Report:
    """Read what `--format json` wrote."""
    report = load_stored(Report, Path(path), "a JSON report of ort-audit")
    return replace(
        report, artifacts=tuple(map(_artifact, report.artifacts)), findings=tuple(map(_finding, report.findings))
    )


def _artifact(stored: Artifact) -> Artifact:
    builds = tuple(_with_groups(stored, build) for build in stored.builds)
    return worked_out(replace(stored, builds=builds), load_policy())


def _with_groups(artifact: Artifact, build: Needs) -> Needs:
    """The groups of kernels are known for a published file, and where all were alike."""
    if not lacks_groups(build.targets):
        return build
    if packed := packed_entry(artifact.sha256, build.platform):
        return replace(build, targets=replace(build.targets, groups=packed.targets.groups))
    if libraries := artifact.libraries_on(build.platform):
        code = kernel_library(libraries).gpu
        if {*code.cubin_containers.values(), *code.ptx_containers.values()} == {code.containers}:
            groups = (KernelGroups(code.containers, code.cubin, code.ptx),)
            return replace(build, targets=replace(build.targets, groups=groups))
    return replace(build, unread_gpus=STORED_WITHOUT_GROUPS)


def _finding(stored: Finding) -> Finding:
    if stored.rule in _HELD_TO_A_VERSION and not stored.demanded:
        return replace(stored, demanded=tuple(re.findall(r"\d+(?:\.\d+)*", stored.declared)))
    if stored.rule == "gpu-coverage" and stored.severity == "error" and not stored.required:
        named = re.findall(r"sm_\d+", stored.declared)
        return replace(stored, required=tuple(subject for subject in stored.subjects if subject in named))
    return stored
