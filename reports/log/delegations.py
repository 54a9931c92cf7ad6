"""Noticing subagents that a recording starts and does not show. Most agents keep each in a file of its own."""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import MAIN, Event, Kind, Text, ToolCall, ToolResult


class Delegations:
    def __init__(self) -> None:
        self._started = 0
        self._unanswered: dict[str, None] = {}
        self._shows_subagents = False  # One subagent may serve several calls, so their numbers cannot be compared.

    def note(self, event: Event) -> None:
        if isinstance(event, ToolCall | Text) and event.agent != MAIN:
            self._shows_subagents = True
        elif isinstance(event, ToolCall) and event.kind is Kind.SUBAGENT:
            self._started += 1
            remember(self._unanswered, event.id, None)
        elif isinstance(event, ToolResult) and event.id in self._unanswered:
            del self._unanswered[event.id]
            if event.refused:
                self._started -= 1

    @property
    def not_shown(self) -> int:
        return 0 if self._shows_subagents else self._started
