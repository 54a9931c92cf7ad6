"""Efficiency: how the session uses tokens and time. What a recording does not say costs nothing."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

from guardrun.drivers import events
from guardrun.drivers.events import MAIN, Event
from guardrun.supervisor.health.score import Loss, ramp
from guardrun.supervisor.health.weights import EFFICIENCY

_PAUSE = 300.0  # Seconds. Any longer silence is a person being away.
_BURN_SECONDS = 120.0  # Of work, before a rate means anything.
_RECENT_STEPS = 30
_YOUNG_STEPS = 10


class Efficiency:
    def __init__(self) -> None:
        self._worked = self._prompted_at = 0.0  # Seconds of work.
        self._last: float | None = None
        self._calls = 0  # Since the latest prompt.
        self._fill: events.ContextFill | None = None
        self._fresh = self._cached = self._output = 0
        self._marks: deque[tuple[float, int, int, int]] = deque(maxlen=_RECENT_STEPS)  # The totals, at each step.

    def hear(self, event: Event, now: float | None) -> None:
        if now is not None:
            self._worked += min(max(now - (now if self._last is None else self._last), 0), _PAUSE)
            self._last = now
        match event:
            case events.StepStarted():
                self._marks.append((self._worked, self._fresh, self._cached, self._output))
            case events.ToolCall():
                self._calls += 1
            case events.Usage():
                self._fresh += event.input_tokens + event.cache_write_tokens
                self._cached += event.cache_read_tokens
                self._output += event.output_tokens
            case events.ContextFill() if event.agent == MAIN:
                self._fill = event
            case events.Compacted() | events.ContextReset() | events.HandedOver() if (
                getattr(event, "agent", MAIN) == MAIN
            ):
                self._fill = None
            case events.Prompted():
                self._calls, self._prompted_at = 0, self._worked

    def losses(self) -> Iterator[Loss]:
        yield from self._pressure()
        if len(self._marks) >= _YOUNG_STEPS:
            yield from self._token_use()
        if level := ramp(minutes := (self._worked - self._prompted_at) / 60, 30, 120):
            yield Loss("duration", EFFICIENCY, 10 * level, f"{minutes:.0f} minutes of work on one prompt.")
        if level := ramp(self._calls, 80, 300):
            yield Loss("calls_per_turn", EFFICIENCY, 15 * level, f"{self._calls:,} calls for one prompt.")

    def _pressure(self) -> Iterator[Loss]:
        if (fill := self._fill) is None:
            return
        limit = fill.compacts_at
        if level := ramp(fill.tokens / limit, 0.6, 1) if limit else ramp(fill.tokens, 120_000, 400_000):
            share = f", {fill.tokens / limit:.0%} of the point of compaction" if limit else ""
            yield Loss("context_pressure", EFFICIENCY, 30 * level, f"The context holds {fill.tokens:,} tokens{share}.")

    def _token_use(self) -> Iterator[Loss]:
        then, fresh, cached, output = self._marks[0]
        seconds = self._worked - then
        fresh, cached, output = self._fresh - fresh, self._cached - cached, self._output - output
        rate = (fresh + output) * 60 / max(seconds, _BURN_SECONDS) if seconds else 0
        if level := ramp(rate, 30_000, 120_000):
            yield Loss("burn_rate", EFFICIENCY, 20 * level, f"{rate:,.0f} uncached tokens a minute.")
        if fresh + cached < 50_000:
            return
        if level := ramp(ratio := fresh / max(output, 1), 50, 200):
            yield Loss("input_ratio", EFFICIENCY, 10 * level, f"{ratio:,.0f} uncached tokens in for each one out.")
        if level := ramp(hits := cached / (fresh + cached), 0.5, 0.1):
            yield Loss("cache_misses", EFFICIENCY, 15 * level, f"{hits:.0%} of recent input came from the cache.")
