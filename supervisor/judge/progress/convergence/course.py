"""Whether one agent's work is getting nearer its end. New words are not progress: a change or a better check is."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from guardrun.drivers.events import Kind, ToolResult
from guardrun.supervisor.judge.analysis.check_scope import Scope
from guardrun.supervisor.judge.analysis.programs import RUNNING, Effect
from guardrun.supervisor.judge.analysis.result import cleaned
from guardrun.supervisor.judge.digests import digests
from guardrun.supervisor.judge.gate.checks import Checked
from guardrun.supervisor.judge.progress.convergence import errors
from guardrun.supervisor.judge.progress.convergence.outcomes import UNNAMED, CheckOutcome, outcome_of, scope_of
from guardrun.supervisor.judge.progress.convergence.purpose import Purpose
from guardrun.supervisor.judge.progress.convergence.task import TaskNature
from guardrun.supervisor.judge.progress.convergence.trend import CheckTrend
from guardrun.supervisor.judge.progress.history import CallRecord

_MAX_MARKS, _MAX_OPEN, _MAX_WORDS, _MAX_RUNS = 128, 32, 128, 8
_LAPSE = 20  # An agent that has not strayed for this many calls has left its stretch.


class Sign(StrEnum):
    """What a call that brought the end no nearer was. These are stored."""

    PROBE = "probe"
    HISTORY = "history"
    SETUP = "setup"  # An install that failed, or did not help.
    EMPTY = "empty"  # A search that found nothing.
    FAILURE = "failure"
    RERUN = "rerun"  # Checks that have run on this source already.
    REHEARSAL = "rehearsal"  # Trying out work that has passed its checks.


class Mark(NamedTuple):
    call: int  # Its index in the run.
    position: int  # Among the calls of its own agent.
    what: str  # A sign, or for a guess what its error is without the name.


class Stretch(NamedTuple):
    """Calls that guard has told the agent are getting nowhere."""

    first_call: int
    last_call: int
    steers: int
    on_checks: bool  # A change to the source does not end it.


class Course:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.marks = [Mark(*row) for row in saved.get("marks", ())]  # Since the work last advanced.
        self.guesses = [Mark(*row) for row in saved.get("guesses", ())]  # Since the checks last got better.
        self.complaint: str = saved.get("complaint", "")  # About the latest guess.
        self.trend = CheckTrend(saved.get("trend", {}))
        self.position: int = saved.get("position", 0)
        self.advanced_at: int = saved.get("advanced_at", 0)  # A position.
        self.stretch = Stretch(*saved["stretch"]) if saved.get("stretch") else None
        self.steered_at: int = saved.get("steered_at", -1)  # The latest call that had been made by then.
        self._strayed_at: int = saved.get("strayed_at", 0)  # The position at which the stretch last grew.
        self._last_error: int = saved.get("last_error", 0)  # Of a check.
        self._open: dict[str, str] = saved.get("open", {})  # The purposes of calls whose results have not come.
        self._tried: list[int] = saved.get("tried", [])  # The new words of the edits since the last run.
        self._runs = [Scope(*scope) for scope in saved.get("runs", ())]  # The checks that have run on this source.
        self._is_green: bool = saved.get("green", False)
        self._missing: int = saved.get("missing", 0)  # What was last found not to be installed.
        self._has_installed: bool = saved.get("installed", False)  # Since then.
        self._has_changed_source: bool = saved.get("changed_source", False)

    def dump(self) -> dict[str, Any]:
        return {
            "marks": self.marks,
            "guesses": self.guesses,
            "complaint": self.complaint,
            "trend": self.trend.dump(),
            "position": self.position,
            "advanced_at": self.advanced_at,
            "stretch": self.stretch,
            "steered_at": self.steered_at,
            "strayed_at": self._strayed_at,
            "last_error": self._last_error,
            "open": self._open,
            "tried": self._tried,
            "runs": self._runs,
            "green": self._is_green,
            "missing": self._missing,
            "installed": self._has_installed,
            "changed_source": self._has_changed_source,
        }

    def begin(self, call_id: str, purpose: Purpose, new_words: Sequence[int]) -> None:
        """Take in a call. An edit counts at once, since some agents never say what became of one."""
        self.position += 1
        if self.position - self._strayed_at > _LAPSE:
            self.stretch = None
        if purpose in (Purpose.SOURCE, Purpose.TEST, Purpose.SCRATCH, Purpose.PROBE):
            self._tried = [*self._tried, *new_words][-_MAX_WORDS:]
        if purpose is Purpose.SOURCE:
            self.note_source_change()
        elif purpose is Purpose.TEST:
            self.trend.note_test_edit()
            self._runs, self._is_green = [], False
        elif purpose is Purpose.DELIVERY:
            self._advance()
        if purpose:
            self._open[call_id] = purpose
            if len(self._open) > _MAX_OPEN:
                del self._open[next(iter(self._open))]

    def note_source_change(self) -> None:
        self.trend.note_source_edit()
        self._runs, self._is_green, self._has_changed_source = [], False, True
        self._advance()

    def settle(self, call: CallRecord, result: ToolResult, checks: Sequence[Checked], task: TaskNature) -> None:
        """Take in a call's result, with the checks that it concluded."""
        purpose = Purpose(self._open.pop(call.id, ""))
        if result.refused or result.background:
            return
        checks = [run for run in checks if not run.aside and (run.passed or run.failed)]
        projects = [run for run in checks if not run.improvised and purpose is not Purpose.PROBE]
        output = cleaned(result.output)
        sign = self._sign_of_checks(call, projects, output, task) if projects else None
        if call.effect == Effect.SEARCH:
            is_unshown = call.kind == Kind.WEB and not output  # The provider searched, and told only the model.
            sign = Sign.EMPTY if errors.has_found_nothing(output) and not is_unshown else None
        elif call.effect == Effect.READ and call.error:
            sign = Sign.EMPTY
            self._note_guess(call, output, set(digests(call.words)))
        elif call.effect in RUNNING or call.acts or purpose is Purpose.PROBE:
            sign = self._sign_of_run(call, purpose, output, checks) or sign
        if purpose is Purpose.HISTORY and not task.is_about_history:
            sign = Sign.HISTORY
        elif purpose is Purpose.REVIEW and self._is_green and not call.progress:
            sign = Sign.REHEARSAL
        if sign and purpose not in (Purpose.SOURCE, Purpose.DELIVERY):
            self.marks.append(Mark(call.index_in_run, self.position, sign))
            del self.marks[:-_MAX_MARKS]
        if self.stretch and self._has_strayed(call.index_in_run, sign):
            self.stretch = self.stretch._replace(last_call=max(call.index_in_run, self.stretch.last_call))
            self._strayed_at = self.position

    def note_steer(self, first_call: int, call: int, latest_call: int, *, on_checks: bool) -> None:
        before = self.stretch or Stretch(first_call, call, 0, on_checks)
        self.stretch = Stretch(before.first_call, max(call, before.last_call), before.steers + 1, on_checks)
        self.steered_at, self._strayed_at = latest_call, self.position

    def _has_strayed(self, call: int, sign: Sign | None) -> bool:
        """After a change to the source, a failure or a probe is ordinary work, unless it adds to the evidence."""
        guesses = [guess.call for guess in self.guesses]
        if call in (*guesses, *self.trend.relapses, *self.trend.standstills, *self.trend.rewrites):
            return True
        return sign is not None and self.advanced_at <= self._strayed_at

    def _advance(self, *, in_checks: bool = False) -> None:
        self.marks, self.advanced_at = [], self.position
        if in_checks:
            self.guesses = []
        if self.stretch and (in_checks or not self.stretch.on_checks):
            self.stretch = None

    def _sign_of_checks(
        self, call: CallRecord, checks: Sequence[Checked], output: str, task: TaskNature
    ) -> Sign | None:
        has_passed, is_new_test = all(run.passed for run in checks), self.trend.edited == "test"
        is_rerun = all(any(earlier.covers(scope_of(run)) for earlier in self._runs) for run in checks)
        if not is_rerun:
            self._runs = [*self._runs, *map(scope_of, checks)][-_MAX_RUNS:]
        was_green = self._is_green
        has_work = self._has_changed_source or was_green or (is_new_test and task.is_about_tests)
        self._is_green = has_passed and has_work
        telling = [run for run in checks if run.failed][-1:] or checks
        may_be_unrelated = call.error == self._last_error and not task.is_about_failures
        self._last_error = call.error or self._last_error
        outcomes = [outcome_of(run, output, call.error) for run in telling]
        gains = [self.trend.note(each, call.index_in_run, may_be_unrelated=may_be_unrelated) for each in outcomes]
        if any(gains) or (is_new_test and self._is_green):
            self._advance(in_checks=True)
            return None
        if not has_passed:
            return Sign.RERUN if is_rerun else Sign.FAILURE
        self.guesses = []
        if is_new_test:  # One that passes before any fix has not reproduced the fault.
            return Sign.PROBE
        if is_rerun:
            return Sign.REHEARSAL if was_green else Sign.RERUN
        return None

    def _sign_of_run(self, call: CallRecord, purpose: Purpose, output: str, checks: Sequence[Checked]) -> Sign | None:
        has_failed = bool(call.error) or (not checks and errors.has_plainly_failed(output))
        tried, self._tried = self._tried, []
        if purpose is Purpose.INSTALL:
            self._has_installed = True
            if has_failed:
                return Sign.SETUP
            self._runs, self._is_green = [], False  # The checks may now go otherwise.
            return None
        if has_failed:
            if missing := errors.missing_dependency(output):
                is_still_missing = missing == self._missing and self._has_installed
                self._missing, self._has_installed = missing, False
                if is_still_missing:
                    return Sign.SETUP
            self._note_guess(call, output, {*tried, *([] if checks else digests(call.words))})
        if purpose is Purpose.PROBE:
            return Sign.REHEARSAL if self._is_green and not has_failed else Sign.PROBE
        if not checks and not purpose and call.effect == Effect.UNKNOWN:
            self._note_unknown_check(call)
        return Sign.FAILURE if has_failed and not checks else None

    def _note_guess(self, call: CallRecord, output: str, tried: set[int]) -> None:
        complaint, error = errors.guess_in(output, tried)
        if error and complaint != self.complaint:
            self.guesses = [*self.guesses, Mark(call.index_in_run, self.position, str(error))][-_MAX_OPEN:]
            self.complaint = complaint

    def _note_unknown_check(self, call: CallRecord) -> None:
        """A command that is run after a change stands for a check, whatever it is."""
        scope = Scope("command", [str(call.core or call.key)])
        if call.error or self.trend.knows(scope):
            outcome = CheckOutcome(scope, [f"{UNNAMED}{call.error}"] if call.error else [])
            if self.trend.note(outcome, call.index_in_run):
                self._advance(in_checks=True)
