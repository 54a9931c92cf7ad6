"""The report's `launches`: one for each time that an agent was set to the task. Follow-up rounds belong to theirs."""

from __future__ import annotations

from dataclasses import replace

from guardrun.reports.endings import Ending
from guardrun.reports.plain import one_line
from guardrun.reports.report import LaunchEntry
from guardrun.supervisor.live.limits.budget import Totals


class Launches:
    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._ended: list[LaunchEntry] = []
        self._harness: str | None = None  # Of the one that is going on.
        self._steps_before = 0

    def begin(self, harness: str) -> None:
        self._harness, self._steps_before = harness, self._totals.steps

    def end(self, ending: Ending) -> None:
        self._ended, self._harness = self.listed(ending), None

    def listed(self, ending: Ending | None) -> list[LaunchEntry]:
        """One that is going on shares the run's `ending`."""
        if self._harness is None:
            return self._ended
        totals = self._totals
        entry = LaunchEntry(self._harness, totals.model, totals.session_id, totals.steps - self._steps_before)
        if ending:
            entry = replace(entry, end_reason=ending.reason.value, detail=one_line(ending.detail, 600))
        return [*self._ended, entry]
