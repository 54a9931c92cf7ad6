"""Which failures still stand at the end, and which of those were there before the agent changed anything."""

from collections.abc import Sequence
from typing import NamedTuple

from guardrun.supervisor.judge.analysis.check_output import CheckResult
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
    is_in_doubt: bool  # It was run again on other content, with an outcome that nobody can tell.


def standing_failures(evidence: Evidence) -> list[Failure]:
    """Oldest first."""
    runs = evidence.runs
    return [
        _weighed(run, runs[position + 1 :], evidence)
        for position, run in enumerate(runs)
        if run.failed and _stands(run, runs[position + 1 :], evidence)
    ]


def _stands(failed: Checked, later: Sequence[Checked], evidence: Evidence) -> bool:
    if evidence.is_current(failed):
        return not any(run.passed and evidence.is_current(run) and run.covers(failed) for run in later)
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
        is_in_doubt=any(
            run.verdict in _UNKNOWN and run.covers(failed) and list(run.states) != list(failed.states) for run in since
        ),
    )


def _was_seen(failed: Checked, names: Sequence[str], earlier: Sequence[Checked]) -> bool:
    """A count alone shows nothing: the agent may have mended one test and broken another."""
    now = failed.failures
    if not now.names:
        return bool(now.complaint) and any(run.failures == now for run in earlier)
    is_counted = now.are_all_named or any(now.total <= run.failures.total and run.covers(failed) for run in earlier)
    return is_counted and set(names) <= {name for run in earlier for name in run.failures.names}
