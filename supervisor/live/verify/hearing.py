"""Hearing the agent out: what it declares, what leaves that in doubt, and which words stand as its answer."""

from __future__ import annotations

from guardrun.drivers.events import Outcome as Cause
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import one_line
from guardrun.reports.report import DeclaredOutcome
from guardrun.supervisor.judge.gate.outcome import DONE, Outcome, outcome_in
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.steps import Doubt, Heard, Round
from guardrun.supervisor.live.verify.answer_schema import AnswerSchema, Misfit
from guardrun.supervisor.live.verify.loose_ends import LooseEnds
from guardrun.supervisor.live.verify.wording import says_not_done, says_nothing, wording_of

_SUBSTANTIAL = 300  # Characters. A later reply of under half such an answer's length does not restate it.
_NOTHING = "The agent made no call, changed no file and gave no answer."


class Hearing:
    """It writes the run's `final_message`, `outcome` and `structured_output`."""

    def __init__(self, state: RunState, loose_ends: LooseEnds, schema: AnswerSchema | None) -> None:
        self._state, self._loose_ends, self._schema = state, loose_ends, schema
        self.heard = Heard()
        self.closing = ""  # What the gate is to weigh.
        self._calls = 0
        self._fits = False
        self._has_spoken = self._had_wake_up = self._was_asked = False

    @property
    def instruction(self) -> str:
        """What the agent must be told about the form of its answer, if anything."""
        return self._schema.instruction if self._schema else ""

    def take(self, message: str | None, after: Round | None, *, has_changed: bool) -> None:
        """Take in a launch's last message, if it had one, once the stock has been taken."""
        state, said = self._state, outcome_in(message or "")
        has_called, self._calls = state.activity.calls > self._calls, state.activity.calls
        only_adds = after is Round.RESTORE or (after is Round.QUESTION and not has_changed)
        self._was_asked = self._was_asked or after is Round.QUESTION
        if said.declared or (has_called and self._may_lapse(after, has_changed=has_changed)):
            state.outcome = DeclaredOutcome(said.declared, one_line(said.reason, 1000))
        if message is None:
            return
        state.final_message = _surviving(state.final_message, said.answer, only_adds=only_adds)
        self.closing = message
        if only_adds or after is Round.SCHEMA:
            self.closing = state.final_message + (f"\nGUARD-STATUS: {said.declared}" if said.declared else "")
        misfit = self._fit(said.answer, may_stand=not has_called or only_adds)
        is_evasive = after is Round.QUESTION and not has_called and says_nothing(said.answer)
        doubt = self._doubt(said, is_evasive=is_evasive)
        self._has_spoken = self._has_spoken or bool(said.answer.strip())
        self.heard = Heard(state.outcome.declared, state.outcome.reason, doubt, misfit)

    def _may_lapse(self, after: Round | None, *, has_changed: bool) -> bool:
        """Whether the declared outcome is outdated by a round of work that declared none."""
        if self._state.outcome.declared in (None, DONE):
            return True
        return after is Round.FINISH and (has_changed or self._state.spec.settings.permissions().read_only)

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

    def _doubt(self, said: Outcome, *, is_evasive: bool) -> Doubt | None:
        """Facts come first, and wording last. Only with facts behind it can a doubt fail a run."""
        state, declared = self._state, self._state.outcome.declared
        had_wake_up, self._had_wake_up = self._had_wake_up, self._loose_ends.take_wake_up()
        may_write = not state.spec.settings.permissions().read_only
        is_silent = not self._has_spoken and (not said.answer.strip() or (is_evasive and not declared))
        if is_silent and not (state.activity.calls or state.stock.has_work):
            return Doubt("You have made no call and given no answer.", Ending(EndReason.NO_WORK, _NOTHING))
        if dead := self._loose_ends.dead_subagent:
            cause = one_line(dead.detail).rstrip(".")
            reason = EndReason.RATE_LIMITED if dead.cause is Cause.RATE_LIMITED else EndReason.INCOMPLETE
            ending = Ending(reason, f"A subagent died, and nothing took up its work: {cause}.")
            about = f"A subagent died before its work was done ({cause}), and you have changed nothing since."
            return Doubt(about, ending if may_write and said.declared != DONE else None)
        if declared:
            return None
        if self._had_wake_up or (had_wake_up and (is_evasive or says_not_done(said.answer))):
            ending = Ending(EndReason.INCOMPLETE, "The agent put its work off until a wake-up, which never comes.")
            return Doubt("You asked to be woken later, but this run ends with your answer. Wait in a call.", ending)
        return self._doubt_from_wording(said.answer, may_write=may_write)

    def _doubt_from_wording(self, answer: str, *, may_write: bool) -> Doubt | None:
        state, ending = self._state, None
        has_work, refused = state.stock.has_work, state.activity.refused_calls
        has_nothing_to_show = not has_work and state.stock.is_complete and not self._fits
        if (
            has_nothing_to_show
            and answer.strip()
            and (refused or (may_write and self._was_asked))
            and says_not_done(answer)
        ):
            ending = Ending(EndReason.NO_WORK, f"The agent changed nothing, and says: {one_line(answer)}")
        if refused and not has_work:
            call = f"{refused[0]['tool']} `{refused[0]['subject']}`"
            return Doubt(f"Your call {call} was refused, and no file has changed.", ending)
        wording = None if self._schema else wording_of(answer, has_work=has_work)
        return Doubt(f"Your answer {wording}.", ending) if wording else None


def _surviving(earlier: str, reply: str, *, only_adds: bool) -> str:
    """An answer that the user asked for must outlast guard's own exchanges with the agent."""
    if not reply.strip():
        return earlier
    if earlier.strip() in reply:
        return reply
    is_cut_short = len(earlier) > _SUBSTANTIAL and len(reply) < len(earlier) / 2
    return f"{earlier}\n\n{reply}" if only_adds or is_cut_short else reply
