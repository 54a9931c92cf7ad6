"""The records that a live run and Codex's own recordings have in common."""

from __future__ import annotations

import re

from guardrun.drivers.common import failures
from guardrun.drivers.common.shapes import Json, count, obj, prose, text
from guardrun.drivers.events import ContextFill, Event, Outcome, SessionStarted, Text, TurnEnded, Usage, Waiting

_COMPACTS_AT = 90 / 95  # Codex compacts at 90% of the model's window, and reports 95% of it as the window.


def usage_of(tokens: Json, model: object = None) -> Usage:
    read, written = count(tokens.get("cached_input_tokens")), count(tokens.get("cache_write_input_tokens"))
    fresh = max(count(tokens.get("input_tokens")) - read - written, 0)  # Codex's figure includes the cache.
    return Usage(fresh, count(tokens.get("output_tokens")), read, written, text(model) or None)


def context_fill(token_count: Json, agent: str) -> list[Event]:
    info = obj(token_count.get("info"))
    tokens = count(obj(info.get("last_token_usage")).get("total_tokens"))
    compacts_at = int(count(info.get("model_context_window")) * _COMPACTS_AT) or None
    return [ContextFill(tokens, compacts_at, agent)] if tokens else []


def polling(response_item: Json, agent: str) -> list[Event]:
    """A `Waiting` event, if the model's call only polls a running command, or types into it.

    A poll of a running command fires no hook and makes no item, so only the transcript shows it.
    """
    script = text(response_item.get("input"))
    if response_item.get("name") not in ("write_stdin", "wait") and "tools.write_stdin" not in script:
        return []
    types = re.search(r"""\bchars["']?\s*:\s*(?!["'`]{2})\S""", script + text(response_item.get("arguments")))
    return [Waiting(agent, polls=not types)]


def succeeded(item: Json) -> bool:
    return item.get("status") == "completed" and not item.get("exit_code")


def output_of(item: Json) -> str:
    if "aggregated_output" in item:
        return text(item["aggregated_output"])
    return text(item.get("stdout")) + text(item.get("stderr")) or prose(obj(item.get("result")).get("content"))


class Stream:
    """The frames of `codex exec --json`, apart from tool calls."""

    def __init__(self) -> None:
        self._last_message = ""

    def read(self, frame: Json) -> list[Event]:
        item = obj(frame.get("item"))
        match frame.get("type"):
            case "thread.started":
                return [SessionStarted(text(frame.get("thread_id")))]
            case "item.completed" if item.get("type") == "agent_message":
                self._last_message = text(item.get("text"))
                return [Text(self._last_message)]
            case "item.completed" if item.get("type") == "reasoning":
                return [Text(text(item.get("text")), thinking=True)]
            case "error" if (message := text(frame.get("message"))).startswith("Reconnecting"):
                return failures.retrying(message)
            case "turn.completed":
                return [TurnEnded(Outcome.FINISHED, self._last_message)]
            case "turn.failed":
                return [failures.failed(text(obj(frame.get("error")).get("message")))]
        return []
