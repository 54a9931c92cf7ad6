"""Copilot CLI's own recordings: each session's `events.jsonl`, and saved `--output-format json` output."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common import failures
from guardrun.drivers.common.formats import Format, Tools
from guardrun.drivers.common.framing import embedded, parse
from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, count, obj, objs, remember, seconds, text
from guardrun.drivers.copilot.tools import tool_call, tool_result
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    ContextFill,
    Event,
    Kind,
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

_FIRST = ("session.start", "session.resume", "user.message", "assistant.turn_start", "tool.execution_start")
_COUNTS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
_EXITED = re.compile(r"\n?<(?:exited|shellId: \S+ completed) with exit code (-?\d+)>\s*\Z")  # The first is older.
_Counts = tuple[int, ...]
_NONE: _Counts = (0, 0, 0, 0)


def recognises(record: Json) -> bool:
    return record.get("type") in _FIRST and isinstance(record.get("data"), dict)


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    """Only a file's first line tells the project. Early releases had no folder for each session."""
    folder = Path(env.get("COPILOT_HOME") or Path.home() / ".copilot", "session-state")
    for path in (*folder.glob("*/events.jsonl"), *folder.glob("*.jsonl")):
        with contextlib.suppress(OSError), path.open("rb") as file:
            start = {} if project is None else obj(parse(file.readline(2**16)).get("data"))
            if project is None or obj(start.get("context")).get("cwd") == str(project):
                yield path


def request_id(record: Json, _: str) -> str:
    """An event keeps its id in a fork. The totals at a shutdown may be of several models, so they have none."""
    return "" if record.get("type") == "session.shutdown" else text(record.get("id"))


def _by_exit_code(result: ToolResult) -> ToolResult:
    if exited := _EXITED.search(result.output):
        return result._replace(output=result.output[: exited.start()], ok=exited[1] == "0", background=False)
    return result


def _told(call: ToolCall, output: str) -> ToolResult:
    """Only a command's text says how it went. Harbor adds the rest of the event as a last line of JSON."""
    said, _, last = output.rpartition("\n")
    rest = embedded(last) if said else {}
    result = ToolResult(call.id, said if rest else output, False if rest.get("success") is False else None, call.agent)
    return _by_exit_code(result) if call.kind is Kind.SHELL else result


class _Tokens:
    """Each request's tokens, and at a shutdown whatever its totals have besides. Earlier releases kept only those."""

    def __init__(self) -> None:
        self._seen = Seen()
        self._counted: dict[str, _Counts] = {}  # By model.

    def request(self, usage: Json, agent: str) -> list[Event]:
        counts = tuple(count(usage.get(name)) for name in _COUNTS)
        if not any(counts):
            return []
        if (request := text(usage.get("apiCallId"))) and not self._seen.add((request, counts)):
            return [Alive()]
        return [self._usage(text(usage.get("model")), counts), ContextFill(counts[0], None, agent)]

    def shutdown(self, by_model: Json) -> list[Event]:
        events: list[Event] = []
        for model, metrics in by_model.items():
            totals = [count(obj(obj(metrics).get("usage")).get(name)) for name in _COUNTS]
            gain = tuple(total - part for total, part in zip(totals, self._counted.get(model, _NONE), strict=True))
            if min(gain) >= 0 and any(gain):
                events.append(self._usage(model, gain))
        return [*events, Alive()]

    def _usage(self, model: str, counts: _Counts) -> Usage:
        remember(self._counted, model, tuple(map(sum, zip(self._counted.get(model, _NONE), counts, strict=True))))
        whole, output, read, written = counts
        return Usage(max(whole - read - written, 0), output, read, written, model or None)


class CopilotReader:
    def __init__(self) -> None:
        self._tokens = _Tokens()
        self._open: dict[str, ToolCall] = {}

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        kind, data = text(record.get("type")), obj(record.get("data"))
        agent = text(record.get("agentId") or data.get("parentToolCallId"))
        events = self._conversation(kind, data, agent) or self._session(kind, data, agent)
        return seconds(record.get("timestamp")), events

    def _conversation(self, kind: str, data: Json, agent: str) -> list[Event]:
        match kind:
            case "user.message" if agent == MAIN:
                return [Prompted(text(data.get("content")))]
            case "assistant.turn_start":
                return [StepStarted(agent)]
            case "assistant.message":
                words = (
                    Text(text(data.get("reasoningText")), True, agent),
                    Text(text(data.get("content")), False, agent),
                )
                calls = (self._call(each, each.get("name"), agent) for each in objs(data.get("toolRequests")))
                return [*(each for each in words if each.text), *(event for events in calls for event in events)]
            case "tool.execution_start":
                return self._call(data, data.get("toolName"), agent)
            case "tool.execution_complete" if call := self._open.pop(text(data.get("toolCallId")), None):
                return [_by_exit_code(tool_result(call, data)) if call.kind is Kind.SHELL else tool_result(call, data)]
        return []

    def _session(self, kind: str, data: Json, agent: str) -> list[Event]:
        match kind:
            case "session.start":
                return [SessionStarted(text(data.get("sessionId")), text(data.get("selectedModel")) or None)]
            case "session.usage_record" | "assistant.usage":
                return self._tokens.request(obj(data.get("usage")) or data, agent)
            case "session.shutdown":
                return self._tokens.shutdown(obj(data.get("modelMetrics")))
            case "session.compaction_complete" if data.get("success") is not False:
                return [Compacted(agent), Alive()]  # The totals include what it used.
            case "subagent.started":
                return [SubagentStarted(agent or text(data.get("toolCallId")))]
            case "subagent.completed" | "subagent.failed":
                return [SubagentEnded(agent or text(data.get("toolCallId")))]
            case "session.error" if agent == MAIN:
                return [failures.failed(text(data.get("message")), count(data.get("statusCode")))]
            case "abort" if agent == MAIN:
                return [TurnEnded(Outcome.AGENT_STOPPED, detail=text(data.get("reason")))]
        return []

    def _call(self, data: Json, name: object, agent: str) -> list[Event]:
        """A call is in the model's message, and again when it starts."""
        call = tool_call(data.get("toolCallId"), name, embedded(data.get("arguments")) or data.get("arguments"), agent)
        if call.id in self._open:
            return []
        remember(self._open, call.id, call)
        return [call]


FORMAT = Format(
    "copilot",
    recognises,
    CopilotReader,
    sessions,
    harness="copilot",
    request_id=request_id,
    tools=Tools(result=_told),
)
