"""Whether the set of failing checks is shrinking, standing still or going round."""

from collections.abc import Mapping
from typing import Any, TypeVar

from guardrun.supervisor.judge.analysis.check_scope import Scope
from guardrun.supervisor.judge.progress.convergence.outcomes import UNNAMED, CheckOutcome

_MAX_FAILURES, _MAX_SCOPES, _MAX_ROUNDS = 30, 8, 64
_Value = TypeVar("_Value")


class CheckTrend:
    """Each list holds the calls, since the checks last got better, that showed such a thing."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.relapses: list[int] = saved.get("relapses", [])  # A failure that had been mended is back.
        self.standstills: list[int] = saved.get("standstills", [])  # The same tests fail after a change to the source.
        self.rewrites: list[int] = saved.get("rewrites", [])  # A test was changed, the source was not, and it fails.
        self.subject: str = saved.get("subject", "")  # The failure that the latest of those is about.
        self.edited: str = saved.get("edited", "")  # `source` or `test`: what has changed since the last run.
        self._failing = {name: Scope(*scope) for name, scope in saved.get("failing", {}).items()}
        self._mended = {name: Scope(*scope) for name, scope in saved.get("mended", {}).items()}
        self._just_mended: list[str] = saved.get("just_mended", [])  # With no change to the source since.
        self._fewest: dict[str, int] = saved.get("fewest", {})  # Failures, by scope.
        self._most_passing: dict[str, int] = saved.get("most_passing", {})  # Beside failures, by scope.
        self._furthest: int = saved.get("furthest", 0)  # The line that the tests which fail have reached.

    def dump(self) -> dict[str, Any]:
        return {
            "relapses": self.relapses,
            "standstills": self.standstills,
            "rewrites": self.rewrites,
            "subject": self.subject,
            "edited": self.edited,
            "failing": self._failing,
            "mended": self._mended,
            "just_mended": self._just_mended,
            "fewest": self._fewest,
            "most_passing": self._most_passing,
            "furthest": self._furthest,
        }

    def note_source_edit(self) -> None:
        self.edited, self.rewrites, self._just_mended = "source", [], []

    def note_test_edit(self) -> None:
        """A test that is changed may rightly fail again."""
        self.edited = self.edited or "test"
        self._mended = {}

    def knows(self, scope: Scope) -> bool:
        """Whether something has failed under just this scope, and is not known to have been mended."""
        return any(scope.covers(other) and other.covers(scope) for other in self._failing.values())

    def note(self, outcome: CheckOutcome, index: int, *, may_be_unrelated: bool = False) -> bool:
        """Take in the run at this call, and say whether the checks are better than they have been.

        `may_be_unrelated`: nothing shows that the changes were meant to mend what fails.
        """
        edited = self.edited
        if outcome.failing or outcome.is_of_tests or edited != "source":  # A clean build leaves the change untested.
            self.edited = ""
        gone = {
            name: scope
            for name, scope in self._failing.items()
            if name not in outcome.failing and outcome.would_show(name, scope)
        }
        back = [name for name in outcome.failing if name in self._mended]
        stayed = [name for name in outcome.failing if name in self._failing and not name.startswith(UNNAMED)]
        has_recovered = bool(gone) and len(stayed) == len(outcome.failing)
        got_further = bool(stayed) and edited == "source" and outcome.line > self._furthest
        if outcome.failing:
            self._furthest = max(self._furthest, outcome.line) if stayed else outcome.line
        failing = {name: scope for name, scope in self._failing.items() if name not in gone}
        self._failing = _latest(failing | dict.fromkeys(outcome.failing, outcome.scope))
        self._mended = _latest({name: scope for name, scope in self._mended.items() if name not in back} | gone)
        relapsed = [name for name in back if name not in self._just_mended]
        self._just_mended = [name for name in self._mended if name in gone or name in self._just_mended]
        if self._is_better(outcome, has_recovered=has_recovered):
            self.relapses, self.standstills, self.rewrites = [], [], []
            if outcome.scope.is_whole and not outcome.failing:
                self._mended = {}
            return True
        if relapsed:
            self._mark(self.relapses, index, relapsed[0])
        elif gone or got_further:
            self.standstills = []
            self.rewrites = self.rewrites if outcome.failing else []
        elif edited == "source" and stayed and not (may_be_unrelated or outcome.is_ambiguous):
            self._mark(self.standstills, index, stayed[0])
        if edited == "test" and outcome.failing:
            self._mark(self.rewrites, index, outcome.failing[0])
        return False

    def _is_better(self, outcome: CheckOutcome, *, has_recovered: bool) -> bool:
        """`has_recovered`: failures have gone and none has come. Some that were always there may be left."""
        if not outcome.failing:  # Mending one test proves nothing of another that was mended before.
            if not all(outcome.would_show(name, scope) for name, scope in self._mended.items()):
                return False
            if not self._failing:
                self._fewest, self._most_passing = {}, {}
            return has_recovered
        key, count = repr(outcome.scope), max(outcome.total, len(outcome.failing))
        fewest, most = self._fewest.pop(key, count), self._most_passing.pop(key, outcome.passing)
        self._fewest = _latest(self._fewest | {key: min(fewest, count)}, _MAX_SCOPES)
        self._most_passing = _latest(self._most_passing | {key: max(most, outcome.passing)}, _MAX_SCOPES)
        return count < fewest or outcome.passing > most or (has_recovered and count == fewest)

    def _mark(self, calls: list[int], index: int, subject: str) -> None:
        calls.append(index)
        del calls[1:-_MAX_ROUNDS]
        self.subject = subject


def _latest(entries: dict[str, _Value], most: int = _MAX_FAILURES) -> dict[str, _Value]:
    return dict(list(entries.items())[-most:])
