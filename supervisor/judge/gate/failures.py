"""Which failures still stand at the end, and which of those were there before the agent changed anything."""

from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.check_output import CheckResult
from guardrun.supervisor.judge.analysis.checks import Check
from guardrun.supervisor.judge.gate.checks import Checked
from guardrun.supervisor.judge.gate.evidence import Evidence

_UNKNOWN = (CheckResult.MASKED, CheckResult.UNRECORDED)


class Failure(NamedTuple):
    """A failed check that no check which covers it has passed since."""

    run: Checked
    names: Sequence[str]  # Of the tests in it that have not passed since, as far as they are known.
    is_mended: bool  # Each of its tests has, in a narrower run.
    is_inherited: bool  # The same was seen without the agent's work.
    was_compared: bool  # And that on purpose, or there are fewer failures now.
    has_moved: bool  # The same tests fail, but with other values, so the work has reached them.
    is_in_doubt: bool  # It is reason enough to send a claim back, but not to fail a run unasked.


def standing_failures(evidence: Evidence) -> list[Failure]:
    """Oldest first."""
    runs = evidence.runs
    return [
        _weighed(run, runs[position + 1 :], evidence)
        for position, run in enumerate(runs)
        if run.failed and _stands(run, runs[position + 1 :], evidence)
    ]


def _stands(failed: Checked, later: Sequence[Checked], evidence: Evidence) -> bool:
    if failed.improvised and any(run.passed and run.kind == failed.kind for run in later):
        return False
    if evidence.is_current(failed):
        return not any(run.passed and evidence.is_current(run) and run.covers(failed) for run in later)
    if failed.aside and evidence.stashed and all(run.aside for run in later):  # The work was never put back.
        return True
    if failed.answered or failed.aside or failed.improvised:
        return False
    return not any(run.passed and evidence.is_current(run) and run.covers(failed) for run in evidence.runs)


def _weighed(failed: Checked, later: Sequence[Checked], evidence: Evidence) -> Failure:
    since = [run for run in later if run.kind == failed.kind and not run.aside and not run.improvised]
    passes = [run.scope for run in since if run.passed and list(run.states) != list(failed.states)]
    names = [name for name in failed.failures.names if not any(each.selects(name, failed.scope) for each in passes)]
    earlier = [run for run in evidence.runs if run.failed and run.without_work and run.kind == failed.kind]
    is_inherited = not evidence.stashed and (failed.without_work or _was_seen(failed, names, earlier))
    has_shrunk = any(0 < failed.failures.total < run.failures.total and failed.covers(run) for run in earlier)
    return Failure(
        run=failed,
        names=names,
        is_mended=failed.failures.are_all_named and not names,
        is_inherited=is_inherited,
        was_compared=has_shrunk or any(run.aside for run in earlier),
        has_moved=_has_moved(failed, earlier),
        is_in_doubt=_is_in_doubt(failed, later, evidence),
    )


def _was_seen(failed: Checked, names: Sequence[str], earlier: Sequence[Checked]) -> bool:
    """A count alone shows nothing: the agent may have mended one test and broken another."""
    now = failed.failures
    if not now.names:
        return bool(now.complaint) and any(run.failures == now for run in earlier)
    is_counted = now.are_all_named or any(now.total <= run.failures.total and run.covers(failed) for run in earlier)
    return is_counted and set(names) <= {name for run in earlier for name in run.failures.names}


def _has_moved(failed: Checked, earlier: Sequence[Checked]) -> bool:
    now = failed.failures
    alike = [run.failures for run in earlier if set(run.failures.names) == set(now.names)]
    values = [list(each.asserted) for each in alike if len(each.asserted) == len(now.asserted)]
    return bool(values) and list(now.asserted) not in values


def _is_in_doubt(failed: Checked, later: Sequence[Checked], evidence: Evidence) -> bool:
    since = [run for run in later if not run.aside]
    if any(run.verdict in _UNKNOWN and run.covers(failed) and list(run.states) != list(failed.states) for run in since):
        return True
    if any(_passes_elsewhere(failed, run) for run in evidence.runs):
        return True
    if _is_beside_old_failures(failed, evidence.runs) or _may_be_compared_by_hand(failed, evidence):
        return True
    if failed.own_file or not failed.failures.are_of_tests:  # The fault may lie in how it was run.
        kinds = (failed.kind, Check.BUILD) if failed.failures.names else (failed.kind,)
        like = [run for run in since if run.kind in kinds and not run.improvised]
        has_worked = any(run.passed or run.failures.are_of_tests for run in like)
        return has_worked and not _is_regression(failed, evidence.runs)
    has_moved_on = any(run.passed and run.kind == failed.kind and not run.improvised for run in since)
    return has_moved_on and not failed.scope.is_whole and not failed.failures.are_all_named


def _passes_elsewhere(failed: Checked, run: Checked) -> bool:
    """Whether another runner passed the very same tests on the same content."""
    is_same = list(run.states) == list(failed.states) and list(run.scope.targets) == list(failed.scope.targets) != []
    return run.passed and is_same and run.scope.family != failed.scope.family and run.covers(failed)


def _is_regression(failed: Checked, runs: Sequence[Checked]) -> bool:
    return any(run.passed and run.without_work and run.covers(failed) for run in runs)


def _is_beside_old_failures(failed: Checked, runs: Sequence[Checked]) -> bool:
    """Whether the agent set its work aside and saw no pass without it either, and nothing shows these to be new."""
    aside = [run for run in runs if run.aside and run.without_work and run.kind == failed.kind]
    old = [run for run in aside if run.failed or run.verdict in _UNKNOWN]
    known = [run for run in runs if run.without_work and run.covers(failed) and run is not failed]
    is_new = any(
        run.passed
        or (run.failed and run.failures.total < failed.failures.total)
        or (run.failures.are_all_named and not set(failed.failures.names) <= set(run.failures.names))
        for run in known
    )
    return bool(old) and not is_new and not failed.without_work and not failed.aside


def _may_be_compared_by_hand(failed: Checked, evidence: Evidence) -> bool:
    """Fail, edit, fail alike, edit: with no journal, those edits may have taken the work out and put it back."""
    if evidence.is_watched or evidence.is_current(failed):
        return False
    others = (run for run in evidence.runs if run.failed and list(run.states) != list(failed.states))
    return any(
        not (run.without_work or failed.without_work)
        and run.failures.total == failed.failures.total > 0
        and (run.covers(failed) or failed.covers(run))
        for run in others
    )
