"""The session logs of OpenClaw, once called Moltbot and Clawdbot. Written from its documentation alone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common import failures
from guardrun.drivers.common.framing import encode, parse
from guardrun.drivers.common.seen import Seen
from guardrun.drivers.common.shapes import Json, count, number, obj, objs, prose, remember, seconds, text
from guardrun.drivers.events import (
    Alive,
    Compacted,
    ContextFill,
    Cost,
    Event,
    Kind,
    Outcome,
    Prompted,
    SessionStarted,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
    Usage,
)

_HOMES = (".openclaw", ".moltbot", ".clawdbot")
_NAMES = {
    Kind.SHELL: "exec bash",
    Kind.READ: "read memory_get sessions_history",
    Kind.SEARCH: "grep find ls memory_search",
    Kind.EDIT: "write edit apply_patch",
    Kind.WEB: "web_search web_fetch",
    Kind.WAIT: "process sessions_yield",
    Kind.SUBAGENT: "sessions_spawn",
    Kind.PLAN: "session_status sessions_list subagents",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def recognises(record: Json) -> bool:
    return record.get("type") == "session" and "id" in record and ("cwd" in record or "version" in record)


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    """The session files. They are filed by agent, so only the first line tells the project."""
    moved = env.get("OPENCLAW_STATE_DIR")
    # An old home may be a link to the new one.
    homes = dict.fromkeys([Path(moved)] if moved else [(Path.home() / name).resolve() for name in _HOMES])
    for path in (path for home in homes for path in home.glob("agents/*/sessions/*.jsonl")):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if project is None or parse(file.readline(8192)).get("cwd") == str(project):
                yield path


class OpenClawReader:
    """OpenClaw writes messages again under new entries, as when it repairs or trims a history. Each counts once."""

    def __init__(self) -> None:
        self._seen = Seen()
        self._open: dict[str, None] = {}
        self._reuses_ids = False  # Some providers number calls afresh in each answer, so an id proves nothing.

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        message, events = obj(record.get("message")), _events(record)
        written = message.get("responseId") or message.get("timestamp")
        if written and not self._seen.add(encode([written, message.get("toolCallId"), message.get("content")])):
            return None, [Alive()]
        news = [event for event in events if self._is_new(event)]
        if len(news) < len(events) and not any(isinstance(event, ToolCall) for event in news):
            return None, [Alive()]
        return seconds(record.get("timestamp")), news

    def _is_new(self, event: Event) -> bool:
        if isinstance(event, ToolResult):
            is_awaited = event.id in self._open or event.id not in self._seen
            self._open.pop(event.id, None)
            return is_awaited
        if not isinstance(event, ToolCall) or not event.id:
            return True
        is_new = self._seen.add((event.id, event.tool, encode(event.args)))
        if not self._seen.add(event.id) and is_new:
            self._reuses_ids = True
        if is_new or self._reuses_ids:
            remember(self._open, event.id, None)
        return is_new or self._reuses_ids


def _events(record: Json) -> list[Event]:
    message = obj(record.get("message"))
    match record.get("type"), message.get("role"):
        case "session", _:
            return [SessionStarted(text(record.get("id")))]
        case "compaction", _:
            return [Compacted()]
        case "message", "user":
            return [Prompted(prose(message.get("content")))]
        case "message", "assistant":
            return [StepStarted(), *_spending(message), *_content(message), *_ending(message)]
        case "message", "toolResult":
            details = obj(message.get("details"))
            ok = not message.get("isError") and not details.get("exitCode")
            running = details.get("status") == "running"
            return [ToolResult(text(message.get("toolCallId")), prose(message.get("content")), ok, background=running)]
    return []


def _spending(message: Json) -> list[Event]:
    usage = obj(message.get("usage"))
    fresh, output, read, written = (count(usage.get(name)) for name in ("input", "output", "cacheRead", "cacheWrite"))
    if not fresh + output + read + written:
        return []
    events: list[Event] = [
        Usage(fresh, output, read, written, text(message.get("model")) or None),
        ContextFill(fresh + read + written, None),
    ]
    if usd := number(obj(usage.get("cost")).get("total")):  # 0 where it has no price for the model.
        events.append(Cost(usd))
    return events


def _content(message: Json) -> Iterator[Event]:
    for part in objs(message.get("content")):
        if part.get("type") == "toolCall":
            name = text(part.get("name"))
            yield ToolCall(text(part.get("id")), name, KINDS.get(name, Kind.OTHER), obj(part.get("arguments")))
        elif said := text(part.get("text") or part.get("thinking")):
            yield Text(said, thinking=part.get("type") == "thinking")


def _ending(message: Json) -> list[Event]:
    match message.get("stopReason"):
        case "stop":
            return [TurnEnded(Outcome.FINISHED, prose(message.get("content")))]
        case "error":
            return [failures.failed(text(message.get("errorMessage")))]
    return []
