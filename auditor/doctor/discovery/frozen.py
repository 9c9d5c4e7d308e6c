"""Programs that PyInstaller made."""

import os
import re
from dataclasses import replace
from pathlib import PurePath

from auditor import limits
from auditor.doctor.discovery.reader import InstallReader
from auditor.doctor.host import Host
from auditor.doctor.install import Install, Python
from auditor.model.versions import numbers

# From PyInstaller 6, all but the program is in this folder beside it.
CONTENTS = "_internal"
_PYTHON_LIBRARY = re.compile(r"(?:lib)?python3\.?(\d+t?)(?:\.dll|\.dylib|\.so[\d.]*)?", re.IGNORECASE)
# It starts the last record of the archive that is appended to the program.
_ARCHIVE_MARK = b"MEI\x0c\x0b\x0a\x0b\x0e"


def is_frozen(host: Host, folder: PurePath) -> bool:
    return host.is_file(folder / "base_library.zip")


def in_frozen(reader: InstallReader, contents: PurePath) -> Install:
    host = reader.host
    folder = contents / "onnxruntime" / "capi"
    install = reader.install("python", folder, reader.modules(host.entries(folder)))
    # Python's own files are inside the program. So it has preload_dlls(), unless a library's stamp shows it too old.
    since = host.policy.releases.python.preload_dlls.since
    can_preload = not install.version or numbers(install.version) >= numbers(since)
    python = Python(
        site_packages=(contents,),
        version=_python_version(host, contents),
        preload_folders=host.policy.loading.preload.folders if can_preload else None,
        frozen=True,
    )
    program_folder = contents.parent if contents.name == CONTENTS else contents
    return replace(install, python=python, program_folder=program_folder, launcher_folder=contents)


def is_pyinstaller_program(host: Host, program: PurePath) -> bool:
    with host.disk.open(program) as file:
        # A signature or a table of sections may follow the archive.
        file.seek(max(0, file.seek(0, os.SEEK_END) - limits.MIB))
        return _ARCHIVE_MARK in file.read()


def _python_version(host: Host, contents: PurePath) -> str:
    for entry in host.entries(contents):
        if match := _PYTHON_LIBRARY.fullmatch(entry.name):
            return f"3.{match[1]}"
    return ""
