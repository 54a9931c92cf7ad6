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
from guardrun.supervisor.live.limits.quota import QuotaSync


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
    def __init__(self, settings: Settings, capabilities: Capabilities, totals: Totals, quota: QuotaSync) -> None:
        self._settings = settings
        self._capabilities = capabilities
        self._totals = totals
        self._quota = quota
        self._unpriced = False

    def unenforceable(self) -> Ending | None:
        """Why the cost cap cannot be held, as far as is known yet."""
        model = self._totals.model
        if not self._settings.max_cost or self._capabilities.reports_cost or prices.is_priced(model):
            return None
        if model is None and self._capabilities.names_model:
            return None
        cause = f"the model {model!r} has no known price" if model else "it does not say which model it uses"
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
        return self._spent() or self._quota.spent()

    def _step(self, step: StepStarted, *, stopping: bool) -> Ending | None:
        ending = self.exhausted()
        is_never_sent = step.held and (ending is not None or stopping)
        if not is_never_sent:
            self._totals.steps += 1
            self._quota.count_step()
        return ending

    def _spent(self) -> Ending | None:
        tokens, cost = self._settings.max_tokens, self._settings.max_cost
        if 0 < tokens <= self._totals.tokens:
            return Ending(
                EndReason.MAX_TOKENS,
                f"The run used {self._totals.tokens:,} tokens, against a cap of {tokens:,} (--max-tokens).",
            )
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
        if self._capabilities.reports_cost or self._unpriced:
            return None
        model = usage.model or self._totals.model
        if (usd := prices.estimate(usage, model)) is not None:
            totals.usage = replace(totals.usage, cost_estimated=True)
            self._charge(usd)
            return None
        self._unpriced = True
        totals.usage = replace(totals.usage, cost_usd=None, cost_estimated=False)  # A part of the cost would mislead.
        if self._settings.max_cost:
            return Ending(
                EndReason.MAX_COST, f"The agent used the model {model!r}, which has no known price (--max-cost)."
            )
        return None

    def _charge(self, usd: float) -> None:
        usage = self._totals.usage
        self._totals.usage = replace(usage, cost_usd=round((usage.cost_usd or 0) + usd, 10))
