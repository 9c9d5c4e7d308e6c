"""One fault is shown once, however many channels, packages and Pythons have it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from auditor.analysis.faults import Subject, is_aspect
from auditor.analysis.findings import Finding
from auditor.checks import traits_of
from auditor.model.filenames import parse_file_name
from auditor.prose import listed

_PACKAGES_NAMED = 2


@dataclass(frozen=True)
class Group:
    findings: tuple[Finding, ...]

    @property
    def first(self) -> Finding:
        return self.findings[0]

    @property
    def files(self) -> list[str]:
        return _distinct(file_of(finding) for finding in self.findings if not is_about_all_files(finding))

    @property
    def members(self) -> list[str]:
        return _distinct(finding.member for finding in self.findings if not is_aspect(finding.member))

    @property
    def sources(self) -> list[str]:
        return _distinct(finding.source for finding in self.findings)

    @property
    def evidence(self) -> list[str]:
        return _distinct(finding.evidence for finding in self.findings)

    @property
    def names(self) -> list[str]:
        return _distinct(map(name_of, self.findings))

    @property
    def channels(self) -> list[str]:
        return _distinct(finding.channel for finding in self.findings)

    @property
    def platforms(self) -> list[str]:
        """Where a fault is in a file as a whole, the file's name tells."""
        platforms = []
        for finding in self.findings:
            name = parse_file_name(file_of(finding))
            if finding.platform:
                platforms.append(finding.platform)
            elif name and not traits_of(finding.rule).across_files:
                platforms += name.platforms
        return _distinct(platforms)

    @property
    def packages(self) -> list[str]:
        """Each as "onnxruntime-gpu 1.18.0 (pypi, pypi-cuda-12)"."""
        channels = defaultdict(list)
        for finding in self.findings:
            channels[name_of(finding)].append(finding.channel)
        return [_titled(name, self.first.version, on) for name, on in channels.items()]

    @property
    def counts_packages(self) -> bool:
        """Whether there are too many for the subject to name."""
        return len(self.names) > _PACKAGES_NAMED

    @property
    def subject(self) -> str:
        """Microsoft.ML.OnnxRuntime.Gpu.Windows 1.18.0 (nuget), win-x64"""
        if self.counts_packages:
            what = _titled(f"{len(self.names)} packages", self.first.version, self.channels)
        else:
            what = " and ".join(self.packages)
        if len(self.platforms) == 1:
            return f"{what}, {self.platforms[0]}"
        return what

    @property
    def label(self) -> str:
        """The severity, and before it what keeps the fault from failing the gate."""
        if self.first.waived:
            return f"waived {self.first.severity}"
        if self.first.in_baseline:
            return f"known {self.first.severity}"
        return self.first.severity

    @property
    def excuse(self) -> str:
        if self.first.waived:
            return f"waived: {self.first.waiver_reason}"
        if self.first.in_baseline:
            return "in the baseline"
        return ""

    @property
    def also_in(self) -> str:
        """The earlier releases that had this fault. Empty when it is new in any one package."""
        if any(finding.new for finding in self.findings):
            return ""
        return listed(_distinct(finding.also_in for finding in self.findings))


def groups_of(findings: Iterable[Finding]) -> list[Group]:
    alike = defaultdict(list)
    for finding in findings:
        fault = (finding.rule, finding.severity, finding.version, finding.declared, finding.found, finding.message)
        excuse = (finding.waived, finding.waiver_reason, finding.in_baseline)
        alike[fault, excuse].append(finding)
    return [Group(tuple(members)) for members in alike.values()]


def file_of(finding: Finding) -> str:
    """An artifact's id is its channel, a colon and its file."""
    return finding.artifact.partition(":")[2]


def is_about_all_files(finding: Finding) -> bool:
    """A package's wheels lack a Python or a platform together. The finding names one, which is not at fault."""
    if not traits_of(finding.rule).across_files or finding.platform or finding.subjects == (Subject.SIZE,):
        return False
    name = parse_file_name(file_of(finding))
    return bool(name and name.platforms)


def name_of(finding: Finding) -> str:
    """What the finding is about: a package, or else a file, or else the release as a whole."""
    if finding.package == "*":
        return "release"
    return finding.package or file_of(finding) or finding.member or "release"


def _titled(name: str, version: str, channels: list[str]) -> str:
    title = f"{name} {version}".strip()
    if any(channels):
        return f"{title} ({listed(filter(None, channels))})"
    return title


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))
