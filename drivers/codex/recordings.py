"""Codex's own recordings: the rollout files of every release, and saved `codex exec --json` output."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from guardrun.drivers.codex import model_calls, records
from guardrun.drivers.codex.rollout_calls import ENDINGS, RolloutCalls, tool_use
from guardrun.drivers.common import failures
from guardrun.drivers.common.formats import Format, Tools
from guardrun.drivers.common.shapes import Json, count, obj, prose, seconds, text
from guardrun.drivers.events import (
    MAIN,
    Alive,
    Compacted,
    Event,
    Outcome,
    Prompted,
    SessionStarted,
    StepStarted,
    Text,
    TurnEnded,
)

_CALLS = (
    *("function_call", "custom_tool_call", "local_shell_call"),
    *("web_search_call", "tool_search_call", "image_generation_call"),
)
_OUTPUTS = ("function_call_output", "custom_tool_call_output", "local_shell_call_output", "tool_search_output")
_ECHOES = ("web_search_end", "view_image_tool_call")  # Some releases keep these beside the model's own call.
_CONTEXT = ("<environment_context>", "<user_instructions>", "# AGENTS.md instructions")  # Sent as the user's words.


def recognises(record: Json) -> bool:
    if record.get("type") in ("session_meta", "response_item", "turn_context") and "payload" in record:
        return True
    return record.get("type") == "thread.started" or _is_bare_header(record)


def _is_bare_header(record: Json) -> bool:
    """The earliest rollouts have no envelopes: this line, and then the model's items as they are."""
    return "type" not in record and all(key in record for key in ("id", "timestamp", "instructions"))


def sessions(project: Path | None, env: Mapping[str, str]) -> Iterator[Path]:
    """The rollouts, newest first. They are filed by date, so only their first line tells the project."""
    home = Path(env.get("CODEX_HOME") or Path.home() / ".codex")
    marker = re.compile(
        rb'"cwd":\s*' + re.escape(json.dumps(str(project), ensure_ascii=False).encode(errors="replace"))
    )
    found = [*home.glob("sessions/**/rollout-*.jsonl*"), *home.glob("archived_sessions/**/rollout-*.jsonl*")]
    for path in sorted(found, key=lambda path: path.name, reverse=True):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if project is None or marker.search(file.readline(4096)):
                yield path


def request_id(record: Json, session_id: str) -> str:
    payload = obj(record.get("payload"))
    if totals := obj(obj(payload.get("info")).get("total_token_usage")):
        # A fork copies these under new times, after the header of the session that they are from.
        return f"{session_id} {count(totals.get('input_tokens'))} {count(totals.get('output_tokens'))}"
    return text(payload.get("response_id")) and f"{payload['response_id']} {text(payload.get('turn_id'))}"


class _TokenCounts:
    """Usage from `token_count`, which is written again with the same totals whenever a rate limit is heard of."""

    def __init__(self) -> None:
        self._totals: Json = {}

    def news(self, payload: Json) -> Json:
        if "info" not in payload:  # At first it held one request's counts and nothing else.
            return payload
        info = obj(payload["info"])
        totals, last = obj(info.get("total_token_usage")), obj(info.get("last_token_usage"))
        if not totals:
            return last
        before, self._totals = self._totals, totals
        gain = {name: count(value) - count(before.get(name)) for name, value in totals.items()}
        if not any(gain.values()):
            return {}
        # Totals may begin with those of a parent, and some releases begin them again on a resume.
        is_continued = before and totals != last and min(gain.values()) >= 0
        return gain if is_continued else last or totals


class CodexReader:
    def __init__(self) -> None:
        self._stream = records.Stream()
        self._calls = RolloutCalls()
        self._counts: _TokenCounts | None = _TokenCounts()  # None once each request has a record of its own.
        self._model: object = None
        self._in_step = self._is_bare = False
        self._last_said: Text | None = None

    def read(self, record: Json) -> tuple[float | None, list[Event]]:
        time, kind = seconds(record.get("timestamp")), text(record.get("type"))
        if "payload" in record:
            return time, self._rollout(kind, obj(record["payload"]))
        if _is_bare_header(record):
            self._is_bare = True
            return None, [SessionStarted(text(record["id"]))]  # No later record has a time.
        if self._is_bare:
            return None, self._rollout(kind, record)
        events: list[Event] = [*(tool_use(obj(record.get("item"))) or ())] if kind == "item.completed" else []
        if kind == "turn.completed":
            events.append(records.usage_of(obj(record.get("usage"))))
        elif kind in ("item.started", "item.updated") and tool_use(obj(record.get("item"))):
            events.append(Alive())
        return None, events + self._stream.read(record)

    def _rollout(self, envelope: str, payload: Json) -> list[Event]:
        kind = text(payload.get("type")) or envelope
        if kind in _CALLS:
            return self._step() + self._calls.written(payload)
        if kind in _OUTPUTS:
            self._in_step = self._in_step and self._counts is None  # The earliest have no usage to close a step.
            return self._calls.told(payload)
        if kind in ENDINGS:
            return self._calls.ended(kind, payload)
        if kind in _ECHOES:
            return [Alive()]
        return self._session(kind, payload) or self._tokens(kind, payload) or self._words(kind, payload)

    def _session(self, kind: str, payload: Json) -> list[Event]:
        match kind:
            case "session_meta":
                return [SessionStarted(text(payload.get("id")))]
            case "turn_context":
                self._model = payload.get("model")
            case "compacted":
                return [Compacted(), Alive()]  # It may hold a copy of the history.
            case "item_completed":
                return self._item(obj(payload.get("item")))
            case "task_complete" | "turn_complete":
                error = text(obj(payload.get("error")).get("message"))
                said = text(payload.get("last_agent_message"))
                return [
                    *self._calls.turn_ended(),
                    failures.failed(error) if error else TurnEnded(Outcome.FINISHED, said),
                ]
            case "turn_aborted":
                return [*self._calls.turn_ended(), TurnEnded(Outcome.AGENT_STOPPED, detail=text(payload.get("reason")))]
        return []

    def _tokens(self, kind: str, payload: Json) -> list[Event]:
        """Usage is written once the model has answered, so it closes a step."""
        if kind == "token_usage_record":
            usage = records.usage_of(obj(payload.get("usage")), payload.get("model") or self._model)
            self._counts = None if any(usage[:4]) else self._counts
            step, self._in_step = self._step(), False
            return [*step, usage]
        if kind != "token_count":
            return []
        fill = records.context_fill(payload, MAIN)
        if self._counts is None:
            return [*fill, Alive()]
        usage = records.usage_of(self._counts.news(payload), self._model)
        if not any(usage[:4]):
            return fill
        self._in_step = False
        return [usage, *fill]

    def _words(self, kind: str, payload: Json) -> list[Event]:
        """Before there were items, each message was both an event and a record of the model's."""
        match kind, payload.get("role"):
            case _ if self._calls.has_items:
                return []
            case "user_message", _:
                return self._prompted(text(payload.get("message")))
            case "message", "user" if self._is_bare and not prose(payload.get("content")).startswith(_CONTEXT):
                return self._prompted(prose(payload.get("content")))
            case "agent_message", _:
                return self._said(Text(text(payload.get("message"))))
            case "message", "assistant":
                return self._said(Text(prose(payload.get("content"))))
            case "reasoning", _:
                return self._said(Text(prose(payload.get("summary")), thinking=True))
        return []

    def _prompted(self, prompt: str) -> list[Event]:
        self._in_step, self._last_said = False, None
        return [*self._calls.turn_ended(), Prompted(prompt)]

    def _said(self, words: Text) -> list[Event]:
        if words == self._last_said and not self._calls.has_items:
            self._last_said = None
            return []
        step, self._last_said = self._step(), words
        return [*step, words] if words.text else step

    def _item(self, item: Json) -> list[Event]:
        match item.get("type"):
            case "UserMessage":
                self._calls.has_items = True
                return self._prompted(prose(item.get("content")))
            case "AgentMessage":
                return self._said(Text(prose(item.get("content"))))
            case "Reasoning" if isinstance(parts := item.get("summary_text"), list):
                return self._said(Text("\n".join(map(text, parts)), thinking=True))
        return self._calls.completed(item)

    def _step(self) -> list[Event]:
        began, self._in_step = not self._in_step, True
        if began:
            self._last_said = None
        return [StepStarted()] if began else []


FORMAT = Format(
    "codex",
    recognises,
    CodexReader,
    sessions,
    harness="codex",
    request_id=request_id,
    tools=Tools(model_calls.respelled, model_calls.result_of),
)
