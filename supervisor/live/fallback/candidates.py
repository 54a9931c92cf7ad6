"""Finding the agents that may take a task over, before any model is asked."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from guardrun.reports.endings import UsageError
from guardrun.supervisor.config.fallbacks import Fallback, fallback_named
from guardrun.supervisor.live.limits.prices import why_cost_is_unknown
from guardrun.supervisor.live.process import locate
from guardrun.supervisor.live.process.locate import InstalledAgent
from guardrun.supervisor.live.process.processes import Processes
from guardrun.supervisor.live.spec import RunSpec


class AgentChoice(NamedTuple):
    """An agent, and how it is to be started."""

    agent: InstalledAgent
    model: str
    agent_args: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.agent.program.title + (f" with {self.model}" if self.model else "")


async def find_fallbacks(
    spec: RunSpec, first: InstalledAgent, processes: Processes, note: Callable[[str], None]
) -> list[AgentChoice]:
    """Raises UsageError or Unavailable for one that could not work. One that is only too old is left out."""
    agents, found = {first.program.harness: first}, []
    for fallback in map(fallback_named, spec.settings.fallback):
        if fallback.harness not in agents:
            agents[fallback.harness] = await _identify(fallback, spec, processes)
        agent = agents[fallback.harness]
        if agent.refusal:
            note(f"--fallback {fallback} is skipped. {agent.refusal}")
            continue
        if spec.settings.max_cost:
            _check_price(fallback, agent, spec)
        found.append(AgentChoice(agent, fallback.model, spec.settings.agent_args if agent is first else ()))
    return found


async def _identify(fallback: Fallback, spec: RunSpec, processes: Processes) -> InstalledAgent:
    settings = spec.settings._replace(harness=fallback.harness, agent_path="")
    try:
        return await locate.identify(settings, spec.env, processes, spec.workspace, remedy="Put it on PATH")
    except locate.Unavailable as error:
        raise locate.Unavailable(f"--fallback {fallback}: {error}") from None


def _check_price(fallback: Fallback, agent: InstalledAgent, spec: RunSpec) -> None:
    if cause := why_cost_is_unknown(agent.program.capabilities, fallback.model, spec.settings.prices):
        example = "" if fallback.model else f", as in --fallback {fallback.harness}:MODEL"
        raise UsageError(
            f"--max-cost cannot be enforced on --fallback {fallback}: {cause}{example}, or use --max-tokens."
        )
