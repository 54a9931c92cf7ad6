"""Pairing hooks with calls. A hook names neither the call nor the agent, but a transcript has both by then."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, obj, remember
from guardrun.drivers.events import Event, Kind, ToolCall, ToolResult, Unguarded
from guardrun.drivers.gemini.tools import tool_call, tool_result


class GeminiCalls:
    def __init__(self) -> None:
        self._scheduled: dict[str, ToolCall] = {}  # No hook has asked about these yet.
        self._open: dict[str, ToolCall] = {}
        self._made_up = 0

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
        remember(self._open, call.id, call)
        return call

    def returned(self, payload: Json) -> ToolResult | None:
        call = _take(self._open, payload)
        return call and tool_result(call, obj(payload.get("tool_response")))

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
