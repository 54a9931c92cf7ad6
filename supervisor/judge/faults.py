"""Detectors fail open: a part of the judge that raises is noted, and the agent goes on."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_MAX_KEPT = 20
_Result = TypeVar("_Result")


class Faults:
    def __init__(self) -> None:
        self.listed: list[str] = []

    def guarded(self, name: str, work: Callable[..., _Result], *arguments: object) -> _Result | None:
        """What the work returns, or None if it raises."""
        try:
            return work(*arguments)
        except Exception as error:
            self.note(name, error)
            return None

    def note(self, name: str, error: Exception) -> None:
        fault = f"{name}: {type(error).__name__}: {error}"[:300]
        if fault not in self.listed and len(self.listed) < _MAX_KEPT:
            self.listed.append(fault)
