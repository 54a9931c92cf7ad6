"""Reasons to end the whole run, whatever it is doing: a signal, the wall-time cap or the memory cap."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

import trio

from guardrun.reports.endings import Ending


class Alarm:
    def __init__(self, on_ring: Callable[[Ending], None] = lambda _: None) -> None:
        self._on_ring = on_ring
        self.ending: Ending | None = None
        # With the grace after a signal, and after a cap.
        self._scopes: dict[trio.CancelScope, tuple[float, float]] = {}

    def ring(self, ending: Ending) -> None:
        if self.ending is None or (ending.signal and not self.ending.signal):
            self.ending = ending
            self._on_ring(ending)
            for scope in self._scopes:
                self._limit(scope)

    @contextlib.contextmanager
    def interrupts(self, grace: float = 0, *, after_cap: float = 0) -> Iterator[trio.CancelScope]:
        """The block is cancelled `grace` seconds after the alarm, or after its own start if the alarm has rung.

        It may have longer `after_cap`, since only a signal has a kill following close behind it.
        """
        with trio.CancelScope() as scope:
            self._scopes[scope] = grace, max(grace, after_cap)
            self._limit(scope)
            try:
                yield scope
            finally:
                del self._scopes[scope]

    def _limit(self, scope: trio.CancelScope) -> None:
        if self.ending:
            after_signal, after_cap = self._scopes[scope]
            grace = after_signal if self.ending.signal else after_cap
            scope.deadline = min(scope.deadline, trio.current_time() + grace)
