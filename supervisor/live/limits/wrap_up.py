"""Telling the agent, once in a session, that a cap is near. Time is an input."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

from guardrun.reports.plain import counted, dollars
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits.budget import Totals

_STEPS_TO_LAND = 3  # A last change, a check and the answer.
_SECONDS_TO_LAND = 30


class _Use(NamedTuple):
    steps: int = 0
    tokens: int = 0
    cost: float = 0
    seconds: float = 0


class WrapUp:
    def __init__(self, settings: Settings, totals: Totals) -> None:
        self._settings, self._totals = settings, totals
        self._at_recent_steps = deque([_Use()], maxlen=_STEPS_TO_LAND)  # What was used as each of them began.
        self._told: set[str] = set()

    @property
    def has_told(self) -> bool:
        return bool(self._told)

    def start_session(self) -> None:
        """A fresh one remembers nothing that it was told."""
        self._told.clear()

    def due(self, working: Iterable[str], now: float) -> dict[str, str]:
        """The note for each of these agents that needs it now. Ask after every event, so that the pace is known."""
        totals = self._totals
        use = _Use(totals.steps, totals.tokens, totals.usage.cost_usd or 0, now)
        if use.steps != self._at_recent_steps[-1].steps:
            self._at_recent_steps.append(use)
        untold = [agent for agent in working if agent not in self._told]
        if not untold or not (left := self._little_left(use)):
            return {}
        self._told.update(untold)
        note = (
            f"This run is near its cap, with {left} left. Wrap up now: start nothing new, leave the work in a sound"
            " state, and give your final answer, saying what is done and what is not."
        )
        return dict.fromkeys(untold, note)

    def _little_left(self, use: _Use) -> str | None:
        """What is left under a cap that is near. None is near in its first half, however small it is."""
        settings, earlier = self._settings, self._at_recent_steps[0]
        steps, tokens, cost = settings.max_steps, settings.max_tokens, settings.max_cost
        seconds = settings.max_minutes * 60
        if 0 < (left := steps - use.steps) <= min(max(steps / 10, _STEPS_TO_LAND), steps / 2):
            return counted(left, "model request")
        if 0 < (left := tokens - use.tokens) <= min(max(tokens / 10, use.tokens - earlier.tokens), tokens / 2):
            return counted(left, "token")
        if 0 < cost - use.cost <= min(max(cost / 10, use.cost - earlier.cost), cost / 2):
            return dollars(cost - use.cost)
        # The check must fit in the time too. One slow build says little of the next steps, so the pace counts for less.
        reserve = min(max(seconds * 0.15, use.seconds - earlier.seconds, _SECONDS_TO_LAND), seconds / 3)
        if 0 < seconds - use.seconds <= reserve:
            return counted(round(seconds - use.seconds), "second")
        return None
