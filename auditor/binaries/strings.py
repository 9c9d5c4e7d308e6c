"""What only strings show: a core's commit and providers, and also a Python module's release, Python and NumPy."""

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
# The compiler also copies pieces of this string, so only one that goes on after the id is whole.
_COMMIT = re.compile(rb"git-commit-id=([0-9a-f]{7,40}), ")
_LONGEST_MATCH = 64
_CORE_ENTRY = "OrtGetApiBase"


def with_string_facts(library: Library, file: BinaryIO, offset: int, size: int) -> Library:
    """Its strings are in the `size` bytes at `offset`. Any other library than those two comes back as it is."""
    is_module = any(name.startswith("PyInit_") for name in library.exports or ())
    if not is_module and _CORE_ENTRY not in (library.exports or ()):
        return library
    marks = load_policy().exports.built_in
    providers = load_policy().exports.providers
    wanted = list(marks.values())
    if is_module:
        wanted += [*_NUMPY_MODULES, _PYBIND11_REFUSAL, *(text for each in providers for text in each.module_strings)]

    found: set[str] = set()
    versions: set[str] = set()
    releases: set[str] = set()
    commit = None
    for data in _overlapping_chunks(file, offset, size, overlap=max(_LONGEST_MATCH, *map(len, wanted))):
        found.update(text for text in wanted if text not in found and text.encode() in data)
        commit = commit or _COMMIT.search(data)
        if is_module:
            versions.update(version.decode() for version in _PYTHON_VERSION.findall(data))
            releases.update(release.decode() for release in _RELEASE.findall(data))
    library = replace(
        library,
        built_in=tuple(provider for provider, mark in marks.items() if mark in found),
        commit=commit[1].decode() if commit else None,
    )
    if not is_module:
        return library
    return replace(
        library,
        numpy_modules=tuple(name for name in _NUMPY_MODULES if name in found),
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
