"""Copilot CLI. Hooks carry calls, and a subscription to its own events the steps, tokens, text and errors.

On the protocol alone a failed turn ends like a finished one, and its notices look like the model's words.
"""

from __future__ import annotations

from guardrun.drivers.acp.profile import Advice, Profile
from guardrun.drivers.acp.tally import UsageTally, usage_of
from guardrun.drivers.base import Fragment, Launch, LaunchRequest
from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, obj, remember, text
from guardrun.drivers.copilot import launch
from guardrun.drivers.copilot.background import Background
from guardrun.drivers.copilot.calls import CopilotCalls
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Pending,
    SessionStarted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolResult,
)

_VENDOR = "github.com/copilot"
_EVENT = f"{_VENDOR}/sessionEvent"
_SAYS, _THINKS = "assistant.message_delta", "assistant.reasoning_delta"
_SUBSCRIBED = (
    *("assistant.turn_start", "assistant.message", "assistant.usage", "assistant.turn_retry", "assistant.idle"),
    *("session.tools_updated", "session.error", "session.compaction_complete", "model.call_failure"),
    *("tool.execution_start", "tool.execution_complete", "system.notification"),
    *("subagent.started", "subagent.completed", "subagent.failed", _SAYS, _THINKS),
)


class CopilotProfile(Profile):
    title = "Copilot CLI"
    silencers = "that no managed policy turns off plugins or their hooks"
    extensions: Json | None = {_VENDOR: {"events": list(_SUBSCRIBED)}}  # noqa: RUF012
    hooks_start_with_session = False

    def __init__(self) -> None:
        super().__init__()
        self._calls, self._background, self._tally = CopilotCalls(), Background(), UsageTally()
        self._model: str | None = None
        self._is_announced = False
        self._setbacks: dict[str, tuple[str, int]] = {}  # By agent: the message and status of its last failed request.

    def launch(self, task: LaunchRequest) -> Launch:
        return launch.launch(task)

    def caller(self, payload: Json) -> str:
        session = text(payload.get("sessionId"))  # All that older releases' hooks have of a subagent.
        return text(payload.get("agentId")) or (MAIN if session == self.session_id else session)

    def hooked(self, payload: Json) -> list[Event]:
        """A payload does not name its hook."""
        if _follows_call(payload):
            return self._with_background(self._calls.returned(payload, self.caller(payload)), payload)
        return [self._calls.asked(payload, self.caller(payload))] if "toolName" in payload else []

    def refusal(self, reason: str) -> Json:
        return {"permissionDecision": "deny", "permissionDecisionReason": reason}

    def answer(self, payload: Json, advice: Advice, *, is_cancelled: bool) -> Json | None:
        words = advice() if _follows_call(payload) else ""
        return {"additionalContext": words} if words else None

    def notified(self, method: str, params: Json) -> list[Event]:
        if method != _EVENT:
            return []
        kind, data, agent = text(params.get("type")), obj(params.get("data")), self.caller(params)
        match kind:
            case "tool.execution_start":
                self._calls.started(data, agent)
            case "tool.execution_complete":
                return self._calls.completed(data)
            case "system.notification":
                return self._background.ended(text(obj(data.get("kind")).get("shellId")))
            case "subagent.started" | "subagent.completed" | "subagent.failed":
                return self._of_subagent(kind, data, agent)
            case "model.call_failure" | "assistant.turn_retry" | "session.error":
                return self._of_failure(kind, data, agent)
        return self._of_step(kind, data, agent)

    def withholds_answer(self, method: str, params: Json) -> bool:
        """However its turn has ended, it would wait for ever for a server that it has started."""
        is_idle = method == _EVENT and params.get("type") == "assistant.idle" and self.caller(params) == MAIN
        return is_idle and bool(self._background.commands) and not obj(params.get("data")).get("aborted")

    def concluded(self, result: Json) -> list[Event]:
        """It drops events if guard falls behind, and its total for the process makes up for that."""
        total = map(
            obj(result.get("usage")).get, ("inputTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")
        )
        return [*self._tally.total(usage_of(*total), self._model), Pending()]

    def fragment(self, frame: Json) -> Fragment | None:
        params = obj(frame.get("params")) if frame.get("method") == _EVENT else {}
        kind, stream = params.get("type"), f"{_VENDOR} {self.caller(params)}"
        if kind in (_SAYS, _THINKS):
            return Fragment(f"{stream} {kind}", obj(params.get("data")), "deltaContent")
        # Each step has both of these after its text.
        last = {"assistant.usage": _THINKS, "assistant.message": _SAYS}.get(text(kind))
        return Fragment(f"{stream} {last}") if last else None

    def _of_step(self, kind: str, data: Json, agent: str) -> list[Event]:
        if kind in (_SAYS, _THINKS):
            return [Text(text(data.get("deltaContent")), kind == _THINKS, agent)]
        match kind:
            case "session.tools_updated" if agent == MAIN:
                self._model = text(data.get("model")) or self._model
                return self._announcement()
            case "assistant.turn_start":
                if agent == MAIN:
                    self.last_word = None
                return [*self._announcement(), StepStarted(agent)]
            case "assistant.message" if agent == MAIN:
                self.last_word = None if data.get("toolRequests") else text(data.get("content"))
            case "assistant.usage":
                if agent == MAIN:
                    self.is_cut_off = data.get("finishReason") in ("length", "content_filter")
                return self._used(data)
            case "session.compaction_complete":
                used = self._used(obj(data.get("compactionTokensUsed")))
                return [*used, Compacted(agent)] if data.get("success") else used
            case "assistant.idle" if self._background.commands:
                return [self._background.pending]
        return [Alive()]

    def _announcement(self) -> list[Event]:
        was_announced, self._is_announced = self._is_announced, True
        return [] if was_announced else [SessionStarted(self.session_id, self._model)]

    def _used(self, data: Json) -> list[Event]:
        usage = usage_of(*map(data.get, ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")))
        return self._tally.add("events", usage, text(data.get("model")) or self._model)

    def _of_subagent(self, kind: str, data: Json, agent: str) -> list[Event]:
        at_work = self._background.subagents
        if kind == "subagent.started":
            parent = text(data.get("parentId"))
            remember(at_work, agent, None)
            return [SubagentStarted(agent, parent if parent in at_work else MAIN), self._background.pending]
        at_work.pop(agent, None)
        failure = failures.subagent_failed(agent, text(data.get("error")))
        return [*failure, SubagentEnded(agent), self._background.pending]

    def _of_failure(self, kind: str, data: Json, agent: str) -> list[Event]:
        if kind == "model.call_failure":
            remember(self._setbacks, agent, (text(data.get("errorMessage")), count(data.get("statusCode"))))
        elif kind == "assistant.turn_retry":
            return failures.retrying(*self._setbacks.pop(agent, (text(data.get("reason")), 0)))
        elif agent == MAIN:
            self.failure = failures.failed(text(data.get("message")), count(data.get("statusCode")))
        return []

    def _with_background(self, events: list[Event], payload: Json) -> list[Event]:
        for result in events:
            if isinstance(result, ToolResult):
                self._background.note(result)
        shell = text(obj(payload.get("toolArgs")).get("shellId"))
        said = text(obj(payload.get("toolResult")).get("textResultForLlm"))
        has_ended = payload.get("toolName") == "stop_bash" or f"<shellId: {shell} completed" in said
        return [*events, *self._background.ended(shell)] if has_ended else events


def _follows_call(payload: Json) -> bool:
    return "toolResult" in payload or "error" in payload
