"""Edits that land and get nowhere."""

from __future__ import annotations

from itertools import takewhile

from guardrun.supervisor.judge.findings import Category, Finding, graded
from guardrun.supervisor.judge.history import Attempt, History
from guardrun.supervisor.judge.shell import Effect
from guardrun.supervisor.judge.tuning import Tuning


def churn(call: Attempt, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.EDIT:
        return None
    rounds, label = _rounds_with_one_error(history)
    edits = [each for each in history.backwards() if each.edited and each.target == call.target]
    # One edit with nothing new in it may be the fix. A series of them is shuffling.
    shuffles = not call.fresh and not call.opaque and len(edits) >= rounds and not any(each.fresh for each in edits[:2])
    limit = tuning.max_churn_rounds
    if not (severity := graded(rounds, limit, limit, blockable=shuffles)):
        return None
    evidence = f"After {rounds} rounds of edits, `{label}` still ends in the same error."
    advice = "These edits are not reaching the cause. Find it first: read the failing code or print what it sees."
    return Finding("churn", Category.LOOP, severity, evidence, advice)


def oscillation(call: Attempt, history: History, tuning: Tuning) -> Finding | None:
    if not call.undoes:
        return None
    edits = (each for each in history.backwards() if each.edited)
    returns = sum(each.target == call.target for each in takewhile(lambda each: each.undoes, edits))
    if not (severity := graded(returns, max(1, tuning.max_reverts - 1), tuning.max_reverts)):
        return None
    evidence = f"Your edits are undoing each other: `{call.label}` would be return {returns + 1} to an earlier state."
    advice = "Neither version has settled it. Work out what each gets wrong and write a third, or keep this one."
    return Finding("oscillation", Category.LOOP, severity, evidence, advice)


def _rounds_with_one_error(history: History) -> tuple[int, str]:
    """How many times in a row an edit was followed by the latest run's error, and that run's label."""
    latest: Attempt | None = None
    rounds, awaits_edit = 0, False
    for each in history.backwards():
        if (each.effect in (Effect.CHECK, Effect.UNKNOWN) or each.acts) and each.result is not None:
            latest = latest or each
            if not latest.error or (each.key == latest.key and each.error != latest.error):
                break
            awaits_edit |= each.error == latest.error
        if each.edited and awaits_edit:
            rounds, awaits_edit = rounds + 1, False
    return rounds, latest.label if latest else ""
