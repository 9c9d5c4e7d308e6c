"""The report as one HTML page, which runs no script and loads nothing."""

import base64
import hashlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from auditor import __version__
from auditor.artifacts import Artifact
from auditor.facts import Library
from auditor.findings import Finding, Report
from auditor.needs import Build, nvidia_imports
from auditor.policy import load_policy
from auditor.prose import counted, listed
from auditor.reports.groups import Group, groups_of
from auditor.reports.overview import Row, build_verdict, rows_of, summary_of
from auditor.reports.safe import printable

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


@dataclass
class _Evidence:
    """What stands behind one row of the overview."""

    builds: list[tuple[Artifact, Build]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def groups(self) -> list[Group]:
        return groups_of(dict.fromkeys(self.findings))

    @property
    def mismatch(self) -> bool:
        return any(each.rule.endswith(("-major", "-mixed")) and not each.excused for each in self.findings)


def render(report: Report) -> str:
    groups = groups_of(report.findings)
    return page(
        "report.html",
        report=report,
        summary=summary_of(report),
        rows=_with_evidence(report),
        groups=[group for group in groups if not group.first.excused],
        excused=[group for group in groups if group.first.excused],
        libraries=_libraries,
    )


def _with_evidence(report: Report) -> list[tuple[Row, _Evidence]]:
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.artifact].append(finding)
    behind: dict[tuple[str, ...], _Evidence] = defaultdict(_Evidence)
    for artifact in report.artifacts:
        for build in artifact.builds or (Build(platform=""),):
            verdict = build_verdict(report, artifact, build, findings[artifact.id])
            others = {each.platform for each in artifact.builds} - {build.platform, ""}
            for name in {artifact.package or artifact.file, f"{artifact.package} {artifact.version}"}:
                evidence = behind[artifact.channel or "-", name, verdict, build.platform if build.gpu else ""]
                evidence.builds.append((artifact, build))
                evidence.findings += [each for each in findings[artifact.id] if each.platform not in others]
    return [
        (row, behind[row.channel, row.package, row.verdict, row.platform.split()[0] if "CUDA" in row.found else ""])
        for row in rows_of(report)
    ]


def _libraries(artifact: Artifact, build: Build) -> list[tuple[Library, list[str]]]:
    """A build's libraries, each with what it imports of NVIDIA's."""
    nvidia = load_policy().nvidia
    own = [library for library in artifact.libraries if artifact.platform_of(library) == build.platform]
    return [(library, [found.name for found in nvidia_imports(library, nvidia)]) for library in own]
