"""Counting the requests of subagents that guard may not see."""

from __future__ import annotations

from guardrun.drivers.events import MAIN, Event, Kind, StepStarted, ToolCall


def weighed(event: Event, prepaid: int, weight: int) -> tuple[int, int]:
    """The requests to count for an event that took place, and what is then left of `prepaid`.

    A subagent is charged `weight` as it starts. Those of its requests that do show are taken from that first.
    """
    if isinstance(event, ToolCall) and event.kind is Kind.SUBAGENT:
        return weight, prepaid + weight
    if not isinstance(event, StepStarted):
        return 0, prepaid
    if event.agent == MAIN:
        return 1, 0
    return (0, prepaid - 1) if prepaid else (1, 0)
