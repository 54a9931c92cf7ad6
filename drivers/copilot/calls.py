"""Pairing hooks with calls. A hook has no call id, and the event that has one may come before it or after."""

from __future__ import annotations

from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, obj, remember, text
from guardrun.drivers.copilot.tools import result_of, tool_call, tool_result
from guardrun.drivers.events import Event, Kind, ToolCall, ToolResult, Unguarded


class CopilotCalls:
    """A call is known by an id of guard's own. Its completion is the one event that is sure to follow its hooks."""

    def __init__(self) -> None:
        self._started: dict[str, ToolCall] = {}  # By Copilot's id.
        self._open: dict[str, ToolCall] = {}  # A hook has asked about these,
        self._returned: dict[str, ToolCall] = {}  # and given the result of these.
        self._count = 0

    def started(self, data: Json, agent: str) -> None:
        call = tool_call(data.get("toolCallId"), data.get("toolName"), data.get("arguments"), agent)
        remember(self._started, call.id, call)

    def asked(self, payload: Json, agent: str) -> ToolCall:
        self._count += 1
        call = _call_in(payload, agent)._replace(id=f"call-{self._count}")
        remember(self._open, call.id, call)
        return call

    def returned(self, payload: Json, agent: str) -> list[Event]:
        wanted = _call_in(payload, agent)
        call = _take(self._open, wanted, exactly=True) or _take(self._open, wanted, exactly=False)
        if call is None:
            return []
        remember(self._returned, call.id, call)
        if "error" in payload:
            return [ToolResult(call.id, text(payload["error"]), False, agent)]
        return [result_of(call, text(obj(payload.get("toolResult")).get("textResultForLlm")))]

    def completed(self, data: Json) -> list[Event]:
        """No hook gives the result of a call that was refused, and none sees a call that a user's hook has refused."""
        started = self._started.pop(text(data.get("toolCallId")), None)
        if started is None:
            return []
        result = tool_result(started, data)
        if obj(data.get("error")).get("code") == "rejected":  # It says that the user did, and that was guard.
            result = result._replace(output=WANTS_A_PERSON)
        for exactly in (True,) if result.refused else (True, False):  # The user's hooks can adjust arguments.
            if not result.refused and _take(self._returned, started, exactly=exactly):
                return []
            if call := _take(self._open, started, exactly=exactly):
                return [result._replace(id=call.id)]
        if result.ok and started.kind in (Kind.SHELL, Kind.EDIT):
            return [started, Unguarded(f"Copilot CLI ran {started.tool} without asking guard's hook."), result]
        return [started, result]


def _call_in(payload: Json, agent: str) -> ToolCall:
    return tool_call("", payload.get("toolName"), payload.get("toolArgs"), agent)


def _take(calls: dict[str, ToolCall], wanted: ToolCall, *, exactly: bool) -> ToolCall | None:
    """The oldest call of that agent to that tool."""
    named = (call for call in calls.values() if (call.tool, call.agent) == (wanted.tool, wanted.agent))
    found = next((call for call in named if not exactly or call.args == wanted.args), None)
    return found and calls.pop(found.id)
