"""One fault as plain text: at length, in short, or in one sentence."""

import posixpath
import textwrap
from collections import defaultdict

from auditor.analysis.faults import timeless_path
from auditor.model.filenames import parse_file_name, tag_python
from auditor.model.versions import numbers
from auditor.prose import listed
from auditor.reports.groups import Group
from auditor.reports.safe import printable
from auditor.reports.terminal import TONES, Terminal

_MEMBERS_SHOWN = 4
_LABEL_COLUMNS = 12
_VALUE_COLUMNS = 24
_NAMED_IN_BRIEF = 3
_LEAST_WIDTH = 40


def heading(group: Group, terminal: Terminal) -> str:
    subject = group.subject
    pythons = _pythons_in_heading(group, terminal)
    if pythons:
        subject += f", Python {pythons}"
    return _painted_tag(group, terminal) + terminal.paint(f" {subject}", "bold")


def at_length(group: Group, terminal: Terminal) -> list[str]:
    return [heading(group, terminal), *details(group, terminal)]


def in_short(group: Group, terminal: Terminal) -> list[str]:
    """Without its members, files, source and evidence."""
    first = group.first
    compared = terminal.wrap(f"declared {first.declared}; found {first.found}", "  ")
    return [heading(group, terminal), *compared, *terminal.wrap(first.message, "  ")]


def details(group: Group, terminal: Terminal) -> list[str]:
    first = group.first
    lines = terminal.wrap(_members(group, terminal), "  ")
    columns = min(max(len(first.declared), len(first.found)), _VALUE_COLUMNS)
    lines += _compared("declared", first.declared.ljust(columns), _shown(group, group.sources, terminal), terminal)
    lines += _compared("found", first.found.ljust(columns), _shown(group, group.evidence, terminal), terminal)
    lines += _field("in", _files(group, terminal), terminal)
    lines += _field("also in", group.also_in, terminal)
    return lines + terminal.wrap(group.excuse or first.message, "  ")


def in_brief(group: Group, remark: str, terminal: Terminal, *, with_version: bool) -> list[str]:
    """One sentence, which is wrapped and never cut."""
    subject = listed(group.names, _NAMED_IN_BRIEF, " and ")
    if with_version:
        subject = f"{subject} {group.first.version}".strip()
    places = group.platforms or [posixpath.basename(member) for member in group.members]
    if places:
        subject += f", {listed(places, _NAMED_IN_BRIEF)}"
    text = f"{subject}: {what_is_wrong(group, remark)}" + (f" ({remark})" if remark else "")
    first, *rest = textwrap.wrap(
        printable(f"{_tag(group)} {text}"),
        max(terminal.width, _LEAST_WIDTH),
        subsequent_indent="  ",
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [_painted_tag(group, terminal) + first.removeprefix(_tag(group)), *rest]


def what_is_wrong(group: Group, remark: str) -> str:
    """What was found may be as bare as "none", so it follows what was declared, unless the remark has that."""
    found = listed((finding.found for finding in group.findings), 1)
    if not group.first.declared or group.first.declared in remark:
        return found
    return f"declared {group.first.declared}; found {found}"


def _tag(group: Group) -> str:
    return f"{group.label}[{group.first.rule}]"


def _painted_tag(group: Group, terminal: Terminal) -> str:
    return terminal.paint(_tag(group), TONES.get(group.label, "dim"))


def _field(label: str, text: str, terminal: Terminal) -> list[str]:
    """An empty text takes no line."""
    return terminal.wrap(text, f"  {label}".ljust(_LABEL_COLUMNS))


def _compared(label: str, value: str, notes: list[str], terminal: Terminal) -> list[str]:
    """The first note stands beside the value where it fits."""
    if notes and _LABEL_COLUMNS + len(f"{value}   {notes[0]}") <= terminal.width:
        value = f"{value}   {notes[0]}"
        notes = notes[1:]
    lines = _field(label, value.strip(), terminal)
    for note in notes:
        lines += _field("", note, terminal)
    return lines


def _shown(group: Group, notes: list[str], terminal: Terminal) -> list[str]:
    """The packages that share a fault can each have a source and evidence of their own."""
    if terminal.verbose:
        return notes
    if group.first.severity == "error" and len(notes) <= _MEMBERS_SHOWN:
        return notes
    return [listed(notes, 1)] if notes else []


def _members(group: Group, terminal: Terminal) -> str:
    if terminal.verbose:
        return ", ".join(group.members)
    members = group.members
    if len(group.files) > 1:
        # Each sibling wheel's Python module has a name of its own, and one stands for them all.
        examples: dict[str, str] = {}
        for path in members:
            examples.setdefault(timeless_path(path), path)
        members = sorted(examples.values())
    return listed(members, _MEMBERS_SHOWN)


def _files(group: Group, terminal: Terminal) -> str:
    """Empty where the heading says it all."""
    files = group.files
    if not files:
        return listed(group.packages, len(group.names)) if group.counts_packages else ""
    if _pythons_in_heading(group, terminal):
        return ""
    if len(files) == 1 and not _is_one_of_several(group):
        return ""
    if terminal.verbose or group.first.severity == "error" or len(files) == 1:
        return ", ".join(files)
    if group.counts_packages:
        return listed(group.names, _MEMBERS_SHOWN)
    return _wheels(files)


def _pythons_in_heading(group: Group, terminal: Terminal) -> str:
    """For a warning on sibling wheels, these stand for the files."""
    if terminal.verbose or group.first.severity == "error" or len(group.files) < 2 or len(group.platforms) != 1:
        return ""
    pythons = set()
    for file in group.files:
        name = parse_file_name(file)
        if name is None or not tag_python(name.tags):
            return ""
        pythons.add(tag_python(name.tags))
    return " ".join(sorted(pythons, key=numbers))


def _is_one_of_several(group: Group) -> bool:
    """Whether the package has other files, for other platforms or Pythons."""
    name = parse_file_name(group.files[0])
    return bool(group.first.package) and (name is None or bool(name.platforms))


def _wheels(files: list[str]) -> str:
    """Wheels go by platform and Python, and any other file by its name."""
    pythons = defaultdict(set)
    parts = []
    for file in files:
        name = parse_file_name(file)
        if name and tag_python(name.tags):
            pythons[listed(name.platforms)].add(tag_python(name.tags))
        else:
            parts.append(file)
    served = [f"{platform}, Python {' '.join(sorted(each, key=numbers))}" for platform, each in pythons.items()]
    if served:
        parts.append(f"the wheels for {'; '.join(served)}")
    return listed(parts, _MEMBERS_SHOWN)
