"""What the model says, and the steps in which it does nothing else."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from guardrun.drivers.events import Text
from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.tuning import Tuning

_TAIL = 12_000  # Characters of a step that are kept.
_STRIDE = 500  # Characters between two searches for repetition, so that fragments cost no more than messages.
_MIN_LOOP = 2_000  # A rule, a row of zeros or a sparse table is shorter than this.
_PROBE = 40


class Narration:
    """One agent's output."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.tail: str = saved.get("tail", "")
        self.step_length: int = saved.get("step_length", 0)
        self.steps_without_call: int = saved.get("steps_without_call", 0)
        self.thought: int = saved.get("thought", 0)  # Characters, since the last progress; so is the next.
        self.shown: int = saved.get("shown", 0)

    def dump(self) -> dict[str, Any]:
        return {
            "tail": self.tail,
            "step_length": self.step_length,
            "steps_without_call": self.steps_without_call,
            "thought": self.thought,
            "shown": self.shown,
        }

    def start_step(self, tuning: Tuning) -> Finding | None:
        idle, limit = self.steps_without_call, tuning.max_steps_without_call
        self.tail, self.step_length, self.steps_without_call = "", 0, idle + 1 if idle < limit else 1
        if idle < limit and idle != limit // 2 + 1:
            return None
        severity = Severity.CRITICAL if idle >= limit else Severity.MEDIUM
        evidence = f"{idle} model steps in a row have made no tool call."
        return Finding("idle_steps", Category.LOOP, severity, evidence, "Make your next call, or finish.")

    def act(self, characters: int = 0) -> None:
        """Note a call, a wait or fresh news: the agent is not just talking."""
        self.tail, self.step_length, self.steps_without_call = "", 0, 0
        self.shown += characters

    def say(self, event: Text, tuning: Tuning) -> Finding | None:
        before, size = self.step_length, len(event.text)
        self.step_length += size
        if event.thinking:
            self.thought += size
        else:
            self.shown += size
        self.tail = (self.tail + event.text[-_TAIL:])[-_TAIL:]
        if before // _STRIDE == self.step_length // _STRIDE:
            return None
        if self.step_length > tuning.max_step_characters:
            evidence = f"One step has produced more than {tuning.max_step_characters:,} characters."
        elif passage := _repeating(self.tail, tuning.max_text_repeats):
            evidence = f"The model is saying {passage[:60]!r} over and over."
        else:
            return None
        self.tail, self.step_length = "", 0
        return Finding("text_repeat", Category.LOOP, Severity.CRITICAL, evidence, "Start afresh from the task.")

    def weigh_thinking(self, tuning: Tuning) -> Finding | None:
        """Find long reasoning with little to show. Ask between steps: within one, that may be yet to come."""
        thought = self.thought
        if thought < tuning.max_thinking_characters or self.shown * 10 >= thought + self.shown:
            return None
        self.thought = self.shown = 0
        evidence = f"You have reasoned for {thought:,} characters with little to show for it."
        advice = "Think less and act: take the next small step that you can check."
        return Finding("thinking", Category.CONTEXT, Severity.MEDIUM, evidence, advice)


def _repeating(text: str, times: int) -> str:
    """The passage that the text ends with again and again, if there is one."""
    probe = text[-_PROBE:]
    end = len(text) - 1
    for _ in range(8):  # The probe may also recur inside the passage.
        start = text.rfind(probe, 0, end)
        if start < 0:
            break
        period = len(text) - _PROBE - start
        span = max(_MIN_LOOP, period * times)
        if span > _TAIL >= 5 * period and len(text) == _TAIL:  # A long passage need only fill what is kept.
            span = _TAIL
        if span <= len(text) and text[-span:-period] == text[-span + period :]:
            return text[-period:]
        end = start + _PROBE - 1
    return ""
