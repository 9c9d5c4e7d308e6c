"""The document of an audit's report.

A log is read from its end and must be short. A job summary is read from its top and has everything. So they have the
same outline and table, but a layout each.
"""

import posixpath
from collections import defaultdict
from itertools import chain

from auditor import limits
from auditor.analysis.faults import timeless_path
from auditor.analysis.findings import Report
from auditor.model.filenames import parse_file_name, tag_python
from auditor.model.versions import numbers
from auditor.prose import counted, listed
from auditor.reports import text
from auditor.reports.document import (
    TONES,
    Bullets,
    Capped,
    Document,
    Fields,
    Grid,
    Heading,
    Line,
    Paragraph,
    Phrase,
    Preformatted,
    Section,
    Tagged,
    Titled,
    View,
    Words,
    code,
    joined,
    strong,
)
from auditor.reports.outline import (
    Aside,
    Group,
    context_of,
    outline_of,
    release_context,
    summary_of,
    trial_notes,
    verdict_word,
)
from auditor.reports.overview import HEADER, NOTHING, Row, rows_of

# What can be read in half a minute. Warnings are shortened to keep to it; errors and losses never are.
_MOST_LINES = 39
_MEMBERS_SHOWN = 4
_NAMED_IN_BRIEF = 3
_LABEL_WIDTH = len("declared")
_VALUE_MARGIN = len("  declared  ")
_VALUE_COLUMNS = 24

# GitHub drops a job summary of over 1 MiB whole. These shares add up to less, and no part can push out another.
_FINDINGS_BYTES = limits.MIB // 3
_PART_BYTES = limits.MIB // 12
_NAMES_IN_SUMMARY = 12


def document_of(report: Report, view: View) -> Document:
    return _job_summary(report) if view.markdown else _log(report, view)


# The log.


def _log(report: Report, view: View) -> Document:
    """Errors and news first, then the table and the rest in brief. The last block is the verdict."""
    outline = outline_of(report)
    pressing = [_at_length(group, view) for group in outline.pressing]
    rest = [_problems(report), _table(rows_of(report), view)]
    if view.verbose:
        rest += [_at_length(aside.group, view) for aside in outline.asides]
        closing = _remarks(report, view)
    else:
        closing = _asides(outline.asides, report) + _remarks(report, view)

    def page(warnings: list[Section], *, has_more: bool) -> Document:
        return [*pressing, *warnings, *rest, [*closing, _last_line(report, has_more=has_more)]]

    def fits(document: Document) -> bool:
        return text.write(document, view).count("\n") <= _MOST_LINES

    has_asides = bool(outline.asides) and not view.verbose
    whole = page([_at_length(group, view) for group in outline.warnings], has_more=has_asides)
    if view.verbose or not outline.warnings or fits(whole):
        return whole
    short = page([[block for group in outline.warnings for block in _in_short(group, view)]], has_more=True)
    shortest = page([_asides([Aside(group, "") for group in outline.warnings], report)], has_more=True)
    if fits(shortest) and not fits(short):
        return shortest
    return short


def _problems(report: Report) -> Section:
    return [Line([Phrase("problem", "yellow"), f": {each.subject}: {each.reason}"]) for each in report.problems]


def _asides(asides: list[Aside], report: Report) -> Section:
    """A sentence a fault, but the notes of one rule share theirs."""
    versions = {finding.version for finding in report.findings} | {artifact.version for artifact in report.artifacts}
    with_version = len(versions - {""}) > 1
    section: Section = []
    notes = defaultdict(list)
    for aside in asides:
        if aside.group.label == "note":
            notes[aside.group.first.rule, aside.group.first.version].append(aside)
        else:
            section.append(_in_brief(aside, with_version=with_version))
    for alike in notes.values():
        findings = tuple(chain.from_iterable(note.group.findings for note in alike))
        section.append(_in_brief(Aside(Group(findings), alike[0].remark), with_version=with_version))
    return section


def _remarks(report: Report, view: View) -> Section:
    return [
        Bullets(release_context(report)),
        *(Paragraph(note, f"{label}: ") for label, note in trial_notes(report, brief=not view.verbose)),
        Bullets(report.notices, "notice: "),
        Bullets(_skipped(report, verbose=view.verbose), "skipped: ", "dim"),
    ]


def _skipped(report: Report, *, verbose: bool) -> list[str]:
    """Rules that do not apply are left out, so that they do not bury those that could not run."""
    if verbose:
        return [f"{skipped.rule or skipped.subject}: {skipped.reason}" for skipped in report.skipped]
    files = defaultdict(list)
    unchecked = defaultdict(list)
    left_by_quick = []
    for skipped in report.skipped:
        if not skipped.rule:
            files[skipped.reason].append(skipped.subject)
        elif skipped.code == "quick":
            left_by_quick.append(skipped.rule)
        elif skipped.unchecked:
            unchecked[skipped.rule].append(skipped.reason)
    entries = ["; ".join(f"{listed(names, 3)}: {reason}" for reason, names in files.items())]
    for rule, (first, *others) in unchecked.items():
        entries.append(f"{rule}: {first}" + (f" (and {counted(len(others), 'other reason')})" if others else ""))
    if left_by_quick:
        entries.append(f"{listed(left_by_quick, len(left_by_quick))}: --quick did not read all that is needed")
    return entries


def _last_line(report: Report, *, has_more: bool) -> Line:
    verdict = Phrase(verdict_word(report), TONES[report.verdict])
    hint = Phrase(" (-v shows more)", "dim") if has_more else ""
    return Line([verdict, f" {report.title}: {summary_of(report)}", hint])


# The log's table.


def _table(rows: list[Row], view: View) -> Section:
    """As full as the width allows."""
    room = view
    if view.screen is None and not view.verbose:
        room = view._replace(screen=view.width)
    full = [name for name in HEADER if name != "why" or any(row.why for row in rows)]
    # Where what was declared is not what was found, a finding above the table tells both.
    narrow = [name for name in full if name != "declared"]
    for header in (full, narrow):
        for first_cause_only in (False, True):
            grid = Grid(header, [_cells(row, header, first_cause_only=first_cause_only) for row in rows])
            if text.fits(grid, room):
                return [grid]
    if text.fits(grid, view):
        # A log can scroll sideways.
        return [grid]
    return [block for row in rows for block in _stacked(row)]


def _cells(row: Row, header: list[str], *, first_cause_only: bool) -> list[str]:
    cells = row.cells() | {"verdict": _verdict(row)}
    if first_cause_only and row.verdict != "incomplete" and len(row.rules) > 1:
        cells["why"] = f"{row.rules[0]} +{len(row.rules) - 1}"
    return [cells[name] for name in header]


def _verdict(row: Row) -> str:
    return "FAIL" if row.verdict == "fail" else row.verdict


def _stacked(row: Row) -> Section:
    title = f" {row.package} ({row.channel})"
    if row.platform != NOTHING:
        title += f", {row.platform}"
    facts = [row.why] if row.why else []
    if row.needs.found != NOTHING:
        facts.append(f"declared {row.needs.declared}; found {row.needs.found}")
    return [Line([Phrase(_verdict(row), TONES[row.verdict]), title]), Paragraph("; ".join(facts), "     ")]


# One fault in the log: at length, in short, or in one sentence.


def _at_length(group: Group, view: View) -> Section:
    return [fault_heading(group, view), *fault_details(group, view)]


def _in_short(group: Group, view: View) -> Section:
    """Without its members, files, source and evidence."""
    first = group.first
    compared = f"declared {first.declared}; found {first.found}"
    return [fault_heading(group, view), Paragraph(compared, "  "), Paragraph(first.message, "  ")]


def _in_brief(aside: Aside, *, with_version: bool) -> Tagged:
    group = aside.group
    subject = listed(group.names, _NAMED_IN_BRIEF, " and ")
    if with_version:
        subject = f"{subject} {group.first.version}".strip()
    places = group.platforms or [posixpath.basename(member) for member in group.members]
    if places:
        subject += f", {listed(places, _NAMED_IN_BRIEF)}"
    return Tagged(_tag(group), [subject, ": ", _what_is_wrong(aside)])


def _what_is_wrong(aside: Aside) -> Words:
    """What was found may be as bare as "none", so it follows what was declared, unless the remark has that."""
    declared = aside.group.first.declared
    wrong = listed((finding.found for finding in aside.group.findings), 1)
    if declared and declared not in aside.remark:
        wrong = f"declared {declared}; found {wrong}"
    return [wrong, " (", aside.remark, ")"] if aside.remark else wrong


def fault_heading(group: Group, view: View) -> Heading:
    subject = group.subject
    pythons = _pythons_in_heading(group, view)
    if pythons:
        subject += f", Python {pythons}"
    return Heading([_tag(group), Phrase(f" {subject}", "bold")])


def fault_details(group: Group, view: View) -> Section:
    first = group.first
    columns = min(max(len(first.declared), len(first.found)), _VALUE_COLUMNS)
    rows = [
        ("declared", *_beside(first.declared.ljust(columns), _shown(group, group.sources, view), view)),
        ("found", *_beside(first.found.ljust(columns), _shown(group, group.evidence, view), view)),
        ("in", _files(group, view)),
        ("also in", group.also_in),
    ]
    return [
        Paragraph(_members(group, view), "  "),
        Fields(rows, _LABEL_WIDTH),
        *_output(group),
        Paragraph(group.excuse or first.message, "  "),
        *(_if_it_is_meant(group) if first.severity == "error" or view.verbose else []),
    ]


def _output(group: Group) -> Section:
    """The bar keeps a tool's line from passing for one of ours."""
    return [Preformatted([f"| {line}" for line in group.first.output], 2)] if group.first.output else []


def _if_it_is_meant(group: Group) -> Section:
    if not group.declaring_lines:
        return []
    return [Paragraph("If this is meant, add to the configuration:", "  "), Preformatted(group.declaring_lines, 6)]


def _tag(group: Group) -> Phrase:
    return Phrase(f"{group.label}[{group.first.rule}]", TONES.get(group.label, "dim"))


def _beside(value: str, notes: list[str], view: View) -> list[str]:
    """The first note stands beside the value where it fits."""
    if notes and _VALUE_MARGIN + len(f"{value}   {notes[0]}") <= view.width:
        value = f"{value}   {notes[0]}"
        notes = notes[1:]
    return [value.strip(), *notes]


def _shown(group: Group, notes: list[str], view: View) -> list[str]:
    """The packages that share a fault can each have a source and evidence of their own."""
    if view.verbose:
        return notes
    if group.first.severity == "error" and len(notes) <= _MEMBERS_SHOWN:
        return notes
    return [listed(notes, 1)] if notes else []


def _members(group: Group, view: View) -> str:
    if view.verbose:
        return ", ".join(group.members)
    members = group.members
    if len(group.files) > 1:
        # Each sibling wheel's Python module has a name of its own, and one stands for them all.
        examples: dict[str, str] = {}
        for path in members:
            examples.setdefault(timeless_path(path), path)
        members = sorted(examples.values())
    return listed(members, _MEMBERS_SHOWN)


def _files(group: Group, view: View) -> str:
    """Empty where the heading says it all."""
    files = group.files
    if not files:
        return listed(group.packages, len(group.names)) if group.counts_packages else ""
    if _pythons_in_heading(group, view):
        return ""
    if len(files) == 1 and not _is_one_of_several(group):
        return ""
    if view.verbose or group.first.severity == "error" or len(files) == 1:
        return ", ".join(files)
    if group.counts_packages:
        return listed(group.names, _MEMBERS_SHOWN)
    return _wheels(files)


def _pythons_in_heading(group: Group, view: View) -> str:
    """For a warning on sibling wheels, these stand for the files."""
    if view.verbose or group.first.severity == "error" or len(group.files) < 2 or len(group.platforms) != 1:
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


# The job summary.


def _job_summary(report: Report) -> Document:
    outline = outline_of(report)
    opening: Section = [
        Heading(f"ort-audit: {verdict_word(report)}", level=2),
        Line([code(report.title), ": ", summary_of(report), "."]),
        _part(Bullets(context_of(report))),
    ]
    if report.problems:
        opening += [
            Heading("Problems"),
            Line([strong("The audit is incomplete."), " What could not be read was not checked."]),
            _part(Bullets([[code(each.subject), ": ", each.reason] for each in report.problems])),
        ]
    asides = [[_title(aside.group), ": ", _what_is_wrong(aside)] for aside in outline.asides]
    skipped = [[code(each.rule or each.subject), ": ", each.reason] for each in report.skipped]
    rest: Section = [
        Capped([_in_full(group, level=3) for group in outline.leading], _FINDINGS_BYTES),
        Titled("Builds", _part(Grid(HEADER, list(map(_every_cell, rows_of(report)))))),
        Titled("Other findings", _part(Bullets(asides))),
        Titled("These in full", _part([_in_full(aside.group, level=4) for aside in outline.asides]), folded=True),
        Titled("Notices", _part(Bullets(report.notices))),
        Titled(f"Skipped ({len(skipped)})", _part(Bullets(skipped)), folded=True),
    ]
    return [opening, rest]


def _part(body: Bullets | Grid | Document) -> Capped:
    return Capped(body, _PART_BYTES)


def _every_cell(row: Row) -> list[Words]:
    verdict = strong(row.verdict) if row.verdict in ("fail", "incomplete") else row.verdict
    return [verdict if name == "verdict" else cell for name, cell in row.cells().items()]


def _in_full(group: Group, level: int) -> Section:
    first = group.first
    rows = [
        ("Declared", _with_notes(first.declared, group.sources)),
        ("Found", _with_notes(first.found, group.evidence)),
        ("Where", _names(group.members)),
        ("In", _names(group.files or (group.packages if group.counts_packages else []))),
        ("Also in", group.also_in),
        ("Does not fail the gate", group.excuse),
    ]
    return [
        Heading(_title(group), level),
        Fields(rows),
        *_output(group),
        Paragraph(first.message),
        *_if_it_is_meant(group),
    ]


def _title(group: Group) -> Words:
    return [f"{group.label.capitalize()} ", code(group.first.rule), ": ", group.subject]


def _with_notes(value: str, notes: list[str]) -> Words:
    return [value, " · ", listed(notes, 3)] if notes else value


def _names(names: list[str]) -> Words:
    shown = joined(map(code, names[:_NAMES_IN_SUMMARY]), ", ")
    more = len(names) - _NAMES_IN_SUMMARY
    return [shown, f" and {more} more"] if more > 0 else shown
