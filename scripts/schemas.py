"""The published JSON schemas. `python -m scripts.schemas docs/schemas` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from auditor.analysis.artifacts import Artifact
from auditor.analysis.findings import Report
from auditor.analysis.needs import Needs
from auditor.model.library import Library
from auditor.model.manifest import Manifest
from auditor.reports.inspection import Inspection
from auditor.scan.report import ScanReport

_DOCUMENTS: dict[str, type] = {"report": Report, "inspect": Inspection, "scan": ScanReport}


def schema_of(name: str) -> dict[str, Any]:
    schema = TypeAdapter(_DOCUMENTS[name]).json_schema(mode="serialization")
    for kind in (Artifact, Needs, Library, Manifest):
        for hidden in kind.NOT_IN_JSON:
            schema["$defs"].get(kind.__name__, {}).get("properties", {}).pop(hidden, None)
    while unused := [key for key in schema["$defs"] if f'/{key}"' not in json.dumps(schema)]:
        del schema["$defs"][unused[0]]
    for shape in (schema, *schema["$defs"].values()):
        # Every field is always written, and pydantic's own wording changes between its versions.
        shape["required"] = sorted(shape["properties"])
        for field in shape["properties"].values():
            field.pop("title", None)
            field.pop("default", None)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    for document in _DOCUMENTS:
        Path(sys.argv[1], f"{document}.json").write_text(
            json.dumps(schema_of(document), indent=1, sort_keys=True) + "\n"
        )
