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
from guardrun.supervisor.live.limits.metering import Gap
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
        self._unpriced: Ending | None = None  # Why the cost is unknown, from then on.
        self._unbilled: list[Usage] = []  # What an agent that reports its cost has used since it last did.
        self._aliases: dict[str | None, str] = {}  # By the model that each turned out to stand for.

    def turn_to(self, capabilities: Capabilities, model: str) -> None:
        """Go on counting, for another agent."""
        self._capabilities, self._unbilled, self._aliases = capabilities, [], {}
        self._totals.model, self._totals.session_id = model or None, None

    def estimate_unbilled(self) -> None:
        """An agent that was stopped may not have said what its last requests cost, and they were not free."""
        if self._settings.fallback:  # The next agent's cost will be added to it.
            self._charge_unbilled()

    def unenforceable(self) -> Ending | None:
        """Why the cost cap cannot be held, as far as is known before the launch."""
        settings = self._settings
        if not settings.max_cost:
            return None
        cause = prices.why_cost_is_unknown(self._capabilities, self._totals.model, settings.prices)
        return _without_price(EndReason.BAD_USAGE, cause) if cause else None

    def lacking(self, gap: Gap, agent: str) -> Ending | None:
        """The ending, if a cap depends on what this agent has failed to report."""
        settings = self._settings
        if gap is Gap.STEPS:
            cause = f"{agent} is working without telling guard of its model requests, so no cap can be enforced."
            return Ending(EndReason.UNGUARDED, f"{cause} Check that none of its hooks is off, and its version.")
        if gap is Gap.TOKENS and (settings.max_cost or settings.max_tokens):
            cap = "--max-cost" if settings.max_cost else "--max-tokens"
            cause = f"{cap} cannot be enforced: {agent} reports no tokens for its model's answers."
            remedy = "Check that its provider or gateway returns usage, or use --max-steps instead."
            return Ending(EndReason.UNGUARDED, f"{cause} {remedy}")
        if gap is Gap.COST and settings.max_cost and self._unbilled:
            self._capabilities = self._capabilities._replace(reports_cost=False)
            self._charge_unbilled()
            return self._unpriced
        return None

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
                return self._session(event)
            case Usage():
                return self._add(event)
            case Cost() if self._uses_own_figure:
                if event.usd:  # Nothing is what some agents say of a model that they cannot price.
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

    def _session(self, session: SessionStarted) -> Ending | None:
        totals, settings = self._totals, self._settings
        asked_for = totals.model if self._capabilities.is_alias(totals.model) else None
        if session.model and (alias := session.alias or asked_for):
            self._aliases.setdefault(session.model, alias)
        totals.session_id, totals.model = session.session_id or totals.session_id, session.model or totals.model
        if totals.model and not self._uses_own_figure and not totals.tokens:
            prices.load_early()
        if not settings.max_cost or not session.model:
            return None
        if prices.can_be_costed(self._capabilities, self._priced_as(session.model), settings.prices):
            return None
        # Bad usage would say that nothing has happened.
        reason = EndReason.UNGUARDED if totals.steps else EndReason.BAD_USAGE
        return _without_price(reason, prices.lacks_price(session.model, settings.prices))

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
            return self._unpriced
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
        if not any(usage[:4]):
            return None
        if not self._uses_own_figure:
            self._estimate(usage)
        elif self._settings.fallback or self._settings.max_cost:
            self._unbilled.append(usage)
        return self._unpriced if self._settings.max_cost else None

    def _priced_as(self, model: str | None) -> str | None:
        return prices.name_to_price(model, self._aliases.get(model), self._settings.prices)

    @property
    def _uses_own_figure(self) -> bool:
        return prices.uses_own_figure(self._capabilities, self._totals.model, self._settings.prices)

    def _charge_unbilled(self) -> None:
        while self._unbilled:
            self._estimate(self._unbilled.pop())

    def _estimate(self, usage: Usage) -> None:
        if self._unpriced:
            return
        totals, table = self._totals, self._settings.prices
        model = self._priced_as(usage.model or totals.model)
        if (usd := prices.estimate(usage, model, table)) is not None:
            totals.usage = replace(totals.usage, cost_estimated=True)
            self._charge(usd)
            return
        self._unpriced = _without_price(EndReason.UNGUARDED, prices.lacks_price(model, table))
        totals.usage = replace(totals.usage, cost_usd=None, cost_estimated=False)  # A part of the cost would mislead.

    def _charge(self, usd: float) -> None:
        usage = self._totals.usage
        if not self._unpriced:
            self._totals.usage = replace(usage, cost_usd=round((usage.cost_usd or 0) + usd, 10))
            self._share()

    def _share(self) -> None:
        if self._shared:
            self._shared.record(self._totals.usage)


def _without_price(reason: EndReason, cause: str) -> Ending:
    return Ending(reason, f"--max-cost cannot be enforced: {cause}, or use --max-tokens.")
