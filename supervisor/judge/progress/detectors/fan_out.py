"""Caps on the tree of subagents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from guardrun.drivers.events import ToolCall
from guardrun.supervisor.judge.findings import Category, Finding, Severity
from guardrun.supervisor.judge.progress.tuning import Tuning

_MAX_TRACKED = 256
_STORM_RETRIES, _STORM_SECONDS = 5, 120


def budget_warning(warning: str) -> Finding | None:
    advice = "Finish what matters most first, and make independent calls together."
    return Finding("budget", Category.FAN_OUT, Severity.LOW, warning, advice) if warning else None


class SubagentTree:
    """The subagents of a session. One may show first as a call or as a start, so both are counted."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.depths: dict[str, int] = saved.get("depths", {})  # Of the subagents at work.
        self.asked: dict[str, str] = saved.get("asked", {})  # Calls that are not yet answered, and who made each.
        self.calls: int = saved.get("calls", 0)
        self.starts: int = saved.get("starts", 0)
        self.shortage: str = saved.get("shortage", "")  # Why the budget has no room for another.
        self.retries: list[float] = saved.get("retries", [])  # When the latest model requests failed, for any agent.

    def dump(self) -> dict[str, Any]:
        return {
            "depths": self.depths,
            "asked": self.asked,
            "calls": self.calls,
            "starts": self.starts,
            "shortage": self.shortage,
            "retries": self.retries,
        }

    def retry(self, now: float | None) -> None:
        self.retries = [] if now is None else [*self.retries, now][-_STORM_RETRIES:]

    def start(self, agent: str, parent: str) -> None:
        if agent not in self.depths:
            self.starts += 1
        if len(self.depths) < _MAX_TRACKED:
            self.depths[agent] = self._depth(parent) + 1

    def end(self, agent: str) -> None:
        self.depths.pop(agent, None)

    def ask(self, call: ToolCall) -> None:
        self.calls += 1
        if len(self.asked) < _MAX_TRACKED:
            self.asked[call.id] = call.agent

    def answer(self, call_id: str, *, started: bool) -> None:
        if self.asked.pop(call_id, None) is not None and not started:
            self.calls -= 1

    def move_on(self, agent: str) -> None:
        """Close an agent's calls: once it takes a new step it has had its answers, whether or not guard saw them."""
        self.asked = {call_id: asker for call_id, asker in self.asked.items() if asker != agent}

    def fan_out(self, call: ToolCall, tuning: Tuning, now: float | None) -> Finding | None:
        advice = "Do this part of the work yourself."
        if self.shortage:
            return Finding("budget", Category.FAN_OUT, Severity.HIGH, self.shortage, advice)
        if now is not None and len(self.retries) == _STORM_RETRIES and now - self.retries[0] <= _STORM_SECONDS:
            evidence = f"{_STORM_RETRIES} model requests have just failed, and another subagent would add to the load."
        elif self._depth(call.agent) >= tuning.max_subagent_depth:
            evidence = f"Subagents may be nested {tuning.max_subagent_depth} deep, and this one would be deeper."
        elif max(self.calls, self.starts) >= tuning.max_subagents:
            evidence = f"This run has had all {tuning.max_subagents} of its subagents."
        elif max(len(self.depths), len(self.asked)) >= tuning.max_concurrent_subagents:
            evidence = f"{tuning.max_concurrent_subagents} subagents are already at work."
            advice = "Wait for one to finish, or do this part yourself."
        else:
            return None
        return Finding("fan_out", Category.FAN_OUT, Severity.HIGH, evidence, advice)

    def _depth(self, agent: str) -> int:
        return self.depths.get(agent, 1 if agent else 0)
