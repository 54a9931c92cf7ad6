"""Threshold suggestions, from the user's verdicts."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from guardrun.drivers.common.shapes import Json
from guardrun.supervisor.judge.progress.tuning import Tuning
from guardrun.supervisor.state.statistics import feedback

LEAST_VERDICTS = 3
TOLERATED_RATE = 0.2
_THRESHOLDS = {
    "repeat": "max_repeats",
    "cycle": "max_repeats",
    "near_duplicate": "max_near_duplicates",
    "noisy_repeat": "max_noisy_repeats",
    "no_op": "max_no_ops",
    "no_gain": "max_no_gain_calls",
    "reread": "max_rereads",
    "same_error": "max_same_errors",
    "failure_spiral": "max_failures",
    "churn": "max_churn_rounds",
    "oscillation": "max_reverts",
    "polling": "max_busy_polls",
    "velocity": "max_calls_per_minute",
    "no_progress": "max_calls_without_progress",
    "exploring": "max_exploring_calls",
    "text_repeat": "max_text_repeats",
    "idle_steps": "max_steps_without_call",
    "thinking": "max_thinking_characters",
    "compaction_loop": "max_idle_compactions",
    "goal_anchor": "anchor_every_calls",
}


class Suggestion(NamedTuple):
    detectors: list[str]
    key: str | None  # None if no one threshold governs the detector.
    current: int | None
    suggested: int | None  # None: leave it.
    false_positives: int
    true_positives: int


def suggestions(interventions: Sequence[Json], tuning: Tuning) -> list[Suggestion]:
    """Looser thresholds for the detectors that the user has marked as wrong.

    A threshold rises by the share of false positives, so it doubles at most. None is ever lowered: a verdict
    says nothing about the loops that guard missed.
    """
    marked: dict[str, list[Json]] = defaultdict(list)
    for each in interventions:
        if each["verdict"]:
            marked[_THRESHOLDS.get(each["detector"]) or each["detector"]].append(each)
    found = []
    for key, group in sorted(marked.items()):
        wrong, right, rate = feedback(group).values()
        current = getattr(tuning, key) if key in _THRESHOLDS.values() else None
        loosen = len(group) >= LEAST_VERDICTS and rate > TOLERATED_RATE
        suggested = math.ceil(current * (1 + rate)) if current and loosen else None
        detectors = sorted({each["detector"] for each in group})
        found.append(Suggestion(detectors, None if current is None else key, current, suggested, wrong, right))
    return found


def as_toml(found: Sequence[Suggestion]) -> str:
    if not found:
        return "# No feedback yet. `guard blocks` lists the blocks, and `guard feedback fp|tp ID` marks one."
    lines = ["# From your feedback. Nothing has changed: copy what you want to your settings."]
    for each in found:
        marked = each.false_positives + each.true_positives
        evidence = f"\n# {', '.join(each.detectors)}: {each.false_positives} of {marked} marked were false positives."
        if each.suggested:
            lines.append(f"{evidence} It is {each.current} now.\n{each.key} = {each.suggested}")
        elif each.key is None:
            lines.append(f"{evidence} No one threshold governs it.")
        else:
            lines.append(f"{evidence} {'Too few to go by' if marked < LEAST_VERDICTS else 'Leave it as it is'}.")
    return "\n".join(lines)
