"""Waiting, and hurrying."""

from __future__ import annotations

from guardrun.supervisor.judge.analysis.programs import Effect
from guardrun.supervisor.judge.findings import Category, Finding, Severity, graded
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning


def note_poll(call: CallRecord, history: History, tuning: Tuning) -> None:
    """Charge a wait to the budgets that `polling` reads. Progress refills them."""
    if call.effect != Effect.WAIT:
        return
    tally = history.tally
    seconds = _interval(call, tally.last_poll)
    tally.waited += seconds
    if not _is_paced(max(seconds, call.pause if call.first else 0), tuning):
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
    # A new way of waiting may be the longer wait that was asked for.
    slows_down = _is_paced(call.pause if call.first else _interval(call, tally.last_poll), tuning)
    if slows_down or not (severity := graded(tally.busy_polls, tuning.max_busy_polls // 2, tuning.max_busy_polls)):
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


def _interval(call: CallRecord, last: float | None) -> float:
    """The time that this poll stands for: by the clock, or without one by its own word. A `sleep` keeps its word."""
    if call.at is None or last is None:
        return call.pause
    return max(call.at - last, call.pause if "sleep" in call.words else 0.0)


def _gap(tuning: Tuning) -> float:
    return 60 / tuning.max_polls_per_minute


def _is_paced(seconds: float, tuning: Tuning) -> bool:
    return seconds >= _gap(tuning)
