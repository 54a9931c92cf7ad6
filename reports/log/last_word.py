"""Finding the closing message of a recording that does not mark one."""

from __future__ import annotations

from guardrun.drivers.events import MAIN, Closing, Outcome, StepStarted, Text, ToolCall, ToolResult, TurnEnded
from guardrun.reports.log.reader import Entry

_KEPT = 2**20


class LastWord:
    """What the main agent said in its last step, unless it went on to a call or its turn failed."""

    def __init__(self) -> None:
        self._said: str | None = None
        self.time: float | None = None
        self._is_over = False  # So the next words begin another message.
        self._has_called = False  # And has no result yet, so its words only announce the call.

    def add(self, entry: Entry) -> None:
        match item := entry.item:
            case StepStarted() if item.agent == MAIN:
                self._said, self._has_called = None, False
            case ToolCall() if item.agent == MAIN:
                self._said, self._has_called = None, True
            case ToolResult() if item.agent == MAIN:
                self._has_called = False
            case Text() if item.agent == MAIN and item.text and not item.thinking and not self._has_called:
                before = "" if self._is_over else self._said or ""
                self._said, self.time, self._is_over = (before + item.text)[-_KEPT:], entry.time, False
            case TurnEnded():
                self._said = item.final_message if item.outcome is Outcome.FINISHED else None
                self.time, self._is_over = entry.time, True

    def closing(self) -> Closing | None:
        return None if self._said is None else Closing(self._said)
