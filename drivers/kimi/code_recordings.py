"""Kimi Code's own recordings: the `wire.jsonl` that it keeps for each agent of a session."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.common.shapes import Json, number, obj, prose, remember, text
from guardrun.drivers.events import MAIN, Alive, Compacted, Event, Prompted, StepStarted, Text, ToolCall
from guardrun.drivers.kimi.tools import code_result, code_usage, tool_call
from guardrun.drivers.kimi.web_events import turn_ended
from guardrun.drivers.kimi.web_launch import home


def recognises(record: Json) -> bool:
    return record.get("type") in ("profile.bind", "turn.prompt", "context.append_loop_event")


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    digest = hashlib.sha256(bytes(project)).hexdigest()[:12] if project else "*"
    return Path(home(env), "sessions").glob(f"wd_*_{digest}/*/agents/main/wire.jsonl")


class CodeReader:
    def __init__(self) -> None:
        self._calls: dict[str, ToolCall] = {}
        self._answer = ""

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        milliseconds = number(record.get("time"))
        return milliseconds and milliseconds / 1000, self._events(record)

    def _events(self, record: Json) -> list[Event]:
        match record.get("type"):
            case "turn.prompt" if obj(record.get("origin")).get("kind") != "task":
                return [Prompted(prose(record.get("input")))]
            case "usage.record":
                return [code_usage(obj(record.get("usage")))._replace(model=text(record.get("model")) or None)]
            case "context.append_loop_event":
                return self._loop_event(obj(record.get("event")))
            case "context.apply_compaction":
                return [Compacted()]
            case "subagent.completed":
                return [Alive()]  # It has the totals of the subagent's own file.
            case "turn.ended":
                return [turn_ended(record, self._answer)]
        return []

    def _loop_event(self, event: Json) -> list[Event]:
        part, call_id = obj(event.get("part")), text(event.get("toolCallId"))
        match event.get("type"):
            case "step.begin":
                self._answer = ""
                return [StepStarted()]
            case "content.part" if part.get("type") == "think":
                return [Text(text(part.get("think")), thinking=True)]
            case "content.part":
                self._answer += text(part.get("text"))
                return [Text(text(part.get("text")))]
            case "tool.call":
                remember(self._calls, call_id, tool_call(call_id, event.get("name"), event.get("args"), MAIN))
                return [self._calls[call_id]]
            case "tool.result" if call := self._calls.pop(call_id, None):
                return [code_result(call, obj(event.get("result")))]
        return []
