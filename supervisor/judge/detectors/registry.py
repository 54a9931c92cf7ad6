"""Every detector, by name."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.judge.detectors import edits, failures, pace, repetition, stagnation
from guardrun.supervisor.judge.findings import Finding
from guardrun.supervisor.judge.history import Attempt, History
from guardrun.supervisor.judge.tuning import Tuning

CallDetector = Callable[[Attempt, History, Tuning], Finding | None]

CustomDetector = Callable[[ToolCall, Sequence[Attempt]], Finding | None]
"""Gets the call that is about to run and the same agent's recent attempts, oldest first. It must keep no state."""

# Of two findings that are equally severe, the earlier speaks, so the more specific comes first.
ON_CALLS: tuple[CallDetector, ...] = (
    repetition.repeat,
    edits.oscillation,
    repetition.cycle,
    repetition.near_duplicate,
    repetition.no_op,
    repetition.noisy_repeat,
    pace.polling,
    failures.same_error,
    edits.churn,
    failures.failure_spiral,
    stagnation.reread,
    stagnation.no_progress,
    stagnation.no_gain,
    stagnation.exploring,
    pace.velocity,
)
ON_OTHER_EVENTS = ("fan_out", "text_repeat", "idle_steps", "thinking", "compaction_loop", "context_fill", "goal_anchor")
NAMES = (*(detector.__name__ for detector in ON_CALLS), *ON_OTHER_EVENTS)
