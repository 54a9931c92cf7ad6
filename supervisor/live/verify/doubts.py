"""What leaves it in doubt that an answer is the end of the work. Only with a fact behind it can a doubt fail a run."""

from __future__ import annotations

from guardrun.drivers.events import Outcome
from guardrun.reports.endings import Ending, EndReason
from guardrun.reports.plain import one_line
from guardrun.supervisor.judge.gate.outcome import DONE, Declaration
from guardrun.supervisor.live.state import RunState
from guardrun.supervisor.live.steps import Doubt
from guardrun.supervisor.live.verify.loose_ends import LooseEnds
from guardrun.supervisor.live.verify.wording import Wording, says_not_done, says_nothing, wording_of

_NOTHING = Doubt(
    "You have made no call and given no answer.",
    Ending(EndReason.NO_WORK, "The agent made no call, changed no file and gave no answer."),
)
_PUT_OFF = Doubt(
    "You asked to be woken later, but this run ends with your answer. Wait in a call.",
    Ending(EndReason.INCOMPLETE, "The agent put its work off until a wake-up, which never comes."),
)
_STASHED = Doubt(
    "You made a git stash and left it, so your work or the user's may be missing from the files. Pop it if so.",
    Ending(EndReason.INCOMPLETE, "The agent left work in a git stash. `git stash pop` brings it back."),
)
_UNSEEN = Doubt(
    "The earlier agent left its changes unfinished, and you have made no call to check or finish them.",
    Ending(EndReason.INCOMPLETE, "The agent took unfinished work over, and made no call to check or finish it."),
)


class Doubts:
    """About one session. What was done before it is no sign that it has worked."""

    def __init__(self, state: RunState, loose_ends: LooseEnds, *, is_handed_work: bool) -> None:
        """It `is_handed_work` if it starts on changes that another agent left."""
        self._is_handed_work = is_handed_work
        self._state, self._loose_ends = state, loose_ends
        self._may_write = not state.spec.settings.permissions().read_only
        self._has_spoken = self._had_wake_up = False
        self._last_answer = ""
        self._calls_earlier, self._refused_earlier = state.activity.calls, len(state.activity.refused_calls)
        self._denied_earlier = len(state.confinement.denied)
        self._is_work_inherited = state.stock.has_work or bool(state.spec.resumed_from)  # All that there is.

    def note_change(self) -> None:
        """This session has changed the files."""
        self._is_work_inherited = False

    @property
    def _has_own_work(self) -> bool:
        return self._state.stock.has_work and not self._is_work_inherited

    def about(self, said: Declaration, *, is_reply: bool, has_called: bool) -> Doubt | None:
        """Call it once for each answer. `is_reply` is whether it answers guard's question."""
        state, earlier, self._last_answer = self._state, self._last_answer, said.answer
        is_evasive = is_reply and not has_called and not said.declared and says_nothing(said.answer)
        is_silent = not self._has_spoken and (is_evasive or not said.answer.strip())
        self._has_spoken = self._has_spoken or bool(said.answer.strip())
        had_wake_up, self._had_wake_up = self._had_wake_up, self._loose_ends.take_wake_up()
        if doubt := self._idleness(is_silent=is_silent):
            return doubt
        if said.declared == DONE:
            doubt = self._left_behind() or self._against_done(said.answer)
            return doubt and Doubt(doubt.about)  # It is worth a question, and the agent has the last word.
        if doubt := self._left_behind():
            return doubt
        if state.outcome.declared:
            return None
        if self._had_wake_up or (had_wake_up and (is_evasive or says_not_done(said.answer))):
            return _PUT_OFF
        # To say the same again tells nothing new, unless it is to ask again for leave to begin.
        tells = said.answer != earlier or wording_of(said.answer, has_work=False) is not Wording.UNFINISHED
        return self._from_wording(said.answer, is_its_reply=is_reply and tells)

    def _idleness(self, *, is_silent: bool) -> Doubt | None:
        state = self._state
        if state.activity.calls > self._calls_earlier or self._has_own_work:
            return None
        if is_silent:
            return _NOTHING
        return _UNSEEN if self._is_handed_work and not state.spec.settings.verify else None

    def _left_behind(self) -> Doubt | None:
        if dead := self._loose_ends.dead_subagent:
            cause = one_line(dead.detail).rstrip(".")
            reason = EndReason.RATE_LIMITED if dead.cause is Outcome.RATE_LIMITED else EndReason.INCOMPLETE
            ending = Ending(reason, f"A subagent died, and nothing took up its work: {cause}.")
            about = f"A subagent died before its work was done ({cause}), and you have changed nothing since."
            return Doubt(about, ending if self._may_write else None)
        git = self._state.stock.git
        if not git.left_stash:
            about = (
                f"You began on the branch {git.detached_from}, and have left HEAD detached. Go back, unless asked to."
            )
            return Doubt(about) if git.detached_from else None
        return _STASHED if self._loose_ends.has_stashed_for_a_moment else Doubt(_STASHED.about)

    def _against_done(self, answer: str) -> Doubt | None:
        is_contradicted = self._loose_ends.has_every_edit_failed or (answer.strip() and says_not_done(answer))
        about = self._setback() if is_contradicted else None
        return Doubt(about) if about else None

    def _from_wording(self, answer: str, *, is_its_reply: bool) -> Doubt | None:
        state, setback, ending = self._state, self._setback(), None
        has_nothing_to_show = not self._has_own_work and state.stock.is_complete and state.structured_output is None
        may_fail = has_nothing_to_show and (setback or (self._may_write and is_its_reply))
        if may_fail and answer.strip() and says_not_done(answer):
            ending = Ending(EndReason.NO_WORK, f"The agent changed nothing, and says: {one_line(answer)}")
        if setback:
            return Doubt(setback, ending)
        if has_nothing_to_show and self._may_write and self._loose_ends.has_struggled and not state.stock.has_work:
            return Doubt("The work was getting nowhere for a while, and no file has changed.", ending)
        wording = None if state.spec.settings.output_schema else wording_of(answer, has_work=self._has_own_work)
        return Doubt(f"Your answer {wording}.", ending) if wording else None

    def _setback(self) -> str | None:
        """What may be why nothing has changed."""
        if self._has_own_work:
            return None
        if refused := self._state.activity.refused_calls[self._refused_earlier :]:
            return f"Your call {refused[0]['tool']} `{refused[0]['subject']}` was refused, and no file has changed."
        if denied := self._state.confinement.denied[self._denied_earlier :]:
            return f"You could not {denied[0].access} {denied[0].path}, and no file has changed."
        return (
            "Every edit of yours failed, and no file has changed." if self._loose_ends.has_every_edit_failed else None
        )
