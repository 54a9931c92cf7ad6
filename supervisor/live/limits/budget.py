"""Counting a run's steps, tokens and cost, and holding them to their caps. It does not depend on the judge."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from guardrun.drivers.events import Compacted, Cost, Event, Retry, SessionStarted, StepStarted, ToolCall, Usage
from guardrun.drivers.spec import Capabilities
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import counted, dollars
from guardrun.reports.report import TokenUsage
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits import prices
from guardrun.supervisor.live.limits.ledger import Ledger, SharedTotal
from guardrun.supervisor.live.limits.quota import Quotas
from guardrun.supervisor.live.membership import Membership


@dataclass
class Totals:
    """What the agent has used, over all its launches. Only `Budget` changes it."""

    model: str | None = None
    session_id: str | None = None
    steps: int = 0
    retries: int = 0
    compactions: int = 0
    tokens: int = 0
    usage: TokenUsage = field(default_factory=TokenUsage)


class Budget:
    def __init__(
        self,
        settings: Settings,
        capabilities: Capabilities,
        totals: Totals,
        quotas: Quotas,
        batch: Membership | None = None,
    ) -> None:
        self._shared = SharedTotal(Ledger(batch.ledger, batch.offset), batch.run, batch.left) if batch else None
        self._settings = settings
        self._capabilities = capabilities
        self._totals = totals
        self._quotas = quotas
        self._unpriced: str | None = None  # Why the cost is unknown, from then on.
        self._unbilled: list[Usage] = []  # What an agent that reports its cost has used since it last did.

    def turn_to(self, capabilities: Capabilities, model: str) -> None:
        """Go on counting, for another agent."""
        self._capabilities, self._unbilled = capabilities, []
        self._totals.model, self._totals.session_id = model or None, None

    def estimate_unbilled(self) -> None:
        """An agent that was stopped may not have said what its last requests cost, and they were not free."""
        while self._unbilled:
            self._estimate(self._unbilled.pop())

    def unenforceable(self) -> Ending | None:
        """Why the cost cap cannot be held, as far as is known yet."""
        if not self._settings.max_cost or not (cause := why_cost_is_unknown(self._capabilities, self._totals.model)):
            return None
        remedy = "Name a priced model with --model, or use --max-tokens."
        return Ending(
            EndReason.BAD_USAGE, f"--max-cost cannot be enforced: this agent reports no cost, and {cause}. {remedy}"
        )

    def count(self, event: Event, *, stopping: bool) -> Ending | None:
        """Add an event to the totals, and return the ending if a cap is reached.

        Caps are enforced where more would be spent, so a last answer that crosses one still finishes.
        """
        totals = self._totals
        match event:
            case StepStarted():
                return self._step(event, stopping=stopping)
            case ToolCall():
                return self._spent()
            case SessionStarted():
                totals.session_id, totals.model = event.session_id or totals.session_id, event.model or totals.model
                if totals.model and not self._capabilities.reports_cost and not totals.tokens:
                    prices.load_early()
                return self.unenforceable()
            case Usage():
                return self._add(event)
            case Cost():
                self._unbilled.clear()
                self._charge(event.usd)
            case Retry():
                totals.retries += 1
            case Compacted():
                totals.compactions += 1
        return None

    def exhausted(self) -> Ending | None:
        """Why no further step may be taken, if none may."""
        if 0 < self._settings.max_steps <= self._totals.steps:
            return Ending(
                EndReason.MAX_STEPS, f"The run used its {counted(self._settings.max_steps, 'step')} (--max-steps)."
            )
        return self._spent() or self._quotas.current.spent()

    def _step(self, step: StepStarted, *, stopping: bool) -> Ending | None:
        ending = self.exhausted()
        is_never_sent = step.held and (ending is not None or stopping)
        if not is_never_sent:
            self._totals.steps += 1
            self._quotas.current.count_step()
        return ending

    def _spent(self) -> Ending | None:
        if self._shared and (ending := self._shared.spent()):
            return ending
        tokens, cost = self._settings.max_tokens, self._settings.max_cost
        if 0 < tokens <= self._totals.tokens:
            return Ending(
                EndReason.MAX_TOKENS,
                f"The run used {self._totals.tokens:,} tokens, against a cap of {tokens:,} (--max-tokens).",
            )
        if cost and self._unpriced:
            return Ending(EndReason.MAX_COST, self._unpriced)
        if 0 < cost <= (spent := self._totals.usage.cost_usd or 0):
            return Ending(
                EndReason.MAX_COST, f"The run cost {dollars(spent)}, against a cap of {dollars(cost)} (--max-cost)."
            )
        return None

    def _add(self, usage: Usage) -> Ending | None:
        totals, before = self._totals, self._totals.usage
        totals.tokens += sum(usage[:4])
        totals.usage = replace(
            before,
            input_tokens=(before.input_tokens or 0) + usage.input_tokens,
            output_tokens=(before.output_tokens or 0) + usage.output_tokens,
            cache_read_tokens=(before.cache_read_tokens or 0) + usage.cache_read_tokens,
            cache_write_tokens=(before.cache_write_tokens or 0) + usage.cache_write_tokens,
        )
        self._share()
        if not self._capabilities.reports_cost:
            return self._estimate(usage)
        if self._settings.fallback:
            self._unbilled.append(usage)
        return None

    def _estimate(self, usage: Usage) -> Ending | None:
        if self._unpriced:
            return None
        totals = self._totals
        model = usage.model or self._totals.model
        if (usd := prices.estimate(usage, model)) is not None:
            totals.usage = replace(totals.usage, cost_estimated=True)
            self._charge(usd)
            return None
        self._unpriced = f"The agent used the model {model!r}, which has no known price (--max-cost)."
        totals.usage = replace(totals.usage, cost_usd=None, cost_estimated=False)  # A part of the cost would mislead.
        return Ending(EndReason.MAX_COST, self._unpriced) if self._settings.max_cost else None

    def _charge(self, usd: float) -> None:
        usage = self._totals.usage
        if not self._unpriced:
            self._totals.usage = replace(usage, cost_usd=round((usage.cost_usd or 0) + usd, 10))
            self._share()

    def _share(self) -> None:
        if self._shared:
            self._shared.record(self._totals.usage)


def why_cost_is_unknown(capabilities: Capabilities, model: str | None) -> str | None:
    """None also where the agent has yet to name its model."""
    if capabilities.reports_cost or prices.is_priced(model):
        return None
    if model:
        return f"the model {model!r} has no known price"
    return None if capabilities.names_model else "it does not say which model it uses"
