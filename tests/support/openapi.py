"""Holds requests and replies against GitHub's OpenAPI description, when OPENAPI_OF_GITHUB names that file."""

import json
import os
import re
from functools import cache
from pathlib import Path

from jsonschema import Draft4Validator, FormatChecker

DESCRIPTION = os.environ.get("OPENAPI_OF_GITHUB", "")
# Any operation can answer so, and the description lists these for only a few.
_EVERYWHERE = {401: "requires_authentication", 403: "forbidden", 429: "forbidden", 502: "internal_error"}


def violations(method, path, query, sent, status, answer):
    """What is wrong with one exchange. Stricter than the description: it also refuses fields that it does not list."""
    operation = _operation(method, path)
    if operation is None:
        return [f"{method} {path} is not an operation"]
    found = []
    parameters = {each["name"]: each["schema"] for each in map(_resolved, operation.get("parameters", ()))}
    for name, text in query.items():
        if name not in parameters:
            found.append(f"{name} is not a parameter")
        else:
            found += _errors(parameters[name], int(text) if text.isdigit() else text)
    if "requestBody" in operation:
        schema = _json_schema(operation["requestBody"])
        found += _errors(schema, sent) + [f"{name} is not a field" for name in sent if name not in schema["properties"]]
    general = _description()["components"]["responses"].get(_EVERYWHERE.get(status))
    if response := operation["responses"].get(str(status), general):
        found += _errors(_json_schema(response), answer)
    else:
        found.append(f"{status} is not a status of this operation")
    return [f"{method} {path}: {each}" for each in found]


@cache
def _description():
    def nullable(node):
        """OpenAPI 3.0 has its own word for what JSON Schema says with a type."""
        return {"anyOf": [{"type": "null"}, {**node, "nullable": False}]} if node.get("nullable") is True else node

    return json.loads(Path(DESCRIPTION).read_bytes(), object_hook=nullable)


@cache
def _operation(method, path):
    paths = _description()["paths"]
    fitting = [each for each in paths if re.fullmatch(re.sub(r"\{[^}]+\}", "[^/]+", each), path)]
    return paths[min(fitting, key=lambda each: each.count("{"))].get(method.lower()) if fitting else None


def _resolved(node):
    if "$ref" not in node:
        return node
    _, components, kind, name = node["$ref"].split("/")
    return _description()[components][kind][name]


def _json_schema(node):
    return _resolved(node)["content"]["application/json"]["schema"]


_VALID = set()


def _errors(schema, value):
    if isinstance(value, list) and schema.get("type") == "array":
        return [error for item in value for error in _errors(schema["items"], item)]
    # The same issues are listed again and again.
    key = (id(schema), json.dumps(value))
    if key in _VALID:
        return []
    validator = Draft4Validator({**schema, "components": _description()["components"]}, format_checker=FormatChecker())
    errors = [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]
    if not errors:
        _VALID.add(key)
    return errors
