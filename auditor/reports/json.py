"""The report as JSON. docs/schemas/report.json describes it."""

from auditor.findings import Report
from auditor.serial import to_json


def render(report: Report) -> str:
    return to_json(report)
