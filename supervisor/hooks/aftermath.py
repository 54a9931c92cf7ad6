"""What a hook does once it has answered. It holds no lock by then, and all of it is best effort."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Closing, Decision, ToolCall
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.judge.mcp_tools import request_in
from guardrun.supervisor.state import logs
from guardrun.supervisor.state.sessions import HOOKED


class Aftermath:
    """A sink that only takes notes, because a hook that another has overtaken judges its payload again."""

    def __init__(self, record: SessionRecord, real_workspace: str, status: Callable[[], Json]) -> None:
        self._record, self._real_workspace, self._status = record, real_workspace, status
        self.checkpoint_due = False
        self._hits: list[Json] = []
        self._mcp_status: Json | None = None
        self._alarm: Decision | None = None  # The latest block or stop.

    def hear(self, judgement: Judgement) -> None:
        event = judgement.event
        self._hits += [hit.as_json() for hit in judgement.hits]
        if isinstance(event, ToolCall) and request_in(event):
            self._mcp_status = self._status()
        for decision in judgement.decisions:
            if decision.refuses and not isinstance(event, Closing):
                self._alarm = decision

    def carry_out(self, env: Mapping[str, str], faults: list[str], *, saved: bool) -> None:
        """Most hooks have nothing to do here, so each task imports its own modules."""
        record, folder = self._record, state_home(env)
        if self._hits:
            from guardrun.supervisor.state import audit

            audit.record(folder, HOOKED, record.name, record.workspace, self._hits)
        for fault in faults:
            logs.log_fault(env, fault)
        if self._mcp_status is not None:
            from guardrun.supervisor.config.paths import state_folder
            from guardrun.supervisor.mcp import status

            status.leave(state_folder(env), self._real_workspace, self._mcp_status)
        if self.checkpoint_due and saved:
            from guardrun.supervisor.hooks.checkpoints import write_checkpoint

            write_checkpoint(folder, record.id)
        if self._alarm:
            from guardrun.supervisor.hooks.notify import raise_alarm

            raise_alarm(self._alarm, record.name, record.workspace, env)
