"""Compares what ONNX Runtime's packages really import with what was declared. See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Loaded on first use, so that the command line starts quickly.
_HOMES = {
    "analysis.artifacts": ("Artifact",),
    "analysis.findings": ("Finding", "Report", "Skipped"),
    "api": ("audit", "check", "inspect"),
    "errors": ("AuditError", "ReadError", "UsageError"),
    "model.facts": ("Contents", "Problem"),
    "model.library": ("Library",),
    "progress": ("Progress",),
    "reports": ("render",),
    "settings.config": ("Config", "load_config"),
    "settings.options": ("Options",),
    "storage.reports": ("load_report",),
}
__all__ = [
    "Artifact", "AuditError", "Config", "Contents", "Finding", "Library", "Options", "Problem", "Progress",
    "ReadError", "Report", "Skipped", "UsageError", "audit", "check", "inspect", "load_config", "load_report", "render",
]  # fmt: skip

if TYPE_CHECKING:
    from auditor.analysis.artifacts import Artifact
    from auditor.analysis.findings import Finding, Report, Skipped
    from auditor.api import audit, check, inspect
    from auditor.errors import AuditError, ReadError, UsageError
    from auditor.model.facts import Contents, Problem
    from auditor.model.library import Library
    from auditor.progress import Progress
    from auditor.reports import render
    from auditor.settings.config import Config, load_config
    from auditor.settings.options import Options
    from auditor.storage.reports import load_report
else:

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"auditor.{home}"), name)
        raise AttributeError(f"module 'auditor' has no attribute '{name}'")
