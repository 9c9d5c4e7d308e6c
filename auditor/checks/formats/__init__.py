"""What the rules know of one package format: one module for each, and `defects` for what the extractors find."""

from auditor.analysis.artifacts import Artifact
from auditor.checks.base import Fault
from auditor.model.platforms import folder_platform

# The roles of the files in each folder.
Roles = dict[str, set[str]]


def binding_fault(artifact: Artifact, folder: str, wanted: str, found: str, harm: str) -> Fault:
    platforms = folder_platform(f"{folder}/") or artifact.platforms
    return Fault(
        artifact,
        member=folder,
        platform=platforms[0] if platforms else "",
        declared=wanted,
        source="where the loader looks",
        found=found,
        message=f"On this platform {harm} Package the binding where the loader looks.",
        subjects=("binding",),
    )
