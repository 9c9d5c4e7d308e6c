"""The title and the text of an issue."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping

from auditor.analysis.faults import Aspect, Subject
from auditor.analysis.findings import Finding
from auditor.checks import find_rule, traits_of
from auditor.model.filenames import parse_file_name
from auditor.model.versions import numbers
from auditor.policy.channels import ORT
from auditor.policy.gpus import Gpu
from auditor.prose import counted, listed
from auditor.reports.document import printable
from auditor.reports.markdown import code, prose, table
from auditor.scan.audited import ChannelAudit
from auditor.scan.endings import Ending
from auditor.scan.faults import TrackedFault
from auditor.scan.marker import Marker, Track
from auditor.scan.sightings import Sighting

_CELL_CHARACTERS = 400
_VARIANTS = 10
_FOOTER = (
    "<sub>`ort-audit scan` keeps this text current, and closes the issue when the fault is gone, a later release has "
    "mended it, or its release is withdrawn. If you close it, it stays closed. Text that you add above or below is "
    "kept.</sub>"
)
_FILED_LATE = (
    "A later release had already mended this when it was found. Users who stay on the faulty one are still hurt, so "
    "the issue stays open until that is withdrawn or leaves the scan's window."
)
_CLOSING_NOTES = {
    "gone": "**Gone.** A complete audit of {version} on {channels} no longer finds what follows.",
    "mended": "**Mended.** {version} is the first later {noun} on {channels} that the scan found without this fault.",
    "withdrawn": "**Withdrawn.** {version} is no longer offered on {channels}.",
}
# GitHub allows 256.
_TITLE_CHARACTERS = 240
_HARM_CHARACTERS = 100


def text_of(fault: TrackedFault, marker: Marker, room: int) -> str:
    """With as many of the files as fit in `room` characters."""
    rows = list(dict.fromkeys(map(_row, fault.evidence)))
    shown = len(rows)
    text = _text(fault, marker, rows, shown)
    while len(text) > room and shown:
        shown = shown * 3 // 4
        text = _text(fault, marker, rows, shown)
    return text


def closing_note(endings: Mapping[str, Ending], *, nightly: bool) -> str:
    channels_by_ending = defaultdict(list)
    for channel, ending in endings.items():
        channels_by_ending[ending].append(code(channel))
    noun = "build" if nightly else "release"
    notes = []
    for ending, channels in channels_by_ending.items():
        note = _CLOSING_NOTES[ending.how]
        notes.append(note.format(version=code(str(ending.version)), channels=listed(channels, 20), noun=noun))
    return "\n\n".join(notes)


def _text(fault: TrackedFault, marker: Marker, rows: list[tuple[str, ...]], shown: int) -> str:
    findings = [each.finding for each in fault.evidence]
    claims = list(dict.fromkeys((_pair(f.declared, f.source), _pair(f.found, f.evidence)) for f in findings))
    messages = list(dict.fromkeys(finding.message for finding in findings))
    # Where room is short, the other lists shrink with that of the files.
    most = _VARIANTS if shown == len(rows) else min(_VARIANTS, shown + 1)
    blocks = [
        _headline(marker),
        "\n".join(table(("declared", "found"), claims[:most])),
        _more(len(claims) - most, "more variant"),
        *_history(fault, marker),
        "### Who is hurt, and what to do",
        "\n".join(f"- {prose(_cut(message))}" for message in messages[:most]),
        "### Affected files",
        "\n".join(table(("file", "member", "sha256"), rows[:shown])),
        _more(len(rows) - shown, "more row"),
        "### Reproduce",
        "\n".join(f"    {printable(command)}" for command in _commands(fault, marker)[:most]),
        _FOOTER,
    ]
    return "\n\n".join(filter(None, blocks))


def _headline(marker: Marker) -> str:
    where = code(marker.release) or "the nightly builds"
    channels = listed((code(track.channel) for track in marker.tracks), 20, " and ")
    summary = prose(find_rule(marker.rule).summary)
    return f"**{marker.severity}** {code(marker.rule)} in {where} on {channels}: {summary}."


def _history(fault: TrackedFault, marker: Marker) -> list[str]:
    """When the fault came and went. Channels with the same history share one list."""
    if fault.scope.version:
        return []
    channels_by_history = defaultdict(list)
    for track in marker.tracks:
        channels_by_history[_history_of(track, fault)].append(code(track.channel))
    blocks = []
    for history, channels in channels_by_history.items():
        if len(channels_by_history) > 1:
            blocks.append(f"On {listed(channels, 20, ' and ')}:")
        blocks.append(history)
    if not fault.standing:
        blocks.append(_FILED_LATE)
    return blocks


def _history_of(track: Track, fault: TrackedFault) -> str:
    noun = "build" if fault.scope.nightly else "release"
    last_good = code(track.last_good) or "none among those scanned, so the fault may be older"
    lines = [f"- First bad {noun}: {code(track.first_bad)}", f"- Last good {noun}: {last_good}"]
    if not fault.evidence[0].is_loss:
        lines.append(f"- Last seen in: {code(track.last_bad)}")
    if track.gone_in:
        lines.append(f"- **First later {noun} without it: {code(track.gone_in)}**")
    return "\n".join(lines)


def _row(sighting: Sighting) -> tuple[str, ...]:
    finding, artifact = sighting.finding, sighting.artifact
    if artifact:
        cells = (artifact.file, finding.member, artifact.sha256)
    elif sighting.traits.recorded == "name":
        cells = (finding.member, "", sighting.release.first_digests[finding.member])
    elif finding.is_broken_file:
        cells = (finding.member, "", "")
    else:
        cells = (finding.package, finding.member, "")
    return tuple(code(_cut(cell)) for cell in cells)


def _commands(fault: TrackedFault, marker: Marker) -> list[str]:
    """No address is given, as one can hold a secret."""
    product = [] if fault.product == ORT else ["--product", fault.product]
    if fault.evidence[0].traits.recorded:
        words = ["scan", *product, "--since", marker.release, "--channel", ",".join(fault.channels)]
        return [shlex.join(["ort-audit", *words, "--state", "FILE"])]
    by_release: dict[ChannelAudit, list[Sighting]] = defaultdict(list)
    for sighting in fault.evidence:
        by_release[sighting.release].append(sighting)
    commands = []
    for release, sightings in by_release.items():
        words = ["ort-audit", str(release.version), *product, *_narrowing(release, sightings)]
        track = marker.track(release.channel)
        if sightings[0].is_loss and not release.nightly and track and track.last_good:
            words += ["--against", track.last_good]
        if sightings[0].finding.severity == "warning":
            words += ["--fail-on", "warning"]
        commands.append(shlex.join(words))
    return list(dict.fromkeys(commands))


def _narrowing(release: ChannelAudit, sightings: list[Sighting]) -> list[str]:
    if sightings[0].traits.across_channels:
        return ["--channel", ",".join(release.peers)]
    words = ["--channel", release.channel]
    packages = {each.finding.package for each in sightings}
    if len(packages) == 1 and all(each.artifact or each.is_corrupt_package for each in sightings):
        words += ["--package", *packages]
    return words


def _pair(value: str, detail: str) -> str:
    if not detail:
        return prose(_cut(value))
    return f"{prose(_cut(value))} ({prose(_cut(detail))})"


def _more(count: int, noun: str) -> str:
    return f"The command below shows {counted(count, noun)}." if count > 0 else ""


def _cut(text: str) -> str:
    return shortened(printable(text), _CELL_CHARACTERS)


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
