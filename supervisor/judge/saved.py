"""The judge's state on its way to and from plain data. Each part spells out its own keys, which are stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any, Generic, TypeVar

_Record = TypeVar("_Record")


class Columns(Generic[_Record]):
    """Stores a record as a list, in this order whatever the order of its fields. Only ever append a column."""

    def __init__(self, kind: Callable[..., _Record], columns: str) -> None:
        self._kind = kind
        self._names = columns.split()
        self._values_of = attrgetter(*self._names)
        self._is_in_order = tuple(self._names) == getattr(kind, "_fields", None)

    def dump(self, record: _Record) -> list[Any]:
        return list(self._values_of(record))

    def load(self, row: Sequence[Any]) -> _Record:
        """A row from before a column was added leaves that field at its default."""
        if self._is_in_order:  # Several times as quick, for a hook that loads a long session.
            return self._kind(*row[: len(self._names)])
        return self._kind(**dict(zip(self._names, row, strict=False)))
