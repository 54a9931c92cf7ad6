"""The judge's state on its way to and from plain data. Each part spells out its own keys, which are stored."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

_SCALARS = frozenset({int, float, bool, str, type(None)})
_Record = TypeVar("_Record")


class Columns(Generic[_Record]):
    """Stores a record as a list, in this order whatever the order of its fields. Only ever append a column."""

    def __init__(self, kind: Callable[..., _Record], columns: str) -> None:
        self._kind = kind
        self._names = columns.split()
        self._values_of = attrgetter(*self._names)

    def dump(self, record: _Record) -> list[Any]:
        return list(self._values_of(record))

    def load(self, row: Sequence[Any]) -> _Record:
        """A row from before a column was added leaves that field at its default."""
        return self._kind(**dict(zip(self._names, row, strict=False)))


def copied(value: Any) -> Any:
    """A deep copy in JSON's own types."""
    if isinstance(value, list | tuple):
        if _SCALARS.issuperset(map(type, value)):  # Every hook copies the state twice.
            return list(value)
        return [item if type(item) in _SCALARS else copied(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): copied(item) for key, item in value.items()}
    return str(value) if isinstance(value, str) else value
