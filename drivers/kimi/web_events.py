"""The events of a Kimi Code session, as `kimi web` sends them on its WebSocket."""

from __future__ import annotations

from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, obj, remember, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Kind,
    Outcome,
    Pending,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    TurnStarted,
    Unguarded,
    Unrecognised,
    Usage,
)
from guardrun.drivers.kimi.tools import as_planning, code_result, code_usage, context_fill, tool_call

_QUIET = (
    *("agent.", "background.", "compaction.", "context.", "event.", "hook.", "mcp.", "permission.", "prompt."),
    *("session.", "skill.", "subagent.", "task.", "tool.", "turn.", "warning", "error"),
)
_MAX_TEXT = 2**20


def agent_of(payload: Json, field: str = "agentId") -> str:
    agent = text(payload.get(field))
    return MAIN if agent == "main" else agent


def turn_ended(payload: Json, answer: str) -> TurnEnded:
    """How the turn ended, from a `turn.ended`, which is the same in a transcript."""
    reason, error = text(payload.get("reason")), obj(payload.get("error"))
    code, message = text(error.get("code")), text(error.get("message"))
    if payload.get("stopReason") == "repeat_breaker":
        return TurnEnded(Outcome.AGENT_STOPPED, detail="Kimi Code's own loop breaker ended the turn.", looped=True)
    if reason == "completed":
        return TurnEnded(Outcome.FINISHED, answer)
    if code == "loop.max_steps_exceeded":
        return TurnEnded(Outcome.AGENT_STOPPED, detail="Kimi Code reached its own step limit.")
    if code == "model.not_configured" or code.startswith("auth."):
        return TurnEnded(Outcome.AUTH_FAILED, detail=message)
    if message:
        return failures.failed(message, count(obj(error.get("details")).get("statusCode")))
    return TurnEnded(Outcome.AGENT_ERROR, detail=f"it ended the turn as {reason or 'unknown'}")


def _unhandled(kind: str) -> list[Event]:
    return [] if kind.startswith(_QUIET) else [Unrecognised(kind)]


class WebEvents:
    """Turns the WebSocket's messages into events.

    A call is reported when its hook asks, which is the moment at which it can be refused.
    """

    def __init__(self) -> None:
        self.detached: dict[str, tuple[str, int]] = {}  # By call: the task that its command became, and its pid.
        self.models: Json = {}  # By alias.
        self._answer = ""  # What the main agent has said in its latest step.
        self._latest_agent = MAIN
        self._callers: dict[str, str] = {}  # By call.
        self._asked: dict[str, ToolCall] = {}
        self._unasked: dict[str, ToolCall] = {}
        self._refused: dict[str, None] = {}  # By the user's settings.
        self._retrying: dict[str, bool] = {}  # Of every agent that has made a request in this process.
        self._totals: dict[str, Usage] = {}
        self._tasks: dict[str, bool] = {}  # In the background, and whether each is a subagent.
        self._has_news = False  # A task has ended, so the main agent will be woken to hear of it.

    def knows(self, call_id: str) -> bool:
        return call_id in self._asked

    def model_behind(self, alias: object) -> str | None:
        return text(self.models.get(text(alias))) or text(alias) or None

    def refused(self, call_id: str) -> None:
        remember(self._refused, call_id, None)

    def asked(self, payload: Json) -> ToolCall:
        call_id = text(payload.get("tool_call_id"))
        agent = self._callers.pop(call_id, self._latest_agent)  # A hook names no agent.
        call = tool_call(call_id, payload.get("tool_name"), payload.get("tool_input"), agent)
        remember(self._asked, call_id, call)
        return call

    def read(self, kind: str, payload: Json) -> list[Event]:
        agent = agent_of(payload)
        match kind.partition(".")[0]:
            case "turn":
                return self._turn(kind, payload, agent)
            case "tool":
                return self._tool(kind, payload, agent)
        return self._other(kind, payload, agent)

    def _turn(self, kind: str, payload: Json, agent: str) -> list[Event]:
        match kind:
            case "turn.started" if agent == MAIN:
                return [TurnStarted()]
            case "turn.step.started":
                return self._step(agent)
            case "turn.step.retrying":
                remember(self._retrying, agent, True)
                return failures.retrying(text(payload.get("errorMessage")), count(payload.get("statusCode")))
            case "turn.ended" if agent == MAIN:
                return [self._pending(), turn_ended(payload, self._answer)]
            case "turn.ended":
                return failures.subagent_failed(agent, text(obj(payload.get("error")).get("message")))
        return _unhandled(kind)

    def _tool(self, kind: str, payload: Json, agent: str) -> list[Event]:
        call_id = text(payload.get("toolCallId"))
        match kind:
            case "tool.call.delta":
                remember(self._callers, call_id, agent)
                return [Alive()]
            case "tool.call.started" if call_id not in self._asked:
                call = tool_call(call_id, payload.get("name"), payload.get("args"), agent)
                remember(self._unasked, call_id, as_planning(call))
            case "tool.result":
                return self._result(call_id, payload)
        return _unhandled(kind)

    def _other(self, kind: str, payload: Json, agent: str) -> list[Event]:
        match kind:
            case "assistant.delta":
                return [self._said(Text(text(payload.get("delta")), agent=agent))]
            case "thinking.delta":
                return [Text(text(payload.get("thought", payload.get("delta"))), thinking=True, agent=agent)]
            case "agent.status.updated":
                return self._status(payload, agent)
            case "hook.result" if payload.get("blocked") and not self._retrying:  # No turn starts, so none ends.
                detail = f"A hook of yours refused the prompt: {text(payload.get('content'))}"
                return [TurnEnded(Outcome.AGENT_STOPPED, detail=detail)]
            case "compaction.started":
                remember(self._retrying, agent, self._retrying.get(agent, False))
                return [Alive()]
            case "compaction.completed":
                return [Compacted(agent)]
            case "subagent.spawned":
                return [SubagentStarted(agent_of(payload, "subagentId"), agent_of(payload, "parentAgentId"))]
            case "subagent.completed" | "subagent.failed" | "subagent.cancelled":
                return [SubagentEnded(agent_of(payload, "subagentId"))]
            case "task.started" | "task.terminated":
                return self._task(obj(payload.get("info")), agent, running=kind == "task.started")
        return _unhandled(kind)

    def _step(self, agent: str) -> list[Event]:
        is_retry, self._latest_agent = self._retrying.get(agent), agent
        remember(self._retrying, agent, False)
        if agent == MAIN:
            self._answer, self._has_news = "", False
        return [] if is_retry else [StepStarted(agent)]

    def _said(self, said: Text) -> Text:
        if said.agent == MAIN and len(self._answer) < _MAX_TEXT:
            self._answer += said.text
        return said

    def _result(self, call_id: str, payload: Json) -> list[Event]:
        call = self._unasked.pop(call_id, None)
        if call is None:
            return [self._asked_result(self._asked[call_id], payload)] if call_id in self._asked else []
        if any((call.tool, call.args) == (other.tool, other.args) for other in self._asked.values()):
            return []  # The twin of a call in its step shares that call's result.
        result = code_result(call, payload)
        if result.ok and call.kind in (Kind.SHELL, Kind.EDIT):
            return [call, Unguarded(f"Kimi Code ran {call.tool} without asking guard's hook."), result]
        return [call, result]  # It failed validation.

    def _asked_result(self, call: ToolCall, payload: Json) -> ToolResult:
        result = code_result(call, payload)
        is_refused = call.id in self._refused and not result.ok
        self._refused.pop(call.id, None)
        return result._replace(refused=True) if is_refused else result

    def _status(self, payload: Json, agent: str) -> list[Event]:
        tokens = obj(obj(payload.get("usage")).get("total"))
        if not tokens:
            return []
        total, before = code_usage(tokens), self._totals.get(agent, Usage())
        remember(self._totals, agent, total)
        if agent not in self._retrying or total == before:  # A resumed session starts with its old total.
            return []
        fresh, output, read, written = (max(now - then, 0) for now, then in zip(total[:4], before[:4], strict=True))
        fill = context_fill(fresh + output + read + written, count(payload.get("maxContextTokens")), agent)
        return [Usage(fresh, output, read, written, self.model_behind(payload.get("model"))), fill]

    def _task(self, info: Json, agent: str, *, running: bool) -> list[Event]:
        task_id = text(info.get("taskId"))
        if running:
            remember(self._tasks, task_id, info.get("kind") == "agent")
            remember(self.detached, text(info.get("parentToolCallId")), (task_id, count(info.get("pid"))))
        elif self._tasks.pop(task_id, None) is not None and agent == MAIN:
            self._has_news = True
        return [self._pending()]

    def _pending(self) -> Pending:
        subagents = list(self._tasks.values()).count(True)
        return Pending(subagents, len(self._tasks) - subagents, busy=self._has_news)
