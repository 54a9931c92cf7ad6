"""The neutral trace format: how any agent that has no driver brings its runs to guard."""

from __future__ import annotations

from guardrun.drivers.common.formats import Format
from guardrun.drivers.common.shapes import Json, number, obj, text
from guardrun.drivers.events import (
    MAIN,
    Closing,
    Compacted,
    Event,
    Kind,
    Prompted,
    SessionStarted,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    Unrecognised,
)

_KINDS = {kind.value: kind for kind in Kind}


def recognises(first: Json) -> bool:
    """Whether a file that starts with this record is a trace. The `run` record is optional."""
    kind = _keyword(first, "type")
    return kind == "run" or (kind == "call" and "tool" in first)


def _keyword(record: Json, field: str) -> str:
    return text(record.get(field)).strip().lower()


class TraceReader:
    def __init__(self) -> None:
        self._calls = 0
        self._last_speaker: str | None = None  # Whose message came just before, if one did.

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        """The record's time in seconds, where it has one, and its events."""
        agent = text(record.get("agent")) or MAIN
        events: list[Event]
        match record_type := _keyword(record, "type"):
            case "run":
                events = [SessionStarted(text(record.get("id")), text(record.get("model")) or None)]
                if task := text(record.get("task")):
                    events.append(Prompted(task))
            case "text":
                events = [StepStarted(agent), Text(text(record.get("text")), agent=agent)]
            case "call":
                # A message and the call after it come from one model request.
                events = [] if self._last_speaker == agent else [StepStarted(agent)]
                events += self._call(record, agent)
            case "compaction":
                events = [Compacted(agent)]
            case "closing":
                events = [Closing(text(record.get("text")))]
            case _:
                events = [Unrecognised(record_type)]
        self._last_speaker = agent if record_type == "text" else None
        return number(record.get("t")), events

    def _call(self, record: Json, agent: str) -> list[Event]:
        call_id = f"call-{self._calls}"
        self._calls += 1
        kind = _KINDS.get(_keyword(record, "kind"), Kind.OTHER)
        call = ToolCall(call_id, text(record.get("tool")), kind, obj(record.get("args")), agent)
        ok = record["ok"] if isinstance(record.get("ok"), bool) else None
        if ok is None and not isinstance(record.get("output"), str):
            return [call]
        digest = text(record.get("output_sha")) or None
        return [call, ToolResult(call_id, text(record.get("output")), ok, agent, digest=digest)]


FORMAT = Format("trace", recognises, TraceReader, marks_closing=True)
