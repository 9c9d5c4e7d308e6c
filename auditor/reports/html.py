"""The report as one HTML page, which runs no script and loads nothing."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor import __version__
from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.analysis.needs import Needs, nvidia_imports
from auditor.model.library import Library
from auditor.policy import load_policy
from auditor.prose import counted, listed
from auditor.reports.document import printable
from auditor.reports.outline import context_of, outline_of, summary_of, verdict_word
from auditor.reports.overview import HEADER, rows_of

_TEMPLATES = Path(__file__).with_name("templates")


def page(template: str, **values: object) -> str:
    """Every value is escaped, and made printable so that it cannot reorder or hide the text around it."""
    style = (_TEMPLATES / "page.css").read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: value if isinstance(value, Markup) else printable(str(value)),
    )
    environment.filters |= {"counted": counted, "listed": listed}
    return environment.get_template(template).render(style=Markup(style), digest=digest, tool=__version__, **values)


def render(report: Report) -> str:
    return page(
        "report.html",
        report=report,
        verdict=verdict_word(report),
        summary=summary_of(report),
        context=context_of(report),
        outline=outline_of(report),
        header=HEADER,
        rows=rows_of(report),
        libraries=_libraries,
    )


def _libraries(artifact: Artifact, build: Needs) -> list[tuple[Library, list[str]]]:
    """A build's libraries, each with what it imports of NVIDIA's."""
    nvidia = load_policy().nvidia
    libraries = []
    for library in artifact.libraries:
        if artifact.platform_of(library) == build.platform:
            imports = [found.name for found in nvidia_imports(library, nvidia)]
            libraries.append((library, imports))
    return libraries
