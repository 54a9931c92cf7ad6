"""Codex's own recordings: its rollout files, and saved `codex exec --json` output."""

from __future__ import annotations

import contextlib
import json
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.codex import records
from guardrun.drivers.codex.tools import tool_call
from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, obj, objs, prose, seconds, text
from guardrun.drivers.events import (
    MAIN,
    Compacted,
    Event,
    Outcome,
    Prompted,
    SessionStarted,
    StepStarted,
    Text,
    ToolCall,
    ToolResult,
    TurnEnded,
)


def recognises(record: Json) -> bool:
    return record.get("type") == "thread.started" or (record.get("type") == "session_meta" and "payload" in record)


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    """The rollouts, newest first. They are filed by date, so only their first line tells the project."""
    home = Path(env.get("CODEX_HOME") or Path.home() / ".codex")
    marker = f'"cwd":{json.dumps(str(project), ensure_ascii=False)}'.encode()
    for path in sorted(home.glob("sessions/*/*/*/rollout-*.jsonl"), reverse=True):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if project is None or marker in file.readline(4096):
                yield path


def request_id(record: Json) -> str:
    payload = obj(record.get("payload"))
    return text(payload.get("response_id")) and f"{payload['response_id']} {text(payload.get('turn_id'))}"


class CodexReader:
    def __init__(self) -> None:
        self._stream = records.Stream()
        self._model: object = None
        self._in_step = False
        self._unapplied: ToolCall | None = None  # A patch that fails leaves no item, only the model's own call.

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        if "payload" in record:
            return seconds(record.get("timestamp")), self._rollout(text(record.get("type")), obj(record["payload"]))
        events = _tool_use(obj(record.get("item"))) if record.get("type") == "item.completed" else []
        if record.get("type") == "turn.completed":
            events.append(records.usage_of(obj(record.get("usage"))))
        return None, events + self._stream.read(record)

    def _rollout(self, kind: str, payload: Json) -> list[Event]:
        match text(payload.get("type")) or kind:
            case "session_meta":
                return [SessionStarted(text(payload.get("id")))]
            case "turn_context":
                self._model = payload.get("model")
            case "token_usage_record":  # Written once the model has answered, so it closes a step.
                step, self._in_step = self._step(), False
                return [*step, records.usage_of(obj(payload.get("usage")), payload.get("model") or self._model)]
            case "token_count":
                return records.context_fill(payload, MAIN)
            case "compacted":
                return [Compacted()]
            case "item_completed":
                return self._item(obj(payload.get("item")))
            case "function_call" | "custom_tool_call":
                return self._model_call(payload)
            case "function_call_output" | "custom_tool_call_output" if self._unapplied:
                call, self._unapplied = self._unapplied, None
                return [call, ToolResult(call.id, prose(payload.get("output")), ok=False)]
            case "task_complete":
                error = text(obj(payload.get("error")).get("message"))
                said = text(payload.get("last_agent_message"))
                return [failures.failed(error) if error else TurnEnded(Outcome.FINISHED, said)]
        return []

    def _model_call(self, payload: Json) -> list[Event]:
        script = text(payload.get("input"))
        if payload.get("name") == "apply_patch" or "tools.apply_patch(" in script:
            patch = script.replace("\\n", "\n") if payload.get("name") == "exec" else script
            self._unapplied = tool_call(payload.get("call_id"), "apply_patch", {"command": patch}, MAIN)
        return self._step() + records.polling(payload, MAIN)

    def _item(self, item: Json) -> list[Event]:
        match item.get("type"):
            case "UserMessage":
                return [Prompted(prose(item.get("content")))]
            case "AgentMessage":
                return [*self._step(), Text(prose(item.get("content")))]
            case "Reasoning" if isinstance(parts := item.get("summary_text"), list):
                return [*self._step(), Text("\n".join(map(text, parts)), thinking=True)]
            case "FileChange":
                self._unapplied = None
        return _tool_use(item)

    def _step(self) -> list[Event]:
        began, self._in_step = not self._in_step, True
        return [StepStarted()] if began else []


def _tool_use(item: Json) -> list[Event]:
    match text(item.get("type")).replace("_", "").lower():
        case "commandexecution":
            name, args = "Bash", {"command": _unwrapped(item.get("command"))}
        case "filechange":
            name, args = "apply_patch", _patch(item.get("changes"))
        case "mcptoolcall":
            name, args = f"mcp__{text(item.get('server'))}__{text(item.get('tool'))}", obj(item.get("arguments"))
        case "websearch":
            name, args = "web_search", {"query": text(item.get("query"))}
        case _:
            return []
    call = tool_call(item.get("id"), name, args, MAIN)
    return [call, ToolResult(call.id, records.output_of(item), records.succeeded(item) if "status" in item else None)]


def _unwrapped(command: object) -> str:
    """The model's command, without the `bash -lc` that Codex puts round it."""
    try:
        words = [text(word) for word in command] if isinstance(command, list) else shlex.split(text(command))
    except ValueError:
        return text(command)
    return words[2] if len(words) == 3 and words[1] in ("-lc", "-c") else text(command) or shlex.join(words)


def _patch(changes: object) -> Json:
    if not isinstance(changes, dict):  # The stream names the files and leaves out what changed.
        return {"changes": objs(changes)}
    parts = [
        f"*** {text(obj(change).get('type')).capitalize()} File: {path}\n"
        + text(obj(change).get("unified_diff") or obj(change).get("content"))
        for path, change in changes.items()
    ]
    return {"command": "\n".join(["*** Begin Patch", *parts, "*** End Patch"])}
