"""The title of an issue, which says who is hurt and how."""

import re

from auditor.analysis.faults import Aspect, Subject
from auditor.analysis.findings import Finding
from auditor.checks import find_rule, traits_of
from auditor.model.filenames import parse_file_name
from auditor.model.versions import numbers
from auditor.policy.gpus import Gpu
from auditor.prose import listed
from auditor.reports.safe import printable
from auditor.scan.faults import TrackedFault

# GitHub allows 256.
_TITLE_CHARACTERS = 240
_HARM_CHARACTERS = 100


def title_of(fault: TrackedFault, release: str, gpus: tuple[Gpu, ...]) -> str:
    """[gpu-coverage] win-x64 users of onnxruntime-gpu 1.32.0 (pypi): no code for H100 (sm_90)"""
    findings = [each.finding for each in fault.evidence]
    platforms = _platforms(findings)
    packages = sorted({finding.package for finding in findings} - {"", "*"})
    channels = sorted({finding.channel for finding in findings})
    words = [f"[{fault.scope.rule}]"]
    if platforms:
        words.append(f"{listed(platforms, 3, ' and ')} users of")
    words += [listed(packages, 2) or fault.product, release, f"({listed(channels, 3)}):", _harm(fault, gpus)]
    title = printable(" ".join(filter(None, words)))
    # A space keeps GitHub from reading a mention or a reference.
    return shortened(re.sub(r"[@#](?=\w)", r"\g<0> ", title), _TITLE_CHARACTERS)


def _platforms(findings: list[Finding]) -> list[str]:
    platforms = set()
    for finding in findings:
        platforms.add(finding.platform)
        # Of a file that could not be opened, only the name is known.
        name = parse_file_name(finding.member) if finding.is_broken_file else None
        if name:
            platforms.update(name.platforms)
    return sorted(platforms - {""})


def _harm(fault: TrackedFault, gpus: tuple[Gpu, ...]) -> str:
    findings = [each.finding for each in fault.evidence]
    unserved = _unserved_gpus({each.subject for each in fault.evidence}, gpus)
    if unserved:
        return unserved
    if all(finding.member == Aspect.PACKAGE for finding in findings):
        return "the release lacks this package"
    if traits_of(fault.scope.rule).found_is_title:
        found = sorted({finding.found for finding in findings})
        return shortened(listed(found, 2), _HARM_CHARACTERS)
    first = findings[0]
    claim = f"declared {first.declared}, found {first.found}"
    is_one_claim = all((each.declared, each.found) == (first.declared, first.found) for each in findings)
    # Only a claim about numbers, as in "declared CUDA 11, found CUDA 12", reads well as a title.
    is_about_numbers = re.search(r"\d", first.declared) and re.search(r"\d", first.found)
    if is_one_claim and is_about_numbers and len(claim) <= _HARM_CHARACTERS:
        return claim
    return find_rule(fault.scope.rule).summary


def _unserved_gpus(subjects: set[Subject], gpus: tuple[Gpu, ...]) -> str:
    """From the subjects, since the same finding may also name GPUs that an older issue has."""
    oldest_first = sorted(subjects, key=lambda each: (each == Subject.FUTURE_GPUS, numbers(each), each))
    names = [subject.missing_code(gpus) for subject in oldest_first]
    return f"no code for {listed(names, 4, ' and ')}" if all(names) else ""


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
