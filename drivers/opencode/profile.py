"""opencode. The protocol shows neither its subagents nor its tokens, so all but text comes from guard's plugin."""

from __future__ import annotations

from guardrun.drivers.acp import frames
from guardrun.drivers.acp.profile import Advice, Profile
from guardrun.drivers.base import Launch, LaunchRequest
from guardrun.drivers.common import failures
from guardrun.drivers.common.delivery import RUN_IS_OVER
from guardrun.drivers.common.refusals import WANTS_A_PERSON
from guardrun.drivers.common.shapes import Json, count, obj, remember, text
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
    ToolCall,
    TurnEnded,
    Usage,
)
from guardrun.drivers.opencode import launch
from guardrun.drivers.opencode.tools import REJECTED, tool_call, tool_result

_SIDE_AGENTS = ("title", "summary", "compaction")  # Their requests are no steps.
_MAX_OVERFLOWS = 3  # In a row. It would compact and try again without end.
_OVERFLOWING = TurnEnded(Outcome.AGENT_STOPPED, detail="opencode's context is still too long after it was compacted")


class OpencodeProfile(Profile):
    title = "opencode"
    silencers = "that neither OPENCODE_PURE nor --pure is set, and that OPENCODE_CONFIG_CONTENT is valid"

    def __init__(self) -> None:
        super().__init__()
        self._calls: dict[str, ToolCall] = {}  # Those that have no result yet.
        self._models: dict[str, str] = {}  # By agent: that of its latest request.
        self._retrying: dict[str, None] = {}  # The agents whose next request repeats their last.
        self._subagents: dict[str, None] = {}  # At work.
        self._summaries: dict[str, None] = {}  # The ids of the messages that compactions wrote.
        self._overflows: dict[str, int] = {}  # By agent: since its last step that got an answer.
        self._compacting: dict[str, bool] = {}  # By agent: whether its latest request was for that.
        self._message = ("", "")  # The id and the text of the main agent's latest.
        self._may_be_last = False  # The main agent's latest step has made no call.

    def launch(self, task: LaunchRequest) -> Launch:
        return launch.launch(task)

    def options(self, task: LaunchRequest, session: Json) -> dict[str, str]:
        return {"model": task.model} if task.model else {}  # An unknown one is an error here, unlike in its config.

    def worded(self, prompt: str) -> str:
        """It takes one that starts with a slash for a command, and drops it if it has no such command."""
        return f"The task: {prompt}" if prompt.lstrip().startswith("/") else prompt

    def caller(self, payload: Json) -> str:
        session = text(payload.get("sessionID"))
        return MAIN if session == self.session_id else session

    def hooked(self, payload: Json) -> list[Event]:
        agent, call_id = self.caller(payload), self._call_id(payload)
        match payload.get("hook"):
            case "request":
                return self._requesting(agent, payload)
            case "before":
                call = tool_call(call_id, payload.get("tool"), payload.get("args"), agent)
                remember(self._calls, call.id, call)
                self._may_be_last &= agent != MAIN
                return [call]
            case "after" if call_id in self._calls:
                return [tool_result(self._calls.pop(call_id), obj(payload.get("state")))]
        return []

    def refusal(self, reason: str) -> Json:
        return {"deny": reason}

    def answer(self, payload: Json, advice: Advice, *, is_cancelled: bool) -> Json | None:
        if payload.get("hook") == "request" and (is_cancelled or self.failure):
            return self.refusal(RUN_IS_OVER)
        words = advice() if payload.get("hook") in ("after", "failed") else ""
        return {"advice": words} if words else None

    def followed(self, record: Json) -> list[Event]:
        agent, call_id = self.caller(record), self._call_id(record)
        match record.get("event"):
            case "usage":
                return self._step_finished(agent, record)
            case "failed" if call_id in self._calls:
                result = tool_result(self._calls.pop(call_id), obj(record.get("state")))
                return [result._replace(output=WANTS_A_PERSON) if result.output.startswith(REJECTED) else result]
            case "retry":
                remember(self._retrying, agent, None)
                return failures.retrying(text(record.get("message")))
            case "error":
                return self._failed(agent, record)
            case "created" if record.get("parentID"):
                return self._joined(agent, self.caller({"sessionID": record["parentID"]}))
            case "idle" if agent in self._subagents:
                del self._subagents[agent]
                return [SubagentEnded(agent)]
            case "summary":
                remember(self._summaries, text(record.get("messageID")), None)
            case "compacted":
                return [Compacted(agent)]
        return [Alive()] if record.get("event") == "writing" else []

    def updated(self, update: Json) -> list[Event]:
        kind, message = update.get("sessionUpdate"), text(update.get("messageId"))
        if kind not in (frames.SAYS, frames.THINKS) or message in self._summaries:
            return []
        words = text(obj(update.get("content")).get("text"))
        if kind == frames.SAYS:
            self._message = (message, (self._message[1] if message == self._message[0] else "") + words)
        return [Text(words, thinking=kind == frames.THINKS)]

    def concluded(self, result: Json) -> list[Event]:
        self.last_word = self._message[1] if self._may_be_last else None
        return []

    def _call_id(self, payload: Json) -> str:
        """Some providers number the calls of each conversation, so two agents can be given the same id."""
        agent, given = self.caller(payload), text(payload.get("callID"))
        return given if agent == MAIN else f"{agent}/{given}"

    def _requesting(self, agent: str, payload: Json) -> list[Event]:
        model = text(payload.get("model"))
        events: list[Event] = []
        if agent == MAIN and MAIN not in self._models:
            events.append(SessionStarted(self.session_id, model or None))
        remember(self._models, agent, model)
        remember(self._compacting, agent, payload.get("agent") == "compaction")
        if self._overflows.get(agent, 0) >= _MAX_OVERFLOWS:
            self.failure = _OVERFLOWING
            return events
        is_retry = self._retrying.pop(agent, True) is None
        if is_retry or payload.get("agent") in _SIDE_AGENTS:
            return events
        if agent == MAIN:
            self._message, self._may_be_last = ("", ""), True
        else:
            events += self._joined(agent, MAIN)  # One that is taken up again is not created again.
        return [*events, StepStarted(agent, held=True)]

    def _joined(self, agent: str, parent: str) -> list[Event]:
        if agent in self._subagents:
            return []
        remember(self._subagents, agent, None)
        return [SubagentStarted(agent, parent)]

    def _step_finished(self, agent: str, record: Json) -> list[Event]:
        if not self._compacting.get(agent):
            self._overflows.pop(agent, None)
        if agent == MAIN:
            self.is_cut_off = record.get("reason") in ("length", "content-filter", "error")
        tokens = obj(record.get("tokens"))
        cache, output = obj(tokens.get("cache")), count(tokens.get("output")) + count(tokens.get("reasoning"))
        read, written = count(cache.get("read")), count(cache.get("write"))
        return [Usage(count(tokens.get("input")), output, read, written, self._models.get(agent) or None)]

    def _failed(self, agent: str, record: Json) -> list[Event]:
        message, status = text(record.get("message")), count(record.get("status"))
        if record.get("name") == "ContextOverflowError":  # It compacts, or else fails the prompt.
            remember(self._overflows, agent, self._overflows.get(agent, 0) + 1)
        elif agent in self._subagents and record.get("name") != "MessageAbortedError":
            return failures.subagent_failed(agent, f"HTTP {status}: {message}" if status else message)
        elif agent == MAIN and status:  # The protocol's error leaves that out.
            self.failure = failures.failed(message, status)
        return []
