"""The agent that has the task, those that wait their turn, and what changes hands between them."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence

import trio

from guardrun.reports.endings import Ending
from guardrun.supervisor.live.confinement.base import Confinement
from guardrun.supervisor.live.fallback.candidates import AgentChoice
from guardrun.supervisor.live.limits.budget import Budget
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.state import RunState


class Lineup:
    def __init__(
        self,
        fallbacks: Sequence[AgentChoice],
        state: RunState,
        processes: Processes,
        confinement: Confinement,
        budget: Budget,
        quotas: Quotas,
    ) -> None:
        self._state, self._processes, self._confinement = state, processes, confinement
        self._budget, self._quotas = budget, quotas
        assert state.agent
        self.current = AgentChoice(state.agent, state.spec.settings.model, state.spec.settings.agent_args)
        self.waiting = list(fallbacks)

    @property
    def env(self) -> Mapping[str, str]:
        """That of the current agent."""
        return self._confinement.env

    def advance(self) -> None:
        """Make the next agent the current one. It must be `prepare`d before it starts."""
        self.current = self.waiting.pop(0)
        self._state.agent = self.current.agent
        self._budget.turn_to(self.current.agent.program.capabilities, self.current.model)

    async def prepare(self, after: Ending) -> None:
        """For when no process is running. Raises UsageError if the agent cannot be confined."""
        await self._quotas.turn_to(self.current.agent.program.harness, after)
        await trio.to_thread.run_sync(self._empty_scratch)
        await self._confinement.turn_to(self.current.agent, self._processes)

    def _empty_scratch(self) -> None:
        """It may hold a copy of the last agent's settings, with its keys."""
        shutil.rmtree(self._processes.agent_scratch, ignore_errors=True)
        self._processes.agent_scratch.mkdir(exist_ok=True)
