"""What one Gemini CLI process is doing, pieced together from its hooks, transcripts, stream and stderr."""

from __future__ import annotations

import re

from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, obj, objs, prose, remember, text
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
    ToolResult,
    TurnEnded,
    Unrecognised,
    Usage,
)
from guardrun.drivers.gemini.calls import ASKS_A_PERSON, GeminiCalls
from guardrun.drivers.gemini.transcript import GeminiTranscript, usage_of
from guardrun.drivers.gemini.turn import Turn

_RETRY = r"Attempt \d+ failed(?!.*Max attempts reached)"  # "Retrying" follows the provider's text, lines later.
_SUBAGENT_FAILED = r"Subagent '[^'\n]*' (?:failed\. Error: |finished\.\nTermination Reason: ERROR\n)"


class GeminiSession:
    def __init__(self) -> None:
        self.caller = MAIN  # The agent that the latest hook was about.
        self._calls = GeminiCalls()
        self._turn = Turn()
        self._transcripts: dict[str, GeminiTranscript] = {}
        self._subagents: dict[str, None] = {}  # At work.
        self._about_to_ask: dict[str, None] = {}  # Agents whose transcript has a message that no request has sent.
        self._counted = Usage()
        self._summary = ""
        self._started = self._retrying = False

    @property
    def runs_tool(self) -> bool:
        return self._calls.running and not self._calls.delegating

    @property
    def is_over(self) -> bool:
        return self._turn.is_over

    def hooked(self, payload: Json) -> list[Event]:
        match payload.get("hook_event_name"):
            case "BeforeModel":
                return self._requesting(obj(payload.get("llm_request")), text(payload.get("session_id")))
            case "BeforeTool":
                call = self._calls.asked(payload, self._agent_at_work())
                self.caller = call.agent
                return [call]
            case "AfterTool" if result := self._calls.returned(payload):
                self.caller = result.agent
                return self._with_subagents([result])
            case "Notification" if payload.get("notification_type") == "ToolPermission":
                return [*self._calls.held_for_a_person(), TurnEnded(Outcome.AGENT_STOPPED, detail=ASKS_A_PERSON)]
            case "AfterAgent":
                self._turn.concluded(text(payload.get("prompt_response")))
        return [Alive()]

    def recorded(self, record: Json, agent: str) -> list[Event]:
        events: list[Event] = []
        if agent not in self._transcripts:
            remember(self._transcripts, agent, GeminiTranscript(agent))
            if agent != MAIN:
                remember(self._subagents, agent, None)
                events.append(SubagentStarted(agent))
        if record.get("type") == "user":
            remember(self._about_to_ask, agent, None)
        if record.get("type") != "gemini":
            return events
        if agent == MAIN:
            self._turn.answered(prose(record.get("content")), with_calls=bool(record.get("toolCalls")))
        for event in self._transcripts[agent].read(record):
            if isinstance(event, ToolCall):
                self._calls.scheduled(event)
            elif isinstance(event, ToolResult):
                events += self._with_subagents(self._calls.recorded(event))
            else:
                events.append(self._count(event) if isinstance(event, Usage) else event)
        return events

    def streamed(self, frame: Json) -> list[Event]:
        match kind := text(frame.get("type")):
            case "message" if frame.get("role") == "assistant":
                return [Text(text(frame.get("content")))]
            case "error":
                self._turn.warned(text(frame.get("message")), fatal=frame.get("severity") == "error")
            case "result":
                return [*self._uncounted(obj(frame.get("stats"))), *self._turn.result(frame)]
        return [] if kind in ("init", "message", "tool_use", "tool_result", "error") else [Unrecognised(kind)]

    def complained(self, line: str) -> list[Event]:
        if not re.match(_RETRY, line):  # Its stream says nothing of retries.
            return []
        self._retrying = True
        return failures.retrying(line[:600])

    def exited(self, code: object) -> list[Event]:
        return self._turn.exited(code)

    def _requesting(self, request: Json, session_id: str) -> list[Event]:
        is_retry, self._retrying = self._retrying and not self._about_to_ask, False
        if is_retry:
            return []
        waiting = (agent for agent in self._about_to_ask if agent in self._subagents)
        agent = next(waiting, self._agent_at_work())
        self._about_to_ask.pop(agent, None)
        events: list[Event] = []
        if not self._started:  # Only now is it known which model `auto` stands for.
            self._started = True
            events.append(SessionStarted(session_id, text(request.get("model")) or None))
        if agent == MAIN:
            self._turn.requesting()
            events += self._compaction(objs(request.get("messages")))
        return [*events, StepStarted(agent, held=True)]

    def _compaction(self, messages: list[Json]) -> list[Event]:
        """Notice a compaction. Nothing announces one, but from then on the conversation opens with a summary."""
        opening = "".join(text(message.get("content")) for message in messages[:2])
        found = re.search(r"(?s)<state_snapshot>.*</state_snapshot>", opening)
        if not found or found[0] == self._summary:
            return []
        self._summary = found[0]
        return [Compacted()]

    def _agent_at_work(self) -> str:
        return next(reversed(self._subagents), MAIN)  # The main agent waits for its subagents.

    def _with_subagents(self, events: list[Event]) -> list[Event]:
        """Puts before a call's events what they say about subagents."""
        result = events[-1] if events else None
        if not self._subagents or not isinstance(result, ToolResult) or result.agent != MAIN:
            return events
        if re.match(_SUBAGENT_FAILED, result.output):
            events = [*events, *failures.spent_quota(result.output[:600])]
        if self._calls.delegating:
            return events
        ended, self._subagents = self._subagents, {}
        self._about_to_ask.clear()
        return [*map(SubagentEnded, ended), *events]

    def _count(self, usage: Usage) -> Usage:
        fresh, output, cached = (before + more for before, more in zip(self._counted[:3], usage[:3], strict=True))
        self._counted = Usage(fresh, output, cached, model=usage.model)
        return usage

    def _uncounted(self, stats: Json) -> list[Event]:
        """The usage that has not been reported yet. Routing and compaction are in no transcript."""
        total = usage_of(*map(stats.get, ("input_tokens", "cached", "output_tokens", "total_tokens")))
        fresh, output, cached = (max(all_ - known, 0) for all_, known in zip(total[:3], self._counted[:3], strict=True))
        return (
            [self._count(Usage(fresh, output, cached, model=self._counted.model))] if fresh or output or cached else []
        )
