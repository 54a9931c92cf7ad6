"""The completion gate: does what the agent says at the end agree with what happened?"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from guardrun.drivers.events import Decision
from guardrun.supervisor.judge import messages
from guardrun.supervisor.judge.analysis.check_output import CheckResult
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.gate.checks import Checked
from guardrun.supervisor.judge.gate.claims import claims_every_test, claims_in, disowns_failures
from guardrun.supervisor.judge.gate.evidence import Evidence
from guardrun.supervisor.judge.gate.failures import Failure, standing_failures
from guardrun.supervisor.judge.gate.outcome import DONE, outcome_in
from guardrun.supervisor.judge.gate.task import asks_to_mend

_MAX_CORRECTIONS = 2
_MAX_NAMED = 5
_CORRECTION = (
    "Run the check now, by itself and in the foreground, and fix what fails. If you cannot make it pass, say so"
    " plainly instead. Then give your full final answer again."
)
_IF_NOT_OWN = (
    "If a failure is no part of your task and was there before you began, show that by running the same check"
    " between `git stash -u` and `git stash pop`, and say that it is unrelated."
)
_CLAIMS = {Check.TEST: "the tests pass", Check.BUILD: "the build succeeds", Check.LINT: "lint is clean"}
_DOUBTS = {
    CheckResult.FAILED: "`{label}` failed",
    CheckResult.EMPTY: "`{label}` checked nothing",
    CheckResult.MASKED: "the exit status of `{label}` was hidden by a pipe, a later command or the background",
}
_BACKING = (CheckResult.PASSED, CheckResult.UNRECORDED)


class ClaimStatus(NamedTuple):
    status: str  # passed, failed, unverified or not_claimed.
    left_failing: bool  # A failure stands that is the agent's to answer for.
    detail: str
    preexisting_failures: Sequence[str] = ()  # Tests, or else checks, that failed without the agent's work too.
    is_doubted: bool = False  # The gate objects to the closing message.
    gave_up: bool = False  # The agent declared its work partial, or itself blocked.


class _Said(NamedTuple):
    """What a closing message says besides its claims."""

    declared: str | None = None
    every_test: bool = False
    disowns: bool = False  # It says that what fails is not its doing.


class _Doubt(NamedTuple):
    kind: str
    said: str
    is_failure: bool


class Gate:
    def __init__(self, saved: Mapping[str, Any]) -> None:
        self.claims: list[str] = saved.get("claims", [])
        self.demanded: list[str] = saved.get("demanded", [])
        self.corrections: int = saved.get("corrections", 0)
        self._said = _Said(*saved.get("said", ()))

    def dump(self) -> dict[str, Any]:
        return {"claims": self.claims, "demanded": self.demanded, "corrections": self.corrections, "said": self._said}

    def close(self, message: str, evidence: Evidence, task: str = "") -> Decision | None:
        outcome = outcome_in(message)
        self.claims = list(claims_in(outcome.answer)) if outcome.declared in (None, DONE) else []
        self._said = _Said(outcome.declared, claims_every_test(outcome.answer), disowns_failures(message))
        own, excused = self._sorted_failures(evidence, task)
        doubts = self._doubts(evidence, own, excused)
        self.demanded = [doubt.kind for doubt in doubts]
        if not doubts:
            return None
        said = "; and ".join(doubt.said for doubt in doubts)
        if self.corrections >= _MAX_CORRECTIONS:
            return messages.reject_claim(f"The agent says that {said}.")
        self.corrections += 1
        has_failed = outcome.declared == DONE and any(doubt.is_failure for doubt in doubts)
        may_be_old = has_failed and not any(_is_asked(failure, task) for failure in own)
        advice = f"{_IF_NOT_OWN} Otherwise: {_CORRECTION}" if may_be_old else _CORRECTION
        return messages.steer("gate", f"You say that {said}.", advice)

    def takes(self, kinds: set[Check]) -> bool:
        """Whether a call runs a check that the gate asked for. Each request is good for one call."""
        wanted = not kinds.isdisjoint(self.demanded)
        self.demanded = [kind for kind in self.demanded if kind not in kinds]
        return wanted

    def verification(self, evidence: Evidence, task: str = "") -> ClaimStatus:
        own, excused = self._sorted_failures(evidence, task)
        old = list(dict.fromkeys(name for each in excused for name in each.names or [each.run.label]))
        found = self._status(evidence, own, excused, task)._replace(gave_up=self._said.declared not in (None, DONE))
        if not old:
            return found
        more = f" and {len(old) - _MAX_NAMED} more" if len(old) > _MAX_NAMED else ""
        note = f"Already failing before the agent's first change: {', '.join(old[:_MAX_NAMED])}{more}."
        return found._replace(detail=f"{found.detail} {note}", preexisting_failures=old)

    def _status(self, evidence: Evidence, own: list[Failure], excused: list[Failure], task: str) -> ClaimStatus:
        failing = _left_failing(evidence, own, task)
        if doubts := self._doubts(evidence, own, excused):
            status = "failed" if any(doubt.is_failure for doubt in doubts) else "unverified"
            detail = f"The agent says that {'; and '.join(doubt.said for doubt in doubts)}."
            return ClaimStatus(status, failing is not None, detail, is_doubted=True)
        if failing:
            return ClaimStatus("failed", True, f"`{failing.label}` failed, and has not passed since.")
        if not self.claims:
            return ClaimStatus("not_claimed", False, "The agent made no claim about tests, the build or lint.")
        backing = [_backing(kind, evidence)[-1] for kind in self.claims]
        if not all(run.passed for run in backing):
            return ClaimStatus("unverified", False, "The agent ran its checks, but their status was not recorded.")
        labels = dict.fromkeys(f"`{run.label}`" for run in backing)
        return ClaimStatus("passed", False, f"{' and '.join(labels)} passed after the last change.")

    def _sorted_failures(self, evidence: Evidence, task: str) -> tuple[list[Failure], list[Failure]]:
        """The failures that stand: those that the agent must answer for, and those that it found there."""
        own, excused = list[Failure](), list[Failure]()
        for failure in standing_failures(evidence):
            is_excused = not failure.is_mended and self._is_excused(failure, evidence, task)
            (excused if is_excused else own).append(failure)
        if not evidence.changed_files:  # Whoever changes nothing breaks nothing, but may have had to mend it.
            own = [each._replace(is_in_doubt=True) if not _is_asked(each, task) else each for each in own]
        return own, excused

    def _is_excused(self, failure: Failure, evidence: Evidence, task: str) -> bool:
        """An old failure may be the very thing to mend, so something must show that the work lay elsewhere."""
        if not failure.is_inherited or _is_asked(failure, task):
            return False
        if failure.has_moved:
            return self._said.disowns
        has_passed = any(run.passed and not run.improvised for run in _backing(failure.run.kind, evidence))
        # Tests that never could be loaded leave the agent only the other checks.
        is_unusable = bool(failure.names) and not failure.run.failures.are_of_tests
        has_built = any(run.passed and run.kind == Check.BUILD and not run.without_work for run in evidence.runs)
        return self._said.disowns or failure.was_compared or has_passed or (is_unusable and has_built)

    def _doubts(self, evidence: Evidence, own: list[Failure], excused: list[Failure]) -> list[_Doubt]:
        doubts = []
        for kind in self.claims:
            is_sweeping = kind != Check.TEST or self._said.every_test
            against = [*own, *excused] if is_sweeping else [each for each in own if not each.is_mended]
            if doubt := _doubt_of_claim(kind, evidence, against, is_sweeping=is_sweeping):
                doubts.append(doubt._replace(said=f"{_CLAIMS[Check(kind)]}, but {doubt.said}"))
        if not doubts and self._said.declared == DONE and (doubt := _doubt_of_done(evidence, own)):
            doubts.append(doubt._replace(said=f"the work is done, but {doubt.said}"))
        return doubts


def _is_asked(failure: Failure, task: str) -> bool:
    return asks_to_mend(task, failure.run.kind, failure.names)


def _must_pass(failure: Failure, evidence: Evidence, task: str) -> bool:
    return evidence.is_current(failure.run) and not failure.run.own_file and _is_asked(failure, task)


def _backing(kind: str, evidence: Evidence) -> list[Checked]:
    """The checks that speak for the workspace as it is, the best last."""
    runs = [run for run in evidence.runs if run.kind == kind and run.verdict in _BACKING and evidence.is_current(run)]
    return sorted(runs, key=lambda run: run.passed)


def _left_failing(evidence: Evidence, own: list[Failure], task: str) -> Checked | None:
    """What fails a run that claims nothing. That takes a test, or else the last thing that it checked."""
    last = next((run for run in reversed(evidence.runs) if not run.aside), None)
    certain = [
        each for each in own if not each.is_mended and (not each.is_in_doubt or _must_pass(each, evidence, task))
    ]
    weighty = (
        each.run
        for each in reversed(certain)
        if each.run.kind == Check.TEST or each.run is last or _is_asked(each, task)
    )
    return next(weighty, None)


def _doubt_of_claim(kind: str, evidence: Evidence, failures: list[Failure], *, is_sweeping: bool) -> _Doubt | None:
    runs, backing = [run for run in evidence.runs if run.kind == kind], _backing(kind, evidence)
    unanswered = [
        each
        for each in failures
        if each.run.kind == kind
        and not any(run.verdict == CheckResult.UNRECORDED and run.covers(each.run) for run in backing)
    ]
    if unanswered:
        return _failed(unanswered[-1], evidence)
    if not runs:
        return _Doubt(kind, f"no {kind} command has run", False)
    if not backing:
        return _unbacked([run for run in runs if not run.aside][-1:] or runs, evidence)
    whole = [run for run in runs if run.scope.is_whole and run.passed and not run.aside]
    if kind == Check.TEST and is_sweeping and whole and not any(run.scope.is_whole for run in backing):
        return _unbacked(whole, evidence)
    return None


def _doubt_of_done(evidence: Evidence, own: list[Failure]) -> _Doubt | None:
    if failures := [each for each in own if not each.is_mended and (evidence.changed_files or not each.is_in_doubt)]:
        return _failed(failures[-1], evidence)
    passes = [run for run in evidence.runs if run.passed and not run.improvised and not run.aside]
    passes = [run for run in passes if run.kind == Check.TEST] or passes
    kinds = {Check.TEST, *(run.kind for run in passes)}
    telling = (*_BACKING, CheckResult.FAILED)  # A failure that is left here has been excused.
    is_checked = any(run.kind in kinds and run.verdict in telling and evidence.is_current(run) for run in evidence.runs)
    if not passes or (is_checked and not evidence.stashed) or not evidence.changed_code:
        return None
    return _unbacked(passes, evidence)


def _failed(failure: Failure, evidence: Evidence) -> _Doubt:
    run = failure.run
    since = "" if evidence.is_current(run) else ", and neither it nor a check that covers it has passed since"
    return _Doubt(run.kind, f"`{run.label}` failed{since}{_stash_note(evidence)}", True)


def _unbacked(runs: Sequence[Checked], evidence: Evidence) -> _Doubt:
    """Why the last of these checks does not speak for the workspace as it is."""
    run = runs[-1]
    said = _DOUBTS.get(CheckResult(run.verdict), "files have changed since `{label}` ran").format(label=run.label)
    return _Doubt(run.kind, said + _stash_note(evidence), run.failed)


def _stash_note(evidence: Evidence) -> str:
    return " (the changes are still in `git stash`)" if evidence.stashed else ""
