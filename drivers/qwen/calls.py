"""Qwen Code's calls. Hooks have those that get as far as running, and the protocol's updates the rest."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, obj, objs, prose, remember, text
from guardrun.drivers.events import MAIN, Event, Kind, ToolCall, ToolResult, Unguarded
from guardrun.drivers.qwen.tools import is_refusal, result_of, tool_call


class QwenCalls:
    def __init__(self) -> None:
        self._announced: dict[str, ToolCall] = {}  # By an update, which can come before the call's hook or after.
        self._open: dict[str, ToolCall] = {}  # A hook has asked about these,
        self._returned: dict[str, None] = {}  # and given the result of these.
        self._unexplained: dict[str, ToolResult] = {}  # Of the calls that failed before any update had their arguments.

    def is_open(self, call_id: str) -> bool:
        return call_id in self._open

    def agent_of(self, call_id: str) -> str:
        return self._open[call_id].agent if call_id in self._open else MAIN

    def agent_named(self, name: str) -> str:
        """Updates know a subagent by the id of the call that started it. Hooks put its type before that."""
        delegations = (call.id for call in self._open.values() if call.kind is Kind.SUBAGENT)
        return next((call_id for call_id in delegations if name.endswith(f"-{call_id}")), name)

    def asked(self, payload: Json, agent: str) -> ToolCall:
        call = tool_call(payload.get("tool_call_id"), payload.get("tool_name"), payload.get("tool_input"), agent)
        remember(self._open, call.id, call)
        return call

    def returned(self, payload: Json) -> list[Event]:
        call = self._open.pop(text(payload.get("tool_call_id")), None)
        if call is None:
            return []
        remember(self._returned, call.id, None)
        output = text(payload.get("error")) or prose(obj(payload.get("tool_response")).get("llmContent"))
        return [result_of(call, output, failed="error" in payload)]

    def updated(self, update: Json, agent: str) -> list[Event]:
        call_id, name = text(update.get("toolCallId")), obj(update.get("_meta")).get("toolName")
        if name and (update.get("rawInput") or call_id not in self._announced):
            remember(self._announced, call_id, tool_call(call_id, name, update.get("rawInput"), agent))
        if update.get("status") not in ("completed", "failed"):
            return []
        announced, asked = self._announced.pop(call_id, None), self._open.pop(call_id, None)
        call = asked or announced
        if self._returned.pop(call_id, True) is None or call is None:
            return []
        output = prose([part.get("content") for part in objs(update.get("content"))])
        result = result_of(call, output, failed=update["status"] == "failed")
        if asked:  # A call that ran has a second hook, so this one was refused by the first.
            return [result._replace(refused=not result.ok)]
        if result.ok and call.kind in (Kind.SHELL, Kind.EDIT):
            return [call, Unguarded(f"Qwen Code ran {call.tool} without asking guard's hook."), result]
        remember(self._unexplained, call_id, result._replace(refused=is_refusal(output)))
        remember(self._announced, call_id, call)
        return self._explained(call_id) if call.args else []

    def recorded(self, record: Json) -> list[Event]:
        """The main agent's calls in its transcript, which alone has the arguments of one that never got to run."""
        events: list[Event] = []
        for part in objs(obj(record.get("message")).get("parts")):
            if made := obj(part.get("functionCall")):
                call = tool_call(made.get("id"), made.get("name"), made.get("args"), MAIN)
                remember(self._announced, call.id, call)
                events += self._explained(call.id)
        return events

    def overdue(self) -> list[Event]:
        """The calls that are still without arguments, for when the agent has moved on."""
        return [event for call_id in list(self._unexplained) for event in self._explained(call_id)]

    def _explained(self, call_id: str) -> list[Event]:
        result = self._unexplained.pop(call_id, None)
        return [self._announced.pop(call_id), result] if result and call_id in self._announced else []
