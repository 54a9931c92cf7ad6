"""Context health, as it shows in the calls. Whether a call got anywhere is the judge's word."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from guardrun.drivers.common.shapes import remember
from guardrun.supervisor.health.score import Loss, ramp
from guardrun.supervisor.health.weights import CONTEXT_HEALTH
from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.progress.history import CallRecord

_RECENT = 20
_YOUNG = 8
_LONG_AGO = 30  # Calls.


class Work:
    def __init__(self) -> None:
        self._calls = self._since_edit = 0
        self._barren: deque[bool] = deque(maxlen=_RECENT)
        self._read_at: dict[str, int] = {}  # By agent and file, if it has not been edited since.
        self._found_again: deque[int] = deque(maxlen=6)

    def settle(self, attempt: CallRecord, agent: str) -> None:
        if attempt.effect in (Effect.WAIT, Effect.PLAN):
            return
        self._calls += 1
        self._since_edit += 1
        self._barren.append(not attempt.progress)
        file = f"{agent} {attempt.target}"
        if attempt.edited:
            self.note_edit()
            self._read_at.pop(file, None)
        elif attempt.effect == Effect.READ and attempt.target and not attempt.refused:
            if not attempt.first and self._calls - self._read_at.get(file, self._calls) >= _LONG_AGO:
                self._found_again.append(self._calls)
            remember(self._read_at, file, self._calls)

    def note_edit(self) -> None:
        self._since_edit = 0

    def start_turn(self) -> None:
        """A question needs no edit, so each prompt starts the count again."""
        self._since_edit = 0
        self._barren.clear()

    def losses(self, *, read_only: bool) -> Iterator[Loss]:
        barren, calls = sum(self._barren), len(self._barren)
        if calls >= _YOUNG and (level := ramp(barren / calls, 0.4, 0.9)):
            evidence = f"{barren} of the last {calls} calls changed nothing and showed nothing new."
            yield Loss("tool_thrash", CONTEXT_HEALTH, 30 * level, evidence)
        if not read_only and (level := ramp(self._since_edit, 40, 120)):
            yield Loss("no_edits", CONTEXT_HEALTH, 20 * level, f"{self._since_edit:,} calls without an edit.")
        if level := ramp(files := sum(self._calls - at < 2 * _LONG_AGO for at in self._found_again), 1, 6):
            evidence = f"{files} files that were read long ago have been read again."
            yield Loss("forgotten_files", CONTEXT_HEALTH, 20 * level, evidence)
