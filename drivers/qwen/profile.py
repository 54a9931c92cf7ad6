"""Qwen Code. Hooks carry calls, and the protocol's updates the text and tokens, from which steps are told."""

from __future__ import annotations

import re

from guardrun.drivers.acp import frames
from guardrun.drivers.acp.profile import Advice, Profile
from guardrun.drivers.acp.tally import UsageTally
from guardrun.drivers.base import Launch, LaunchRequest
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import hook_output
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, count, obj, objs, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Outcome,
    SessionStarted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    TurnEnded,
)
from guardrun.drivers.qwen import launch
from guardrun.drivers.qwen.calls import QwenCalls
from guardrun.drivers.qwen.tokens import IN_TELEMETRY, IN_UPDATE, usage_in

_NEXT_INPUT = "craft/drainMidTurnQueue"  # It asks this between the main agent's calls and its next request.
_PROMPT_REFUSED = "✗ **UserPromptSubmit blocked**"
_NOTICE = r"✗ \*\*\w+ blocked\*\*|IMPORTANT: This conversation .* A compressed context"


class QwenProfile(Profile):
    title = "Qwen Code"
    silencers = "that it gets neither --bare nor --safe-mode, and that your settings do not have disableAllHooks"

    def __init__(self) -> None:
        super().__init__()
        self._calls, self._tally = QwenCalls(), UsageTally()
        self._model: str | None = None
        self._in_step: dict[str, None] = {}  # The agents whose model is answering.
        self._subagents: dict[str, None] = {}  # At work.
        self._errors: dict[str, str] = {}  # By agent: that of its latest request, if it failed.
        self._objections: dict[str, str] = {}  # By id: the calls that the user wants to be asked about.

    def launch(self, task: LaunchRequest) -> Launch:
        return launch.launch(task)

    def options(self, task: LaunchRequest, session: Json) -> dict[str, str]:
        """In `auto` a model approves calls, which is guard's job here. Any other mode is the user's choice."""
        return {"mode": "default"} if obj(session.get("modes")).get("currentModeId") == "auto" else {}

    def caller(self, payload: Json) -> str:
        return self._calls.agent_named(text(payload.get("agent_id")))

    def speaker(self, update: Json) -> str:
        return text(obj(update.get("_meta")).get("parentToolCallId"))

    def hooked(self, payload: Json) -> list[Event]:
        agent = self.caller(payload)
        match payload.get("hook_event_name"):
            case "SessionStart" if self._model is None:
                self._model = text(payload.get("model"))
                return [SessionStarted(text(payload.get("session_id")), self._model or None)]
            case "PreToolUse":
                return [self._calls.asked(payload, agent)]
            case "PostToolUse" | "PostToolUseFailure":
                return self._with_subagents(self._calls.returned(payload))
            case "SubagentStart" if agent != MAIN:
                remember(self._subagents, agent, None)
                return [SubagentStarted(agent, self._calls.agent_of(agent))]
        return []

    def refusal(self, reason: str) -> Json:
        return hook_output("PreToolUse", deny=reason)

    def answer(self, payload: Json, advice: Advice, *, is_cancelled: bool) -> Json | None:
        event = text(payload.get("hook_event_name"))
        # After a failed call only a subagent is given the context. The main agent asks for it.
        is_read = event == "PostToolUse" or (event == "PostToolUseFailure" and self.caller(payload) != MAIN)
        return hook_output(event, context=advice()) or None if is_read else None

    def requested(self, method: str, advice: Advice) -> Json | None:
        return {"messages": list(filter(None, [advice()])), "hasQueuedPrompt": False} if method == _NEXT_INPUT else None

    def permits(self, request: Json) -> bool:
        """Its hook comes after this, and can refuse a call with a reason and without ending the turn.

        It asks about every edit and command. Where the user's rule or hook wants a person, it offers no "always".
        """
        if not any(option.get("kind") == "allow_always" for option in objs(request.get("options"))):
            call_id = text(obj(request.get("toolCall")).get("toolCallId"))
            if self._calls.is_open(call_id):  # A user's hook asks after guard's has run.
                return False
            remember(self._objections, call_id, WANTS_A_PERSON)
        return True

    def objection(self, call_id: str) -> str | None:
        return self._objections.pop(call_id, None)  # A provider may use the id again.

    def files_to_follow(self, payload: Json) -> list[str]:
        path = text(payload.get("transcript_path"))
        return [path] if path and payload.get("hook_event_name") == "SessionStart" else []

    def followed(self, record: Json) -> list[Event]:
        """Only its transcript has the requests that are no step, and those that failed."""
        if record.get("subtype") == "chat_compression":
            return [Compacted()]
        if record.get("type") == "assistant":
            return self._calls.recorded(record)
        event = obj(obj(record.get("systemPayload")).get("uiEvent"))
        agent = self._calls.agent_named(text(event.get("subagent_id")))
        if event.get("event.name") == "qwen-code.api_error":
            message, status = text(event.get("error_message")), count(event.get("status_code"))
            remember(self._errors, agent, f"HTTP {status}: {message}" if status else message)
            return failures.retrying(message, status) if status in (408, 429) or status >= 500 else []
        if event.get("event.name") != "qwen-code.api_response":
            return []
        self._errors.pop(agent, None)
        return self._tally.add("transcript", usage_in(event, IN_TELEMETRY), text(event.get("model")) or self._model)

    def is_notice(self, update: Json) -> bool:
        meta = obj(update.get("_meta"))
        return "usage" in meta or meta.get("source") == "slash_command" or bool(re.match(_NOTICE, _words_in(update)))

    def updated(self, update: Json) -> list[Event]:
        kind, agent, meta = update.get("sessionUpdate"), self.speaker(update), obj(update.get("_meta"))
        if kind in ("tool_call", "tool_call_update"):
            step = self._step(agent) if meta.get("phase") == "preparing" else []
            if agent == MAIN:
                self.last_word = None
            if update.get("status") in ("completed", "failed"):  # A provider may leave out the usage that ends a step.
                self._in_step.pop(agent, None)
            return [*step, *self._with_subagents(self._calls.updated(update, agent))] or [Alive()]
        if "usage" in meta:
            return self._step_ended(agent, obj(meta["usage"]))
        if _words_in(update).startswith(_PROMPT_REFUSED):
            self.failure = TurnEnded(Outcome.AGENT_STOPPED, detail=_words_in(update).replace("**", "").lstrip("✗ "))
        if kind not in (frames.SAYS, frames.THINKS) or self.is_notice(update):
            return []
        step = self._step(agent)
        if agent == MAIN and kind == frames.SAYS:
            self.last_word = (self.last_word or "") + _words_in(update)
        return [*step, Text(_words_in(update), kind == frames.THINKS, agent)]

    def _step(self, agent: str) -> list[Event]:
        """Nothing announces a request, so a step starts with the first sign of its answer."""
        if agent in self._in_step:
            return []
        remember(self._in_step, agent, None)
        if agent == MAIN:
            self.last_word = ""
        return [*self._calls.overdue(), StepStarted(agent)]

    def _step_ended(self, agent: str, usage: Json) -> list[Event]:
        step = self._step(agent)
        self._in_step.pop(agent, None)
        return [*step, *self._tally.add("updates", usage_in(usage, IN_UPDATE), self._model or None)]

    def _with_subagents(self, events: list[Event]) -> list[Event]:
        """A subagent is named after the call that started it, and is over when that has its result."""
        agent = getattr(events[-1], "id", "") if events else ""
        if agent not in self._subagents:
            return events
        del self._subagents[agent]
        return [*failures.subagent_failed(agent, self._errors.pop(agent, "")), SubagentEnded(agent), *events]


def _words_in(update: Json) -> str:
    return text(obj(update.get("content")).get("text"))
