"""Counting a run's steps, tokens and cost, and holding them to their caps. It does not depend on the judge."""

from __future__ import annotations

from guardrun.drivers.events import Compacted, Cost, Event, Retry, SessionStarted, StepStarted, ToolCall, Usage
from guardrun.drivers.spec import Capabilities
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import counted, dollars
from guardrun.reports.report import Report
from guardrun.supervisor.config.settings import Settings
from guardrun.supervisor.live.limits import prices
from guardrun.supervisor.live.limits.quota import QuotaSync


class Budget:
    def __init__(self, settings: Settings, capabilities: Capabilities, report: Report, ledger: QuotaSync) -> None:
        self.tokens = 0
        self._settings = settings
        self._capabilities = capabilities
        self._report = report
        self._ledger = ledger
        self._unpriced = False

    def unenforceable(self) -> Ending | None:
        """Why the cost cap cannot be held, as far as is known yet."""
        model = self._report.model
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
        """Caps are enforced where more would be spent, so a last answer that crosses one still finishes."""
        report = self._report
        match event:
            case StepStarted():
                ending = self.exhausted()
                report.steps += not (event.held and (ending or stopping))
                return ending
            case ToolCall():
                return self._spent()
            case SessionStarted():
                report.session_id, report.model = event.session_id or report.session_id, event.model or report.model
                if report.model and not self._capabilities.reports_cost and not self.tokens:
                    prices.load_early()
                return self.unenforceable()
            case Usage():
                return self._add(event)
            case Cost():
                self._charge(event.usd)
            case Retry():
                report.retries += 1
            case Compacted():
                report.compactions += 1
        return None

    def exhausted(self) -> Ending | None:
        """Why no further step may be taken, if none may."""
        if 0 < self._settings.max_steps <= self._report.steps:
            return Ending(
                EndReason.MAX_STEPS, f"The run used its {counted(self._settings.max_steps, 'step')} (--max-steps)."
            )
        return self._spent() or self._ledger.spent()

    def _spent(self) -> Ending | None:
        tokens, cost = self._settings.max_tokens, self._settings.max_cost
        if 0 < tokens <= self.tokens:
            return Ending(
                EndReason.MAX_TOKENS,
                f"The run used {self.tokens:,} tokens, against a cap of {tokens:,} (--max-tokens).",
            )
        if 0 < cost <= (spent := self._report.usage.cost_usd or 0):
            return Ending(
                EndReason.MAX_COST, f"The run cost {dollars(spent)}, against a cap of {dollars(cost)} (--max-cost)."
            )
        return None

    def _add(self, usage: Usage) -> Ending | None:
        total = self._report.usage
        total.input_tokens = (total.input_tokens or 0) + usage.input_tokens
        total.output_tokens = (total.output_tokens or 0) + usage.output_tokens
        total.cache_read_tokens = (total.cache_read_tokens or 0) + usage.cache_read_tokens
        total.cache_write_tokens = (total.cache_write_tokens or 0) + usage.cache_write_tokens
        self.tokens += sum(usage[:4])
        if self._capabilities.reports_cost or self._unpriced:
            return None
        model = usage.model or self._report.model
        if (usd := prices.estimate(usage, model)) is not None:
            total.cost_estimated = True
            self._charge(usd)
            return None
        self._unpriced, total.cost_usd, total.cost_estimated = True, None, False  # A part of the cost would mislead.
        if self._settings.max_cost:
            return Ending(
                EndReason.MAX_COST, f"The agent used the model {model!r}, which has no known price (--max-cost)."
            )
        return None

    def _charge(self, usd: float) -> None:
        self._report.usage.cost_usd = round((self._report.usage.cost_usd or 0) + usd, 10)
