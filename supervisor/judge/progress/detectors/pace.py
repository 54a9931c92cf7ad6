"""Waiting, and hurrying."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.findings import Category, Finding, Severity, graded
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning


class UnseenPolls:
    """One agent's steps that only poll, with no call that could be refused."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._busy: int = saved.get("busy", 0)
        self._last: float | None = saved.get("last")

    def dump(self) -> dict[str, Any]:
        return {"busy": self._busy, "last": self._last}

    def note(self, now: float | None, tuning: Tuning) -> Finding | None:
        last, self._last = self._last, now
        if now is None or last is None or _is_paced(now - last, tuning):
            self._busy = 1
            return None
        self._busy += 1
        if self._busy % tuning.max_busy_polls != tuning.max_busy_polls // 2:
            return None
        evidence = f"You have polled {self._busy} times in quick succession, and each poll costs a whole model request."
        advice = "Give the next poll the longest wait that it allows: it still returns as soon as the job is done."
        return Finding("polling", Category.LOOP, Severity.MEDIUM, evidence, advice)


def note_poll(call: CallRecord, history: History, tuning: Tuning) -> None:
    """Charge a wait to the budgets that `polling` reads. Progress refills them."""
    if call.effect != Effect.WAIT:
        return
    tally = history.tally
    if call.at is not None and tally.last_poll is not None:
        tally.waited += max(call.at - tally.last_poll, 0)
    if not _slows_down(call, history, tuning):
        tally.busy_polls += 1
    tally.last_poll = call.at


def polling(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.WAIT:
        return None
    tally, budget = history.tally, tuning.max_wait_minutes
    if severity := graded(tally.waited / 60, 0.75 * budget, budget):
        evidence = f"You have waited {tally.waited / 60:.0f} minutes and seen nothing new."
        advice = "Find out whether the job is still alive. If you cannot, say what you were waiting for and finish."
        return Finding("polling", Category.LOOP, severity, evidence, advice)
    severity = graded(tally.busy_polls, tuning.max_busy_polls // 2, tuning.max_busy_polls)
    if not severity or _slows_down(call, history, tuning):
        return None
    evidence = f"You have polled {tally.busy_polls} times in quick succession and seen nothing new."
    advice = (
        f"Use one call that waits until the job is done, or sleep {max(30, _gap(tuning)):.0f} seconds between polls."
    )
    return Finding("polling", Category.LOOP, severity, evidence, advice)


def is_paced_poll(call: CallRecord, history: History, tuning: Tuning) -> bool:
    """Whether a wait comes long enough after the last call, whatever that one found."""
    last = history.attempts[-1].at if history.attempts else None
    return call.effect == Effect.WAIT and _is_paced(_interval(call, last), tuning)


def velocity(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    tally = history.tally
    if call.at is None or tally.minute_began is None or call.at - tally.minute_began >= 60:
        return None
    if not 0 < tuning.max_calls_per_minute <= tally.calls_this_minute:
        return None
    evidence = f"You have made {tally.calls_this_minute} calls in under a minute."
    return Finding("velocity", Category.PROGRESS, Severity.MEDIUM, evidence, "Read the results before you go on.")


def _slows_down(call: CallRecord, history: History, tuning: Tuning) -> bool:
    """Whether a poll is paced, or is the longer wait that was asked for."""
    earlier = (each.pause for each in history.attempts if each.key == call.key)
    is_longer = call.pause > max(earlier, default=0) and _is_paced(call.pause, tuning)
    return is_longer or _is_paced(_interval(call, history.tally.last_poll), tuning)


def _interval(call: CallRecord, last: float | None) -> float:
    """The pace of a poll, by the clock. Its own word can only excuse it: for a `sleep`, and where there is no clock."""
    if call.at is None or last is None:
        return call.pause
    return max(call.at - last, call.pause if "sleep" in call.words else 0.0)


def _gap(tuning: Tuning) -> float:
    return 60 / tuning.max_polls_per_minute


def _is_paced(seconds: float, tuning: Tuning) -> bool:
    return seconds >= _gap(tuning)
