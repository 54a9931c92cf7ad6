"""What the rest of a run asks of its confinement. These two do nothing, and are all that an unconfined run imports."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from guardrun.supervisor.judge.judgement import Judgement
from guardrun.supervisor.live.fallback.candidates import AgentChoice
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.process.processes import Processes


class Confinement:
    def __init__(self, env: dict[str, str]) -> None:
        self.env = env  # Of every process that the run starts.

    async def begin(self, agent: InstalledAgent, processes: Processes, fallbacks: Sequence[AgentChoice]) -> None:
        """Confine whatever is started from now on, unless that is done already. Raises UsageError."""

    async def turn_to(self, agent: InstalledAgent, processes: Processes) -> None:
        """Confine afresh for a fallback: it gets its own state and login, and no other agent's. Raises UsageError."""

    def set_variables(self, variables: Mapping[str, str]) -> None:
        self.env = {**self.env, **variables}

    def hide_original(self, paths: Sequence[str], imported: Sequence[str]) -> None:
        """Make these parts of the user's own tree unreadable. Those that are `imported` from can still be listed."""

    def pin_protected(self, paths: Sequence[str]) -> None:
        """Make these read-only, at the levels that can."""

    def end(self) -> None:
        """For when no process of the run is left."""


class Denials:
    """A sink, since only the judge's analysis says what a call meant to touch."""

    def hear(self, judgement: Judgement) -> None:
        pass

    async def due(self) -> list[tuple[str, str]]:
        """What to tell which agent about the results that have been heard."""
        return []

    async def in_check(self, output: str) -> str:
        """The same for a failed --verify or --setup."""
        return ""
