"""A hooked session's side of rules and modes: the facts that the judge needs first, and the record of what it found."""

from __future__ import annotations

import os
from collections.abc import Mapping

from guardrun.drivers.events import Event, ModeSet, PathsResolved, ToolCall
from guardrun.drivers.shapes import Json
from guardrun.supervisor import audit
from guardrun.supervisor.config.homes import state_home
from guardrun.supervisor.judge.judge import Judge
from guardrun.supervisor.judge.policy import Policy
from guardrun.supervisor.judge.requests import request_in
from guardrun.supervisor.resolving import resolved_paths
from guardrun.supervisor.state import modes
from guardrun.supervisor.state.sessions import HOOKED, Session


def facts_for(call: ToolCall, folder: str, session: Session, policy: Policy, state: Json) -> list[Event]:
    """The user's mode is told when it is news, so that it does not undo the agent's own choice at every call."""
    choice = modes.chosen(session.db, os.path.realpath(session.workspace)) or modes.Choice(
        policy.mode, policy.lock_mode, 0.0
    )
    news: list[Event] = [] if list(choice) == state.get("mode") else [ModeSet(choice.mode, choice.locked)]
    state["mode"] = list(choice)
    return [*news, PathsResolved(resolved_paths(call, folder))]


def note(event: Event, judge: Judge, session: Session, env: Mapping[str, str]) -> None:
    audit.record(state_home(env), HOOKED, session.name, session.workspace, (hit._asdict() for hit in judge.hits))
    if isinstance(event, ToolCall) and request_in(event):
        from guardrun.supervisor import mcp_status
        from guardrun.supervisor.config.places import state_folder

        mcp_status.leave(state_folder(env), session.workspace, judge.status())
