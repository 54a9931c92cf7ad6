"""Which of Codex's subagents are at work."""

from __future__ import annotations

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import MAIN, Event, Pending, SubagentEnded, SubagentStarted


class Subagents:
    def __init__(self) -> None:
        self._working: dict[str, None] = {}
        self._unborn = 0  # Spawned and not yet heard from. Negative while a subagent is ahead of its spawn's result.

    @property
    def count(self) -> int:
        return len(self._working) + max(self._unborn, 0)

    def spawned(self) -> list[Event]:
        self._unborn += 1
        return [Pending(self.count)]

    def born(self, agent: str) -> list[Event]:
        if agent not in self._working:
            self._unborn -= 1
        return self.working(agent)

    def working(self, agent: str) -> list[Event]:
        """Note that a subagent is at work. One that has stopped goes back to work when it is sent a message."""
        if agent == MAIN or agent in self._working:
            return []
        remember(self._working, agent, None)
        return [SubagentStarted(agent), Pending(self.count)]

    def done(self, agent: str) -> list[Event]:
        if agent not in self._working:
            return []
        del self._working[agent]
        return [SubagentEnded(agent), Pending(self.count)]
