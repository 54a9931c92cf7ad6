"""Counting Claude Code's tokens once.

Messages report promptly, but repeat themselves and miss compaction and most of a subagent's output. Session totals
miss nothing, but come late and include earlier launches. So the count is the larger of the two, field by field.
"""

from __future__ import annotations

from guardrun.drivers.common.shapes import Json, count, number, obj, remember
from guardrun.drivers.events import Cost, Event, Usage

_Tokens = tuple[int, ...]
_NONE: _Tokens = (0, 0, 0, 0)
_MESSAGE_FIELDS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_SESSION_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


def context_size(usage: Json) -> int:
    return sum(count(usage.get(field)) for field in _MESSAGE_FIELDS if field != "output_tokens")


class TokenCounter:
    def __init__(self) -> None:
        self._by_message: dict[str, _Tokens] = {}
        self._in_messages = self._counted = _NONE
        self._before: _Tokens | None = _NONE  # What earlier launches of this session used. None if unknown.
        self._usd: float | None = None
        self._usd_before = 0.0

    def message(self, message_id: str, usage: Json, model: str | None) -> list[Event]:
        known = self._by_message.get(message_id, _NONE)
        gain = _gain(tuple(count(usage.get(field)) for field in _MESSAGE_FIELDS), known)
        if gain == _NONE:
            return []
        remember(self._by_message, message_id, _sum(known, gain))
        self._in_messages = _sum(self._in_messages, gain)
        for_an_hour = count(obj(usage.get("cache_creation")).get("ephemeral_1h_input_tokens"))
        return self._reach(self._in_messages, model, for_an_hour)

    def start_from(self, by_model: object, usd: object) -> None:
        self._before = _session_tokens(by_model) if isinstance(by_model, dict) else None
        self._usd_before = number(usd) or 0.0

    def session(self, by_model: object, usd: object) -> list[Event]:
        if self._before is None:
            return []
        events = self._reach(_gain(_session_tokens(by_model), self._before), None)
        if (total := number(usd)) is not None:
            spent = max(total - self._usd_before, self._usd or 0.0)
            if spent != self._usd:
                events.append(Cost(spent - (self._usd or 0.0)))
                self._usd = spent
        return events

    def _reach(self, total: _Tokens, model: str | None, for_an_hour: int = 0) -> list[Event]:
        gain = _gain(total, self._counted)
        self._counted = _sum(self._counted, gain)
        return [Usage(gain[0], gain[1], gain[2], gain[3], model, min(for_an_hour, gain[3]))] if gain != _NONE else []


def tokens_in(model_usage: Json) -> int:
    return sum(count(model_usage.get(field)) for field in _SESSION_FIELDS)


def _session_tokens(by_model: object) -> _Tokens:
    models = [obj(usage) for usage in obj(by_model).values()]
    return tuple(sum(count(usage.get(field)) for usage in models) for field in _SESSION_FIELDS)


def _gain(new: _Tokens, old: _Tokens) -> _Tokens:
    return tuple(max(a - b, 0) for a, b in zip(new, old, strict=True))


def _sum(left: _Tokens, right: _Tokens) -> _Tokens:
    return tuple(a + b for a, b in zip(left, right, strict=True))
