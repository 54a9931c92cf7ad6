"""The agent's context: how full it is, how often it is compacted, and whether the task is still in it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from guardrun.drivers.events import ContextFill
from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.tuning import Tuning

MAX_TASK = 8_000  # Characters of the task that are kept for the anchor.
_SHORT_PROMPT = 80  # Such as "yes" or "and the docs", which means little without the one before.


class ContextPressure:
    """One agent's context."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.warned: bool = saved.get("warned", False)
        self.idle_compactions: int = saved.get("idle_compactions", 0)

    def dump(self) -> dict[str, Any]:
        return {"warned": self.warned, "idle_compactions": self.idle_compactions}

    def fill(self, event: ContextFill, tuning: Tuning) -> Finding | None:
        if self.warned or not event.compacts_at or event.tokens * 100 < event.compacts_at * tuning.context_fill_percent:
            return None
        self.warned = True
        evidence = f"Your context is at {event.tokens * 100 // event.compacts_at}% of the point where it is compacted."
        advice = "Wrap up the step that you are on, and note what is done and what remains. Then carry on."
        return Finding("context_fill", Category.CONTEXT, Severity.LOW, evidence, advice)

    def compact(self, advanced: bool, tuning: Tuning) -> Finding | None:
        self.warned = False
        self.idle_compactions = 0 if advanced else self.idle_compactions + 1
        if self.idle_compactions < 2:
            return None
        severity = Severity.CRITICAL if self.idle_compactions >= tuning.max_idle_compactions else Severity.MEDIUM
        evidence = f"Nothing new was read or changed before any of the last {self.idle_compactions} compactions."
        advice = "Do not read it all again. Read only the lines that you need for the next edit, and make it."
        return Finding("compaction_loop", Category.LOOP, severity, evidence, advice)


def goal_anchor(task: str) -> Finding | None:
    if not task:
        return None
    return Finding("goal_anchor", Category.GOAL, Severity.LOW, "A reminder of your task, as it was given:", f"\n{task}")


def followed_up(task: str, prompt: str) -> str:
    """The task after a person's further prompt."""
    return kept_task(f"{task}\n\nLater: {prompt}" if task and len(prompt) < _SHORT_PROMPT else prompt)


def kept_task(prompt: str) -> str:
    half = MAX_TASK // 2
    return prompt if len(prompt) <= MAX_TASK else f"{prompt[:half]}\n[...]\n{prompt[-half:]}"
