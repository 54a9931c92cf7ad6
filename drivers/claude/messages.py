"""The conversation itself, which Claude Code spells alike on its stream and in its transcripts."""

from __future__ import annotations

import re

from guardrun.drivers.claude.tools import DEFERRING, tool_call
from guardrun.drivers.claude.usage import TokenCounter, context_size
from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, obj, objs, prose, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    ContextFill,
    Event,
    Kind,
    Outcome,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Unguarded,
)

_DENIED_UNMARKED = (
    r"<tool_use_error>Error: No such tool available: (?P<tool>\S+)\. \S+ is disabled for this session"
    r"|Agent type '[^']*' has been denied by permission rule"
)
_OWN_LIMITS = {"max_turns", "budget_exhausted", "hook_stopped", "prompt_too_long", "blocking_limit"}


def agent_of(frame: Json) -> str:
    return text(frame.get("agent_id") or frame.get("agentId") or frame.get("parent_tool_use_id"))


class Conversation:
    """Turns Claude Code's messages into events.

    With `hooked`, a call is reported when its hook asks, which is the moment at which it can be refused.
    """

    def __init__(self, *, hooked: bool) -> None:
        self.ledger = TokenCounter()
        self.compacts_at: int | None = None
        self.context_tokens = 0
        self.unheard: dict[str, None] = {}  # Subagents whose messages come only at their end, so hooks count steps.
        self._hooked = hooked
        self._streamed: dict[str, bool] = {}  # By message id: whether its text came as deltas.
        self._streaming = ""
        self._announced: dict[str, ToolCall] = {}
        self._reported: dict[str, None] = {}

    def report(self, call: ToolCall) -> list[Event]:
        if call.id in self._reported:
            return []
        remember(self._reported, call.id, None)
        self._announced.pop(call.id, None)
        return [call]

    def stream_event(self, frame: Json) -> list[Event]:
        event = obj(frame.get("event"))
        match event.get("type"):
            case "message_start":
                self._streaming = text(obj(event.get("message")).get("id"))
                return self._message(obj(event.get("message")), agent_of(frame))
            case "message_delta":
                message_id = text(frame.get("api_message_id")) or self._streaming
                return self.ledger.message(message_id, obj(event.get("usage")), None)
            case "content_block_delta":
                said = _text_in(obj(event.get("delta")), agent_of(frame))
                if said:
                    remember(self._streamed, self._streaming, True)
                return said or [Alive()]
        return []

    def assistant(self, frame: Json) -> list[Event]:
        message, agent = obj(frame.get("message")), agent_of(frame)
        if message.get("model") == "<synthetic>":
            return failures.spent_quota(prose(message.get("content"))) if frame.get("error") else []
        events = self._message(message, agent)
        for block in objs(message.get("content")):
            if block.get("type") == "tool_use":
                call = tool_call(block.get("id"), block.get("name"), block.get("input"), agent)
                if not self._hooked:
                    events += self.report(call)
                elif call.id not in self._reported:
                    remember(self._announced, call.id, call)
            elif not self._streamed.get(text(message.get("id"))):
                events += _text_in(block, agent)
        return events

    def results(self, frame: Json) -> list[Event]:
        events: list[Event] = []
        for block in objs(obj(frame.get("message")).get("content")):
            if block.get("type") != "tool_result":
                continue
            result = _result(block, frame)
            # A call that fails validation reaches no hook. One that worked without reaching it got past guard.
            if call := self._announced.get(result.id):
                events += self.report(call)
                if result.ok and call.kind in (Kind.SHELL, Kind.EDIT):
                    events.append(Unguarded(f"Claude Code ran {call.tool} without asking guard's hook."))
            events.append(result)
        return events

    def turn_ended(self, frame: Json) -> list[Event]:
        return [*self.ledger.session(frame.get("modelUsage"), frame.get("total_cost_usd")), _outcome(frame)]

    def _message(self, message: Json, agent: str) -> list[Event]:
        message_id, usage = text(message.get("id")), obj(message.get("usage"))
        events: list[Event] = []
        if message_id and message_id not in self._streamed:
            remember(self._streamed, message_id, False)
            if agent not in self.unheard:
                events.append(StepStarted(agent))
            if size := context_size(usage):
                events.append(ContextFill(size, self.compacts_at if agent == MAIN else None, agent))
                self.context_tokens = size if agent == MAIN else self.context_tokens
        return events + self.ledger.message(message_id, usage, text(message.get("model")) or None)


def _text_in(block: Json, agent: str) -> list[Event]:
    if said := text(block.get("text")):
        return [Text(said, agent=agent)]
    thought = text(block.get("thinking"))
    return [Text(thought, thinking=True, agent=agent)] if thought else []


def _result(block: Json, frame: Json) -> ToolResult:
    details = obj(frame.get("tool_use_result") or frame.get("toolUseResult"))
    output = prose(block.get("content"))
    if output.startswith("<persisted-output>") and text(details.get("stdout")):
        output = text(details.get("stdout"))  # The preview names a random file, so equal outputs would differ.
    return ToolResult(
        text(block.get("tool_use_id")),
        output,
        ok=not block.get("is_error"),
        agent=agent_of(frame),
        background=bool(details.get("backgroundTaskId") or details.get("taskId")),
        refused=_was_refused(block, frame, output),
    )


def _was_refused(block: Json, frame: Json, output: str) -> bool:
    metas = [meta for meta in objs(frame.get("tool_result_meta")) if meta.get("id") == block.get("tool_use_id")]
    decisions = [frame.get("permissionDecision"), *(meta.get("permission_decision") for meta in metas)]
    if any(obj(decision).get("decision") == "reject" for decision in decisions):
        return True
    if any(meta.get("non_execution_kind") == "permission-rule" for meta in metas):
        return True
    found = re.match(_DENIED_UNMARKED, output) if block.get("is_error") else None
    return found is not None and found["tool"] not in DEFERRING  # guard itself switches those off.


def _outcome(frame: Json) -> TurnEnded:
    """How the turn ended.

    `subtype` says "success" after an API error, so only `terminal_reason` and `is_error` count.
    """
    reason, said = text(frame.get("terminal_reason")), text(frame.get("result"))
    errors = frame.get("errors")
    detail = said or (" ".join(map(str, errors)) if isinstance(errors, list) else "") or reason
    if reason in _OWN_LIMITS:
        return TurnEnded(Outcome.AGENT_STOPPED, detail=f"Claude Code stopped itself ({reason}). {said}".strip())
    if frame.get("is_error") is False and reason in ("completed", ""):
        return TurnEnded(Outcome.FINISHED, said)
    if reason == "api_error" or frame.get("api_error_status"):
        return failures.failed(detail, count(frame.get("api_error_status")))
    return TurnEnded(Outcome.AGENT_ERROR, detail=detail or "Claude Code reported an error and gave no cause.")
