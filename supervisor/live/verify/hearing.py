"""Hearing the agent out: what it declares, and which words stand as its answer."""

from __future__ import annotations

from guardrun.reports.plain import one_line
from guardrun.reports.report import DeclaredOutcome
from guardrun.supervisor.judge.gate.outcome import DONE, outcome_in
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.steps import Heard, Round
from guardrun.supervisor.live.verify.answer_schema import AnswerSchema, Misfit
from guardrun.supervisor.live.verify.doubts import Doubts
from guardrun.supervisor.live.verify.loose_ends import LooseEnds
from guardrun.supervisor.live.verify.wording import says_nothing

_SUBSTANTIAL = 300  # Characters. A later reply of under half such an answer's length does not restate it.


class Hearing:
    """It writes the run's `final_message`, `outcome` and `structured_output`."""

    def __init__(self, state: RunState, loose_ends: LooseEnds, schema: AnswerSchema | None) -> None:
        self._state, self._loose_ends, self._schema = state, loose_ends, schema
        self.start_afresh()

    def start_afresh(self) -> None:
        """Nothing that an earlier agent said stands for the next."""
        state = self._state
        state.final_message, state.outcome, state.structured_output = "", DeclaredOutcome(), None
        self._doubts = Doubts(state, self._loose_ends, is_handed_work=state.stock.has_work)
        self.heard = Heard()
        self.closing = ""  # What the gate is to weigh.
        self._calls = state.activity.calls
        self._fits = False

    def start_session(self) -> None:
        """The same agent goes on in a fresh session."""
        self._doubts = Doubts(self._state, self._loose_ends, is_handed_work=False)

    @property
    def instruction(self) -> str:
        """What the agent must be told about the form of its answer, if anything."""
        return self._schema.instruction if self._schema else ""

    def take(self, message: str | None, after: Round | None, *, has_changed: bool) -> None:
        """Take in a launch's last message, if it had one, once the stock has been taken."""
        state, said = self._state, outcome_in(message or "")
        has_called, self._calls = state.activity.calls > self._calls, state.activity.calls
        only_adds = after is Round.RESTORE or (after in (Round.QUESTION, Round.STEER) and not has_changed)
        if said.declared or (has_called and self._may_lapse(after, has_changed=has_changed)):
            state.outcome = DeclaredOutcome(said.declared, one_line(said.reason, 1000))
        if has_changed and has_called:
            self._doubts.note_change()
        if message is None:
            return
        state.final_message = _surviving(state.final_message, said.answer, only_adds=only_adds)
        # A bare "Done." neither backs a claim that was doubted nor takes it back.
        is_evasive = not has_called and said.declared in (None, DONE) and says_nothing(said.answer)
        if not (after is Round.REPAIR and is_evasive):
            self.closing = message
        if only_adds or after is Round.SCHEMA:
            self.closing = state.final_message + (f"\nGUARD-STATUS: {said.declared}" if said.declared else "")
        misfit = self._fit(said.answer, may_stand=not has_called or only_adds)
        doubt = self._doubts.about(said, is_reply=after is Round.QUESTION, has_called=has_called)
        self.heard = Heard(state.outcome.declared, state.outcome.reason, doubt, misfit)

    def _may_lapse(self, after: Round | None, *, has_changed: bool) -> bool:
        """Whether the declared outcome is outdated by a round of work that declared none."""
        if self._state.outcome.declared in (None, DONE):
            return True
        return after in (Round.FINISH, Round.STEER) and (
            has_changed or self._state.spec.settings.permissions().read_only
        )

    def _fit(self, answer: str, *, may_stand: bool) -> str | None:
        """Why the answer does not fit the schema. One that did fit `may_stand`, if it cannot be outdated."""
        if self._schema is None:
            return None
        try:
            self._state.structured_output, self._fits = self._schema.value_in(answer), True
        except Misfit as misfit:
            if not (self._fits and may_stand):
                self._state.structured_output, self._fits = None, False
                return str(misfit)
        return None


def _surviving(earlier: str, reply: str, *, only_adds: bool) -> str:
    """An answer that the user asked for must outlast guard's own exchanges with the agent."""
    if not reply.strip():
        return earlier
    if earlier.strip() in reply:
        return reply
    is_cut_short = len(earlier) > _SUBSTANTIAL and len(reply) < len(earlier) / 2
    return f"{earlier}\n\n{reply}" if only_adds or is_cut_short else reply
