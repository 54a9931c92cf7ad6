"""Who refused a call: guard, or the agent's own settings.

A driver sets `ToolResult.refused` on every call that did not run for want of permission, and reports the call first
if no hook has. guard knows its own refusals by their ids, so the rest are the agent's. Where the user's settings make
the agent ask about a call, the driver says no with `WANTS_A_PERSON`, whatever guard thinks of that call.
"""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import Decision, Event, ToolResult

REFUSAL_MARK = "by guard: "  # Stored in agents' transcripts, so it never changes.
WANTS_A_PERSON = (
    "The user's settings want a person to approve this, and nobody is here."
    " Do not look for a way around it. Go on without it, and say what you could not do."
)
_LONGEST_LEAD = 200  # Of what an agent puts before a hook's reason.


class Refusals:
    """By the call's id, where guard's decisions are known: in a live run and in its log."""

    def __init__(self) -> None:
        self._calls: dict[str, None] = {}

    def add(self, decision: Decision) -> None:
        if decision.call_id is not None and decision.refuses:
            remember(self._calls, decision.call_id, None)

    def mark(self, event: Event) -> Event:
        if isinstance(event, ToolResult) and event.id in self._calls:
            del self._calls[event.id]
            return as_refusal(event)
        return event


def by_its_mark(result: ToolResult) -> ToolResult:
    """For a record that someone else kept, which holds none of guard's decisions and has only the mark to go by."""
    is_marked = result.ok is not True and REFUSAL_MARK in result.output[:_LONGEST_LEAD]
    return as_refusal(result) if is_marked else result


def as_refusal(result: ToolResult) -> ToolResult:
    return result._replace(refused=True, refused_by_guard=True)
