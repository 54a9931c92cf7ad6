"""The checks that a run has made, each with the state of the workspace that it ran on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from guardrun.supervisor.judge.analysis.check_failures import Failures, failures_in
from guardrun.supervisor.judge.analysis.check_output import CheckResult, summarised
from guardrun.supervisor.judge.analysis.check_scope import Scope
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.saved import Columns

_MAX_RUNS = 24


class Checked(NamedTuple):
    kind: str
    verdict: str
    label: str
    states: Sequence[int]  # Those that it vouches for.
    scope: Scope = Scope()
    failures: Failures = Failures()
    without_work: bool = False  # It ran before the agent's first change, or with the changes set aside.
    aside: bool = False  # It ran between `git stash` and `git stash pop`.
    improvised: bool = False  # It is a throwaway script, and not one of the project's checks.
    own_file: bool = False  # All that it runs is files that the agent wrote.
    answered: bool = False  # It failed, and since then a check that covers it has passed, or has failed in its place.

    @property
    def failed(self) -> bool:
        return self.verdict == CheckResult.FAILED

    @property
    def passed(self) -> bool:
        return self.verdict == CheckResult.PASSED

    def covers(self, other: "Checked") -> bool:
        if self.improvised:
            return other.improvised and self.scope.covers(other.scope)
        if (self.kind, other.kind) == (Check.TEST, Check.BUILD):  # What passes its tests has been built.
            return self.passed
        return self.kind == other.kind and self.scope.covers(other.scope)


_STORED = Columns(Checked, "kind verdict label states scope failures without_work aside improvised own_file answered")


class CheckLog:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        latest = [[kind, verdict, label, [state]] for kind, (verdict, label, state) in saved.get("checks", {}).items()]
        loaded = map(_STORED.load, saved.get("runs", latest))
        # Oldest first.
        self.runs = [run._replace(scope=Scope(*run.scope), failures=Failures(*run.failures)) for run in loaded]

    def dump(self) -> dict[str, Any]:
        """The first release kept only the latest check of each kind."""
        latest = {run.kind: [run.verdict, run.label, max(run.states, default=-1)] for run in self.runs}
        return {"checks": latest, "runs": [_STORED.dump(run) for run in self.runs]}

    def add(self, new: Checked) -> None:
        is_telling = (new.passed or new.failed) and not new.aside
        self.runs = [
            run._replace(answered=True) if is_telling and run.failed and new.covers(run) else run
            for run in self.runs
            if not _is_repeated(run, new)
        ]
        self.runs.append(new)
        if len(self.runs) > _MAX_RUNS:
            spent = (run for run in self.runs[:-1] if not run.failed or (run.answered and not run.without_work))
            self.runs.remove(next(spent, self.runs[0]))

    def unmask(self, output: str) -> list[Checked]:
        """Take hidden verdicts from a later look, as in `pytest > log &` and then `tail log`."""
        unmasked = []
        for kind, run in {run.kind: run for run in self.runs}.items():
            if run.verdict == CheckResult.MASKED and (late := summarised(Check(kind), output)):
                self.runs.remove(run)
                failures = failures_in(output) if late == CheckResult.FAILED else Failures()
                unmasked.append(run._replace(verdict=late, failures=failures))
                self.add(unmasked[-1])
        return unmasked

    def place(self, provisional: int, states: Sequence[int], *, is_original: bool) -> None:
        """Say which states the checks really ran on that were put down to a provisional one."""
        self.runs = [
            run._replace(states=list(states), without_work=run.without_work and (is_original or run.aside))
            if provisional in run.states
            else run
            for run in self.runs
        ]


def _is_repeated(old: Checked, new: Checked) -> bool:
    is_same = old.kind == new.kind and list(old.states) == list(new.states) and old.label == new.label
    return is_same and old.scope.covers(new.scope) and new.covers(old) and (new.passed or new.failed)
