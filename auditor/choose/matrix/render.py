"""The matrix as a document and as one HTML page."""

from collections import Counter, defaultdict

from auditor.choose.matrix import Matrix
from auditor.choose.matrix.cells import Cell, CellBuild
from auditor.policy import load_policy
from auditor.prose import listed
from auditor.reports.document import Bullets, Document, Grid, Heading, Line, Paragraph, Section, Titled, View, strong

_NOTHING = "No known build is within these limits."
_LEGEND = "In (brackets): declared only, as no file was read. A dash: no build is known."
_GPU_COLUMNS = ("CUDA", "cuDNN", "GPUs")


def document_of(matrix: Matrix, view: View) -> Document:
    """A grid, then the measured builds, then the errors."""
    grid: Section = [Line(_NOTHING)]
    if matrix.cells:
        grid = [table_of(_grid_header(matrix), _grid_rows(matrix)), Paragraph(_legend(matrix), tone="dim")]
    return [
        [Heading(matrix.heading, level=2)] if view.markdown else [],
        grid,
        [Titled("Measured builds", _measured_builds(matrix))],
        [Titled("Errors", Bullets(_errors(matrix), "error: "))],
        [Titled("Gaps", Bullets(matrix.gaps, "gap: "))],
    ]


def as_html(matrix: Matrix) -> str:
    """A side feed shares the column of its ecosystem, which keeps the grid narrow."""
    from auditor.reports.html import page

    policy = load_policy()
    column = {}
    for name in matrix.channels:
        column[name] = policy.protocol_of(name) or name
    grid = defaultdict(list)
    for number, cell in enumerate(matrix.cells):
        grid[cell.release, column[cell.channel]].append((number, cell))
    return page(
        "matrix.html",
        matrix=matrix,
        columns=list(dict.fromkeys(column.values())),
        grid=grid,
        gpus=policy.gpus,
        counts=Counter(cell.verdict for cell in matrix.cells),
    )


def table_of(header: list[str], rows: list[list[str]]) -> Grid:
    """Its failures stand out."""
    return Grid(header, [[strong(cell) if "FAIL" in cell or "ERROR" in cell else cell for cell in row] for row in rows])


def _legend(matrix: Matrix) -> str:
    shown = "CUDA/cuDNN" if matrix.kind == "CUDA" else "the least glibc"
    minor = (
        " 12.8+ is that minor or a later one of its major." if any(cell.raised_cuda for cell in matrix.cells) else ""
    )
    return f"A cell is {shown} and the verdict.{minor} {_LEGEND}"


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
        needs = f"{cell.raised_cuda or _majors(cell.cuda)}/{_majors(cell.cudnn)}"
    else:
        needs = listed((build.glibc for build in cell.builds if build.glibc), last=" or ") or "any"
    if cell.measured:
        return f"{needs} {_loud(cell.verdict)}"
    if cell.errors:
        return f"({needs}) ERROR"
    return f"({needs})"


def _measured_builds(matrix: Matrix) -> Grid:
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
    return table_of(header, rows)


def _build_columns(cell: Cell, build: CellBuild) -> dict[str, str]:
    return {
        "release": cell.release,
        "channel": cell.channel,
        "package": cell.package.rpartition(":")[2],
        "platform": build.platform,
        "CUDA": _least(build.evidence.cuda_minor) or _majors(build.evidence.cuda),
        "cuDNN": _least(build.evidence.cudnn_minor) or _majors(build.evidence.cudnn, otherwise="-"),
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


def _least(minor: str) -> str:
    return f"{minor}+" if minor else ""


def _majors(majors: tuple[int, ...], otherwise: str = "?") -> str:
    return "+".join(map(str, majors)) or otherwise


def _loud(verdict: str) -> str:
    return verdict.upper() if verdict == "fail" else verdict
