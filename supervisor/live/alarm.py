"""Reasons to end the whole run, whatever it is doing: a signal, the wall-time cap or the memory cap."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import trio

from guardrun.reports.endings import Ending


class Alarm:
    def __init__(self) -> None:
        self.ending: Ending | None = None
        self._scopes: dict[trio.CancelScope, float] = {}

    def ring(self, ending: Ending) -> None:
        if self.ending is None or (ending.signal and not self.ending.signal):
            self.ending = ending
            for scope, grace in self._scopes.items():
                scope.deadline = min(scope.deadline, trio.current_time() + grace)

    @contextlib.contextmanager
    def interrupts(self, grace: float = 0) -> Iterator[trio.CancelScope]:
        """The block is cancelled `grace` seconds after the alarm, or after its own start if the alarm has rung."""
        with trio.move_on_after(grace) if self.ending else trio.CancelScope() as scope:
            self._scopes[scope] = grace
            try:
                yield scope
            finally:
                del self._scopes[scope]
