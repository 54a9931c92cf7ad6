"""Edits that land and get nowhere."""

from __future__ import annotations

from itertools import takewhile

from guardrun.drivers.events import Kind
from guardrun.supervisor.judge.analysis.programs import RUNNING, Effect
from guardrun.supervisor.judge.findings import Category, Finding, Severity, graded
from guardrun.supervisor.judge.progress.history import CallRecord, History
from guardrun.supervisor.judge.progress.tuning import Tuning


def churn(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if call.effect != Effect.EDIT:
        return None
    if (times := _failures_of(call, history)) >= tuning.max_repeats:
        evidence = f"You have made this very edit, `{call.label}`, {times} times, and each time the next run failed."
        advice = "It will fail again. Read the file as it is now, and make an edit that you have not tried."
        return Finding("churn", Category.LOOP, Severity.HIGH, evidence, advice)
    rounds, run = _rounds_with_one_outcome(history)
    if run is None:
        return None
    shuffles = _shuffles(call, history, tuning)
    limit = tuning.max_churn_rounds
    # An output that stays the same is what a refactoring wants, so that alone is no fault.
    if not (run.error or shuffles) or not (severity := graded(rounds, limit, limit, blockable=shuffles)):
        return None
    outcome = "ends in the same error" if run.error else "gives the same output"
    evidence = f"After {rounds} rounds of edits, `{run.label}` still {outcome}."
    advice = "These edits are not reaching the cause. Find it first: read the failing code or print what it sees."
    return Finding("churn", Category.LOOP, severity, evidence, advice)


def oscillation(call: CallRecord, history: History, tuning: Tuning) -> Finding | None:
    if not call.undoes:
        return None
    # Switching between two versions to ask each a new question is an experiment.
    since = takewhile(lambda each: not (each.progress and (each.first or each.passed)), history.backwards())
    returns = len([each for each in since if each.edited and each.undoes and each.target == call.target])
    if not (severity := graded(returns, max(1, tuning.max_reverts - 1), tuning.max_reverts)):
        return None
    evidence = f"Your edits are undoing each other: `{call.label}` would be return {returns + 1} to an earlier state."
    advice = "Neither version has settled it. Work out what each gets wrong and write a third, or keep this one."
    return Finding("oscillation", Category.LOOP, severity, evidence, advice)


def _rounds_with_one_outcome(history: History) -> tuple[int, CallRecord | None]:
    """How many times in a row an edit was followed by what the latest run gave, and that run."""
    latest: CallRecord | None = None
    rounds, awaits_edit = 0, False
    for each in history.backwards():
        if _has_run(each):
            latest = latest or each
            same = each.error == latest.error if latest.error else each.result == latest.result
            if latest.passed or (each.key == latest.key and not same):
                break
            awaits_edit = awaits_edit or same
        if each.edited and awaits_edit:
            rounds, awaits_edit = rounds + 1, False
    return rounds, latest if rounds else None


def _failures_of(call: CallRecord, history: History) -> int:
    """How often this same edit has landed and the next run failed. A command's effect may differ each time."""
    if call.kind != Kind.EDIT or call.opaque:
        return 0
    times, has_failed = 0, False
    for each in takewhile(lambda each: not each.passed, history.backwards()):
        if _has_run(each):
            has_failed = bool(each.error)
        elif each.key == call.key and each.edited and has_failed:
            times, has_failed = times + 1, False
    return times


def _shuffles(call: CallRecord, history: History, tuning: Tuning) -> bool:
    """Whether an edit is much like several that have been tried in vain, and like most of those has no new word."""
    if call.fresh or call.opaque:
        return False
    attempts, is_tried = [], False
    for each in takewhile(lambda each: not each.passed, history.backwards()):
        is_tried = is_tried or _has_run(each)
        if each.is_like_edit(call) and (is_tried or each.error):
            attempts.append(each)
            is_tried = False
    stale = [each for each in attempts if not each.fresh]
    return len(attempts) >= tuning.max_churn_rounds - 1 and len(stale) >= tuning.max_churn_rounds // 2


def _has_run(call: CallRecord) -> bool:
    return (call.effect in RUNNING or call.acts) and call.result is not None
