"""Pairing hooks with calls. A hook names neither the call nor the agent, but a transcript has both by then."""

from __future__ import annotations

import re

from guardrun.drivers.common.shapes import Json, obj, remember, text
from guardrun.drivers.events import Event, Kind, ToolCall, ToolResult, Unguarded
from guardrun.drivers.gemini.tools import tool_call, tool_result

ASKS_A_PERSON = "A hook of yours wants a person to approve a call, and Gemini CLI would wait for one for ever."
_PLAN_NAME = r"(\./)?(plans/)?[\w-]+\.md"


class GeminiCalls:
    def __init__(self) -> None:
        self._scheduled: dict[str, ToolCall] = {}  # No hook has asked about these yet.
        self._open: dict[str, ToolCall] = {}
        self._made_up = 0
        self._is_planning = False

    @property
    def running(self) -> bool:
        return bool(self._open)

    @property
    def delegating(self) -> bool:
        return any(call.kind is Kind.SUBAGENT for call in self._open.values())

    def scheduled(self, call: ToolCall) -> None:
        remember(self._scheduled, call.id, call)

    def asked(self, payload: Json, likely_agent: str) -> ToolCall:
        if known := _take(self._scheduled, payload):
            call_id, agent = known.id, known.agent
        else:
            self._made_up += 1
            call_id, agent = f"call-{self._made_up}", likely_agent
        call = tool_call(call_id, payload.get("tool_name"), payload.get("tool_input"), agent)
        if call.tool == "exit_plan_mode":
            self._is_planning = False
        # In plan mode it takes a bare name to be in its plans folder, and writes nowhere else.
        if self._is_planning and call.kind is Kind.EDIT and re.fullmatch(_PLAN_NAME, text(call.args.get("file_path"))):
            call = call._replace(kind=Kind.PLAN)
        remember(self._open, call.id, call)
        return call

    def returned(self, payload: Json) -> ToolResult | None:
        call = _take(self._open, payload)
        if call is None:
            return None
        result = tool_result(call, obj(payload.get("tool_response")))
        if call.tool == "enter_plan_mode" and result.ok:
            self._is_planning = True
        return result

    def held_for_a_person(self) -> list[Event]:
        """Close the latest call, which is the one that it has stopped at."""
        call = self._open.pop(next(reversed(self._open), ""), None)
        return [ToolResult(call.id, ASKS_A_PERSON, False, call.agent, refused=True)] if call else []

    def recorded(self, result: ToolResult) -> list[Event]:
        """The events of a result in the transcript.

        No hook reports the result of a call that was refused or invalid.
        """
        if self._open.pop(result.id, None):
            return [result]
        call = self._scheduled.pop(result.id, None)
        if call and result.ok and call.kind in (Kind.SHELL, Kind.EDIT):
            return [call, Unguarded(f"Gemini CLI ran {call.tool} without asking guard's hook."), result]
        return [call, result] if call else []


def _take(calls: dict[str, ToolCall], payload: Json) -> ToolCall | None:
    """The oldest call that a hook may mean. Gemini CLI and the user's hooks can both adjust arguments."""
    named = [call for call in calls.values() if call.tool == payload.get("tool_name")]
    found = next((call for call in named if call.args == payload.get("tool_input")), next(iter(named), None))
    return found and calls.pop(found.id)
