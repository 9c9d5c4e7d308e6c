"""A wheel's METADATA, judged by the validators that PyPI uses, and by its own rules from warehouse/forklift/."""

import io
import itertools
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import urlsplit

from packaging.metadata import InvalidMetadata, Metadata, RawMetadata, parse_email

from auditor import limits
from auditor.errors import LimitError
from auditor.extractors.tree import Tree
from auditor.model.manifest import Defect
from auditor.model.versions import numbers

# From this version of the metadata on, each License-File must be packed under licenses/.
LICENSE_FILES_SINCE = (2, 4)
# The fields that an installer cannot do without, so that a fault in one counts on any channel.
_CODES = {
    "name": "name-invalid",
    "version": "version-invalid",
    "requires-python": "requires-python-invalid",
    "metadata-version": "metadata-version-invalid",
}
_LONGEST_SUMMARY, _LONGEST_LABEL = 512, 32
_RENDERER = threading.Lock()


def metadata_defects(tree: Tree, path: str) -> Iterator[Defect]:
    """Raises LimitError."""
    raw, unparsed = parse_email(tree.text(path))
    # Each requirement is parsed where it is read.
    raw.pop("requires_dist", None)
    # setuptools wrote this field long before it was standard, and twine leaves it out of the upload.
    if numbers(raw.get("metadata_version", "")[:20]) < LICENSE_FILES_SINCE:
        raw.pop("license_files", None)
    if sum(len(str(value)) for key, value in raw.items() if key != "description") > limits.PYTHON_SOURCE_BYTES:
        raise LimitError(f"{path} has fields over the limit of {limits.PYTHON_SOURCE_BYTES} bytes")
    refusals = [f"an unknown or repeated field {name}" for name in unparsed]
    errors = _errors(raw)
    for error in errors:
        if error.field in _CODES:
            yield Defect(_CODES[error.field], path, (str(raw.get(error.field.replace("-", "_"), "none"))[:200],))
        else:
            refusals.append(str(error))
    if "+" in raw.get("version", "") and all(error.field != "version" for error in errors):
        yield Defect("version-local", path, (raw["version"][:200],))
    refusals += _refused_by_pypi(raw)
    if refusals:
        yield Defect("metadata-invalid", path, tuple(each[:200] for each in refusals[:8]))


def description_defects(tree: Tree, path: str) -> list[Defect] | None:
    """None where it is too long or too tangled to be rendered here."""
    raw, _ = parse_email(tree.text(path))
    description = raw.get("description", "")
    content_type = raw.get("description_content_type", "text/x-rst").lower()
    # Markdown and plain text always render. The renderer's import takes as long as a quick read.
    if not description.strip() or not content_type.startswith("text/x-rst") or tree.quick:
        return []
    failure = _render_failure(description) if len(description) <= limits.PYTHON_SOURCE_BYTES else None
    if failure is None:
        return None
    return [Defect("description-invalid", path, (failure,))] if failure else []


def _errors(raw: RawMetadata) -> list[InvalidMetadata]:
    try:
        Metadata.from_raw(raw)
    except ExceptionGroup as group:
        return sorted((each for each in group.exceptions if isinstance(each, InvalidMetadata)), key=str)
    except (ValueError, RecursionError):
        return [InvalidMetadata("version", "a number of thousands of digits")]
    return []


def _refused_by_pypi(raw: RawMetadata) -> Iterator[str]:
    from trove_classifiers import classifiers

    if "license" in raw and "license_expression" in raw:
        yield "both License and License-Expression"
    if len(raw.get("summary", "")) > _LONGEST_SUMMARY:
        yield f"a Summary of over {_LONGEST_SUMMARY} characters"
    for classifier in raw.get("classifiers", ()):
        if classifier not in classifiers:
            yield f"an unknown or deprecated classifier, which ends in '{classifier.rpartition('::')[2].strip()}'"
    links = raw.get("project_urls", {})
    for label in links:
        if not 0 < len(label) <= _LONGEST_LABEL:
            yield f"a Project-URL label that is empty or over {_LONGEST_LABEL} characters"
    for url in (*links.values(), *filter(None, [raw.get("home_page"), raw.get("download_url")])):
        # Old setuptools wrote UNKNOWN for what was left out, and PyPI takes that as empty.
        if url != "UNKNOWN" and not _is_web_address(url):
            yield f"'{url}', which is no web address"


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https")
    except ValueError:
        return False


@lru_cache(maxsize=8)
def _render_failure(description: str) -> str | None:
    """Sibling wheels have the same description, so the answers are kept. None where it takes too many steps."""
    from readme_renderer.rst import render

    steps = itertools.count()

    def count_step(*_: object) -> None:
        # A few nested substitutions would take years.
        if next(steps) > limits.RENDERING_STEPS:
            raise LimitError

    messages = io.StringIO()
    with _RENDERER:
        profiler = sys.getprofile()
        sys.setprofile(count_step)
        try:
            is_rendered = render(description, stream=messages) is not None
        except (LimitError, RecursionError):
            return None
        finally:
            sys.setprofile(profiler)
    return "" if is_rendered else messages.getvalue().strip().partition("\n")[0].replace("<string>:", "line ")[:200]
