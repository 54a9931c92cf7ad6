"""What a hook says: a refusal or advice for the model, and a question or notices for the user."""

from __future__ import annotations

from guardrun.drivers.common.dialect import Dialect
from guardrun.drivers.common.shapes import Json
from guardrun.drivers.events import Action, Closing, Decision, Source, ToolCall
from guardrun.reports.plain import subject
from guardrun.reports.redaction.redactor import Redactor
from guardrun.supervisor.hooks.record import SessionRecord
from guardrun.supervisor.hooks.saved import Advice, Ticket
from guardrun.supervisor.judge.judgement import Judgement

KILL_SWITCH = (
    "Every tool is refused until the user's next message. Call no more: sum up what you did, what failed and what"
    " is left, and then stop."
)
_HALT_AFTER = 3  # Calls refused by the kill switch, before the turn is ended where an agent allows that.
_ADVICE_KEPT = 6


class HookAnswer:
    """A sink that finds each decision its way to the model, and records whether it got there."""

    def __init__(self, dialect: Dialect, record: SessionRecord, redactor: Redactor) -> None:
        self._dialect, self._record, self._state, self._redactor = dialect, record, record.state, redactor
        self.refusal = ""  # Of the call, or of the closing message.
        self._advice = ""
        self._question = ""  # For the user, who decides whether the call runs.
        self._notices: list[tuple[str, Ticket | None]] = []  # With the intervention that the user may dispute.

    def hear(self, judgement: Judgement) -> None:
        for decision in judgement.decisions:
            if isinstance(judgement.event, Closing):
                self._deliver_verdict(decision)
            else:
                self._deliver(decision, judgement)
        if not self.refusal and not self._question and (alerts := _alerts(judgement)):
            self.notify(alerts)

    def notify(self, notice: str, about: Ticket | None = None) -> None:
        self._notices.append((notice, about))

    def refuse_as_stopped(self) -> None:
        self.refusal = f"{self._state.stopped} {KILL_SWITCH}"

    def add_waiting_advice(self, agent: str) -> None:
        self._advice = self._take_advice(agent)

    def in_dialect(self, event: str, *, saved: bool) -> Json:
        """The answer to the hook called `event`. Secrets are put back only here, and only for the model."""
        restore = self._redactor.restore
        refusal, advice = restore(self.refusal), restore(self._advice)
        if self._question and not refusal:
            return self._dialect.ask(self._question, advice)
        notices = [_with_way_to_dispute(notice, ticket, saved=saved) for notice, ticket in self._notices]
        halt = bool(refusal) and self._state.defied >= _HALT_AFTER
        return self._dialect.answer(event, deny=refusal or None, advice=advice, notice="\n".join(notices), halt=halt)

    def _deliver_verdict(self, decision: Decision) -> None:
        corrects = decision.enforced and decision.action is Action.STEER
        self._record.add_intervention(decision, None, delivered=corrects)
        if corrects:
            self.refusal = self._state.correction = decision.message
        elif decision.enforced:
            self.notify(f"guard: {decision.message}")

    def _deliver(self, decision: Decision, judgement: Judgement) -> None:
        call = judgement.event if isinstance(judgement.event, ToolCall) else None
        held = call is not None and call.held
        refuses = held and decision.refuses
        asks = held and decision.source is Source.RULE and self._dialect.can_ask
        ticket = self._record.add_intervention(decision, subject(call) if call else None, delivered=refuses or asks)
        if refuses:
            self._refuse(decision, ticket)
        elif asks:
            self._question = _alerts(judgement)
        elif decision.enforced:
            self._keep_for_later(decision, ticket)

    def _refuse(self, decision: Decision, ticket: Ticket) -> None:
        """A refusal carries the advice that found no other way to the model, bar what it says itself."""
        if not self.refusal:
            advice = self._take_advice(decision.agent, superseded=decision.detector)
            self.refusal = f"{_for_the_model(decision)}\n\n{advice}" if advice else _for_the_model(decision)
        what = "refuses all tools until your next message" if decision.action is Action.STOP else "refused a call"
        self.notify(f"guard {what} ({decision.detector}).", ticket)

    def _keep_for_later(self, decision: Decision, ticket: Ticket) -> None:
        advice = Advice(ticket, decision.agent, decision.detector, _for_the_model(decision))
        self._state.advice = [*self._state.advice, advice][-_ADVICE_KEPT:]
        if decision.detector == "budget":
            self.notify(f"guard: {decision.evidence} See `guard budget`.")

    def _take_advice(self, agent: str, superseded: str | None = None) -> str:
        messages, kept = [], []
        for advice in self._state.advice:
            if advice.agent != agent and self._dialect.names_subagents:
                kept.append(advice)
            elif advice.detector != superseded:
                messages.append(advice.message)
                self._record.mark_delivered(advice.ticket)
        self._state.advice = kept
        return "\n\n".join(messages)


def _for_the_model(decision: Decision) -> str:
    return f"{decision.message} {KILL_SWITCH}" if decision.action is Action.STOP else decision.message


def _alerts(judgement: Judgement) -> str:
    return "\n".join(f"guard alert ({hit.rule}): {hit.reason}" for hit in judgement.alerts)


def _with_way_to_dispute(notice: str, ticket: Ticket | None, *, saved: bool) -> str:
    if ticket is None:
        return notice
    if not saved:
        return f"{notice} It could not save this session: run `guard doctor`."
    return f"{notice} If it was wrong: guard feedback fp {ticket.number}"
