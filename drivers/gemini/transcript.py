"""Gemini CLI's transcripts. It writes a message again whenever it changes, so most records repeat earlier ones."""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, count, obj, objs, remember, text
from guardrun.drivers.events import ContextFill, Event, ToolCall, Usage
from guardrun.drivers.gemini.tools import result_of, tool_call

_ENDED = ("success", "error", "cancelled")


def usage_of(whole_input: object, cached: object, output: object, total: object) -> Usage:
    """Usage from Gemini's counts. Its input includes the cache, and only its total includes thinking."""
    return Usage(
        max(count(whole_input) - count(cached), 0), max(count(total) - count(whole_input), count(output)), count(cached)
    )


class GeminiTranscript:
    """One agent's file. Each count, call and result is reported once."""

    def __init__(self, agent: str) -> None:
        self._agent = agent
        self._seen: dict[str, None] = {}

    def is_new(self, key: str) -> bool:
        new = key not in self._seen
        remember(self._seen, key, None)
        return new

    def read(self, message: Json) -> list[Event]:
        """What is new in a message from the model."""
        events: list[Event] = []
        if (tokens := obj(message.get("tokens"))) and self.is_new(f"tokens {text(message.get('id'))}"):
            usage = usage_of(*map(tokens.get, ("input", "cached", "output", "total")))
            events.append(usage._replace(model=text(message.get("model")) or None))
            events.append(ContextFill(count(tokens.get("input")), None, self._agent))
        entries = objs(message.get("toolCalls"))
        calls = [tool_call(entry.get("id"), entry.get("name"), entry.get("args"), self._agent) for entry in entries]
        events += [call for call in calls if self.is_new(f"call {call.id}")]
        for call, entry in zip(calls, entries, strict=True):
            if entry.get("status") in _ENDED and self.is_new(f"result {call.id}"):
                events.append(_result(call, entry))
        return events


def _result(call: ToolCall, entry: Json) -> Event:
    responses = (obj(obj(part.get("functionResponse")).get("response")) for part in objs(entry.get("result")))
    response = next(responses, {})
    return result_of(call, text(response.get("error") or response.get("output")), failed=entry["status"] != "success")
