"""Qwen Code's own recordings: the transcripts in its `chats` folders, and saved `--output-format` output."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common import failures
from guardrun.drivers.common.formats import Format, Origin, Tools
from guardrun.drivers.common.shapes import Json, count, obj, objs, prose, remember, seconds, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    ContextFill,
    Event,
    Outcome,
    Prompted,
    SessionStarted,
    StepStarted,
    SubagentEnded,
    SubagentStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Usage,
)
from guardrun.drivers.qwen.tokens import IN_MESSAGE, IN_STREAM, IN_TELEMETRY, usage_in
from guardrun.drivers.qwen.tools import result_of, tool_call


def recognises(record: Json) -> bool:
    is_stored = "parts" in obj(record.get("message")) or "systemPayload" in record
    return (is_stored and "sessionId" in record) or "qwen_code_version" in record


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    home = Path(env.get("QWEN_RUNTIME_DIR") or env.get("QWEN_HOME") or Path.home() / ".qwen")
    folder = re.sub(r"[^A-Za-z0-9]", "-", str(project)) if project else "*"
    return home.glob(f"projects/{folder}/chats/*.jsonl")


def request_id(record: Json, _: str) -> str:
    return text(record.get("uuid"))


def unpack(record: Json, origin: Origin) -> Iterator[Json]:
    """A subagent has a file of its own, named after the call that started it. It is read just before the result."""
    result = obj(record.get("toolCallResult"))
    if obj(result.get("resultDisplay")).get("type") == "task_execution":
        session, call = (
            glob.escape(re.sub(r"[^\w-]", "_", text(name))) for name in (record.get("sessionId"), result.get("callId"))
        )
        for path in origin.path.resolve().parent.parent.glob(f"subagents/{session or '-'}/agent-*-{call}.jsonl"):
            for inner in origin.linked(path):
                yield from unpack(inner, origin)
    yield record


def _told(call: ToolCall, output: str) -> ToolResult:
    """Only a command's text says how it went."""
    result = result_of(call, output, failed=False)
    return result._replace(ok=None) if result.output == output else result


class QwenReader:
    def __init__(self) -> None:
        self._session_id = ""
        self._open: dict[str, ToolCall] = {}
        self._working: dict[str, None] = {}  # Subagents.
        self._has_telemetry = False  # Which also has the requests that leave no message.
        self._has_delegated = False
        self._counted = [0, 0, 0]
        self._speakers: dict[str, None] = {}  # Who is within a step.

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        events: list[Event] = []
        if not self._session_id and (found := text(record.get("sessionId") or record.get("session_id"))):
            self._session_id = found
            events.append(SessionStarted(found, text(record.get("model")) or None))
        agent = text(record.get("agentId") or record.get("parent_tool_use_id"))
        if agent != MAIN and agent not in self._working:
            remember(self._working, agent, None)
            self._has_delegated = True
            events.append(SubagentStarted(agent))
        return seconds(record.get("timestamp")), events + self._events(record, obj(record.get("message")), agent)

    def _events(self, record: Json, message: Json, agent: str) -> list[Event]:
        parts = objs(message.get("parts") or message.get("content"))
        match record.get("type"):
            case "assistant":
                return self._answer(record, message, agent) + [
                    each for part in parts for each in self._part(part, agent)
                ]
            case "user" | "tool_result":
                self._speakers.pop(agent, None)
                results = [each for part in parts for each in self._result(part, record)]
                is_users = agent == MAIN and record.get("provenance", "real_user") == "real_user"
                return results or ([Prompted(said)] if is_users and (said := prose(parts)) else [])
            case "system" if record.get("subtype") == "chat_compression":
                return [Compacted(agent), Alive()]  # It holds a copy of the history.
            case "system":
                return self._telemetry(obj(obj(record.get("systemPayload")).get("uiEvent")))
            case "result":
                return self._turn_ended(record)
        return []

    def _turn_ended(self, record: Json) -> list[Event]:
        """Only a stream's totals have its subagents' tokens. They also have those of earlier launches."""
        totals = usage_in(obj(record.get("usage")), IN_STREAM, None)
        fresh, output, cached = (max(total - part, 0) for total, part in zip(totals[:3], self._counted, strict=True))
        events: list[Event] = (
            [self._count(Usage(fresh, output, cached))]
            if self._has_delegated and fresh + output + cached
            else [Alive()]
        )
        if record.get("is_error"):
            return [*events, failures.failed(text(obj(record.get("error")).get("message")))]
        return [*events, TurnEnded(Outcome.FINISHED, text(record.get("result")))]

    def _count(self, usage: Usage) -> Usage:
        self._counted = [before + more for before, more in zip(self._counted, usage[:3], strict=True)]
        return usage

    def _answer(self, record: Json, message: Json, agent: str) -> list[Event]:
        """One answer may take several records."""
        events: list[Event] = [] if agent in self._speakers else [StepStarted(agent)]
        remember(self._speakers, agent, None)
        if "usage" in message:
            usage = usage_in(obj(message["usage"]), IN_STREAM, message.get("model"))
        else:
            usage = usage_in(obj(record.get("usageMetadata")), IN_MESSAGE, record.get("model"))
        if any(usage[:4]):
            events += [] if self._has_telemetry else [self._count(usage)]
            events.append(ContextFill(usage.input_tokens + usage.cache_read_tokens, None, agent))
        return events

    def _part(self, part: Json, agent: str) -> list[Event]:
        if asked := obj(part.get("functionCall")) or (part if part.get("type") == "tool_use" else {}):
            call = tool_call(asked.get("id"), asked.get("name"), asked.get("args", asked.get("input")), agent)
            remember(self._open, call.id, call)
            return [call]
        said = text(part.get("text") or part.get("thinking"))
        return [Text(said, bool(part.get("thought") or part.get("thinking")), agent)] if said else []

    def _result(self, part: Json, record: Json) -> list[Event]:
        told = obj(part.get("functionResponse"))
        call = self._open.pop(text(told.get("id") or part.get("tool_use_id")), None)
        if call is None:
            return []
        response = obj(told.get("response"))
        output = text(response.get("error") or response.get("output")) or prose(part.get("content"))
        status = obj(record.get("toolCallResult")).get("status")
        failed = "error" in response or bool(part.get("is_error")) or status in ("error", "cancelled")
        ended = [agent for agent in self._working if agent.endswith(call.id)] if call.id else []
        for agent in ended:
            del self._working[agent]
        return [*map(SubagentEnded, ended), result_of(call, output, failed=failed)]

    def _telemetry(self, event: Json) -> list[Event]:
        match text(event.get("event.name")).rpartition(".")[2]:
            case "api_response" if any((usage := usage_in(event, IN_TELEMETRY, event.get("model")))[:4]):
                self._has_telemetry = True
                return [usage]
            case "api_error":  # Whether it tried again shows only in what follows.
                return failures.retrying(text(event.get("error_message")), count(event.get("status_code")))
        return []


FORMAT = Format(
    "qwen",
    recognises,
    QwenReader,
    sessions,
    harness="qwen",
    request_id=request_id,
    unpack=unpack,
    tools=Tools(result=_told),
)
