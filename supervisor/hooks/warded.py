"""A hooked session's side of rules and modes: the facts that the judge needs first, and the record of what it found."""

from __future__ import annotations

import os
from collections.abc import Mapping

from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Fact, ModeSet, ToolCall
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.judge.access.settings import AccessSettings
from guardrun.supervisor.judge.analysis.call import CallAnalysis
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.judge.mcp_tools import request_in
from guardrun.supervisor.resolving import resolved
from guardrun.supervisor.state import audit, modes
from guardrun.supervisor.state.sessions import HOOKED, SessionRows


class Warded:
    """The judge sees paths redacted, like the calls that name them. The file system needs them as they are."""

    def __init__(self, session: SessionRows, folder: str, env: Mapping[str, str], redactor: Redactor) -> None:
        """`folder` is where the agent is now, unredacted."""
        self._session, self._folder, self._env, self._redactor = session, folder, env, redactor
        self._real_workspace = os.path.realpath(redactor.restore(session.workspace))
        self.workspace = session.workspace and redactor.redact(self._real_workspace)

    def facts_for(self, call: CallAnalysis, policy: AccessSettings, state: Json) -> list[Fact]:
        """The user's mode is told when it is news, so that it does not undo the agent's own choice at every call."""
        configured = modes.Choice(policy.mode, policy.lock_mode, 0.0)
        choice = modes.chosen(self._session.db, self._real_workspace) or configured
        news: list[Fact] = [] if list(choice) == state.get("mode") else [ModeSet(choice.mode, choice.locked)]
        state["mode"] = list(choice)
        return [*news, resolved(call, self._folder, self._redactor)]

    def note(self, judgement: Judgement, judge: Judge) -> None:
        hits = (hit.as_json() for hit in judgement.hits)
        audit.record(state_home(self._env), HOOKED, self._session.name, self._session.workspace, hits)
        if isinstance(judgement.event, ToolCall) and request_in(judgement.event):
            from guardrun.supervisor.config.paths import state_folder
            from guardrun.supervisor.mcp import status as mcp_status

            mcp_status.leave(state_folder(self._env), self._real_workspace, judge.status())
