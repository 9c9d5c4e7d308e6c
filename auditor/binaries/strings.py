"""What only the strings of a Python module show: its release, its Python and NumPy, and its providers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO

from auditor.binaries.bounds import chunks_in
from auditor.model.library import Library
from auditor.policy import load_policy

# NumPy 2 renamed the module, and an extension imports it by name.
_NUMPY_MODULES = ("numpy._core", "numpy.core")
# pybind11 refuses the import with this, unless the interpreter's version starts with a string such as "3.11".
_PYBIND11_REFUSAL = "module was compiled for Python"
# The look-behind comes second, since a search is quick only for a pattern that starts with plain text.
_PYTHON_VERSION = re.compile(rb"3\.(?<![ -~]3\.)(?:[6-9]|[1-9]\d)(?=\0)")
_RELEASE = re.compile(rb"1\.\d\d\.\d\d?(?=\0)")
_MOST_RELEASES = 16


def with_string_facts(library: Library, file: BinaryIO, offset: int, size: int) -> Library:
    """Its strings are in the `size` bytes at `offset`. Any other than a Python module comes back as it is."""
    if not any(name.startswith("PyInit_") for name in library.exports or ()):
        return library
    marks = load_policy().exports.built_in
    providers = load_policy().exports.providers
    wanted = [*_NUMPY_MODULES, *marks.values(), _PYBIND11_REFUSAL]
    for provider in providers:
        wanted += provider.module_strings

    found: set[str] = set()
    versions: set[str] = set()
    releases: set[str] = set()
    for data in _overlapping_chunks(file, offset, size, overlap=max(len(text) for text in wanted)):
        found.update(text for text in wanted if text not in found and text.encode() in data)
        versions.update(version.decode() for version in _PYTHON_VERSION.findall(data))
        releases.update(release.decode() for release in _RELEASE.findall(data))
    return replace(
        library,
        numpy_modules=tuple(name for name in _NUMPY_MODULES if name in found),
        built_in=tuple(provider for provider, mark in marks.items() if mark in found),
        loads_providers=tuple(provider.name for provider in providers if found.intersection(provider.module_strings)),
        python_versions=tuple(sorted(versions)) if _PYBIND11_REFUSAL in found else (),
        release_strings=tuple(sorted(releases)) if len(releases) <= _MOST_RELEASES else None,
    )


def _overlapping_chunks(file: BinaryIO, offset: int, size: int, overlap: int) -> Iterator[bytes]:
    tail = b""
    for chunk in chunks_in(file, offset, size):
        data = tail + chunk
        yield data
        tail = data[-overlap:]
