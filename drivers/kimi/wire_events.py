"""The events of kimi-cli's Wire protocol, which are the same on the wire and in its `wire.jsonl` files."""

from __future__ import annotations

import json
import re

from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, obj, prose, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Kind,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    Unguarded,
    Unrecognised,
)
from guardrun.drivers.kimi.tools import context_fill, tool_call, wire_usage, without_reminder

_QUIET = {
    *("TurnBegin", "TurnEnd", "StepInterrupted", "SteerInput", "HookTriggered", "HookResolved", "Notification"),
    *("ApprovalResponse", "MCPLoadingBegin", "MCPLoadingEnd"),
}
_MAX_TEXT = 2**20


def unwrapped(message: Json) -> tuple[str, Json]:
    """The agent that an event belongs to, and the event."""
    agent = MAIN
    while message.get("type") == "SubagentEvent":
        payload = obj(message.get("payload"))
        agent, message = text(payload.get("agent_id")) or "subagent", obj(payload.get("event"))
    return agent, message


class WireEvents:
    """Turns Wire messages into events.

    With `hooked`, a call is reported when its hook asks, which is the moment at which it can be refused.
    """

    def __init__(self, *, hooked: bool) -> None:
        self.answer = ""  # What the main agent has said in its latest step.
        self.used_tools = False  # In that step.
        self._hooked = hooked
        self._announced: dict[str, tuple[ToolCall, str]] = {}  # With the arguments' JSON so far.
        self._announcing: dict[str, str] = {}  # By agent: the call that argument fragments belong to.
        self._reported: dict[str, ToolCall] = {}
        self._subagents: dict[str, str] = {}  # By the call that started each.

    def knows(self, call_id: str) -> bool:
        return call_id in self._reported

    def asked(self, payload: Json) -> ToolCall:
        call_id = text(payload.get("tool_call_id"))
        announced = self._announced.pop(call_id, None)
        # A hook names no agent. One that overtakes its announcement belongs to the subagent at work, if any.
        agent = announced[0].agent if announced else next(reversed(self._subagents.values()), MAIN)
        call = tool_call(call_id, payload.get("tool_name"), payload.get("tool_input"), agent)
        remember(self._reported, call.id, call)
        # kimi-cli calls no hook for a background subagent's tools, and reports none of its events.
        return call._replace(escapes=call.kind is Kind.SUBAGENT and bool(call.args.get("run_in_background")))

    def read(self, message: Json) -> list[Event]:
        agent, event = unwrapped(message)
        events: list[Event] = []
        if agent != MAIN and agent not in self._subagents.values():
            remember(self._subagents, text(obj(message.get("payload")).get("parent_tool_call_id")), agent)
            events.append(SubagentStarted(agent))
        return events + self._event(text(event.get("type")), obj(event.get("payload")), agent)

    def _event(self, kind: str, payload: Json, agent: str) -> list[Event]:
        match kind:
            case "StepBegin":
                return self._step(agent)
            case "ContentPart":
                return self._said(payload, agent)
            case "ToolCall":
                return self._announce(payload, agent)
            case "ToolCallPart":
                self._add_arguments(self._announcing.get(agent, ""), text(payload.get("arguments_part")))
                return [Alive()]
            case "ToolResult":
                return self._result(text(payload.get("tool_call_id")), obj(payload.get("return_value")), agent)
            case "StatusUpdate":
                return _status(payload, agent, self._model_of(agent))
            case "StepRetry":
                status = count(payload.get("status_code"))
                return failures.retrying(f"{text(payload.get('error_type'))} {status or ''}".strip(), status)
            case "CompactionBegin":
                return [Alive()]
            case "CompactionEnd":
                return [Compacted(agent)]
        return [] if kind in _QUIET else [Unrecognised(kind)]

    def _model_of(self, agent: str) -> str | None:
        """The model that a subagent was started with, if it is not its parent's."""
        calls = (self._reported.get(call_id) for call_id, started in self._subagents.items() if started == agent)
        return next((text(call.args.get("model")) or None for call in calls if call), None)

    def _step(self, agent: str) -> list[Event]:
        if agent == MAIN:
            self.answer, self.used_tools = "", False
        return [StepStarted(agent)]

    def _said(self, part: Json, agent: str) -> list[Event]:
        if part.get("type") == "think":
            return [Text(text(part.get("think")), thinking=True, agent=agent)]
        if agent == MAIN and len(self.answer) < _MAX_TEXT:
            self.answer += text(part.get("text"))
        return [Text(text(part.get("text")), agent=agent)]

    def _announce(self, payload: Json, agent: str) -> list[Event]:
        function = obj(payload.get("function"))
        call = tool_call(payload.get("id"), function.get("name"), {}, agent)
        if agent == MAIN:
            self.used_tools = True
        remember(self._announcing, agent, call.id)
        if call.id not in self._announced:
            remember(self._announced, call.id, (call, ""))
        self._add_arguments(call.id, text(function.get("arguments")))
        return [Alive()]

    def _add_arguments(self, call_id: str, part: str) -> None:
        if (announced := self._announced.get(call_id)) and len(announced[1]) < _MAX_TEXT:
            self._announced[call_id] = (announced[0], announced[1] + part)

    def _result(self, call_id: str, value: Json, agent: str) -> list[Event]:
        ok, message = not value.get("is_error"), text(value.get("message"))
        announced, call = self._announced.pop(call_id, None), self._reported.get(call_id)
        events: list[Event] = []
        if announced and not (self._hooked and call):  # It failed validation, or is the twin of a call in its step.
            call = announced[0]._replace(args=_arguments(announced[1]))
            is_twin = any((call.tool, call.args) == (other.tool, other.args) for other in self._reported.values())
            if self._hooked and is_twin:
                return []
            events.append(call)
            if self._hooked and ok and call.args and call.kind in (Kind.SHELL, Kind.EDIT):
                events.append(Unguarded(f"Kimi ran {call.tool} without asking guard's hook."))
        if subagent := self._subagents.pop(call_id, None):
            # Its other failures, such as running out of time, would read like an outage.
            failure = message if not ok and re.search(r"LLM|Error code", message) else ""
            events += [SubagentEnded(subagent), *failures.subagent_failed(subagent, failure)]
        output = without_reminder(prose(value.get("output")))
        if not ok or not output:
            output = f"{output}\n{message}".strip()
        background = bool(call and call.args.get("run_in_background"))
        refused = "Hook blocked" in prose(value.get("display")) and not ok
        return [*events, ToolResult(call_id, output, ok, call.agent if call else agent, background, refused)]


def _arguments(source: str) -> Json:
    try:
        return obj(json.loads(source))
    except (ValueError, RecursionError):
        return {}


def _status(payload: Json, agent: str, model: str | None) -> list[Event]:
    tokens = obj(payload.get("token_usage"))
    events: list[Event] = [wire_usage(tokens)._replace(model=model)] if tokens else []
    size, window = count(payload.get("context_tokens")), count(payload.get("max_context_tokens"))
    if size:
        events.append(context_fill(size, window, agent))
    return events
