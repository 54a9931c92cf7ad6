"""Work that went to a subagent which the provider then failed, and which nobody has taken up since."""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import MAIN, Event, Kind, Outcome, SubagentFailed, SubagentStarted, ToolCall


class LostSubagents:
    def __init__(self) -> None:
        self._parents: dict[str, str] = {}
        self._dropped: dict[str, SubagentFailed] = {}

    @property
    def dropped(self) -> SubagentFailed | None:
        return next(iter(self._dropped.values()), None)

    def note(self, event: Event) -> None:
        match event:
            case SubagentStarted():
                remember(self._parents, event.agent, event.parent)
                self._dropped.pop(event.agent, None)
            case SubagentFailed(cause=Outcome.RATE_LIMITED | Outcome.AUTH_FAILED):
                remember(self._dropped, event.agent, event)
            # Whether a parent that works on makes up for the loss cannot be told, so it is given the benefit.
            case ToolCall() if self._dropped and event.kind not in (Kind.WAIT, Kind.PLAN):
                self._dropped = {
                    agent: failure
                    for agent, failure in self._dropped.items()
                    if event.agent not in (MAIN, self._parents.get(agent))
                }
