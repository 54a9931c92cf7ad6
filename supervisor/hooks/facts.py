"""What a hook finds out for the judge before a call: the budget, the user's mode, paths, and what is at stake."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from guardrun.drivers.events import Fact, ModeSet
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.state import modes
from guardrun.supervisor.weighing import weighed

if TYPE_CHECKING:
    import sqlite3


class HookFacts:
    """A fact source. The judge sees paths redacted, like calls, and the file system needs them as they are."""

    def __init__(
        self, db: sqlite3.Connection, record: SessionRecord, settings: Settings, folder: str, redactor: Redactor
    ) -> None:
        """`folder` is where the agent is now, unredacted."""
        self._db, self._record, self._settings = db, record, settings
        self._folder, self._redactor = folder, redactor
        self.real_workspace = os.path.realpath(redactor.restore(record.workspace))

    def __call__(self, call: CallAnalysis) -> list[Fact]:
        paths = resolved(call, self._folder, self._redactor, self._settings.policy.writable)
        stakes = weighed(call, paths, self.real_workspace, self._folder, self._redactor)
        return [*self._budget(), *self._mode(), paths, *stakes]

    def _budget(self) -> list[Fact]:
        settings, record = self._settings, self._record
        if not settings.has_budget:
            return []
        from guardrun.supervisor.state import budget

        if not budget.is_configured(settings, record.harness):
            return []
        stored = budget.windows(self._db, settings, record.harness, record.now)
        return [budget.standing([window.plus(record.requests) for window in stored], settings, record.state.warned)]

    def _mode(self) -> list[Fact]:
        """The user's mode if it is news. Told at every call, it would undo the agent's own choice."""
        policy, state = self._settings.policy, self._record.state
        choice = modes.chosen(self._db, self.real_workspace) or modes.Choice(policy.mode, policy.lock_mode, 0.0)
        if list(choice) == state.mode:
            return []
        state.mode = list(choice)
        return [ModeSet(choice.mode, choice.locked)]
