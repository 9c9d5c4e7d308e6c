"""The matrix as one HTML page."""

from collections import Counter, defaultdict

from auditor.choose.matrix import Matrix
from auditor.policy import load_policy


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
