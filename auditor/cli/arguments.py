"""How the words of a command line become the arguments of a command."""

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from auditor.errors import UsageError


def split(values: list[str] | None) -> list[str]:
    """A repeatable flag also takes a list with commas."""
    return [word.strip() for value in values or () for word in value.split(",") if word.strip()]


def pairs(flag: str, shape: str, values: list[str] | None) -> list[tuple[str, str]]:
    """Each NAME=VALUE of a flag. A wrong one is not repeated, since an address can hold a password."""
    found = []
    for text in values or ():
        name, _, value = text.partition("=")
        if not re.fullmatch(r"\w[\w-]*", name.strip()) or not value.strip():
            raise UsageError(f"{flag} takes {shape}")
        found.append((name.strip(), value))
    return found


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """Lets commands share flags: a parameter whose type is a dataclass stands for all of its fields."""
    groups: dict[str, Any] = {}
    parameters = []
    for name, parameter in inspect.signature(command).parameters.items():
        flags = [parameter]
        if isinstance(parameter.annotation, type) and dataclasses.is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            flags = list(inspect.signature(parameter.annotation).parameters.values())
        parameters += [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        built = {}
        for name, group in groups.items():
            built[name] = group(**{field.name: given.pop(field.name) for field in dataclasses.fields(group)})
        command(**given, **built)

    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call
