"""Proof that one launch is metered. An agent can work on without telling guard of its steps, tokens or cost."""

from __future__ import annotations

from collections import Counter
from enum import Enum, auto

from guardrun.drivers.common.shapes import remember
from guardrun.drivers.events import Cost, Event, StepStarted, Text, ToolCall, Usage

# A call comes by another channel than its step, and could overtake it. Two cannot.
_CALLS_BEFORE_A_STEP = 2
# How many steps of one agent may end between two figures. Tokens can come before a step's tools or after them, and
# not at all for an answer that was cut off. A cost may be the reply to a question, which the agent does not wait for.
_STEPS_BETWEEN_TOKENS, _STEPS_BETWEEN_COSTS = 2, 4
# New tokens and then a call mean a new request, unless the tokens were those of a subagent that works alongside.
_ROUNDS_BETWEEN_STEPS = 10


class Gap(Enum):
    STEPS = auto()
    TOKENS = auto()
    COST = auto()


class MeterProof:
    """Only a step that the model answered, and that its agent has left behind, is owed tokens."""

    def __init__(self) -> None:
        self._shown: set[Gap] = set()
        self._calls = 0
        self._has_spoken = False
        self._answered: dict[str, bool] = {}  # The agents whose current step was, and whether with a call.
        self._without_tokens, self._without_cost = Counter[str](), Counter[str]()  # Steps since the last, by agent.
        self._rounds = Counter[str]()  # Since any step, by agent: the calls that came after new tokens.
        self._has_new_tokens = False

    def gap_at(self, event: Event) -> Gap | None:
        """Take in an event, and return what it shows to be missing."""
        match event:
            case StepStarted():
                return self._step(event.agent)
            case ToolCall():
                return self._call(event.agent)
            case Text():
                self._has_spoken = True
                remember(self._answered, event.agent, self._answered.get(event.agent, False))
            case Usage() if any(event[:4]):
                self._shown.add(Gap.TOKENS)
                self._without_tokens.clear()
                self._has_new_tokens = True
            case Cost() if event.usd > 0:
                self._shown.add(Gap.COST)
                self._without_cost.clear()
        return None

    def gap_at_end(self, *, hears_steps: bool) -> Gap | None:
        """What a launch that finished never showed.

        An agent that `hears_steps` may speak without one, as in its reply to a slash command.
        """
        if Gap.STEPS not in self._shown:
            has_worked = self._calls or Gap.TOKENS in self._shown or (self._has_spoken and not hears_steps)
            return Gap.STEPS if has_worked else None
        has_answer = self._calls or self._has_spoken
        return next((gap for gap in (Gap.TOKENS, Gap.COST) if has_answer and gap not in self._shown), None)

    def _call(self, agent: str) -> Gap | None:
        self._calls += 1
        remember(self._answered, agent, True)
        if Gap.STEPS not in self._shown:
            return Gap.STEPS if self._calls >= _CALLS_BEFORE_A_STEP else None
        if self._has_new_tokens:
            self._rounds[agent] += 1
        self._has_new_tokens = False
        return Gap.STEPS if self._rounds[agent] > _ROUNDS_BETWEEN_STEPS else None

    def _step(self, agent: str) -> Gap | None:
        self._shown.add(Gap.STEPS)
        self._rounds.clear()
        has_called = self._answered.pop(agent, None)
        if has_called is None:
            return None
        self._without_tokens[agent] += 1
        if has_called:
            self._without_cost[agent] += 1
        if self._without_tokens[agent] > _STEPS_BETWEEN_TOKENS:
            return Gap.TOKENS
        return Gap.COST if self._without_cost[agent] > _STEPS_BETWEEN_COSTS else None
