"""The matrix as text and as Markdown: a grid, then the measured builds, then the errors."""

from collections import defaultdict

from auditor.choose.matrix import Matrix
from auditor.choose.matrix.cells import Cell, CellBuild
from auditor.prose import listed
from auditor.reports import markup
from auditor.reports.terminal import Terminal

_NOTHING = "No known build is within these limits."
_LEGEND = "In (brackets): declared only, as no file was read. A dash: no build is known."
_GPU_COLUMNS = ("CUDA", "cuDNN", "GPUs")


def as_text(matrix: Matrix, terminal: Terminal) -> str:
    grid = [_NOTHING]
    if matrix.cells:
        grid = terminal.table(_grid_header(matrix), _grid_rows(matrix))
        grid += terminal.wrap(_legend(matrix), tone="dim")
    header, rows = _measured_builds(matrix)
    builds = terminal.table(header, rows) if rows else []
    errors, gaps = [], []
    for error in _errors(matrix):
        errors += terminal.wrap(error, "error: ")
    for gap in matrix.gaps:
        gaps += terminal.wrap(gap, "gap: ")
    return joined_blocks([grid, builds, errors, gaps])


def as_markdown(matrix: Matrix) -> str:
    blocks = [[f"## {matrix.heading}"]]
    if matrix.cells:
        blocks += [markdown_table(_grid_header(matrix), _grid_rows(matrix)), [_legend(matrix)]]
    else:
        blocks.append([_NOTHING])
    header, rows = _measured_builds(matrix)
    if rows:
        blocks += [["### Measured builds"], markdown_table(header, rows)]
    for title, items in (("Errors", _errors(matrix)), ("Gaps", matrix.gaps)):
        if items:
            blocks += [[f"### {title}"], [f"- {markup.prose(item)}" for item in items]]
    return joined_blocks(blocks)


def joined_blocks(blocks: list[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def markdown_table(header: list[str], rows: list[list[str]]) -> list[str]:
    cells = [list(map(_markdown_cell, row)) for row in rows]
    return markup.table([markup.prose(name) for name in header], cells)


def _markdown_cell(text: str) -> str:
    if "FAIL" in text or "ERROR" in text:
        return f"**{markup.prose(text)}**"
    return markup.prose(text)


def _legend(matrix: Matrix) -> str:
    shown = "CUDA/cuDNN" if matrix.kind == "CUDA" else "the least glibc"
    return f"A cell is {shown} and the verdict. {_LEGEND}"


def _grid_header(matrix: Matrix) -> list[str]:
    return ["release", *(name or "no channel" for name in matrix.channels)]


def _grid_rows(matrix: Matrix) -> list[list[str]]:
    briefs = defaultdict(list)
    for cell in matrix.cells:
        briefs[cell.release, cell.channel].append(_brief(cell, matrix))
    rows = []
    for release in matrix.releases:
        row = [release]
        for channel in matrix.channels:
            row.append(listed(briefs[release, channel]) or "-")
        rows.append(row)
    return rows


def _brief(cell: Cell, matrix: Matrix) -> str:
    if matrix.kind == "CUDA":
        needs = f"{_majors(cell.cuda)}/{_majors(cell.cudnn)}"
    else:
        needs = listed((build.glibc for build in cell.builds if build.glibc), last=" or ") or "any"
    if cell.measured:
        return f"{needs} {_loud(cell.verdict)}"
    if cell.errors:
        return f"({needs}) ERROR"
    return f"({needs})"


def _measured_builds(matrix: Matrix) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    header = ["release", "channel", "package", "platform", "CUDA", "cuDNN", "glibc", "GPUs", "verdict", "why"]
    if matrix.kind != "CUDA":
        header = [name for name in header if name not in _GPU_COLUMNS]
    rows = []
    for cell in matrix.cells:
        if not cell.measured:
            continue
        for build in cell.builds:
            columns = _build_columns(cell, build)
            rows.append([columns[name] or "-" for name in header])
    return header, rows


def _build_columns(cell: Cell, build: CellBuild) -> dict[str, str]:
    return {
        "release": cell.release,
        "channel": cell.channel,
        "package": cell.package.rpartition(":")[2],
        "platform": build.platform,
        "CUDA": _majors(build.evidence.cuda),
        "cuDNN": _majors(build.evidence.cudnn, otherwise="-"),
        "glibc": build.glibc,
        "GPUs": build.gpus,
        "verdict": _loud(build.verdict),
        "why": listed(flaw.rule for flaw in build.evidence.flaws if not flaw.excused),
    }


def _errors(matrix: Matrix) -> list[str]:
    lines = []
    for cell in matrix.cells:
        for flaw in cell.errors:
            platforms = listed(build.platform for build in cell.builds if flaw in build.evidence.flaws)
            lines.append(f"{cell.package} {cell.release} ({cell.channel or 'no channel'}, {platforms}): {flaw}")
    return lines


def _majors(majors: tuple[int, ...], otherwise: str = "?") -> str:
    return "+".join(map(str, majors)) or otherwise


def _loud(verdict: str) -> str:
    return verdict.upper() if verdict == "fail" else verdict
