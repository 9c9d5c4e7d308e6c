"""Dataclasses to JSON and back."""

import dataclasses
import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from auditor import limits
from auditor.errors import UsageError, describe

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")
_ADAPTERS: "dict[type, TypeAdapter[Any]]" = {}
_REPORT_BYTES = 256 * limits.MIB


def to_json(value: object) -> str:
    """Sorted and ASCII. `##` is escaped, as a CI runner obeys commands that start with it anywhere in a line."""
    text = json.dumps(value, default=_fields, sort_keys=True, indent=2)
    return text.replace("##", "#\\u0023") + "\n"


def to_whole_json(value: object) -> str:
    """With the fields that reports leave out."""
    return json.dumps(value, default=_all_fields)


def _all_fields(value: Any) -> dict[str, Any]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _fields(value: Any) -> dict[str, Any]:
    left_out = getattr(value, "NOT_IN_JSON", ())
    return {name: each for name, each in _all_fields(value).items() if name not in left_out}


def from_data(kind: type[T], data: object) -> T:
    """Raises pydantic's ValidationError, which is a ValueError."""
    from pydantic import TypeAdapter

    if kind not in _ADAPTERS:
        _ADAPTERS[kind] = TypeAdapter(kind)
    return cast(T, _ADAPTERS[kind].validate_python(data))


def load_stored(kind: type[T], path: Path, what: str) -> T:
    """Read a JSON file of schema 1. `what` names the kind of file in messages."""
    from pydantic import ValidationError

    try:
        if path.stat().st_size > _REPORT_BYTES:
            raise UsageError(f"{path} is over {limits.limit_text(_REPORT_BYTES)}")
        data = json.loads(path.read_bytes())
        if isinstance(data, dict) and isinstance(data.get("schema"), int) and data["schema"] > 1:
            raise UsageError(f"{path} has schema {data['schema']}; it takes a newer ort-audit to read it")
        return from_data(kind, data)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {describe(error)}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(str(step) for step in first["loc"])
        raise UsageError(f"{path} is not {what}: {place}: {first['msg']}") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not {what}: it is not valid JSON ({error})") from error


def is_json(path: Path) -> bool:
    """Whether a path is meant as a saved report, not as a package."""
    if path.suffix.lower() == ".json":
        return True
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(64).lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{")
    return False
