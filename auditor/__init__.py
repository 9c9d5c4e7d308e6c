"""Holds what ONNX Runtime's packages really import against what was declared. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "api": ("audit", "check", "inspect"),
    "artifacts": ("Artifact",),
    "config": ("Config", "load_config"),
    "errors": ("AuditError", "ReadError", "UsageError"),
    "facts": ("Contents", "Library", "Problem"),
    "findings": ("Finding", "Report", "Skipped"),
    "options": ("Options",),
    "progress": ("Progress",),
    "reports": ("render",),
    "serial": ("load_report",),
}
__all__ = [
    "Artifact", "AuditError", "Config", "Contents", "Finding", "Library", "Options", "Problem", "Progress",
    "ReadError", "Report", "Skipped", "UsageError", "audit", "check", "inspect", "load_config", "load_report", "render",
]  # fmt: skip

if TYPE_CHECKING:
    from auditor.api import audit, check, inspect
    from auditor.artifacts import Artifact
    from auditor.config import Config, load_config
    from auditor.errors import AuditError, ReadError, UsageError
    from auditor.facts import Contents, Library, Problem
    from auditor.findings import Finding, Report, Skipped
    from auditor.options import Options
    from auditor.progress import Progress
    from auditor.reports import render
    from auditor.serial import load_report
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"auditor.{home}"), name)
        raise AttributeError(f"module 'auditor' has no attribute '{name}'")
