"""Keeping the run's stock up to date and leaving its patch, in whatever time an alarm allows."""

from __future__ import annotations

from dataclasses import replace

import trio

from guardrun.reports.plain import listed
from guardrun.reports.report import Patch
from guardrun.supervisor.live.limits.alarm import Alarm
from guardrun.supervisor.live.sinks.recorder import RunRecorder
from guardrun.supervisor.live.workspace.boundaries import agents_worktrees
from guardrun.supervisor.live.workspace.tracker import WorkspaceTracker

_STOCK_SECONDS_AFTER_SIGNAL, _STOCK_SECONDS_AFTER_CAP = 2.5, 15
_PATCH_SECONDS_AFTER_SIGNAL = 1.0


class Stocktaking:
    def __init__(self, recorder: RunRecorder, tracker: WorkspaceTracker, alarm: Alarm) -> None:
        self._recorder, self._state, self._tracker, self._alarm = recorder, recorder.state, tracker, alarm
        self._worktrees_at_start = agents_worktrees(self._state.spec)

    async def take(self) -> None:
        state = self._state
        state.stock = replace(state.stock, is_complete=False)
        with self._alarm.interrupts(_STOCK_SECONDS_AFTER_SIGNAL, after_cap=_STOCK_SECONDS_AFTER_CAP):
            state.stock = await trio.to_thread.run_sync(self._tracker.take_stock, abandon_on_cancel=True)
            state.stock = await trio.to_thread.run_sync(self._tracker.with_commits, state.stock, abandon_on_cancel=True)

    async def leave_patch(self) -> None:
        state, failure = self._state, self._tracker.blindness or "the run had to end first"
        if made := sorted(agents_worktrees(state.spec) - self._worktrees_at_start):
            self._recorder.note(f"The agent left work in git worktrees, which no change or patch shows: {listed(made)}")
        if not state.stock.is_complete:
            self._recorder.note(f"There is no patch, and more may have changed than is listed, because {failure}.")
        else:
            with self._alarm.interrupts(_PATCH_SECONDS_AFTER_SIGNAL, after_cap=_STOCK_SECONDS_AFTER_CAP):
                state.stock, patch = await trio.to_thread.run_sync(
                    self._tracker.finish, state.stock, abandon_on_cancel=True
                )
                try:
                    await trio.to_thread.run_sync(self._recorder.save_patch, patch)
                    return
                except OSError as error:
                    failure = f"the patch could not be written ({error.strerror})"
        reasons = dict.fromkeys(state.stock.changed_files, failure)
        state.stock = replace(state.stock, patch=Patch("none", None, list(reasons), reasons))
