"""`record` is `dataclass(frozen=True)` at a quarter of the cost to define.

A frozen dataclass compiles six methods of its own, and a third of a short command's time went into that. A record
compiles only `__init__`, and shares the others. The classes of the public API, and those that extend them, are plain
frozen dataclasses.
"""

from collections.abc import Callable
from dataclasses import FrozenInstanceError, dataclass, field, fields
from typing import Any, TypeVar, dataclass_transform, overload

T = TypeVar("T")


@overload
def record(cls: type[T], /) -> type[T]: ...
@overload
def record(*, kw_only: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T] | None = None, /, *, kw_only: bool = False) -> Any:
    def define(cls: Any) -> Any:
        dataclass(cls, kw_only=kw_only, eq=False, repr=False)
        cls._compared = tuple(each.name for each in fields(cls) if each.compare)
        cls._hashed = tuple(each.name for each in fields(cls) if each.compare and each.hash is not False)
        cls.__setattr__, cls.__delattr__ = _set_once, _refuse
        cls.__eq__, cls.__hash__, cls.__repr__ = _equals, _hash, _repr
        return cls

    return define(cls) if cls else define


def _set_once(self: Any, name: str, value: object) -> None:
    """Only `__init__` finds a field unset."""
    values = self.__dict__
    if name in values or name not in self.__dataclass_fields__:
        _refuse(self, name)
    values[name] = value


def _refuse(self: Any, name: str) -> None:
    raise FrozenInstanceError(f"cannot change '{name}'")


def _equals(self: Any, other: Any) -> Any:
    if type(other) is not type(self):
        return NotImplemented
    return [getattr(self, name) for name in self._compared] == [getattr(other, name) for name in self._compared]


def _hash(self: Any) -> int:
    return hash(tuple([getattr(self, name) for name in self._hashed]))


def _repr(self: Any) -> str:
    shown = ", ".join(f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({shown})"
