"""Every detector, by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.judge.findings import Finding
from guardrun.supervisor.judge.progress.detectors import edits, failures, pace, repetition, stagnation, wandering
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning

CallDetector = Callable[[CallRecord, History, Tuning], Finding | None]

CustomDetector = Callable[[ToolCall, Sequence[CallRecord]], Finding | None]
"""Gets the call that is about to run and the same agent's recent attempts, oldest first. It must keep no state."""

# The keys are public, and stored.
# Of two findings that are equally severe, the earlier speaks, so the more specific comes first.
ON_CALLS: dict[str, CallDetector] = {
    "repeat": repetition.repeat,
    "oscillation": edits.oscillation,
    "cycle": repetition.cycle,
    "near_duplicate": repetition.near_duplicate,
    "rerun": repetition.rerun,
    "replanning": repetition.replanning,
    "no_op": repetition.no_op,
    "noisy_repeat": repetition.noisy_repeat,
    "polling": pace.polling,
    "same_error": failures.same_error,
    "churn": edits.churn,
    "failure_spiral": failures.failure_spiral,
    "reread": stagnation.reread,
    "no_progress": stagnation.no_progress,
    "no_gain": stagnation.no_gain,
    "rut": failures.rut,
    "exploring": stagnation.exploring,
    "velocity": pace.velocity,
}
ON_OTHER_EVENTS = ("fan_out", "text_repeat", "idle_steps", "thinking", "compaction_loop", "context_fill", "goal_anchor")
ON_RESULTS = tuple(wandering.SUSPICIONS)
NAMES = (*ON_CALLS, *ON_OTHER_EVENTS, *ON_RESULTS)
