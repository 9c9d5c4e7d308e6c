"""The project that the current folder belongs to."""

from pathlib import PurePath

from auditor.doctor.host.description import Host

_MARKS = (".venv", "venv", "node_modules", "pyproject.toml", "package.json", "pom.xml", ".git")


def project_folder(host: Host) -> PurePath:
    """The nearest folder upwards that looks like the top of one, or else the current folder."""
    current = host.path(".")
    home = host.path(host.home or ".")
    for folder in (current, *current.parents):
        # What lies in the home folder or above it belongs to no project below.
        if folder != current and home.is_relative_to(folder):
            break
        if any(host.child(folder, name) for name in _MARKS):
            return folder
    return current
